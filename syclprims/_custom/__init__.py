"""Users' own OpenCL C. Only `kernel`, `launcher` and `execute` need dpnp."""
