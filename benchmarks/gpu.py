"""Runs operations or fused programs on any OpenCL GPU, beside PyTorch and CuPy on the same card.

    python benchmarks/gpu.py [WORKLOAD or FAMILY ...] [--random N] [--json FILE] [--knobs]
    python benchmarks/gpu.py --programs FILE      a pickle that your own `fuse.py --export` wrote

It needs NumPy and pyopencl, and neither dpctl nor dpnp. Every result is checked, then timed by
device events. The standard workloads grow along their leading axis until far past any cache.
"""

import argparse
import contextlib
import functools
import importlib
import importlib.util
import itertools
import json
import math
import pickle
import statistics
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from opencl_backend import OpenCLQueue, first_gpu
from programs import PROGRAMS, Input, torch_as_numpy
from recordings import Recording, program_table, require_close, results_of

from syclprims._dispatch.calls import Planner
from syclprims._tools.bench import answers, workloads
from syclprims._tools.bench.axis_kinds import Along, Norm, Softmax
from syclprims._tools.bench.report import OURS, Measurement, Report
from syclprims._tools.bench.scatter_kinds import Scatter
from syclprims._tools.bench.workload import OurCall, Workload
from syclprims._tools.cli.workload_arguments import add_draws, drawn
from syclprims.selector import Choice, candidates_for

REPEATABLE = "PyTorch repeatable"
LEAST_BYTES = 768 << 20
# Its time goes on arithmetic, so it grows by a fixed factor.
DISTANCE_SCALE = 16
SAMPLES, CALLS_IN_A_SAMPLE = 5, 10
# A peer that takes this long is far behind, and is timed once.
SLOW_SECONDS = 0.005


def grown(workload: Workload) -> Workload:
    if workload.family == "custom":
        return workload
    if workload.operation == "distances":
        return workload.scaled(DISTANCE_SCALE)
    return workload.scaled(math.ceil(LEAST_BYTES / workload.bytes_moved()))


def suits_cupy(workload: Workload) -> bool:
    """Whether its NumPy form is a fair use of CuPy."""
    if isinstance(workload, Scatter):  # without native atomics, a hot row can take it minutes
        return workload.reduce == "sum" and workload.dtype.itemsize >= 4
    return workload.operation in ("cumsum", "sort", "argsort") or not isinstance(workload, Along)


def is_slow_in_numpy(workload: Workload) -> bool:
    """If so, its answer comes from PyTorch, whose own assignment doesn't let the last win."""
    return isinstance(workload, Along) or (isinstance(workload, Scatter) and bool(workload.reduce))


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

    def sample(calls: int, primed: bool = True) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        if primed:  # the device is then busy while the first timed call is queued
            call()
        start.record()
        for _ in range(calls):
            call()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) * 1e-3 / calls

    call()  # it may compile
    torch.cuda.synchronize()
    if (first := sample(1, primed=False)) > SLOW_SECONDS:
        return first
    return statistics.median(sample(CALLS_IN_A_SAMPLE) for _ in range(SAMPLES))


def cuda_peers() -> dict[str, Any]:
    installed = [name for name in ("torch", "cupy") if importlib.util.find_spec(name)]
    modules = {name: importlib.import_module(name) for name in installed}
    return modules if "torch" in modules and modules["torch"].cuda.is_available() else {}


@contextlib.contextmanager
def repeatable(torch: Any) -> Iterator[None]:
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def expected_by_torch(torch: Any, workload: Workload, arrays: list[Any]) -> Any:
    """In float64 on the GPU, for operations that would take NumPy many seconds."""
    tensors = [torch.from_numpy(array).cuda() for array in arrays]
    wide = [tensor.double() if tensor.is_floating_point() else tensor for tensor in tensors]
    result = workload.with_torch(torch, workload.viewed(wide))
    return (result[0] if isinstance(result, tuple) else result).cpu().numpy()


