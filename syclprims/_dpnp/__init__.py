"""The front end for dpnp's own functions: `fuse`, and all that is known of what they do."""
