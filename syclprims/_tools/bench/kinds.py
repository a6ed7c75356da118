"""Each kind of workload: its data, its traffic, and how users of each library write it."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

import syclprims as sp
from syclprims._ir.reducers import MODES
from syclprims._ir.specs import DType, Shape

Arrays: TypeAlias = Sequence[Any]
"""A workload's inputs, as arrays of one library."""

_SAXPY_FACTOR = 2.5
# Without fusion the distances need a temporary, which this keeps to a few hundred megabytes.
_DISTANCE_ELEMENTS = 1 << 26


VIEWS: dict[str, tuple[Callable[[Shape], Shape], Callable[[Any], Any]]] = {
    "transposed": (lambda shape: _ends_swapped(shape), lambda x: x.swapaxes(0, -1)),
    "sliced": (lambda shape: (*shape[:-1], shape[-1] + 3), lambda x: x[..., 1:-2]),
    "stepped": (lambda shape: (2 * shape[0], *shape[1:]), lambda x: x[::2]),
}
"""For each: the shape of the array under a view of a given shape, and how the view is taken."""


def _ends_swapped(shape: Shape) -> Shape:
    return (shape[-1], *shape[1:-1], shape[0]) if len(shape) > 1 else shape


class OurCall(NamedTuple):
    operation: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = {}  # noqa: RUF012 (never changed)

    def __call__(self) -> Any:
        return self.operation(*self.args, **self.kwargs)

    @property
    def kernel(self) -> str:
        return sp.explain(self.operation, *self.args, **self.kwargs).kernel


@dataclass(frozen=True)
class Workload:
    """An operation with its shapes and dtype.

    Attributes:
        keyword: What the notation calls `argument`, if the kind has one.
        view: The one of VIEWS that the first input is, if any.
        rounds: Whether float results may differ between libraries in their last digits.
    """

    keyword: ClassVar[str | None] = None
    rounds: ClassVar[bool] = True

    operation: str
    shape: Shape
    argument: Shape = ()
    axis: Shape | None = None
    dtype: DType = np.dtype(np.float32)  # noqa: RUF009 (immutable)
    family: str = "custom"
    view: str | None = None

    def __str__(self) -> str:
        words = [self.operation, _joined(self.shape)]
        if self.keyword:
            words.append(f"{self.keyword}={_joined(self.argument)}")
        if self.axis is not None:
            words.append(f"axis={_joined(self.axis)}")
        words += [f"view={self.view}"] * bool(self.view)
        return " ".join(words + [f"dtype={self.dtype}"] * (self.dtype != np.float32))

    def is_consistent(self) -> bool:
        """What `inputs` relies on. The operation itself checks the rest."""
        return min(self.shape) > 0 and self.view in (None, *VIEWS)

    def scaled(self, factor: float) -> Self:
        """The same kind of work with its leading axis `factor` times as long."""
        return replace(self, shape=_grown(self.shape, factor))

    def inputs(self) -> list[NDArray[Any]]:
        """Seeded random data in whole arrays. Copy them to a library, and then call `viewed`."""
        random = np.random.default_rng(0)
        shape = VIEWS[self.view][0](self.shape) if self.view else self.shape
        return [self._values(random, shape), *self._more_inputs(random)]

    def viewed(self, arrays: Arrays) -> list[Any]:
        return [VIEWS[self.view][1](arrays[0]) if self.view else arrays[0], *arrays[1:]]

    def _more_inputs(self, random: np.random.Generator) -> list[NDArray[Any]]:
        return []

    def _values(self, random: np.random.Generator, shape: Shape) -> NDArray[Any]:
        if self.dtype.kind == "b":  # so that neither any nor all can stop early
            return np.full(shape, self.operation == "all")
        if self.dtype.kind in "iu":
            return random.integers(0, 100, shape, self.dtype)
        return random.random(shape, np.float32).astype(self.dtype, copy=False)

    def bytes_moved(self) -> int:
        """Each input read once, and the output written once at the input's dtype."""
        return self._elements_moved() * self.dtype.itemsize

    def _elements_moved(self) -> int:
        raise NotImplementedError

    def ours(self, arrays: Arrays) -> OurCall:
        raise NotImplementedError

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        """In NumPy, dpnp or CuPy."""
        raise NotImplementedError

    def with_torch(self, torch: Any, arrays: Arrays) -> Any:
        raise NotImplementedError


def _joined(numbers: Shape) -> str:
    return ",".join(map(str, numbers))


def _grown(shape: Shape, factor: float) -> Shape:
    return (max(1, round(shape[0] * factor)), *shape[1:])


class Indexed(Workload):
    """Its traffic counts the indices, and each row of the table as often as it is asked for."""

    keyword = "indices"

    @property
    def indexed_axis(self) -> int:
        return self.axis[0] if self.axis else 0

    def scaled(self, factor: float) -> Self:
        return replace(super().scaled(factor), argument=_grown(self.argument, factor))

    def _more_inputs(self, random: np.random.Generator) -> list[NDArray[Any]]:
        return [random.integers(0, self.shape[self.indexed_axis], self.argument)]

    def bytes_moved(self) -> int:
        return super().bytes_moved() + 8 * math.prod(self.argument)


class Gather(Indexed):
    rounds = False

    def scaled(self, factor: float) -> Self:
        grown = super().scaled(factor)
        return replace(grown, argument=self.argument) if self.indexed_axis else grown

    def _elements_moved(self) -> int:
        return 2 * math.prod(self.argument + self.shape) // self.shape[self.indexed_axis]

    def ours(self, arrays: Arrays) -> OurCall:
        return OurCall(sp.gather, (*arrays, self.indexed_axis))

    def with_numpy_api(self, xp: Any, arrays: Arrays) -> Any:
        return xp.take(*arrays, axis=self.indexed_axis)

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
            return replace(self, argument=_grown(self.argument, factor))
        shape, repeats = _grown(self.shape, factor), self.argument[0] // self.shape[0]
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
