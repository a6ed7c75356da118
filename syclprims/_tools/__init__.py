"""The command line, the benchmark, the tuner and the self-test."""
