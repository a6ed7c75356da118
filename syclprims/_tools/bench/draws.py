"""Random workloads, so that speed is measured on shapes that nobody has tuned for.

A draw has 1 to 4 axes. One of them, anywhere, is long, and takes up whatever size the others leave.
The others are log-uniform from 2. One input in five is a strided view.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from syclprims._ir.specs import DeviceCaps, Shape
from syclprims._tools.bench.workload import Workload
from syclprims._tools.bench.workloads import KINDS

_DTYPES = ("float32", "float16", "float64", "int32", "int64", "uint8")
_FLOATS = ("float32", "float32", "float16", "float64")
_MODES = ("sum", "mean", "var", "max", "min", "argmax")
_SKEWS = ("none",) * 6 + ("zipf",) * 3 + ("hot",)
_VIEWS, _VIEW_SHARE = ("transposed", "sliced", "stepped"), 0.2
_MOST_REPEATS, _MOST_K = 16, 32
# A draw is kept if it moves the wanted bytes to within this factor.
_SIZE_TOLERANCE = 1.25


class Dice(random.Random):
    def log_uniform(self, low: float, high: float) -> int:
        return round(math.exp(self.uniform(math.log(low), math.log(high))))

    def shape(self, elements: float, least_rank: int = 1) -> Shape:
        rank = self.randint(least_rank, 4)
        short = [self.log_uniform(2, max(2, elements ** (1 / rank))) for _ in range(rank - 1)]
        short.insert(self.randrange(rank), max(2, round(elements / math.prod(short))))
        return tuple(short)


def _workload(name: str, shape: Shape, argument: Shape = (), axis: Shape | None = None) -> Workload:
    return KINDS[name](name, shape, argument, axis)


def _gather(dice: Dice, elements: float) -> Workload:
    """There are from a quarter as many indices as the axis is long, to four times as many."""
    picks_per_row = 4 ** dice.uniform(-1, 1)
    shape = dice.shape(elements / 2 / picks_per_row / dice.choice((1, 1, 2, 4)))
    axis = dice.randrange(len(shape))
    return _workload("gather", shape, (max(1, round(shape[axis] * picks_per_row)),), (axis,))


def _copy(dice: Dice, elements: float) -> Workload:
    name = dice.choice(("tile", "broadcast", "permute"))
    if name == "permute":
        shape = dice.shape(elements / 2, least_rank=2)
        axes = list(range(len(shape)))
        while axes == sorted(axes):
            dice.shuffle(axes)
        return _workload(name, shape, tuple(axes))
    result = dice.shape(elements, least_rank=1 + (name == "broadcast"))
    changed = dice.sample(range(len(result)), dice.randint(1, max(1, len(result) - 1)))
    if name == "broadcast":
        shape = tuple(1 if k in changed else n for k, n in enumerate(result))
        return _workload(name, shape, result)
    reps = [
        min(n, dice.log_uniform(2, _MOST_REPEATS)) if k in changed else 1
        for k, n in enumerate(result)
    ]
    return _workload(name, tuple(n // k for n, k in zip(result, reps, strict=True)), tuple(reps))


def _contract(dice: Dice, elements: float) -> Workload:
    mode, shape = dice.choice(_MODES), dice.shape(elements)
    count = 1 if mode == "argmax" or dice.random() < 0.6 else dice.randint(1, len(shape))
    return _workload(mode, shape, axis=tuple(sorted(dice.sample(range(len(shape)), count))))


def _rows(dice: Dice, elements: float) -> Workload:
    width = dice.log_uniform(2, 150)
    shape = (max(1, round(elements / (width + 1))), width)
    return _workload(dice.choice(("sum", "max")), shape, axis=(1,))


def _along(dice: Dice, name: str, elements: float) -> Workload:
    """Half are along the last axis of a matrix whose rows have from 4 to 200,000 elements."""
    if dice.random() < 0.5:
        width = dice.log_uniform(4, min(200_000, elements))
        return _workload(name, (max(1, round(elements / width)), width), axis=(1,))
    shape = dice.shape(elements)
    return _workload(name, shape, axis=(dice.randrange(len(shape)),))


def _softmax(dice: Dice, elements: float) -> Workload:
    return _along(dice, dice.choice(("softmax", "log_softmax")), elements / 2)


def _norm(dice: Dice, elements: float) -> Workload:
    """Always along the last axis, as PyTorch's are."""
    workload = _along(dice, dice.choice(("layer_norm", "rms_norm")), elements / 2)
    return replace(workload, axis=(len(workload.shape) - 1,))


def _top_k(dice: Dice, elements: float) -> Workload:
    workload = _along(dice, "top_k", elements)
    length = workload.shape[workload.axis[0] if workload.axis else -1]
    return replace(workload, argument=(dice.log_uniform(1, min(_MOST_K, length)),))


def _cumsum(dice: Dice, elements: float) -> Workload:
    return _along(dice, "cumsum", elements / 2 * dice.choice((1, 1, 0.6, 0.25)))


