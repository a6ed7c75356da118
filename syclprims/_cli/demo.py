"""Embed a batch of texts with all four primitives, check it against NumPy, and time it."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none of its own."""


def run(arguments: argparse.Namespace) -> int:
    from syclprims._cli import embedding
    from syclprims._runtime.device_facts import facts_of
    from syclprims._runtime.devices import find_queue

    queue = find_queue(arguments.device)
    print(f"Device: {facts_of(queue.sycl_device)}\n{embedding.DESCRIPTION}\n", flush=True)
    error, timings = embedding.check_and_time(queue)
    print(f"{'step':<18}{'primitive':<11}{'kernel':<20}{'ms':>7}{'dpnp ms':>9}{'speed-up':>10}")
    for step, primitive, kernel, ours, theirs in timings:
        times = f"{ours * 1e3:7.2f}{theirs * 1e3:9.2f}{theirs / ours:9.1f}x"
        print(f"{step:<18}{primitive:<11}{kernel:<20}{times}")
    print("\nTimes are the best of several warm calls, each with a new output and a wait.")
    print(f"The result matches NumPy's in float64: the largest difference is {error:.1e}.")
    return 0
