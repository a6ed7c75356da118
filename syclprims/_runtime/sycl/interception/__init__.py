"""How `fuse` sees what a function does with dpnp, whatever names the function calls it by."""
