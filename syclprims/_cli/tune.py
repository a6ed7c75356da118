"""Find the fastest kernel for each workload on this device, and save it for later calls."""

import argparse

from tqdm import tqdm

from syclprims._bench import workloads
from syclprims._cli.workload_arguments import add_workloads
from syclprims._core.dtypes import require_supported
from syclprims._errors import DeviceError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_workloads(parser)


def run(arguments: argparse.Namespace) -> int:
    chosen = workloads.chosen(arguments.workloads)

    import dpnp

    from syclprims._bench.ours import our_call
    from syclprims._runtime.device_facts import facts_of
    from syclprims._runtime.devices import find_queue
    from syclprims._tuning import file
    from syclprims._tuning.trials import Trials, spelled
    from syclprims._tuning.tune import adopt, compete, described

    queue, path = find_queue(arguments.device), file.location()
    file.read(path)  # refuses a newer or unreadable file before minutes are spent
    device = facts_of(queue.sycl_device)
    print(device)
    width = max(len(str(workload)) for workload in chosen)
    print(f"{'workload':<{width}}  default ms  tuned ms  winner")
    failures = 0
    for workload in tqdm(chosen, desc="workloads", unit="workload", leave=False):
        require_supported(workload.dtype, device.caps, "dtype")  # dpnp would narrow float64
        arrays = [dpnp.asarray(array, sycl_queue=queue) for array in workload.inputs()]
        operation, args, kwargs = our_call(workload, arrays)
        trials = Trials(described(operation, *args, **kwargs))
        if verdict := compete(trials):
            adopt(trials, verdict.choice)
            times = f"{verdict.default_seconds * 1e3:10.3f}{verdict.seconds * 1e3:10.3f}"
            kept = verdict.seconds == verdict.default_seconds
            outcome = f"{times}  {spelled(verdict.choice)}{', the default' * kept}"
        elif trials.job.problem.is_empty:
            outcome = "has an empty result, so there is nothing to time"
        else:
            failures += 1
            outcome = "is not tuned: its default kernel failed the check"
        tqdm.write(f"{workload!s:<{width}}  {outcome}")
    print(f"Tuning file: {path}")
    if failures:
        raise DeviceError(f"{failures} of {len(chosen)} workloads could not be tuned")
    return 0
