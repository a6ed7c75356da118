"""Kernels for scatters. Each gives the same bits on every run."""
