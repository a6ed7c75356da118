"""Runs the selector's own plans on any OpenCL GPU, beside PyTorch and CuPy on the same card.

    python benchmarks/gpu.py [WORKLOAD or FAMILY ...] [--json FILE] [--knobs]

It needs NumPy and pyopencl, and neither dpctl nor dpnp. Every result is checked, then timed by
device events. The standard workloads grow along their leading axis until far past any cache.
"""

import argparse
import importlib
import importlib.util
import itertools
import json
import math
import statistics
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from jobs import job_of
from opencl_host import Host, first_gpu

from syclprims._bench import peers, workloads
from syclprims._bench.report import OURS, Report, Row
from syclprims._bench.workloads import Workload
from syclprims.selector import Choice, select, sift

LEAST_BYTES = 768 << 20
# Its time goes on arithmetic, so it grows by a fixed factor.
DISTANCE_SCALE = 16
SAMPLES, CALLS_IN_A_SAMPLE = 5, 10


def grown(workload: Workload) -> Workload:
    if workload.family == "custom":
        return workload
    if workload.operation == "distances":
        return workload.scaled(DISTANCE_SCALE)
    return workload.scaled(math.ceil(LEAST_BYTES / workload.bytes_moved()))


def opencl_seconds(enqueue: Callable[[], list[cl.Event]]) -> float:
    """The median time of a call among several queued back to back, gaps included."""

    def sample() -> float:
        events = [event for _ in range(CALLS_IN_A_SAMPLE) for event in enqueue()]
        events[-1].wait()
        return (events[-1].profile.end - events[0].profile.start) * 1e-9 / CALLS_IN_A_SAMPLE

    sample()
    return statistics.median(sample() for _ in range(SAMPLES))


def cuda_seconds(torch: Any, call: Callable[[], object]) -> float:
    """The same by CUDA events. PyTorch and CuPy both use the default stream."""

    def sample() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        call()  # keeps the device busy while the first timed call is queued
        start.record()
        for _ in range(CALLS_IN_A_SAMPLE):
            call()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) * 1e-3 / CALLS_IN_A_SAMPLE

    first = sample()
    return first if first > 0.01 else statistics.median(sample() for _ in range(SAMPLES))


def cuda_peers() -> dict[str, Any]:
    installed = [name for name in ("torch", "cupy") if importlib.util.find_spec(name)]
    modules = {name: importlib.import_module(name) for name in installed}
    return modules if "torch" in modules and modules["torch"].cuda.is_available() else {}


def time_peers(modules: dict[str, Any], workload: Workload, arrays: list[Any]) -> dict[str, float]:
    if not modules:
        return {}
    torch, cupy = modules["torch"], modules.get("cupy")
    tensors = [torch.from_numpy(array).cuda() for array in arrays]
    seconds = {"PyTorch": cuda_seconds(torch, lambda: peers.with_torch(torch, workload, tensors))}
    if cupy:
        shared = [cupy.from_dlpack(tensor) for tensor in tensors]
        seconds["CuPy"] = cuda_seconds(torch, lambda: peers.with_numpy_api(cupy, workload, shared))
    return seconds


def copy_bandwidth(host: Host, modules: dict[str, Any]) -> float:
    """Bytes a second, read plus written, of the faster of OpenCL's and CUDA's own copies."""
    nbytes = min(LEAST_BYTES // 2, host.device.max_mem_alloc_size)
    data = np.random.default_rng(0).integers(0, 256, nbytes, np.uint8)
    source, target = host.upload(data).buffer, host.allocate(nbytes)
    seconds = opencl_seconds(lambda: [cl.enqueue_copy(host.queue, target, source)])
    if torch := modules.get("torch"):
        tensor = torch.from_numpy(data).cuda()
        seconds = min(seconds, cuda_seconds(torch, tensor.clone))
    return 2 * nbytes / seconds


def time_ours(
    host: Host, workload: Workload, arrays: list[Any], want: Any, knobs: bool
) -> tuple[str, float]:
    """The selector's kernel and its time. With `knobs`, also prints every other plan's time."""
    job, bound, scalars = job_of(host.caps, workload, [host.upload(array) for array in arrays])
    plan, chosen = select(job, host.caps)
    (output,), enqueue = host.bind(plan, bound, scalars)
    peers.require_right(workload, host.download(output), want)
    seconds = opencl_seconds(enqueue)
    if knobs:
        print(f"{workload}: {chosen.kernel} {seconds * 1e6:.0f} us", file=sys.stderr)
        seen = {plan}
        for name, variant in sift(job.problem, host.caps)[0].items():
            for values in itertools.product(*variant.knobs.values()):
                choice = Choice(name, dict(zip(variant.knobs, values, strict=True)))
                other = select(job, host.caps, choice)[0]
                if other not in seen:
                    seen.add(other)
                    time = opencl_seconds(host.bind(other, bound, scalars)[1])
                    print(f"    {name} {choice.knobs} {time * 1e6:.0f}", file=sys.stderr)
    return chosen.kernel, seconds


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"A workload, in quotes, is {workloads.NOTATION}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--knobs", action="store_true", help="also time other kernels and knobs")
    arguments = parser.parse_args()
    try:
        chosen = [grown(workload) for workload in workloads.chosen(arguments.workloads)]
    except ValueError as error:
        parser.error(str(error))

    def prepared(workload: Workload) -> tuple[list[Any], Any]:
        arrays = workload.inputs()
        return arrays, peers.expected(workload, arrays)

    host, modules, rows = Host(first_gpu()), cuda_peers(), []
    bandwidth = copy_bandwidth(host, modules)
    with ThreadPoolExecutor() as pool:
        # As many at once as memory can be trusted to hold, and none while timing.
        for first in range(0, len(chosen), 8):
            batch = chosen[first : first + 8]
            for workload, (arrays, want) in zip(
                batch, list(pool.map(prepared, batch)), strict=True
            ):
                kernel, seconds = time_ours(host, workload, arrays, want, arguments.knobs)
                times = {OURS: seconds} | time_peers(modules, workload, arrays)
                rows.append(
                    Row(str(workload), workload.family, kernel, workload.bytes_moved(), times)
                )
                print(f"{len(rows)}/{len(chosen)} {workload}", file=sys.stderr, end="\r")

    versions = {"driver": host.device.driver_version}
    versions |= {name: str(module.__version__) for name, module in modules.items()}
    report = Report(f"{host.device.name} (OpenCL)", versions, bandwidth, rows)
    print(f"\n{report}")
    if arguments.json:
        arguments.json.write_text(json.dumps(report.as_json(), indent=1) + "\n")


if __name__ == "__main__":
    main()
