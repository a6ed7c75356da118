"""Cases like those of support.cases, for the scatters and segment_reduce."""

import math
from dataclasses import dataclass, field

import numpy as np
from support import data, oracles
from support.cases import Array, Trial, assert_rounded, assert_same_bits
from support.views import DEFAULT_FLOAT, Placed, View

import syclprims as sp


def _indices(rng, array, extent, mode, hot):
    """A share `hot` of them are the same."""
    values = data.indices(rng, array.shape, array.dtype, extent, mode)
    return Placed(np.where(rng.random(array.shape) < hot, values.dtype.type(0), values), array.view)


def _values(rng, array, reduce, hits):
    if reduce is None:
        return data.bits(rng, *array[:2])
    mode = "sum" if reduce == "mean" else reduce
    return data.for_mode(rng, *array[:2], mode, hits)


def _judge(exact, sizes, reduce):
    if reduce is None:
        return lambda result: assert_same_bits(result, exact)
    magnitude = {"max": 0, "min": 0, "prod": 16 * abs(exact.astype("c16"))}.get(reduce, sizes)
    return lambda result: assert_rounded(result, exact, magnitude)


class _InPlace(Trial):
    def _arguments(self):
        x = self.arrays["x"].host
        out = Placed(x, self.out_view)
        devices = {name: placed.device for name, placed in self.arrays.items()}
        return out, devices | self.options | {"x": out.device, "out": out.device}


@dataclass(frozen=True)
class Scatter:
    """`options` are the call's. If `grouped`, the indices are passed as Segments."""

    name: str
    x: Array
    indices: Array
    updates: Array
    options: dict = field(default_factory=dict)
    out: View | None = None
    in_place: bool = False
    grouped: bool = False
    hot: float = 0
    seed: int = 0

    def _least_extent(self):
        if self.name == "scatter_nd":
            return min(self.x.shape[: self.indices.shape[-1]])
        axis = self.options.get("axis", 0)
        return math.prod(self.x.shape) if axis is None else self.x.shape[axis]

    def trial(self):
        rng, extent = np.random.default_rng(self.seed), self._least_extent()
        reduce, mode = self.options.get("reduce"), self.options.get("mode", "raise")
        hits = math.prod(self.indices.shape)
        casts = reduce is None and self.updates.dtype != self.x.dtype
        updates = _values(rng, self.updates, "sum" if casts else reduce, hits)
        arrays = {
            "x": Placed(_values(rng, self.x, reduce, hits), self.x.view),
            "indices": _indices(rng, self.indices, extent, mode, self.hot),
            "updates": Placed(updates, self.updates.view),
        }
        x, indices, updates = (placed.host for placed in arrays.values())
        options = self.options | {"like": getattr(oracles, self.name.replace("scatter", "gather"))}
        exact, sizes = oracles.scatter(x, indices, updates, **options), 0
        if reduce in ("sum", "mean") and x.dtype.kind in "fc":
            sizes = oracles.scatter(abs(x), indices, abs(updates.astype("c16")), **options)
        grouping = {}
        if self.grouped:
            grouping["indices"] = sp.Segments(arrays["indices"].device, extent, mode=mode)
        return (_InPlace if self.in_place else Trial)(
            getattr(sp, self.name),
            arrays,
            self.options | grouping,
            self.out or (View() if self.in_place else None),
            x.shape,
            x.dtype,
            _judge(exact, sizes, reduce),
        )


@dataclass(frozen=True)
class SegmentReduce:
    """`grouped` is None for ids, "ids" for Segments of them, and "offsets" for CSR."""

    x: Array
    ids: Array
    count: int
    reduce: str = "sum"
    mode: str = "raise"
    out: View | None = None
    grouped: str | None = None
    hot: float = 0
    seed: int = 0

    def trial(self):
        rng, count = np.random.default_rng(self.seed), self.count
        values = _values(rng, self.x, self.reduce, math.prod(self.ids.shape))
        x, ids = Placed(values, self.x.view), _indices(rng, self.ids, count, self.mode, self.hot)
        segments, numbers = ids.device, ids.host
        if self.grouped == "ids":
            segments = sp.Segments(segments, count, mode=self.mode)
        elif self.grouped == "offsets":
            numbers = np.sort(oracles.resolve(numbers, count, "wrap")[0])
            segments = sp.Segments.from_offsets(np.searchsorted(numbers, np.arange(count + 1)))
        options = {"count": count, "reduce": self.reduce, "mode": self.mode}
        exact = oracles.segment_reduce(x.host, numbers, **options, default_float=DEFAULT_FLOAT)
        sizes = oracles.segment_reduce(abs(x.host.astype("c16")), numbers, **options)
        return Trial(
            sp.segment_reduce,
            {"x": x},
            options | {"segments": segments},
            self.out,
            exact.shape,
            oracles.result_dtype(self.reduce, self.x.dtype, None, DEFAULT_FLOAT),
            _judge(exact, sizes, self.reduce),
        )
