"""Whether `sp.profile` finds a planted slow line of each kind, and what profiling costs."""

import linecache
import random
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import dpnp
import numpy as np

import syclprims as sp
from syclprims._tools.bench.report import markdown_table


def unfused_call(x: Any) -> Any:
    y = dpnp.tanh(x) * 2
    spectrum = dpnp.fft.rfft(y)  # planted
    return abs(spectrum).max(axis=0)


def wait_in_a_loop(x: Any) -> Any:
    y = dpnp.tanh(x).sum(axis=0)[:100]
    for _ in range(1000):
        y = y * 0.5 + 1
        if y.max() > 3:  # planted
            break
    return y


def build(x: Any) -> Any:
    total = dpnp.tanh(x).sum(axis=0)
    source = f"T y = x * {random.random()}; z = y * y"
    return sp.ElementwiseKernel("T x", "T z", source)(total)  # planted


def large_kernel(x: Any) -> Any:
    y = dpnp.tanh(x).sum(axis=0)
    weights = dpnp.exp(y[:, None, None] * x[:, :64])  # planted
    return weights.sum(axis=(1, 2)) + y


def stencil_steps(u: Any) -> None:
    for _ in range(500):
        u[1:-1] += 0.1 * (u[2:] - 2 * u[1:-1] + u[:-2])


def recorded_steps(u: Any) -> None:
    stencil_steps(u)
    time.sleep(0)  # so that it isn't replayed


def timed(call: Callable[[], Any], x: Any, repeats: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    x.sycl_queue.wait()
    return (time.perf_counter() - start) / repeats


def planted(x: Any) -> str:
    rows = []
    for function in (unfused_call, wait_in_a_loop, build, large_kernel):
        timed(call := partial(sp.fuse(function), x), x, 3)
        start = time.perf_counter()
        with sp.profile() as report:
            timed(call, x, 5)
        wall, first = time.perf_counter() - start, report.lines[0]
        is_found = linecache.getline(first.file, first.line).rstrip().endswith("# planted")
        shares = [f"{each / wall:.1%}" for each in (first.seconds, report.seconds)]
        rows.append([function.__name__, "yes" if is_found else "NO", *shares])
    return markdown_table(["Program", "Named first", "Its share of wall", "All lines"], rows)


def costs(x: Any) -> str:
    row, step = x[0].copy(), sp.fuse(lambda u: dpnp.exp(-u * u).sum(axis=0))
    replayed, recorded = sp.fuse(stencil_steps), sp.fuse(recorded_steps)
    calls = {
        "A small operation of ours": lambda: sp.tile(row, 2),
        "A small call of dpnp's": lambda: row + row,
        "A fused call on 16 MB": lambda: step(x),
        "3,000 small calls, recorded": lambda: recorded(row),
        "The same, replayed": lambda: replayed(row),
    }
    rows = []
    for name, call in calls.items():
        timed(call, x, 100)
        off, on = [], []
        for _ in range(9):
            off.append(timed(call, x, 30))
            with sp.profile():
                on.append(timed(call, x, 30))
        rows.append([name, *[f"{statistics.median(each) * 1e6:,.0f} us" for each in (off, on)]])
    return markdown_table(["Call", "Plain", "Profiled"], rows)


if __name__ == "__main__":
    data = dpnp.asarray(np.random.default_rng(0).uniform(-0.01, 0.01, (2000, 2000)).astype("f4"))
    print(data.sycl_device.name, planted(data), costs(data), sep="\n\n")
