"""Times patterns that are hard for a recorder, each against what it should be close to."""

import importlib
import random
import resource
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import syclprims as sp
from syclprims._tools.bench.report import markdown_table

dpnp = importlib.import_module("dpnp")  # after syclprims, which lets it find the CPU

Row = tuple[str, float, str, float]
"""A pattern and its seconds, and what it is compared with and the seconds of that."""

_UNARY = """sin cos tanh abs negative exp2 arctan floor ceil sign square rint cbrt arcsinh trunc
expm1 positive fabs sinh conj"""
_CALLS = ["x + y", "x * 0.5", "a[3, 4]", "a[1:-1, 3]", "a[3] = x", "dpnp.sqrt(x)", "x.sum()"]
_CALLS += ["x[y > 0] = x[y > 0] * 1", "float(x[3] * 2)"]


def seconds(function: Callable[..., Any], *arguments: Any) -> float:
    queue = dpnp.empty(0).sycl_queue
    start = time.perf_counter()
    function(*arguments)
    queue.wait()
    return time.perf_counter() - start


def best(function: Callable[..., Any], *arguments: Any) -> float:
    return min(seconds(function, *arguments) for _ in range(5))


def recorded(function: Callable[..., Any]) -> Callable[..., Any]:
    """Fused, with an effect that no replay may skip."""
    return sp.fuse(lambda *arguments: (time.time(), function(*arguments))[1])


def named_locals(x: Any, count: int) -> Any:
    results = [x]
    for _ in range(count):
        results.append(results[-1] * 1.0001 + 0.5)
    return results[-1]


def attention(query: Any, keys: Any, values: Any, t: int) -> Any:
    scores = (keys[:, :t] * query[:, None]).sum(-1) * 0.125
    weights = dpnp.exp(scores - scores.max(-1, keepdims=True))
    return ((weights / weights.sum(-1, keepdims=True))[..., None] * values[:, :t]).sum(1)


def recurrence(a: Any, b: Any) -> None:
    for i in range(1, len(a)):
        a[i] = a[i - 1] * 0.5 + b[i]


def shuffled(x: Any) -> Any:
    for name in random.sample(_UNARY.split(), 20):
        x = getattr(dpnp, name)(x)
    return x


def selections(x: Any) -> list[Any]:
    return [x[x > i / 50] for i in range(50)]


def wave(u: Any, v: Any, dt: float) -> None:
    for _ in range(4):
        v[1:-1] += dt * (u[2:] - 2 * u[1:-1] + u[:-2])
        u += dt * v


def stepped(step: Callable[..., Any], next_dt: Callable[[], float]) -> None:
    u, v = dpnp.ones(100), dpnp.zeros(100)
    for _ in range(2000):
        step(u, v, next_dt())


def replays() -> Iterator[Row]:
    """Each is 2,000 steps of 28 statements."""
    fused, within = sp.fuse(wave), recorded(stepped)
    for name, dt in ("a constant", lambda: 1e-3), ("a changing", lambda: random.random() / 1000):
        ours, theirs = best(stepped, fused, dt), best(stepped, recorded(wave), dt)
        yield f"Replayed steps, with {name} `dt`", ours, "recorded", theirs
        ours, theirs = best(within, fused, dt), best(within, wave, dt)
        yield "The same, within a recorded call", ours, "recorded", theirs


def patterns() -> Iterator[Row]:
    fused, x = recorded(named_locals), dpnp.ones(1 << 20)
    yield "400 named locals of 8 MB", best(fused, x, 400), "40", best(fused, x, 40)
    before = best(fused, x, 40)
    time.sleep(2)
    yield "40 of them, after a pause of 2 s", seconds(fused, x, 40), "no pause", before

    for heads, width, first in (1, 16, 200), (8, 64, 300), (32, 128, 1000):
        cache = dpnp.ones((heads, 2048, width), dtype="f4")
        step = partial(seconds, recorded(attention), cache[:, 0].copy(), cache, cache + 1)
        new, repeated = (statistics.median(map(step, range(first, first + 200))) for _ in range(2))
        yield f"Attention with a new length, {heads} x {first} x {width}", new, "repeated", repeated

    cases = {
        "`a[i] = a[i - 1] * 0.5 + b[i]`, 1,000 elements": (recurrence, *dpnp.ones((2, 1000))),
        "The same, 300 rows of 50,000": (recurrence, *dpnp.ones((2, 300, 50_000))),
        "20 functions in a new order, 100 elements": (shuffled, dpnp.ones(100, dtype="f4")),
        "`[x[x > i / 50] for i in range(50)]`, 1,000": (selections, dpnp.linspace(0, 1, 1000)),
        "The same, 1,000,000": (selections, dpnp.linspace(0, 1, 1_000_000)),
    }
    for name, (function, *arrays) in cases.items():
        yield name, best(recorded(function), *arrays), "plain dpnp", best(function, *arrays)


def repeating(statement: str, count: int) -> Callable[[], None]:
    source = f"def loop(a, x, y):\n    for _ in range({count}):\n        {statement}"
    exec(source, scope := {"dpnp": dpnp})
    return partial(recorded(scope["loop"]), dpnp.ones((60, 60)), dpnp.ones(60), dpnp.ones(60))


def main() -> None:
    lines = [[f"`{x}`", f"{best(repeating(x, 5000)) / 5000 * 1e6:.1f} us"] for x in _CALLS]
    print(markdown_table(["In a loop, on 60 elements", "Takes"], lines), end="\n\n")
    peaks = []
    for count in 100_000, 1_000_000:
        seconds(repeating("x = x * 0.5 + y", count // 2))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    print(f"A million calls raise the peak memory by {peaks[1] - peaks[0]:.1f} MB.\n")
    lines = [
        [name, f"{ours * 1e3:.2f} ms", other, f"{ours / theirs:.2g}"]
        for name, ours, other, theirs in (*replays(), *patterns())
    ]
    print(markdown_table(["Pattern", "Time", "Against", "Ratio"], lines))


if __name__ == "__main__":
    main()
