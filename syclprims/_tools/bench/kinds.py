"""The workloads of gathers, copies, reductions and snippets."""

import functools
import math
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

import syclprims as sp
from syclprims._ir.lookups import BOUNDS_MODES
from syclprims._ir.reducers import MODES
from syclprims._tools.bench.workload import Arrays, OurCall, Workload, grown

_SAXPY_FACTOR = 2.5
# Without fusion the distances need a temporary, which this keeps to a few hundred megabytes.
_DISTANCE_ELEMENTS = 1 << 26


class Indexed(Workload):
    """Its traffic counts the indices, and each row of the table as often as it is asked for."""

    keyword = "indices"
    choices: ClassVar = {"index": ("int64", "int32", "int16", "uint8")}

    @property
    def indexed_axis(self) -> int:
        return self.axis[0] if self.axis else 0

    def scaled(self, factor: float) -> Self:
        return replace(super().scaled(factor), argument=grown(self.argument, factor))

    def _more_inputs(self, random: np.random.Generator) -> list[NDArray[Any]]:
        return [
            random.integers(0, self.shape[self.indexed_axis], self.argument, self.choice("index"))
        ]

    def bytes_moved(self) -> int:
        return super().bytes_moved() + np.dtype(self.choice("index")).itemsize * math.prod(
            self.argument
        )


class Gather(Indexed):
    """Under a mode other than "raise", half of its indices are out of bounds."""

    rounds = False
    choices: ClassVar = {**Indexed.choices, "mode": BOUNDS_MODES}

    def _more_inputs(self, random: np.random.Generator) -> list[NDArray[Any]]:
        end = self.shape[self.indexed_axis] * (1 if self.choice("mode") == "raise" else 2)
        return [random.integers(0, end, self.argument, self.choice("index"))]

    def scaled(self, factor: float) -> Self:
        larger = super().scaled(factor)
        return replace(larger, argument=self.argument) if self.indexed_axis else larger

    def _elements_moved(self) -> int:
        return 2 * math.prod(self.argument + self.shape) // self.shape[self.indexed_axis]

    def ours(self, arrays: Arrays) -> OurCall:
        return OurCall(sp.gather, (*arrays, self.indexed_axis), {"mode": self.choice("mode")})

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        (x, indices), axis, mode = arrays, self.indexed_axis, self.choice("mode")
        if mode == "fill":
            x = xp.concatenate([x, xp.zeros_like(xp.take(x, [0], axis=axis))], axis=axis)
        if mode != "raise":
            indices = (
                indices % x.shape[axis]
                if mode == "wrap"
                else xp.minimum(indices, x.shape[axis] - 1)
            )
        return xp.take(x, indices, axis=axis)

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        (x, indices), along = arrays, self.indexed_axis % len(self.shape)
        taken = torch.index_select(x, along, indices.view(-1))
        return taken.view(*x.shape[:along], *indices.shape, *x.shape[along + 1 :])


class GatherElements(Indexed):
    rounds = False

    def _elements_moved(self) -> int:
        return 2 * math.prod(self.argument)

    def ours(self, arrays: Arrays) -> OurCall:
        return OurCall(sp.gather_elements, (*arrays, self.indexed_axis))

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        return xp.take_along_axis(*arrays, axis=self.indexed_axis)

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        return torch.gather(arrays[0], self.indexed_axis, arrays[1])


class Bag(Indexed):
    def _elements_moved(self) -> int:
        return (math.prod(self.argument) + self.argument[0]) * math.prod(self.shape[1:])

    def ours(self, arrays: Arrays) -> OurCall:
        return OurCall(sp.gather_reduce, tuple(arrays))

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        return xp.take(*arrays, axis=0).sum(axis=1)

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        return torch.nn.functional.embedding_bag(arrays[1], arrays[0], mode="sum")


class Copy(Workload):
    rounds = False

    def ours(self, arrays: Arrays) -> OurCall:
        return OurCall(getattr(sp, self.operation), (*arrays, self.argument))


class Tile(Copy):
    keyword = "reps"

    def _elements_moved(self) -> int:
        return math.prod(self.shape) * (1 + math.prod(self.argument))

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        return xp.tile(*arrays, self.argument)

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        return torch.tile(*arrays, self.argument)


class Broadcast(Copy):
    keyword = "to"

    def scaled(self, factor: float) -> Self:
        if len(self.shape) != len(self.argument) or self.shape[0] == 1:
            return replace(self, argument=grown(self.argument, factor))
        shape, repeats = grown(self.shape, factor), self.argument[0] // self.shape[0]
        return replace(self, shape=shape, argument=(shape[0] * repeats, *self.argument[1:]))

    def _elements_moved(self) -> int:
        return math.prod(self.shape) + math.prod(self.argument)

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        return xp.broadcast_to(*arrays, self.argument).copy(order="C")

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        return arrays[0].expand(self.argument).contiguous()


