"""Kernels for running sums."""
