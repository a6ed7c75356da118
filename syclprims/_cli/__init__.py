"""The `syclprims` command."""
