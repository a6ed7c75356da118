"""Turns statements into problems for the selector. Nothing here needs a device or dpnp."""
