"""Times workloads on a SYCL device beside dpnp, NumPy and PyTorch."""

import importlib.util
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any

import dpnp
import numpy as np

import syclprims as sp
from syclprims._ir.dtypes import require_supported
from syclprims._runtime.sycl.backend import DpctlQueue
from syclprims._runtime.sycl.yardsticks import driver_copy
from syclprims._tools.bench import answers, workloads
from syclprims._tools.bench.report import OURS, Measurement
from syclprims._tools.bench.workload import Workload

_ROUNDS, _CALLS_IN_A_ROUND = 5, 3
# A library that has used this long on a workload is far behind, and gets no more rounds.
_SECONDS_FOR_EACH = 1.0
# The last library's idle threads spin for a while, and would slow the next.
_SETTLING_SECONDS = 0.02
_BURST = 1000
_PROBE_BYTES = 256 << 20

_LATENCY_WORKLOADS = (
    "gather 8,8 indices=8",
    "tile 8,8 reps=2,2",
    "broadcast 8,8 to=4,8,8",
    "sum 8,8 axis=0",
)


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    result = call()  # freed outside the timing, for every library alike
    elapsed = time.perf_counter() - start
    del result
    return elapsed


def best_times(calls: Mapping[str, Callable[[], object]]) -> dict[str, float]:
    """Each call's least time in seconds. They take turns, so that noise falls on all of them."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(_ROUNDS):
        for name, call in calls.items():
            time.sleep(_SETTLING_SECONDS)
            for _ in range(_CALLS_IN_A_ROUND):
                if len(times[name]) < 2 or sum(times[name]) < _SECONDS_FOR_EACH:
                    times[name].append(_seconds(call))
    return {name: min(values) for name, values in times.items()}


def waiting(queue: DpctlQueue, call: Callable[[], Any], repeats: int = 1) -> Callable[[], Any]:
    def finished() -> Any:
        for _ in range(repeats):
            result = call()
        queue.wait_in_timing()
        return result

    return finished


def _device_calls(queue: DpctlQueue, workload: Workload, host: list[Any]) -> tuple[Any, Any, str]:
    """Our call, dpnp's, and our kernel's name. Ours is checked."""
    arrays = workload.viewed([queue.asarray(array) for array in host])
    ours = workload.ours(arrays)
    answers.require_right(workload, ours.first_result().asnumpy(), answers.expected(workload, host))
    return (
        ours,
        lambda: workload.with_numpy_api(dpnp, arrays),
        ours.kernel if workload.is_one_call else "",
    )


def _torch_call(queue: DpctlQueue, workload: Workload, host: list[Any]) -> Callable[[], Any] | None:
    """On the GPU if we are and PyTorch can be. None if it is missing or lacks the operation."""
    if importlib.util.find_spec("torch") is None:
        return None
    torch = importlib.import_module("torch")
    on_gpu = queue.caps.is_gpu and torch.xpu.is_available()

    def call() -> Any:
        result = workload.with_torch(torch, tensors)
        if on_gpu:
            torch.xpu.synchronize()
        return result

    try:
        tensors = workload.viewed(
            [torch.from_numpy(x).to("xpu" if on_gpu else "cpu") for x in host]
        )
        call()
    except (RuntimeError, TypeError, ValueError, IndexError):
        return None
    return call


def time_workload(queue: DpctlQueue, workload: Workload, with_dpnp: bool = True) -> Measurement:
    """Every call makes a fresh output, and ends when the device has."""
    require_supported(workload.dtype, queue.caps, "dtype")  # dpnp would narrow it
    host = workload.inputs()
    ours, theirs, kernel = _device_calls(queue, workload, host)
    calls = {
        OURS: waiting(queue, ours),
        "dpnp": waiting(queue, theirs),
        "NumPy": lambda: workload.with_numpy_api(np, workload.viewed(host)),
    }
    if not (with_dpnp and workload.suits_dpnp):
        del calls["dpnp"]
    if with_torch := _torch_call(queue, workload, host):
        calls["PyTorch"] = with_torch
    with np.errstate(all="ignore"):
        seconds = best_times(calls)
    return Measurement(str(workload), workload.family, kernel, workload.bytes_moved(), seconds)


def time_latency(queue: DpctlQueue) -> list[dict[str, Any]]:
    """Median microseconds of a small warm call: alone with a wait, and in a burst before one."""
    rows = []
    for workload in map(workloads.parse, _LATENCY_WORKLOADS):
        ours, theirs, _ = _device_calls(queue, workload, workload.inputs())
        for style, repeats, samples in (("alone", 1, 200), ("burst", _BURST, 1)):
            times: dict[str, list[float]] = {OURS: [], "dpnp": []}
            for _ in range(3):
                for values, call in zip(times.values(), (ours, theirs), strict=True):
                    finished = waiting(queue, call, repeats)
                    values += [_seconds(finished) / repeats for _ in range(samples)]
            medians = {name: 1e6 * statistics.median(values) for name, values in times.items()}
            rows.append({"workload": str(workload), "style": style, "microseconds": medians})
    return rows


def measure_bandwidth(queue: DpctlQueue) -> float:
    """Bytes a second, read plus written: the best of the driver's copy, ours, and a plain read."""
    nbytes = min(_PROBE_BYTES, queue.facts.max_array_bytes // 2) // 4 * 4
    source = queue.asarray(np.ones(nbytes // 4, np.float32))
    target = sp.tile(source, 1)
    queue.wait()
    times = best_times(
        {
            "driver": lambda: driver_copy(target, source),
            "copy": waiting(queue, lambda: sp.tile(source, 1, out=target)),
            "read": waiting(queue, lambda: sp.sum(source)),
        }
    )
    return float(nbytes / min(times["driver"] / 2, times["copy"] / 2, times["read"]))
