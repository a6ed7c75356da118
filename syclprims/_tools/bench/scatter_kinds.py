"""The workloads of scatters and segment reductions."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

import syclprims as sp
from syclprims._ir.specs import Shape
from syclprims._tools.bench.workload import Arrays, OurCall, Workload, grown

SKEWS = ("none", "zipf", "hot")
"""Under "zipf" the kth most frequent row has a share of 1/k, and under "hot" one row has all."""
_UFUNCS = {"sum": "add", "mean": "add", "max": "maximum"}
_TORCH_NAMES = {"sum": "sum", "mean": "mean", "max": "amax"}


class Scatter(Workload):
    """Into a copy of an array of `shape`. Its traffic counts that copy."""

    keyword, cancels = "indices", True
    choices: ClassVar = {"reduce": ("sum", "mean", "max", "none"), "skew": SKEWS}
    suits_dpnp = False  # it has no `add.at`
    includes_self = True

    @property
    def along(self) -> int:
        return (self.axis[0] if self.axis else 0) % len(self.shape)

    @property
    def reduce(self) -> str | None:
        return None if self.choice("reduce") == "none" else self.choice("reduce")

    @property
    def update_shape(self) -> Shape:
        return self.shape[: self.along] + self.argument + self.shape[self.along + 1 :]

    def is_consistent(self) -> bool:
        return super().is_consistent() and len(self.argument) == 1

    def scaled(self, factor: float) -> Self:
        larger = super().scaled(factor)
        return replace(larger, argument=grown(self.argument, 1 if self.along else factor))

    def _values(self, random: np.random.Generator, shape: Shape) -> NDArray[Any]:
        if self.dtype.kind in "fc":
            return random.standard_normal(shape, np.float32).astype(self.dtype, copy=False)
        return super()._values(random, shape)

    def _indices(self, random: np.random.Generator, rows: int, shape: Shape) -> NDArray[Any]:
        if self.choice("skew") == "none":
            return random.integers(0, rows, shape)
        ranks = (
            (rows + 1) ** random.random(shape) if self.choice("skew") == "zipf" else np.ones(shape)
        )
        return np.take(random.permutation(rows), ranks.astype(np.int64) - 1, mode="clip")

    def _more_inputs(self, random: np.random.Generator) -> list[NDArray[Any]]:
        indices = self._indices(random, self.shape[self.along], self.argument)
        return [indices, self._values(random, self.update_shape)]

    def bytes_moved(self) -> int:
        elements = 2 * math.prod(self.shape) + math.prod(self.update_shape)
        return elements * self.dtype.itemsize + 8 * math.prod(self.argument)

    def ours(self, arrays: Arrays) -> OurCall:
        return OurCall(getattr(sp, self.operation), (*arrays, self.along), {"reduce": self.reduce})

    def _places(self, xp: Any, indices: Any) -> tuple[Any, ...]:
        return (slice(None),) * self.along + (indices,)

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        x, indices, updates = arrays
        result, places = x.copy(), self._places(xp, indices)
        if self.reduce is None or (self.reduce == "max" and not self.includes_self):
            result[places] = updates
        if self.reduce:
            getattr(xp, _UFUNCS[self.reduce]).at(result, places, updates)
        if self.reduce == "mean":
            sizes = xp.full(result.shape, self.includes_self, np.float32)
            xp.add.at(sizes, places, 1)
            result /= xp.maximum(sizes, 1)
        return result

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        x, indices, updates = arrays
        return self._into(x.clone(), indices, updates)

    def _into(self, target: Any, indices: Any, updates: Any) -> Any:
        if self.reduce is None:
            return target.index_copy_(self.along, indices, updates)
        if self.reduce == "sum":
            return target.index_add_(self.along, indices, updates)
        spread = indices.view(-1, *[1] * (updates.ndim - 1 - self.along)).expand_as(updates)
        how = _TORCH_NAMES[self.reduce]
        return target.scatter_reduce_(
            self.along, spread, updates, how, include_self=self.includes_self
        )


class ScatterElements(Scatter):
    """`argument` is the extent of the indices along the axis."""

    def _more_inputs(self, random: np.random.Generator) -> list[NDArray[Any]]:
        indices = self._indices(random, self.shape[self.along], self.update_shape)
        return [indices, self._values(random, self.update_shape)]

    def bytes_moved(self) -> int:
        return super().bytes_moved() + 8 * (math.prod(self.update_shape) - self.argument[0])

    def _places(self, xp: Any, indices: Any) -> tuple[Any, ...]:
        places = list(xp.ix_(*map(xp.arange, self.update_shape)))
        places[self.along] = indices
        return tuple(places)

    def _into(self, target: Any, indices: Any, updates: Any) -> Any:
        if self.reduce is None:
            return target.scatter_(self.along, indices, updates)
        return target.scatter_reduce_(self.along, indices, updates, _TORCH_NAMES[self.reduce])


class SegmentReduce(Scatter):
    """Rows of `shape` into `argument` segments. "segments" groups the ids before it is timed."""

    keyword = "count"
    choices: ClassVar = {"reduce": ("sum", "mean", "max"), "skew": SKEWS}
    includes_self = False

    def is_consistent(self) -> bool:
        return super().is_consistent() and self.axis is None and self.dtype.kind in "fc"

    def _more_inputs(self, random: np.random.Generator) -> list[NDArray[Any]]:
        return [self._indices(random, self.argument[0], self.shape[:1])]

    def bytes_moved(self) -> int:
        """Grouped ids take 4 bytes each."""
        elements = math.prod(self.shape) + math.prod(self.update_shape)
        return (
            elements * self.dtype.itemsize
            + (4 if self.operation == "segments" else 8) * self.shape[0]
        )

    def ours(self, arrays: Arrays) -> OurCall:
        (x, ids), (count,) = arrays, self.argument
        segments = sp.Segments(ids, count) if self.operation == "segments" else ids
        return OurCall(sp.segment_reduce, (x, segments, count), {"reduce": self.reduce})

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        x, ids = arrays
        return super().with_numpy_api(xp, (xp.zeros(self.update_shape, x.dtype), ids, x))

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        x, ids = arrays
        return self._into(x.new_zeros(self.update_shape), ids, x)


KINDS: dict[str, type[Workload]] = {
    "scatter": Scatter,
    "scatter_elements": ScatterElements,
    "segment_reduce": SegmentReduce,
    "segments": SegmentReduce,
}
