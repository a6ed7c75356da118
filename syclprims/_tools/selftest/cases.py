"""The calls of the self-test. Each is run with every kernel that can serve it.

A driver's faults hide in the paths that common shapes skip, so extents are odd and arrays are
views. Each case costs a build for each kernel, so each reaches something that no other does.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import syclprims as sp
from syclprims._ir.specs import Shape


@dataclass(frozen=True)
class Data:
    """Seeded random values, seen through `view`. Integers lie in `span`."""

    dtype: str
    shape: Shape
    view: Callable[[Any], Any] = lambda array: array
    span: tuple[int, int] = (0, 100)

    def values(self, random: np.random.Generator) -> NDArray[Any]:
        """Floats are positive, so that no sum cancels and a relative tolerance is fair."""
        kind = np.dtype(self.dtype).kind
        if kind in "iu":
            return random.integers(*self.span, self.shape).astype(self.dtype)
        real, imaginary = 0.5 + random.random((2, *self.shape))
        if kind == "b":
            return np.asarray(real < 0.502)
        return np.asarray(real + 1j * imaginary if kind == "c" else real, self.dtype)


@dataclass(frozen=True)
class Case:
    """`operation(*args, **kwargs)` must give `expected` of the arrays among them, in order."""

    title: str
    operation: Callable[..., Any]
    args: tuple[object, ...]
    expected: Callable[..., Any]
    kwargs: Mapping[str, object] = field(default_factory=dict)
    exact: bool = True

    @property
    def data(self) -> list[Data]:
        return [value for value in (*self.args, *self.kwargs.values()) if isinstance(value, Data)]

    def __str__(self) -> str:
        arrays = ", ".join(f"{data.dtype}{list(data.shape)}" for data in self.data)
        return f"{self.title}: {arrays}"


def _tile(title: str, x: Data, reps: Shape) -> Case:
    return Case(f"tile by {reps}, {title}", sp.tile, (x, reps), lambda x: np.tile(x, reps))


def _broadcast(title: str, x: Data, shape: Shape) -> Case:
    title = f"broadcast to {shape}, {title}"
    return Case(title, sp.broadcast, (x, shape), lambda x: np.broadcast_to(x, shape))


def _permute(title: str, x: Data, axes: Shape) -> Case:
    return Case(f"permute to {axes}, {title}", sp.permute, (x, axes), lambda x: x.transpose(axes))


def _gather(title: str, x: Data, indices: Data, axis: int, mode: str) -> Case:
    def expected(x: Any, indices: Any) -> Any:
        if mode == "fill":  # of indices that are not negative
            x = np.concatenate([x, np.full_like(x.take([0], axis), 7)], axis)
        return x.take(indices, axis, mode="clip" if mode == "fill" else mode)

    title = f"gather on axis {axis} with {mode}, {title}"
    options = {"mode": mode, "fill_value": 7} if mode == "fill" else {"mode": mode}
    return Case(title, sp.gather, (x, indices, axis), expected, options)


def _contract(title: str, x: Data, mode: str, axis: int | Shape | None) -> Case:
    def expected(x: Any) -> Any:
        if mode == "log_sum_exp":
            return np.log(np.exp(x).sum(axis))
        return getattr(np, mode)(x, axis)

    title = f"{mode} over {'all axes' if axis is None else axis}, {title}"
    return Case(title, sp.contract, (x, mode, axis), expected, exact=False)


def _moves() -> list[Case]:
    return [
        _tile("coarsened rows", Data("float32", (257, 1025), lambda x: x[:, 1:]), (19, 1)),
        _tile("vectors that straddle rows", Data("uint8", (131, 37)), (2, 3)),
        _tile("reversed and stepped", Data("int16", (33, 70), lambda x: x[::-1, 1::2]), (1, 2)),
        _tile("transposed", Data("int32", (21, 45), lambda x: x.T), (1, 3)),
        _tile("rows of one wide element", Data("float64", (1001, 2)), (1, 3)),
        _broadcast("short splats", Data("float32", (1003, 1)), (1003, 7)),
        _broadcast("long splats", Data("float16", (1, 5, 1)), (3, 5, 1031)),
        _permute("partial tiles", Data("float32", (3, 131, 67)), (0, 2, 1)),
        _permute("at an offset", Data("uint8", (150, 77), lambda x: x[1:, 2:]), (1, 0)),
        _permute("a short side", Data("complex64", (2, 9, 35, 11)), (0, 2, 3, 1)),
        _gather(
            "rows past the cache",
            Data("float32", (1201, 132)),
            Data("int64", (777,), span=(-1201, 1201)),
            0,
            "raise",
        ),
        _gather(
            "transposed",
            Data("float32", (45, 7, 37), lambda x: x.transpose()),
            Data("int64", (9,), span=(0, 7)),
            1,
            "clip",
        ),
        _gather(
            "transposed columns",
            Data("float32", (9, 35), lambda x: x.T),
            Data("int16", (13,), span=(0, 12)),
            1,
            "fill",
        ),
        _gather(
            "odd rows", Data("float16", (41, 13)), Data("uint8", (9, 11), span=(0, 60)), 0, "fill"
        ),
        _gather(
            "elements",
            Data("int32", (23, 1010), lambda x: x[:, 1:]),
            Data("int32", (515,), span=(-5000, 5000)),
            1,
            "wrap",
        ),
        Case(
            "gather_elements on axis 0",
            sp.gather_elements,
            (Data("complex64", (19, 45)), Data("int16", (27, 45), span=(-19, 19))),
            lambda x, indices: np.take_along_axis(x, indices, 0),
        ),
    ]


def _reductions() -> list[Case]:
    return [
        _contract("peeled rows", Data("float32", (37, 1022), lambda x: x[:, 1:]), "sum", 1),
        _contract("split", Data("float32", (300_007,)), "sum", None),
        _contract("split columns", Data("int32", (20_011, 24), span=(-99, 99)), "sum", 0),
        _contract("odd columns", Data("float16", (301, 131)), "mean", 0),
        _contract("short rows", Data("uint8", (1003, 3)), "max", 1),
        _contract("with ties", Data("int16", (21, 517)), "argmax", 1),
        _contract("reversed", Data("float32", (5, 13, 260), lambda x: x[::-1]), "var", (0, 2)),
        _contract("mostly false", Data("bool", (67, 403)), "any", 1),
        _contract("stepped", Data("complex64", (7, 90), lambda x: x[:, ::2]), "prod", 0),
        _contract(
            "a transposed result", Data("int32", (37, 3, 21), lambda x: x.transpose()), "min", 1
        ),
        _contract("transposed", Data("float64", (70, 45), lambda x: x.T), "log_sum_exp", 0),
    ]


def _bags() -> list[Case]:
    def ragged(x: Any, indices: Any, weights: Any) -> Any:
        bags = np.split(x[indices] * weights[:, None], offsets[1:])
        return np.array([bag.sum(0) for bag in bags])

    offsets = [0, 1, 1, 40, 97]
    return [
        Case(
            "gather_reduce, max of even bags",
            sp.gather_reduce,
            (Data("float16", (100, 72)), Data("int64", (35, 9))),
            lambda x, indices: x[indices].max(1),
            {"reduce": "max"},
        ),
        Case(
            "gather_reduce, transposed",
            sp.gather_reduce,
            (Data("float16", (8, 100), lambda x: x.T), Data("int64", (35, 9))),
            lambda x, indices: x[indices].max(1),
            {"reduce": "max"},
        ),
        Case(
            "gather_reduce, weighted sum of ragged bags",
            sp.gather_reduce,
            (Data("float32", (100, 37)), Data("int32", (150,)), offsets),
            ragged,
            {"weights": Data("float32", (150,))},
            exact=False,
        ),
    ]


def _scatters() -> list[Case]:
    def summed(x: Any, indices: Any, updates: Any) -> Any:
        total = x.copy()
        np.add.at(total, indices, updates)
        return total

    def assigned(x: Any, indices: Any, updates: Any) -> Any:
        result = x.copy()
        result[:, indices] = updates
        return result

    return [
        Case(
            "scatter, sum of odd rows into few",
            sp.scatter,
            (
                Data("float32", (300, 7)),
                Data("int64", (5003,), span=(0, 9)),
                Data("float32", (5003, 7)),
            ),
            summed,
            {"reduce": "sum"},
            exact=False,
        ),
        Case(
            "scatter, the last of columns wins",
            sp.scatter,
            (Data("int16", (9, 40)), Data("int32", (21,), span=(-9, 9)), Data("int16", (9, 21)), 1),
            assigned,
        ),
    ]


def _along_axes() -> list[Case]:
    def softmax(x: Any) -> Any:
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    def top_5(x: Any) -> Any:
        indices = np.argsort(-x, kind="stable")[:, :5]
        return np.take_along_axis(x, indices, 1), indices

    transposed = Data("int32", (37, 1031), lambda x: x.T)
    return [
        Case(
            "softmax, peeled rows", sp.softmax, (Data("float16", (21, 667)),), softmax, exact=False
        ),
        Case(
            "rms_norm on axis 0, transposed",
            sp.rms_norm,
            (Data("float32", (37, 45), lambda x: x.T), Data("float32", (45, 1))),
            lambda x, weight: x / np.sqrt((x * x).mean(0) + 1e-5) * weight,
            {"axis": 0},
            exact=False,
        ),
        Case("cumsum, split", sp.cumsum, (Data("float32", (100_003,)),), np.cumsum, exact=False),
        Case("cumsum, transposed", sp.cumsum, (transposed, 1), lambda x: x.cumsum(1)),
        Case("top_k with ties", sp.top_k, (Data("int16", (3, 4301)), 5), top_5),
    ]


def _fused() -> list[Case]:
    blend = sp.ElementwiseKernel("T a, T x, T y", "T z", "z = a * x + y", name="blend")
    distance = sp.ReductionKernel("T p, T q", "T d", "fabs(p - q)", "sum", name="distance")
    norm = sp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", name="norm")
    return [
        Case(
            "ElementwiseKernel, transposed and broadcast",
            blend,
            (2.5, Data("float32", (67, 45), lambda x: x.T), Data("float32", (67,))),
            lambda x, y: 2.5 * x + y,
            exact=False,
        ),
        Case(
            "ElementwiseKernel, flat with a tail",
            blend,
            (2.5, Data("float32", (1003,)), Data("float32", (1003,))),
            lambda x, y: 2.5 * x + y,
            exact=False,
        ),
        Case(
            "ReductionKernel with a mode, over a broadcast",
            distance,
            (Data("float32", (19, 1, 35)), Data("float32", (1, 23, 35))),
            lambda p, q: abs(p - q).sum(-1),
            {"axis": -1},
            exact=False,
        ),
        Case(
            "ReductionKernel with its own reducer",
            norm,
            (Data("float32", (211, 50)),),
            lambda x: np.sqrt((x * x).sum(0)),
            {"axis": 0},
            exact=False,
        ),
    ]


def all_cases() -> list[Case]:
    return [*_moves(), *_reductions(), *_bags(), *_scatters(), *_along_axes(), *_fused()]