def time_peers(modules: dict[str, Any], workload: Workload, arrays: list[Any]) -> dict[str, float]:
    if not modules:
        return {}
    torch, cupy = modules["torch"], modules.get("cupy")
    tensors = [torch.from_numpy(array).cuda() for array in arrays]
    seconds, views = {}, workload.viewed(tensors)

    def with_torch(*inputs: Any) -> Any:
        return workload.with_torch(torch, inputs)

    with contextlib.suppress(RuntimeError):  # it has no mean or variance of integers
        seconds["PyTorch"] = cuda_seconds(torch, lambda: with_torch(*views))
    if isinstance(workload, Softmax | Norm):
        torch.compiler.reset()
        compiled = torch.compile(with_torch, dynamic=False)
        seconds["torch.compile"] = cuda_seconds(torch, lambda: compiled(*views))
    if isinstance(workload, Scatter):
        with repeatable(torch), contextlib.suppress(RuntimeError):
            seconds[REPEATABLE] = cuda_seconds(torch, lambda: with_torch(*views))
    if cupy and suits_cupy(workload):
        shared = workload.viewed([cupy.from_dlpack(tensor) for tensor in tensors])
        with contextlib.suppress(TypeError):  # it has no atomics for some dtypes
            seconds["CuPy"] = cuda_seconds(torch, lambda: workload.with_numpy_api(cupy, shared))
    return seconds


