"""What users call: each function checks its arguments and describes one call."""
