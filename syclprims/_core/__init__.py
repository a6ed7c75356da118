"""Frozen values and pure functions. Nothing here needs a device."""
