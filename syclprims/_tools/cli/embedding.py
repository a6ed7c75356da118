"""The demo's job: turns texts of token ids into vectors of unit length."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import dpnp
import numpy as np
from tqdm import tqdm

import syclprims as sp
from syclprims._runtime.sycl.backend import DpctlQueue
from syclprims._tools.bench.timing import best_times, waiting

_TEXTS, _TOKENS, _VOCABULARY, _WIDTH = 512, 64, 30_000, 128
_TOLERANCE = 1e-5

DESCRIPTION = (
    f"Job: embed {_TEXTS} texts of {_TOKENS} tokens with a float32 table of {_VOCABULARY} x "
    f"{_WIDTH},\nadd position vectors, pool each text, and scale it to unit length."
)


class Task(NamedTuple):
    """A primitive, and how the same is written for NumPy or dpnp, which is passed first."""

    name: str
    primitive: Callable[..., Any]
    with_numpy_api: Callable[..., Any]


class Timing(NamedTuple):
    step: str
    primitive: str
    kernel: str
    seconds: float
    dpnp_seconds: float


_LOOK_UP = Task("look up tokens", sp.gather, lambda xp, x, ids: xp.take(x, ids, axis=0))
_REPEAT = Task("repeat positions", sp.tile, lambda xp, x, reps: xp.tile(x, reps))
_POOL = Task("pool each text", sp.contract, lambda xp, x, mode, axis: xp.mean(x, axis))
_MEASURE = Task("measure lengths", sp.contract, lambda xp, x, _, axis: xp.linalg.norm(x, axis=axis))
_SPREAD = Task("spread lengths", sp.broadcast, lambda xp, x, to: xp.broadcast_to(x, to).copy("C"))


def _embed(do: Callable[..., Any], table: Any, positions: Any, ids: Any) -> Any:
    """`do` carries out a step. The sum and the quotient are the array library's own."""
    tokens = do(_LOOK_UP, table, ids) + do(_REPEAT, positions, (_TEXTS, 1, 1))
    pooled = do(_POOL, tokens, "mean", 1)
    lengths = do(_MEASURE, pooled, "l2", 1)
    return pooled / do(_SPREAD, lengths[:, None], pooled.shape)


def _with_primitives(step: Task, *args: Any) -> Any:
    return step.primitive(*args)


def _with_library(xp: Any, step: Task, *args: Any) -> Any:
    return step.with_numpy_api(xp, *args)


def check_and_time(queue: DpctlQueue) -> tuple[float, list[Timing]]:
    """The largest difference from NumPy's result, and the times of each step and of the whole."""
    random = np.random.default_rng(0)
    table, positions = (
        random.standard_normal((rows, _WIDTH), np.float32) for rows in (_VOCABULARY, _TOKENS)
    )
    ids = random.integers(0, _VOCABULARY, (_TEXTS, _TOKENS))
    arrays = [queue.asarray(array) for array in (table, positions, ids)]
    with_dpnp = functools.partial(_with_library, dpnp)
    calls: list[tuple[Task, tuple[Any, ...]]] = []

    def noting(step: Task, *args: Any) -> Any:
        calls.append((step, args))
        return _with_primitives(step, *args)

    got = _embed(noting, *arrays).asnumpy()
    with_numpy = functools.partial(_with_library, np)
    want = _embed(with_numpy, table.astype(np.float64), positions.astype(np.float64), ids)
    error = _require_match(got, want)

    def race(job: Callable[..., Any]) -> tuple[float, float]:
        """The first of dpnp's calls compiles, and the least time leaves it out."""
        ways = {"ours": _with_primitives, "dpnp": with_dpnp}
        times = best_times(
            {k: waiting(queue, functools.partial(job, do)) for k, do in ways.items()}
        )
        return times["ours"], times["dpnp"]

    timings = [
        Timing(
            step.name,
            step.primitive.__name__,
            sp.explain(step.primitive, *args).kernel,
            *race(lambda do, step=step, args=args: do(step, *args)),
        )
        for step, args in tqdm(calls, desc="timing", unit="step", leave=False)
    ]
    return error, [*timings, Timing("the whole job", "", "", *race(lambda do: _embed(do, *arrays)))]


def _require_match(got: Any, want: Any) -> float:
    error = float(np.abs(got - want).max())
    if not error <= _TOLERANCE:
        raise ArithmeticError(
            f"the result differs from NumPy's by {error:.1e}; run `syclprims devices --check`"
        )
    return error
