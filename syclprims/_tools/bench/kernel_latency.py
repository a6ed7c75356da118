"""Times a warm `Kernel` call beside a hand-written dpctl launch of the same kernel."""

import statistics
import time
from collections.abc import Callable

import numpy as np

from syclprims._custom.kernel import Kernel
from syclprims._errors import DeviceError
from syclprims._ir.plan import Program
from syclprims._runtime.sycl.backend import DpctlQueue
from syclprims._runtime.sycl.yardsticks import bare_saxpy

_SAXPY = """
kernel void saxpy(global const float *x, global float *y, float a) {
    size_t i = get_global_id(0);
    y[i] += a * x[i];
}"""
_ROUNDS = 25
_CALLS = 100


def measure(queue: DpctlQueue) -> dict[str, float]:
    """Microseconds a call on 64 floats, under the keys "sp.Kernel" and "dpctl".

    Each is the median over bursts of calls that end in one wait. The two take turns, so that both
    meet the same noise.
    """
    x, y = (queue.asarray(np.full(64, value, np.float32)) for value in (1, 0))
    ours, bare = Kernel(_SAXPY), bare_saxpy(queue.build(Program(_SAXPY, "saxpy")))
    calls: dict[str, Callable[[], None]] = {
        "sp.Kernel": lambda: ours(x, y, 1.0, gws=x.size),
        "dpctl": lambda: bare(x, y, 1.0),
    }
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(_ROUNDS):  # the median leaves out the first, which compiles
        for name, call in calls.items():
            start = time.perf_counter()
            for _ in range(_CALLS):
                call()
            queue.wait()
            times[name].append((time.perf_counter() - start) / _CALLS * 1e6)
    if (y.asnumpy() != len(calls) * _ROUNDS * _CALLS).any():
        raise DeviceError("the timed launches gave a wrong result")
    return {name: statistics.median(each) for name, each in times.items()}
