"""`syclprims devices --check`: every kernel against NumPy."""
