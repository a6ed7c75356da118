"""The auto-tuner: times kernels on the user's device, and keeps the winners in a file."""
