"""The dispatcher: from a call to a cached plan, which it binds and launches."""
