"""Cases like those of support.cases, for the operations along an axis."""

from dataclasses import dataclass

import numpy as np
from support import data, oracles
from support.cases import Array, Trial, assert_rounded, assert_same_bits
from support.views import DEFAULT_FLOAT, FP64, Placed, View, guarded

import syclprims as sp
from syclprims._dispatch.calls import operation


@dataclass(frozen=True)
class Rowwise:
    """A softmax or a norm. `factors` are the weight, and then the bias."""

    name: str
    x: Array
    axis: int | tuple[int, ...] = -1
    factors: tuple[Array, ...] = ()
    out: View | None = None
    seed: int = 0

    def trial(self):
        rng = np.random.default_rng(self.seed)
        values = data.small(rng, *self.x[:2])
        if "softmax" in self.name and values.dtype.kind == "f":
            values = np.where(rng.random(values.shape) < 0.05, -np.inf, 4 * values)
        arrays = {"x": Placed(values.astype(self.x.dtype), self.x.view)}
        for name, (shape, dtype, view) in zip(("weight", "bias"), self.factors, strict=False):
            arrays[name] = Placed(data.small(rng, shape, dtype), view)
        hosts = [placed.host for placed in arrays.values()]
        dtype = np.result_type(*hosts)
        dtype = dtype if dtype.kind == "f" and (FP64 or dtype != "f8") else DEFAULT_FLOAT
        exact = getattr(oracles, self.name)(*hosts, axis=self.axis)
        if self.name == "softmax":  # the rounding of x - max(x) is magnified
            magnitude = exact * (1 - np.log(np.maximum(exact, 1e-300)) / 4)
        else:
            magnitude = abs(exact) + 2 + sum(4 * abs(host.astype("f8")) for host in hosts[1:])
        return Trial(
            getattr(sp, self.name),
            arrays,
            {"axis": self.axis},
            self.out,
            exact.shape,
            dtype,
            lambda result: assert_rounded(result, exact, magnitude),
        )


@dataclass(frozen=True)
class Cumsum:
    x: Array
    axis: int | None = None
    out: View | None = None
    seed: int = 0

    def trial(self):
        rng = np.random.default_rng(self.seed)
        x = Placed(data.for_mode(rng, *self.x[:2], "sum", 0), self.x.view)
        exact = oracles.cumsum(x.host, self.axis)
        magnitude = np.cumsum(abs(x.host.astype("c16")), self.axis)
        return Trial(
            sp.cumsum,
            {"x": x},
            {"axis": self.axis},
            self.out,
            exact.shape,
            oracles.result_dtype("sum", self.x.dtype),
            lambda result: assert_rounded(result, exact, magnitude),
        )


@dataclass(frozen=True)
class TopK:
    """`out` is the view of the values. Unless `levels` is given, `x` has any bit patterns."""

    x: Array
    k: int
    axis: int = -1
    largest: bool = True
    out: View | None = None
    seed: int = 0
    levels: int | None = None

    def trial(self):
        rng, (shape, dtype, view) = np.random.default_rng(self.seed), self.x
        values = data.bits(rng, shape, dtype)
        if self.levels:
            values = rng.integers(0, self.levels, shape).astype(dtype)
        x = Placed(values, view)
        expected = oracles.top_k_indices(x.host, self.k, self.axis, self.largest)
        indices = guarded(expected.shape, "i8")

        def judge(result):
            np.testing.assert_array_equal(indices.read(), expected)
            assert_same_bits(result, np.take_along_axis(x.host, expected, self.axis))

        def values_of(x, out, **options):
            return sp.top_k._describe(x, **options, out=(out, indices.device))

        options = {"k": self.k, "axis": self.axis, "largest": self.largest}
        shape, dtype = expected.shape, x.host.dtype
        return Trial(operation(values_of), {"x": x}, options, self.out, shape, dtype, judge)


def _with_ties(rng, shape, dtype, levels):
    """Any bit patterns, or a few of them; and for floats, zeros and NaNs of either sign."""
    values = data.bits(rng, shape, dtype)
    if levels and values.size:
        values = np.asarray(rng.choice(values.ravel()[:levels], shape))
    if values.dtype.kind == "f":
        special = np.array([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf], dtype)
        values = np.where(rng.random(shape) < 0.2, rng.choice(special, shape), values)
    return values


@dataclass(frozen=True)
class Sort:
    name: str
    x: Array
    axis: int | None = -1
    descending: bool = False
    out: View | None = None
    seed: int = 0
    levels: int | None = None

    def trial(self):
        rng = np.random.default_rng(self.seed)
        x = Placed(_with_ties(rng, *self.x[:2], self.levels), self.x.view)
        expected = oracles.sorted_indices(x.host, self.axis, self.descending)
        if self.name == "sort":
            expected = np.take_along_axis(x.host, expected, self.axis)
        return Trial(
            getattr(sp, self.name),
            {"x": x},
            {"axis": self.axis, "descending": self.descending},
            self.out,
            expected.shape,
            expected.dtype,
            lambda result: assert_same_bits(result, expected),
        )


@dataclass(frozen=True)
class Quantile:
    x: Array
    q: float | tuple[float, ...]
    axis: int | tuple[int, ...] | None = None
    keepdims: bool = False
    out: View | None = None
    seed: int = 0

    def trial(self):
        rng = np.random.default_rng(self.seed)
        values = data.small(rng, *self.x[:2])
        if values.dtype.kind == "f" and self.seed % 2:
            values.flat[rng.integers(values.size)] = np.nan
        x, options = Placed(values, self.x.view), {"axis": self.axis, "keepdims": self.keepdims}
        exact = np.quantile(x.host.astype("f8"), self.q, **options)
        keeps_dtype = values.dtype.kind == "f" and isinstance(self.q, float)
        return Trial(
            sp.quantile,
            {"x": x},
            {"q": self.q, **options},
            self.out,
            exact.shape,
            values.dtype if keeps_dtype else np.dtype(DEFAULT_FLOAT),
            lambda result: assert_rounded(
                result, exact, np.nanmax([0, *abs(values.astype("f8")).flat])
            ),
        )
