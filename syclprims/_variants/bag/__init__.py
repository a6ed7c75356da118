"""Kernels for embedding bags."""
