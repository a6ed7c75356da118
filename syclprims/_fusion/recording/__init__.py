"""Records a fused function's dpnp calls as statements. Importing any of it loads dpnp."""
