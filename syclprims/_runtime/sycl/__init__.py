"""The backend for dpnp's arrays. Only this folder touches dpctl."""
