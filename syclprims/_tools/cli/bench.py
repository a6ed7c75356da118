"""Time the workloads beside dpnp, NumPy and PyTorch, checking each result first."""

import argparse
import json
import sys

from tqdm import tqdm

from syclprims._tools.bench import workloads
from syclprims._tools.bench.report import Report
from syclprims._tools.cli.workload_arguments import add_draws, add_workloads, drawn

_LATENCY = "latency"
_QUICK_SCALE = 1 / 16
_LIBRARIES = ("syclprims", "dpnp", "numpy", "torch")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workloads(parser, _LATENCY)
    add_draws(parser, megabytes=64)
    parser.add_argument(
        "--no-dpnp", action="store_true", help="leave out dpnp, the slowest to time"
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")
    parser.add_argument(
        "--quick", action="store_true", help="a sixteenth of the data, which may fit in a cache"
    )


def run(arguments: argparse.Namespace) -> int:
    names = [name for name in arguments.workloads if name != _LATENCY]
    everything = not (arguments.workloads or arguments.random)
    chosen = workloads.chosen(names) if everything or (names and not arguments.random) else []
    with_latency = everything or _LATENCY in arguments.workloads

    # These import dpnp, which --help shouldn't wait for.
    from syclprims._runtime.sycl.backend import open_queue
    from syclprims._tools.bench import kernel_latency, timing

    queue = open_queue(arguments.device)
    rows, draws = [], ""
    if arguments.random:
        chosen, draws = drawn(arguments, queue.caps)
    with tqdm(total=1 + len(chosen) + with_latency, desc="bandwidth", leave=False) as progress:
        bandwidth = timing.measure_bandwidth(queue)
        progress.update()
        for workload in chosen:
            progress.set_description(str(workload))
            scaled = workload.scaled(_QUICK_SCALE if arguments.quick else 1)
            rows.append(timing.time_workload(queue, scaled, not arguments.no_dpnp))
            progress.update()
        if rows:  # again, as a busy moment would flatter every share
            bandwidth = max(bandwidth, timing.measure_bandwidth(queue))
        progress.set_description(_LATENCY)
        latency = timing.time_latency(queue) if with_latency else []
        custom = kernel_latency.measure(queue) if with_latency else {}

    report = Report(
        str(queue.facts),
        {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules},
        bandwidth,
        rows,
        latency,
        custom,
        draws,
    )
    print(json.dumps(report.as_json(), indent=1) if arguments.json else report)
    return 0