class Permute(Copy):
    keyword = "axes"

    def _elements_moved(self) -> int:
        return 2 * math.prod(self.shape)

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        return arrays[0].transpose(self.argument).copy(order="C")

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        return arrays[0].permute(self.argument).clone(memory_format=torch.contiguous_format)


class Contract(Workload):
    """`operation` is the mode."""

    def _elements_moved(self) -> int:
        size = math.prod(self.shape)
        steps = size if self.axis is None else math.prod(self.shape[k] for k in self.axis)
        return size + size // steps

    def ours(self, arrays: Arrays) -> OurCall:
        return OurCall(sp.contract, (*arrays, self.operation, self.axis))

    @property
    def _axis(self) -> Any:
        return self.axis[0] if self.axis and len(self.axis) == 1 else self.axis

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        return self._composed(xp, arrays[0], axis=self._axis)

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        dim = {} if self.axis is None else {"dim": self._axis}
        match self.operation:
            case "max" | "min":
                return getattr(torch, f"a{self.operation}")(*arrays, **dim)
            case "var" | "std":
                return getattr(torch, self.operation)(*arrays, correction=0, **dim)
            case "log_sum_exp" if dim:
                return torch.logsumexp(*arrays, **dim)
        return self._composed(torch, arrays[0], **dim)

    def _composed(self, xp: Any, x: Any, **axis: Any) -> Any:
        match self.operation:
            case "l1":
                return xp.sum(abs(x), **axis)
            case "sum_square":
                return xp.sum(x * x, **axis)
            case "l2":
                return xp.sqrt(xp.sum(x * x, **axis))
            case "log_sum":
                return xp.log(xp.sum(x, **axis))
            case "log_sum_exp":
                return xp.log(xp.sum(xp.exp(x), **axis))
        return getattr(xp, self.operation.removeprefix("fused_"))(x, **axis)


@functools.cache
def _fused(kind: Any, *snippets: str, name: str) -> Any:
    return kind(*snippets, name=name)


class FusedSum(Contract):
    def ours(self, arrays: Arrays) -> OurCall:
        kernel = _fused(sp.ReductionKernel, "T x", "T y", "x", "a + b", "y = a", "0", name="total")
        return OurCall(kernel, tuple(arrays), {"axis": self.axis})


class Saxpy(Workload):
    def _more_inputs(self, random: np.random.Generator) -> list[NDArray[Any]]:
        return [self._values(random, self.shape)]

    def _elements_moved(self) -> int:
        return 3 * math.prod(self.shape)

    def ours(self, arrays: Arrays) -> OurCall:
        kernel = _fused(sp.ElementwiseKernel, "T a, T x, T y", "T z", "z = a * x + y", name="saxpy")
        return OurCall(kernel, (_SAXPY_FACTOR, *arrays))

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        return _SAXPY_FACTOR * arrays[0] + arrays[1]

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        return torch.add(arrays[1], arrays[0], alpha=_SAXPY_FACTOR)


class Distances(Workload):
    """The L1 distance from each point to each of `argument[0]` centres."""

    keyword = "to"

    def is_consistent(self) -> bool:
        return super().is_consistent() and (len(self.shape), len(self.argument)) == (2, 1)

    def _more_inputs(self, random: np.random.Generator) -> list[NDArray[Any]]:
        return [self._values(random, (self.argument[0], self.shape[1]))]

    def _elements_moved(self) -> int:
        return math.prod(self.shape) + self.argument[0] * sum(self.shape)

    def ours(self, arrays: Arrays) -> OurCall:
        kernel = _fused(sp.ReductionKernel, "T p, T q", "T d", "fabs(p - q)", "sum", name="l1")
        return OurCall(kernel, (arrays[0][:, None, :], arrays[1][None, :, :]), {"axis": -1})

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        points, centres = arrays
        rows = max(1, _DISTANCE_ELEMENTS // centres.size)
        blocks = [
            abs(points[first : first + rows, None] - centres).sum(axis=-1)
            for first in range(0, len(points), rows)
        ]
        return xp.concatenate(blocks)

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        return torch.cdist(*arrays, p=1)


KINDS: dict[str, type[Workload]] = {
    "gather": Gather,
    "gather_elements": GatherElements,
    "bag": Bag,
    "tile": Tile,
    "broadcast": Broadcast,
    "permute": Permute,
    "saxpy": Saxpy,
    "distances": Distances,
    "fused_sum": FusedSum,
    **dict.fromkeys(MODES, Contract),
}
