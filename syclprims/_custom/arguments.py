"""The values with which a user describes a custom kernel's arguments and outputs."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from syclprims._custom.formulas import Formula, parse
from syclprims._custom.packing import describe
from syclprims._ir.dtypes import C_NAMES
from syclprims._ir.specs import MAX_RANK, DType, Shape, c_strides

FORMATS = ("bfyx", "byxf", "yxfb", "fyxb")
ANY_FORMAT = "any"

Size: TypeAlias = int | str | Formula | Callable[..., int]


def whole_number(value: Any, name: str) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} takes integers, not {describe(value)}")
    if not 0 <= value < 1 << 63:
        raise ValueError(f"{name} takes integers from 0 to 2**63 - 1, not {describe(value)}")
    return operator.index(value)


def _size(value: Size, name: str) -> Size:
    if isinstance(value, str):
        return parse(value, name)
    return value if isinstance(value, Formula) or callable(value) else whole_number(value, name)


def _format(value: object, *others: str) -> str:
    if not isinstance(value, str) or value.lower() not in (*FORMATS, *others):
        raise ValueError(f"format={value!r} must be one of {', '.join((*FORMATS, *others))}")
    return value.lower()


@dataclass(frozen=True, init=False)
class Layout:
    """The shape, dtype and order in memory of a `CustomPrimitive`'s input or output.

    Args:
        shape: Always in the order b, f, y, x. A shorter one fills these from the left. A longer
            one can only be "bfyx", which is C order.
        dtype: Any dtype that dpnp has.
        format: The axes from outermost to innermost: "bfyx", "byxf", "yxfb" or "fyxb".

    Examples:
        >>> channels_last = sp.Layout((1, 3, 4, 5), "float32", "byxf")
        >>> channels_last.size, channels_last.strides
        (60, (60, 1, 15, 3))
    """

    __module__ = "syclprims"

    shape: Shape
    dtype: DType
    format: str

    def __init__(self, shape: int | Sequence[int], dtype: DTypeLike, format: str = "bfyx") -> None:
        extents = shape if isinstance(shape, tuple | list) else [shape]
        object.__setattr__(self, "shape", tuple(whole_number(n, "shape") for n in extents))
        object.__setattr__(self, "dtype", np.dtype(dtype))
        object.__setattr__(self, "format", _format(format))
        if dtype is None or self.dtype not in C_NAMES:
            raise TypeError(f"dtype={dtype!r} must be a bool, integer, float or complex dtype")
        if len(self.shape) > (most := MAX_RANK if self.format == "bfyx" else 4):
            raise ValueError(f"shape={shape} has more than the {most} axes of {self.format}")

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def axis_order(self) -> Shape:
        """The axes of `shape` from outermost in memory to innermost."""
        rank = len(self.shape)
        if self.format == "bfyx":
            return tuple(range(rank))
        return tuple(axis for axis in map("bfyx".index, self.format) if axis < rank)

    @property
    def strides(self) -> Shape:
        """The step of each axis of `shape`, in elements."""
        order = self.axis_order
        steps = c_strides([self.shape[axis] for axis in order])
        return tuple(step for _, step in sorted(zip(order, steps, strict=True)))


@dataclass(frozen=True)
class Local:
    """Serves a `local` pointer with memory that the work-items of each group share.

    Args:
        nbytes: Its size. In a `CustomPrimitive` it may also be a formula, or a function of the
            layouts.

    Examples:
        >>> flip = sp.Kernel('''kernel void flip(global int *x, local int *tile) {
        ...     size_t i = get_local_id(0);
        ...     tile[i] = x[i];
        ...     barrier(CLK_LOCAL_MEM_FENCE);
        ...     x[i] = tile[3 - i];
        ... }''')
        >>> x = dpnp.arange(4, dtype="int32")
        >>> flip(x, sp.Local(16), gws=4, lws=4)
        >>> print(x)
        [3 2 1 0]
    """

    __module__ = "syclprims"

    nbytes: Size

    def __post_init__(self) -> None:
        object.__setattr__(self, "nbytes", _size(self.nbytes, "Local's nbytes"))


@dataclass(frozen=True)
class Input:
    """Binds a pointer of a `CustomPrimitive`'s kernel to one of the call's arrays.

    Args:
        index: Which array.
        format: The order in memory that the kernel sees; an array in another is copied first.
            "any" keeps an array that is in one of the four formats, and makes others "bfyx".

    Examples:
        >>> source = '''kernel void head(global int *y, global const int *x) {
        ...     y[get_global_id(0)] = x[get_global_id(0)];
        ... }'''
        >>> head = sp.CustomPrimitive(
        ...     source, "head", [sp.Output(0), sp.Input(0, "yxfb")],
        ...     output_layout=sp.Layout(4, "int32"))
        >>> print(head(dpnp.arange(6, dtype="int32").reshape(2, 3)))
        [0 3 1 4]
    """

    __module__ = "syclprims"

    index: int
    format: str = "bfyx"

    def __post_init__(self) -> None:
        object.__setattr__(self, "index", whole_number(self.index, "Input's index"))
        object.__setattr__(self, "format", _format(self.format, ANY_FORMAT))


@dataclass(frozen=True)
class Output:
    """Binds a pointer of a `CustomPrimitive`'s kernel to an array that each call returns.

    Args:
        index: Which output.
        zeroed: Whether it starts as zeros. If not, the kernel must write all of it.

    Examples:
        >>> source = '''kernel void count(global const int *x, global int *bins) {
        ...     atomic_inc(bins + x[get_global_id(0)]);
        ... }'''
        >>> count = sp.CustomPrimitive(
        ...     source, "count", [sp.Input(0), sp.Output(0, zeroed=True)],
        ...     output_layout=sp.Layout(3, "int32"), gws=lambda x, bins: x.size)
        >>> print(count(dpnp.asarray([2, 0, 2], dtype="int32")))
        [1 0 2]
    """

    __module__ = "syclprims"

    index: int
    zeroed: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "index", whole_number(self.index, "Output's index"))


@dataclass(frozen=True)
class Scratch:
    """Binds a pointer of a `CustomPrimitive`'s kernel to global memory that lasts for one call.

    Args:
        size: How many of what the pointer points to: an int, a formula, or a function of the
            layouts.
        zeroed: Whether it starts as zeros.

    Examples:
        >>> source = '''kernel void rank(global const int *x, global int *y, global int *seen) {
        ...     for (int i = 0; i < INPUT0_DIMS[0]; i++) y[i] = seen[x[i]]++;
        ... }'''
        >>> rank = sp.CustomPrimitive(
        ...     source, "rank", [sp.Input(0), sp.Output(0), sp.Scratch(10, zeroed=True)], gws=1)
        >>> print(rank(dpnp.asarray([7, 2, 7, 7], dtype="int32")))
        [0 0 1 2]
    """

    __module__ = "syclprims"

    size: Size
    zeroed: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", _size(self.size, "Scratch's size"))


class InternalTensor(Scratch):
    """OpenVINO's scratch, whose size counts elements of input 0's dtype."""


class ZeroedIfNew(Output):
    """A layer's output. The caller's own array keeps its values, so a layer can add to them."""
