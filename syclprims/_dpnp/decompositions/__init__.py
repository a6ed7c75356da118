"""dpnp's functions, written in terms of calls that fuse and of our own operations."""
