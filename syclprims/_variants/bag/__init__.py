"""Kernels for bags: embedding bags, segments, and the updates of a sorted scatter."""
