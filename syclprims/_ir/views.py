"""Strided views of numbered buffers: all that planning knows of an array."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from syclprims._ir import loops
from syclprims._ir.dtypes import INT64
from syclprims._ir.specs import MAX_ALIGNMENT, DType, Shape, c_strides

COUNTER = -1
"""A buffer with no memory. Each of its elements equals its own offset."""


class View(NamedTuple):
    """Strides and the offset count elements. `alignment` is that of the buffer's element 0."""

    buffer: int
    dtype: DType
    shape: Shape
    strides: Shape
    offset: int = 0
    alignment: int = MAX_ALIGNMENT

    @classmethod
    def contiguous(cls, buffer: int, dtype: DType, shape: Shape) -> "View":
        return cls(buffer, dtype, shape, c_strides(shape))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def footprint(self) -> int:
        """Its size, leaving out the repeats of a broadcast."""
        return math.prod([n for n, stride in zip(self.shape, self.strides, strict=True) if stride])

    @property
    def is_c_contiguous(self) -> bool:
        steps = zip(self.shape, self.strides, c_strides(self.shape), strict=True)
        return not self.size or all(n == 1 or stride == dense for n, stride, dense in steps)

    @property
    def is_f_contiguous(self) -> bool:
        return self.with_axes(range(self.ndim)[::-1]).is_c_contiguous

    def may_overlap_itself(self) -> bool:
        """False if each axis steps over all that the finer axes reach, as in every slice."""
        reach = 0
        for stride, extent in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if extent > 1 and stride <= reach:
                return self.size > 0
            reach += stride * (extent - 1)
        return False

    def laid_out(self, shape: Iterable[int], strides: Iterable[int], shift: int = 0) -> "View":
        buffer, dtype, _, _, offset, alignment = self
        return View(buffer, dtype, tuple(shape), tuple(strides), offset + shift, alignment)

    def with_axes(self, axes: Sequence[int | None]) -> "View":
        """These axes in this order. None is a new one, and one left out stays at its start."""
        return self.laid_out(
            [1 if axis is None else self.shape[axis] for axis in axes],
            [0 if axis is None else self.strides[axis] for axis in axes],
        )

    def with_new_axes(self, places: Iterable[int]) -> "View":
        """With an axis of 1 at each of these places of the result."""
        shape, strides = list(self.shape), list(self.strides)
        for place in sorted(places):
            shape.insert(place, 1)
            strides.insert(place, 0)
        return self.laid_out(shape, strides)

    def broadcast_to(self, shape: Shape) -> "View":
        if shape == self.shape:
            return self
        strides = [0] * (len(shape) - self.ndim)
        for have, want, stride in zip(self.shape, shape[len(strides) :], self.strides, strict=True):
            if have not in (1, want):
                raise ValueError(f"shape {self.shape} can't be broadcast to {shape}")
            strides.append(stride if have == want else 0)
        return self.laid_out(shape, strides)

    def without_repeats(self) -> "View":
        """The inverse of a broadcast."""
        shape = [n if stride else 1 for n, stride in zip(self.shape, self.strides, strict=True)]
        return self.laid_out(shape, self.strides)

    def box(self, corner: Sequence[int], shape: Sequence[int]) -> "View":
        return self.laid_out(shape, self.strides, dot(corner, self.strides))

    def along(self, axis: int, start: int, extent: int, step: int = 1) -> "View":
        """A slice of one axis."""
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = extent, strides[axis] * step
        return self.laid_out(shape, strides, start * self.strides[axis])

    def split(self, axis: int, inner: int) -> "View":
        """With `axis` as two, of which the second has the extent `inner`."""
        shape, strides = list(self.shape), list(self.strides)
        shape[axis : axis + 1] = shape[axis] // inner, inner
        strides.insert(axis, strides[axis] * inner)
        return self.laid_out(shape, strides)

    def reshaped(self, shape: Shape) -> "View | None":
        """The same elements in C order, or None if no strides can walk them so."""
        if 0 in shape:
            return self.laid_out(shape, c_strides(shape))
        runs = iter(loops.merged(loops.axes_of(self.shape, self.strides), 1))
        left, stride, strides = 1, 1, []
        for extent in reversed(shape):
            if left == 1 and extent > 1:
                left, (stride,) = next(runs)
            if left % extent:
                return None
            strides.append(stride)
            left, stride = left // extent, stride * extent
        return self.laid_out(shape, strides[::-1])


def counter(shape: Shape, strides: Shape, start: int = 0) -> View:
    return View(COUNTER, INT64, shape, strides, start)


def dense_strides(shape: Shape, order: Sequence[int]) -> Shape:
    """Of an array with no gaps, whose axes lie in memory in `order`, outermost first."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = stride
        stride *= shape[axis] or 1
    return tuple(strides)


def memory_order(view: View) -> list[int]:
    """Its axes, outermost first."""
    return sorted(range(view.ndim), key=lambda k: -abs(view.strides[k]) * (view.shape[k] > 1))


def dot(first: Iterable[int], second: Iterable[int]) -> int:
    return sum([a * b for a, b in zip(first, second, strict=True)])