def copy_bandwidth(queue: OpenCLQueue, modules: dict[str, Any]) -> float:
    """Bytes a second, read plus written, of the faster of OpenCL's and CUDA's own copies."""
    nbytes = min(LEAST_BYTES // 2, queue.device.max_mem_alloc_size)
    data = np.random.default_rng(0).integers(0, 256, nbytes, np.uint8)
    source, target = queue.upload(data).memory.buffer, queue.allocate(nbytes).buffer
    seconds = opencl_seconds(lambda: [cl.enqueue_copy(queue.commands, target, source)])
    if torch := modules.get("torch"):
        tensor = torch.from_numpy(data).cuda()
        seconds = min(seconds, cuda_seconds(torch, tensor.clone))
    return 2 * nbytes / seconds


def time_ours(queue: OpenCLQueue, workload: Workload, call: OurCall, want: Any) -> float:
    with queue.recording() as replay:
        result = call.first_result()
    answers.require_right(workload, queue.download(result), want)
    return opencl_seconds(replay)


def print_other_plans(queue: OpenCLQueue, call: OurCall) -> None:
    described = call.operation._describe(*call.args, **call.kwargs)
    planner, seen = Planner(described), set()
    for name, variant in candidates_for(planner.job().work, queue.caps).able.items():
        for values in itertools.product(*variant.knobs.values()):
            choice = Choice(name, dict(zip(variant.knobs, values, strict=True)))
            executable = planner.build(choice)
            if executable.plan not in seen:
                seen.add(executable.plan)
                with queue.recording() as replay:
                    executable.run(queue, planner.arrays.copy(), described.scalars)
                microseconds = opencl_seconds(replay) * 1e6
                print(f"    {name} {choice.knobs} {microseconds:.0f} us", file=sys.stderr)


def time_workloads(
    queue: OpenCLQueue, modules: dict[str, Any], chosen: list[Workload], knobs: bool
) -> tuple[float, list[Measurement]]:
    """The bandwidth of a copy, and the times of each workload."""

    def prepared(workload: Workload) -> tuple[list[Any], Any]:
        arrays = workload.inputs()
        if modules and is_slow_in_numpy(workload):
            return arrays, None
        return arrays, answers.expected(workload, arrays)

    bandwidth, rows = copy_bandwidth(queue, modules), []
    with ThreadPoolExecutor() as pool:
        # As many at once as memory can be trusted to hold, and none while timing.
        for first in range(0, len(chosen), 16):
            batch = chosen[first : first + 16]
            for workload, (arrays, want) in zip(
                batch, list(pool.map(prepared, batch)), strict=True
            ):
                if want is None:
                    want = expected_by_torch(modules["torch"], workload, arrays)
                call = workload.ours(workload.viewed([*map(queue.upload, arrays)]))
                seconds = time_ours(queue, workload, call, want)
                if knobs:
                    print(workload, file=sys.stderr)
                    print_other_plans(queue, call)
                times = {OURS: seconds} | time_peers(modules, workload, arrays)
                rows.append(
                    Measurement(
                        str(workload), workload.family, call.kernel, workload.bytes_moved(), times
                    )
                )
                print(f"{len(rows)}/{len(chosen)} {workload}", file=sys.stderr, end="\r")
    return bandwidth, rows


def time_program(
    queue: OpenCLQueue,
    name: str,
    inputs: list[Input],
    recording: Recording,
    modules: dict[str, Any],
) -> Measurement:
    torch, host = modules["torch"], [each.values(k) for k, each in enumerate(inputs)]
    with queue.recording() as replay:
        results = recording.replay(queue, host)
    results = [*map(queue.download, results)]
    events = replay()
    seconds = {OURS: opencl_seconds(replay)}

    function = PROGRAMS[name].function
    eager = functools.partial(function, torch_as_numpy(torch))
    tensors = [torch.from_numpy(values).cuda() for values in host]
    require_close(name, results, tuple(x.cpu().numpy() for x in results_of(eager(*tensors))))
    if cupy := modules.get("cupy"):
        shared = [cupy.from_dlpack(tensor) for tensor in tensors]
        seconds["CuPy"] = cuda_seconds(torch, lambda: function(cupy, *shared))
        cupy.get_default_memory_pool().free_all_blocks()
    seconds["PyTorch"] = cuda_seconds(torch, lambda: eager(*tensors))
    torch.compiler.reset()
    compiled = torch.compile(eager, dynamic=False)
    seconds["torch.compile"] = cuda_seconds(torch, lambda: compiled(*tensors))
    torch.cuda.empty_cache()
    shapes = " ".join(dict.fromkeys("x".join(map(str, x.shape)) for x in inputs))
    launches = [f"{(event.profile.end - event.profile.start) / 1e3:.0f}us" for event in events]
    return Measurement(name, shapes, " ".join(launches), 0, seconds)


def program_report(queue: OpenCLQueue, modules: dict[str, Any], recordings: Path) -> Report:
    """The statements are partitioned and built here. The times leave out the Python of `fuse`."""
    if not modules:
        raise SystemExit("--programs needs PyTorch with CUDA, to check the results")
    rows = []
    for name, exported in pickle.loads(recordings.read_bytes()).items():
        rows.append(time_program(queue, name, *exported, modules))
        print(rows[-1].workload, rows[-1].kernel, file=sys.stderr)
    return report_of(queue, modules, 0, rows)


def report_of(
    queue: OpenCLQueue, modules: dict[str, Any], *results: Any, draws: str = ""
) -> Report:
    versions = {"driver": queue.device.driver_version}
    versions |= {name: str(module.__version__) for name, module in modules.items()}
    return Report(f"{queue.device.name} (OpenCL)", versions, *results, draws=draws)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"A workload, in quotes, is {workloads.NOTATION}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    parser.add_argument("--knobs", action="store_true", help="also time other kernels and knobs")
    parser.add_argument("--programs", type=Path, metavar="FILE", help="time these recordings")
    add_draws(parser, megabytes=400)
    arguments = parser.parse_args()
    queue, modules, draws = OpenCLQueue(first_gpu()), cuda_peers(), ""
    if arguments.programs:
        report = program_report(queue, modules, arguments.programs)
        print(program_table(report))
    else:
        try:
            if arguments.random:
                chosen, draws = drawn(arguments, queue.caps)
            else:
                chosen = [*map(grown, workloads.chosen(arguments.workloads, with_jobs=False))]
        except ValueError as error:
            parser.error(str(error))
        timed = time_workloads(queue, modules, chosen, arguments.knobs)
        report = report_of(queue, modules, *timed, draws=draws)
        print(f"\n{report}")
    if arguments.json:
        arguments.json.write_text(json.dumps(report.as_json(), indent=1) + "\n")


if __name__ == "__main__":
    main()
