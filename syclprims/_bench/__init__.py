"""Benchmark workloads, and how they are timed beside other libraries."""
