"""Kernels for maps, copies and gathers."""
