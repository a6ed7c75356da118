"""Embed a batch of texts with all four primitives, check it against NumPy, and time it."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none of its own."""


def run(arguments: argparse.Namespace) -> int:
    from syclprims._runtime.sycl.backend import open_queue
    from syclprims._tools.cli import embedding

    queue = open_queue(arguments.device)
    print(f"Device: {queue.facts}\n{embedding.DESCRIPTION}\n", flush=True)
    error, timings = embedding.check_and_time(queue)
    print(f"{'step':<18}{'primitive':<11}{'kernel':<20}{'ms':>7}{'dpnp ms':>9}{'speed-up':>10}")
    for step, primitive, kernel, ours, theirs in timings:
        times = f"{ours * 1e3:7.2f}{theirs * 1e3:9.2f}{theirs / ours:9.1f}x"
        print(f"{step:<18}{primitive:<11}{kernel:<20}{times}")
    print("\nTimes are the best of several warm calls, each with a new output and a wait.")
    print(f"The result matches NumPy's in float64: the largest difference is {error:.1e}.")
    return 0
