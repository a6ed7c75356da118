"""Find the fastest kernel for each workload on this device, and save it for later calls."""

import argparse

from tqdm import tqdm

from syclprims._dispatch import tuning_file
from syclprims._errors import DeviceError
from syclprims._ir.dtypes import require_supported
from syclprims._tools.bench import workloads
from syclprims._tools.cli.workload_arguments import add_workloads
from syclprims._tools.tuner.trials import Trials, spelled
from syclprims._tools.tuner.tune import described, find_fastest, save


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workloads(parser)


def run(arguments: argparse.Namespace) -> int:
    chosen = workloads.chosen(arguments.workloads, with_jobs=False)

    from syclprims._runtime.sycl.backend import open_queue

    queue, path = open_queue(arguments.device), tuning_file.location()
    tuning_file.read(path)  # refuses a newer or unreadable file before minutes are spent
    device = queue.facts
    print(device)
    width = max(len(str(workload)) for workload in chosen)
    print(f"{'workload':<{width}}  default ms  tuned ms  winner")
    failures = 0
    for workload in tqdm(chosen, desc="workloads", unit="workload", leave=False):
        require_supported(workload.dtype, device.caps, "dtype")  # dpnp would narrow float64
        operation, args, kwargs = workload.ours(
            workload.viewed([*map(queue.asarray, workload.inputs())])
        )
        trials = Trials(described(operation, *args, **kwargs))
        if result := find_fastest(trials):
            save(trials, result.choice)
            times = f"{result.default_seconds * 1e3:10.3f}{result.seconds * 1e3:10.3f}"
            kept = result.seconds == result.default_seconds
            outcome = f"{times}  {spelled(result.choice)}{', the default' * kept}"
        elif trials.job.work.is_empty:
            outcome = "has an empty result, so there is nothing to time"
        else:
            failures += 1
            outcome = "is not tuned: its default kernel failed the check"
        tqdm.write(f"{workload!s:<{width}}  {outcome}")
    print(f"Tuning file: {path}")
    if failures:
        raise DeviceError(f"{failures} of {len(chosen)} workloads could not be tuned")
    return 0