def _sort(dice: Dice, elements: float) -> Workload:
    name = dice.choice(("sort", "argsort"))
    return _along(dice, name, elements / 2 * dice.choice((1, 0.6, 0.25)))


def _short_sort(dice: Dice, elements: float) -> Workload:
    name, width = dice.choice(("sort", "argsort")), dice.log_uniform(4, 1024)
    rows = round(elements / 2 * dice.choice((1, 0.6, 0.25)) / width)
    return _workload(name, (max(1, rows), width), axis=(1,))


def _chosen(reduce: str, skew: str) -> tuple[tuple[str, str], ...]:
    """Without the defaults."""
    return (("reduce", reduce),) * (reduce != "sum") + (("skew", skew),) * (skew != "none")


def _scatter(dice: Dice, elements: float, reduces: Sequence[str] = ("sum",)) -> Workload:
    """Two in three put rows of 1 to 1,024 elements. A row gets from 1/4 to 4,096 updates."""
    hits = 2 ** dice.uniform(-2, 12) if dice.random() < 0.5 else 2 ** dice.uniform(-2, 4)
    updated, axis = elements * hits / (hits + 2) * dice.choice((1, 1, 0.5, 0.3)), 0
    if dice.random() < 2 / 3:
        width = dice.log_uniform(0.6, 1024)
        updates: Shape = (max(1, round(updated / width)), width)[: 1 + (width > 1)]
        name = dice.choice(("scatter", "scatter", "segment_reduce"))
    else:
        updates, name = dice.shape(updated), dice.choice(("scatter", "scatter", "scatter_elements"))
        axis = dice.randrange(len(updates))
    rows, reduce = max(1, round(updates[axis] / hits)), dice.choice(reduces)
    workload = _workload(name, updates, (rows,))
    if name != "segment_reduce":
        target = (*updates[:axis], rows, *updates[axis + 1 :])
        workload = _workload(name, target, (updates[axis],), (axis,))
    return replace(workload, chosen=_chosen(reduce, dice.choice(_SKEWS)))


def _other_scatter(dice: Dice, elements: float) -> Workload:
    return _scatter(dice, elements, ("none", "max", "mean"))


def _segments(dice: Dice, elements: float) -> Workload:
    """Rows of up to 1,024 elements and at least 64 bytes, with from 1 to 4,096 in a segment."""
    width, size = dice.log_uniform(16, 1024), dice.log_uniform(1, 4096)
    count = max(1, round(elements / width / (size + 1)))
    chosen = _chosen(dice.choice(("sum", "mean", "max")), dice.choice(_SKEWS))
    return replace(_workload("segments", (count * size, width), (count,)), chosen=chosen)


def _is_too_narrow(workload: Workload) -> bool:
    return workload.operation == "segments" and workload.shape[1] * workload.dtype.itemsize < 64


_DRAWERS: dict[str, tuple[Callable[[Dice, float], Workload], tuple[str, ...]]] = {
    "gather": (_gather, _DTYPES),
    "tile": (_copy, _DTYPES),
    "contract": (_contract, _DTYPES),
    "rows": (_rows, _DTYPES),
    "scatter_sum": (_scatter, (*_FLOATS, "int32")),
    "scatter_other": (_other_scatter, _FLOATS),
    "segments": (_segments, _FLOATS),
    "softmax": (_softmax, _FLOATS),
    "norm": (_norm, _FLOATS),
    "top_k": (_top_k, _DTYPES),
    "cumsum": (_cumsum, _DTYPES),
    "sort": (_sort, _DTYPES),
    "short_sort": (_short_sort, _DTYPES),
}
"""Each with the dtypes that it is drawn in."""
FAMILIES = tuple(_DRAWERS)
"""In "tile" are broadcast and permute too. In "rows" are sums and maxima of rows of 2 to 150,
and in "short_sort" sorts of rows of 4 to 1,024."""


def drawn(
    families: Sequence[str], count: int, seed: int, nbytes: float, caps: DeviceCaps
) -> Iterator[Workload]:
    """`count` workloads of each family, which each move about `nbytes`."""
    for family in families or FAMILIES:
        if family not in _DRAWERS:
            raise ValueError(f"{family!r} can't be drawn; the families are {', '.join(FAMILIES)}")
        dice, (draw, names) = Dice(f"{family} {seed}"), _DRAWERS[family]
        dtypes = [np.dtype(name) for name in names if caps.fp64 or name != "float64"]
        for _ in range(count):
            dtype, view = dice.choice(dtypes), dice.random() < _VIEW_SHARE and dice.choice(_VIEWS)
            while True:
                workload = draw(dice, nbytes / dtype.itemsize * 2 ** dice.uniform(-1, 0))
                workload = replace(workload, dtype=dtype, family=family, view=view or None)
                fits = 1 / _SIZE_TOLERANCE < workload.bytes_moved() / nbytes < _SIZE_TOLERANCE
                if fits and workload.is_consistent() and not _is_too_narrow(workload):
                    break
            yield workload
