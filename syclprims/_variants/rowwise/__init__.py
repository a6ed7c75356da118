"""Kernels that reduce a row and then map it, as a softmax does."""
