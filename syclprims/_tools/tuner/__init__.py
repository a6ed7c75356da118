"""Times the kernels that can serve a call, and saves the fastest."""
