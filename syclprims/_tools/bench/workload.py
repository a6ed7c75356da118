"""What every kind of workload has: its data, its traffic, and how each library runs it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

import syclprims as sp
from syclprims._ir.specs import DType, Shape

Arrays: TypeAlias = Sequence[Any]
"""A workload's inputs, as arrays of one library."""

VIEWS: dict[str, tuple[Callable[[Shape], Shape], Callable[[Any], Any]]] = {
    "transposed": (lambda shape: _ends_swapped(shape), lambda x: x.swapaxes(0, -1)),
    "sliced": (lambda shape: (*shape[:-1], shape[-1] + 3), lambda x: x[..., 1:-2]),
    "stepped": (lambda shape: (2 * shape[0], *shape[1:]), lambda x: x[::2]),
    "reversed": (lambda shape: shape, lambda x: x[::-1]),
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

    def first_result(self) -> Any:
        result = self()
        return result[0] if isinstance(result, tuple) else result

    @property
    def kernel(self) -> str:
        return sp.explain(self.operation, *self.args, **self.kwargs).kernel


@dataclass(frozen=True)
class Workload:
    """An operation with its shapes and dtype.

    Attributes:
        keyword: What the notation calls `argument`, if the kind has one.
        choices: The kind's other settings, each with its values. The first is the default.
        chosen: Those that are set, with their values.
        view: The one of VIEWS that the first input is, if any.
        rounds: Whether float results may differ between libraries in their last digits.
        cancels: Whether terms of both signs are added, so that errors follow the largest result.
        suits_dpnp: Whether dpnp has what its NumPy form calls.
        is_one_call: If not, it has no one kernel to explain or tune.
        tolerance: The relative error allowed in single precision.
    """

    keyword: ClassVar[str | None] = None
    rounds: ClassVar[bool] = True
    cancels: ClassVar[bool] = False
    suits_dpnp: ClassVar[bool] = True
    is_one_call: ClassVar[bool] = True
    tolerance: ClassVar[float] = 1e-5
    choices: ClassVar[Mapping[str, tuple[str, ...]]] = {}

    operation: str
    shape: Shape
    argument: Shape = ()
    axis: Shape | None = None
    dtype: DType = np.dtype(np.float32)  # noqa: RUF009 (immutable)
    family: str = "custom"
    view: str | None = None
    chosen: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        words = [self.operation, _joined(self.shape)]
        if self.keyword:
            words.append(f"{self.keyword}={_joined(self.argument)}")
        if self.axis is not None:
            words.append(f"axis={_joined(self.axis)}")
        words += [f"{name}={value}" for name, value in self.chosen]
        words += [f"view={self.view}"] * bool(self.view)
        return " ".join(words + [f"dtype={self.dtype}"] * (self.dtype != np.float32))

    def is_consistent(self) -> bool:
        """What `inputs` relies on. The operation itself checks the rest."""
        known = all(value in self.choices.get(name, ()) for name, value in self.chosen)
        return known and min(self.shape) > 0 and self.view in (None, *VIEWS)

    def choice(self, name: str) -> str:
        return dict(self.chosen).get(name, self.choices[name][0])

    def scaled(self, factor: float) -> Self:
        """The same kind of work with its leading axis `factor` times as long."""
        return replace(self, shape=grown(self.shape, factor))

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


def grown(shape: Shape, factor: float) -> Shape:
    return (max(1, round(shape[0] * factor)), *shape[1:])
