"""Turns the arguments of each operation into loop nests. Nothing here needs a device."""
