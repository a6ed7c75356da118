"""The handlers that stand in for dpnp's functions. Each adds statements to a tape."""
