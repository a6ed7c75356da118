"""Skips the Python of a fused function that is sure to record the same again."""
