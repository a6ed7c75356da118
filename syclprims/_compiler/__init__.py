"""Turns the statements that `fuse` recorded into kernels. Nothing here needs a device or dpnp."""
