"""`syclprims devices --check`: every kernel against NumPy, on the user's own device."""
