"""Kernels that find the greatest elements of each row."""
