"""The benchmark's workloads, peers, timing and report."""
