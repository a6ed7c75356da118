"""Workloads: their notation, the standard set, and their data. Nothing here needs a device."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from syclprims._core.reducers import MODES
from syclprims._core.specs import DType, Shape
from syclprims._problems.arguments import checked_axis

NOTATION = """\
OPERATION SHAPE [KEY=VALUE ...], with commas between extents, and dtype=NAME on any:
  gather SHAPE indices=SHAPE [axis=N]     gather_elements SHAPE indices=SHAPE [axis=N]
  tile SHAPE reps=N,...                   broadcast SHAPE to=SHAPE
  permute SHAPE axes=N,...                bag SHAPE indices=BAGS,SIZE
  distances POINTS,DIMS to=CENTRES        saxpy SHAPE
  fused_sum SHAPE [axis=N,...]            MODE SHAPE [axis=N,...], for any mode of contract"""

_REQUIRED = {
    **dict.fromkeys(("gather", "gather_elements", "bag"), "indices"),
    **dict.fromkeys(("broadcast", "distances"), "to"),
    "tile": "reps",
    "permute": "axes",
}
_OPERATIONS = (*_REQUIRED, "saxpy", "fused_sum", *MODES)

_STANDARD = {
    "gather": (
        "gather 100000,128 indices=200000",
        "gather 50000,768 indices=16000 dtype=float16",
        "gather 4000000 indices=8000000",
        "gather 4096,4096 indices=2048 axis=1",
        "gather 32,256,56,56 indices=160 axis=1",
        "gather 1000000,4 indices=4000000",
    ),
    "tile": (
        "tile 2048,2048 reps=1,4",
        "tile 2048,2048 reps=4,1",
        "tile 4000000,2 reps=1,4",
        "tile 3,512,512 reps=8,4,4 dtype=uint8",
        "broadcast 1,64,1,1 to=32,64,112,112",
        "broadcast 4000000,1 to=4000000,7",
        "broadcast 1,1,512,512 to=16,16,512,512 dtype=float16",
    ),
    "contract": (
        "sum 4096,8191 axis=0",
        "sum 4096,8191 axis=1",
        "sum 4096,8191",
        "sum 8000000,3 axis=1",
        "sum 1000000,24 axis=0 dtype=int64",
        "sum 64,128,56,56 axis=0,2,3",
        "max 64,128,56,56 axis=1",
        "sum 16000,2048 axis=1 dtype=float16",
        "any 64000000 dtype=bool",
    ),
    "wider": (
        "gather_elements 4096,4096 indices=4096,4096 axis=1",
        "bag 500000,64 indices=16000,32",
        "permute 64,128,56,56 axes=0,2,3,1",
        "argmax 4096,8192 axis=1",
        "distances 2048,32 to=512",
    ),
    "fused": ("saxpy 16000000", "fused_sum 4096,8191 axis=1"),
}
FAMILIES = tuple(_STANDARD)

SNIPPETS = {
    "saxpy": ("T a, T x, T y", "T z", "z = a * x + y"),
    "distances": ("T p, T q", "T d", "fabs(p - q)", "sum"),
    "fused_sum": ("T x", "T y", "x", "a + b", "y = a", "0"),
}
"""The arguments of the ElementwiseKernel and the two ReductionKernels."""


@dataclass(frozen=True)
class Workload:
    """`argument` is whichever of indices, reps, to and axes the operation takes."""

    operation: str
    shape: Shape
    argument: Shape = ()
    axis: Shape | None = None
    dtype: DType = np.dtype(np.float32)  # noqa: RUF009 (immutable)
    family: str = "custom"

    @classmethod
    def parse(cls, text: str, family: str = "custom") -> "Workload":
        try:
            operation, shape, *pairs = text.split()
            values = dict(pair.split("=") for pair in pairs)
            dtype = np.dtype(values.pop("dtype", "float32"))
            argument = _ints(values.pop(_REQUIRED[operation])) if operation in _REQUIRED else ()
            axis = _ints(values.pop("axis")) if "axis" in values else None
            workload = cls(operation, _ints(shape), argument, axis, dtype, family)
            understood = operation in _OPERATIONS and not values and workload._is_consistent()
        except (ValueError, TypeError, KeyError):
            understood = False
        if not understood:
            raise ValueError(f"{text!r} is not a workload. Write {NOTATION}")
        for number in axis or ():
            checked_axis(number, len(workload.shape))
        return workload

    def _is_consistent(self) -> bool:
        """What `inputs` relies on. The operation itself checks the rest."""
        ranks = len(self.shape), len(self.argument)
        return min(self.shape) > 0 and (self.operation != "distances" or ranks == (2, 1))

    def __str__(self) -> str:
        words = [self.operation, _joined(self.shape)]
        if self.operation in _REQUIRED:
            words.append(f"{_REQUIRED[self.operation]}={_joined(self.argument)}")
        if self.axis is not None:
            words.append(f"axis={_joined(self.axis)}")
        return " ".join(words + [f"dtype={self.dtype}"] * (self.dtype != np.float32))

    @property
    def indexed_axis(self) -> int:
        return self.axis[0] if self.axis else 0

    def scaled(self, factor: float) -> "Workload":
        """The same kind of work with its leading axis `factor` times as long."""

        def grown(shape: Shape) -> Shape:
            return (max(1, round(shape[0] * factor)), *shape[1:])

        if self.operation == "broadcast":
            follows = len(self.shape) == len(self.argument) and self.shape[0] > 1
            repeats = self.argument[0] // self.shape[0]
            shape = grown(self.shape) if follows else self.shape
            to = (shape[0] * repeats, *self.argument[1:]) if follows else grown(self.argument)
            return replace(self, shape=shape, argument=to)
        follows = self.operation in ("gather_elements", "bag") or (
            self.operation == "gather" and not self.indexed_axis
        )
        argument = grown(self.argument) if follows else self.argument
        return replace(self, shape=grown(self.shape), argument=argument)

    def inputs(self) -> list[NDArray[Any]]:
        """Seeded random data."""
        random = np.random.default_rng(0)

        def values(shape: Shape) -> NDArray[Any]:
            if self.dtype.kind == "b":  # so that neither any nor all can stop early
                return np.full(shape, self.operation == "all")
            if self.dtype.kind in "iu":
                return random.integers(0, 100, shape, self.dtype)
            return random.random(shape, np.float32).astype(self.dtype, copy=False)

        arrays = [values(self.shape)]
        if _REQUIRED.get(self.operation) == "indices":
            arrays.append(random.integers(0, self.shape[self.indexed_axis], self.argument))
        elif self.operation == "distances":
            arrays.append(values((self.argument[0], self.shape[1])))
        elif self.operation == "saxpy":
            arrays.append(values(self.shape))
        return arrays

    def bytes_moved(self) -> int:
        """Each input read once and the output written once; of a table, each row that is asked for.

        A reduction's output is counted at its input's dtype.
        """
        size, argument = math.prod(self.shape), math.prod(self.argument)
        index_bytes = 8 * argument if _REQUIRED.get(self.operation) == "indices" else 0
        match self.operation:
            case "gather":
                elements = 2 * argument * size // self.shape[self.indexed_axis]
            case "gather_elements":
                elements = 2 * argument
            case "bag":
                elements = (argument + self.argument[0]) * size // self.shape[0]
            case "tile":
                elements = size + size * argument
            case "broadcast":
                elements = size + argument
            case "permute":
                elements = 2 * size
            case "saxpy":
                elements = 3 * size
            case "distances":
                elements = size + argument * (self.shape[0] + self.shape[1])
            case _:
                steps = size if self.axis is None else math.prod(self.shape[k] for k in self.axis)
                elements = size + size // steps
        return elements * self.dtype.itemsize + index_bytes


def _ints(text: str) -> Shape:
    return tuple(int(number) for number in text.split(","))


def _joined(numbers: Shape) -> str:
    return ",".join(map(str, numbers))


def chosen(names: list[str]) -> list[Workload]:
    """The workloads that `names` stand for: each a family or in the notation. None means all."""
    return [
        Workload.parse(text, name if name in _STANDARD else "custom")
        for name in names or FAMILIES
        for text in _STANDARD.get(name, (name,))
    ]
