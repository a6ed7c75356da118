"""Calls described by small values, each of which can build its arrays and judge a result."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from support import data, oracles
from support.knobs import as_defaults
from support.views import CONTIGUOUS, DEFAULT_FLOAT, FP64, Placed, View, guarded

import syclprims as sp
from syclprims._dispatch.calls import Planner, operation
from syclprims.selector import Choice


class Array(NamedTuple):
    shape: tuple[int, ...]
    dtype: str = "f4"
    view: View = CONTIGUOUS


def assert_same_bits(result, expected):
    wrong = np.ascontiguousarray(result).view(f"V{result.itemsize}") != np.ascontiguousarray(
        expected
    ).view(f"V{result.itemsize}")
    assert not wrong.any(), f"{wrong.sum()} elements differ, first at {np.argwhere(wrong)[0]}"


def assert_rounded(result, exact, magnitude):
    """Allows the last rounding, and a few more of the accumulator's at the terms' `magnitude`."""
    if result.dtype.kind not in "fc":
        np.testing.assert_array_equal(result, np.asarray(exact).astype(result.dtype))
        return
    last, inner = (np.finfo(t) for t in (result.dtype, np.result_type(result.dtype, "f4")))
    with np.errstate(all="ignore"):
        allowed = float(last.eps) * abs(exact) + 8 * float(inner.eps) * magnitude
        allowed += float(last.smallest_subnormal)
        right = (abs(result - exact) <= allowed) | (result == np.asarray(exact, result.dtype))
    wrong = ~(right | (np.isnan(result) & np.isnan(exact)))
    assert not wrong.any(), (
        f"{wrong.sum()} elements differ, first at {np.argwhere(wrong)[0]}: "
        f"{result[wrong][0]} for {np.asarray(exact)[wrong][0]}"
    )


@dataclass
class Trial:
    """A call with its arrays in place."""

    function: Callable
    arrays: dict[str, Placed]
    options: dict
    out_view: View | None
    shape: tuple[int, ...]
    dtype: np.dtype
    judge: Callable

    def _arguments(self):
        out = guarded(self.shape, self.dtype, self.out_view) if self.out_view else None
        devices = {name: placed.device for name, placed in self.arrays.items()}
        return out, devices | self.options | {"out": out and out.device}

    def explain(self, kernel=None, knobs=None):
        with as_defaults(kernel, knobs):
            return sp.explain(self.function, **self._arguments()[1], kernel=kernel)

    def plan(self, kernel=None, knobs=None):
        call = self.function._describe(**self._arguments()[1])
        return Planner(call).select(Choice(kernel, knobs or {})).plan

    def check(self, kernel=None, knobs=None):
        """Runs the call, and returns its result once it is found right."""
        if knobs:
            assert self.explain(kernel, knobs).knobs.items() >= knobs.items()
        out, arguments = self._arguments()
        with as_defaults(kernel, knobs):
            result = self.function(**arguments, kernel=kernel)
        assert result is out.device if out else result.flags.c_contiguous
        values = out.read() if out else result.asnumpy()
        assert (values.shape, values.dtype) == (self.shape, self.dtype)
        self.judge(values)
        assert all(placed.is_untouched() for placed in self.arrays.values())
        return values


@dataclass(frozen=True)
class Move:
    """A copy, or with `indices` a gather."""

    name: str
    x: Array
    options: dict = field(default_factory=dict)
    indices: Array | None = None
    out: View | None = None
    seed: int = 0

    def _least_extent(self):
        shape, batch = self.x.shape, self.options.get("batch_dims", 0)
        if self.name == "gather_nd":
            return min(shape[batch : batch + self.indices.shape[-1]])
        axis = self.options.get("axis", 0)
        return math.prod(shape) if axis is None else shape[axis]

    def trial(self):
        rng = np.random.default_rng(self.seed)
        arrays = {"x": Placed(data.bits(rng, self.x.shape, self.x.dtype), self.x.view)}
        if self.indices:
            shape, dtype, view = self.indices
            mode = self.options.get("mode", "raise")
            values = data.indices(rng, shape, dtype, self._least_extent(), mode)
            arrays["indices"] = Placed(values, view)
        oracle = {"tile": np.tile, "permute": np.transpose}.get(self.name)
        oracle = oracle or getattr(oracles, self.name)
        expected = oracle(*(placed.host for placed in arrays.values()), **self.options)
        return Trial(
            getattr(sp, self.name),
            arrays,
            self.options,
            self.out,
            expected.shape,
            expected.dtype,
            lambda result: assert_same_bits(result, expected),
        )


@dataclass(frozen=True)
class Contract:
    x: Array
    mode: str = "sum"
    axis: int | tuple[int, ...] | None = None
    keepdims: bool = False
    dtype: str | None = None
    out: View | None = None
    seed: int = 0
    levels: int | None = None
    """If given, the values are whole numbers below it."""

    def trial(self):
        shape, source, view = self.x
        rng = np.random.default_rng(self.seed)
        axes = range(len(shape)) if self.axis is None else np.ravel(self.axis)
        steps = math.prod(shape[k] for k in axes)
        if self.levels:
            values = rng.integers(0, self.levels, shape).astype(source)
        elif self.dtype and self.mode != "prod":  # so that the cast is defined and in range
            values = data.small(rng, shape, source)
            values = values if source[0] == "c" else abs(values)
        else:
            values = data.for_mode(rng, shape, source, self.mode, steps)
        x = Placed(values, view)
        options = {"axis": self.axis, "keepdims": self.keepdims, "dtype": self.dtype}
        exact = np.asarray(oracles.contract(x.host, self.mode, **options))
        magnitude = abs(exact.astype("c16"))
        if self.mode in ("sum", "mean"):
            magnitude = oracles.contract(
                abs(x.host.astype("c16")), self.mode, self.axis, self.keepdims
            )
        elif self.mode in ("max", "min"):
            magnitude = 0
        elif self.mode == "prod":  # rounding adds up where a broadcast repeats a factor
            inexact = ~np.isin(x.host, (1, -1, 1j, -1j))
            magnitude = magnitude * np.sum(inexact, self.axis, keepdims=self.keepdims)
        elif self.mode in ("var", "std", "log_sum", "log_sum_exp"):
            magnitude = magnitude + 1
        return Trial(
            sp.contract,
            {"x": x},
            {"mode": self.mode} | options,
            self.out,
            exact.shape,
            oracles.result_dtype(self.mode, source, self.dtype, DEFAULT_FLOAT),
            lambda result: assert_rounded(result, exact, magnitude),
        )


@dataclass(frozen=True)
class MultiplyAdd:
    """An ElementwiseKernel, on values so small that it is exact."""

    x: Array
    out: View | None = None

    def trial(self):
        rng = np.random.default_rng(0)
        shape, dtype, view = self.x
        x, y = (Placed(rng.integers(0, 9, shape).astype(dtype), view) for _ in range(2))
        kernel = sp.ElementwiseKernel("T x, T y", "T z", "z = 3 * x + y")
        expected = 3 * x.host + y.host
        return Trial(
            operation(lambda x, y, **keywords: kernel._describe(x, y, **keywords)),
            {"x": x, "y": y},
            {},
            self.out,
            shape,
            expected.dtype,
            lambda result: assert_same_bits(result, expected),
        )


@dataclass(frozen=True)
class Bags:
    x: Array
    indices: Array
    offsets: Array | None = None
    weights: Array | None = None
    reduce: str = "sum"
    mode: str = "raise"
    out: View | None = None
    seed: int = 0
    padding_index: int | None = None
    segments: int | None = None
    """If given, the indices are dealt at random into this many Segments."""

    def _offsets(self, rng):
        (count,), dtype, _ = self.offsets
        starts = np.sort(
            rng.integers(0, min(self.indices.shape[0], np.iinfo(dtype).max) + 1, count)
        )
        starts[:1] = 0
        if self.mode != "raise":
            wild = data.indices(rng, (count,), dtype, self.indices.shape[0], self.mode)
            return np.where(rng.random(count) < 0.2, wild, starts.astype(dtype))
        return starts.astype(dtype)

    def trial(self):
        rng = np.random.default_rng(self.seed)
        values = {
            "x": data.small(rng, *self.x[:2]),
            "indices": data.indices(rng, *self.indices[:2], self.x.shape[0], self.mode),
        }
        weighted = np.dtype(self.x.dtype)
        if self.offsets:
            values["offsets"] = self._offsets(rng)
        if self.weights:
            values["weights"] = data.small(rng, *self.weights[:2])
            weighted = np.result_type(weighted, self.weights.dtype)
            if not FP64:
                weighted = {"d": "f4", "D": "c8"}.get(weighted.char, weighted)
        arrays = {name: Placed(values[name], getattr(self, name).view) for name in values}
        hosts = {name: placed.host for name, placed in arrays.items()}
        options = {"reduce": self.reduce, "mode": self.mode, "padding_index": self.padding_index}
        grouping = {}
        if self.segments:
            ids = rng.integers(0, self.segments, self.indices.shape)
            hosts["bags"] = [ids == k for k in range(self.segments)]
            grouping["offsets"] = sp.Segments(ids, self.segments)
        exact = oracles.gather_reduce(**hosts, **options)
        sizes = {name: abs(hosts[name]) for name in ("x", "weights") if name in hosts}
        magnitude = oracles.gather_reduce(**hosts | sizes, **options)
        return Trial(
            sp.gather_reduce,
            arrays,
            options | grouping,
            self.out,
            exact.shape,
            oracles.result_dtype(self.reduce, weighted, None, DEFAULT_FLOAT),
            lambda result: assert_rounded(result, exact, magnitude),
        )
