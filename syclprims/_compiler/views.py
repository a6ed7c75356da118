"""Strided views of numbered buffers: how they are cut, and how two of them relate."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from syclprims._ir import loops
from syclprims._ir.dtypes import INT64
from syclprims._ir.specs import ArraySpec, DType, Shape, c_strides
from syclprims._runtime.overlap import layouts_share_memory

COUNTER = -1
"""A buffer with no memory. Each of its elements equals its own offset."""


class View(NamedTuple):
    """Strides and the offset count elements."""

    buffer: int
    dtype: DType
    shape: Shape
    strides: Shape
    offset: int = 0

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def footprint(self) -> int:
        """Its size, leaving out the repeats of a broadcast."""
        return math.prod([n for n, stride in zip(self.shape, self.strides, strict=True) if stride])

    @property
    def is_c_contiguous(self) -> bool:
        return ArraySpec(self.dtype, self.shape, self.strides).is_contiguous

    @property
    def is_f_contiguous(self) -> bool:
        return self.with_axes(range(self.ndim)[::-1]).is_c_contiguous

    def laid_out(self, shape: Iterable[int], strides: Iterable[int], shift: int = 0) -> "View":
        return View(self.buffer, self.dtype, tuple(shape), tuple(strides), self.offset + shift)

    def with_axes(self, axes: Sequence[int | None]) -> "View":
        """These axes in this order. None is a new one, and one left out stays at its start."""
        return self.laid_out(
            [1 if axis is None else self.shape[axis] for axis in axes],
            [0 if axis is None else self.strides[axis] for axis in axes],
        )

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


@functools.lru_cache(maxsize=4096)
def bounds(view: View) -> tuple[int, int]:
    """Its lowest and its highest offset."""
    return loops.span(view.offset, view.shape, view.strides)


def overlap(first: View, second: View) -> bool:
    """Whether two views have an element in common. `x[::2]` and `x[1::2]` have none."""
    if first.buffer != second.buffer:
        return False
    (low, high), (other_low, other_high) = bounds(first), bounds(second)
    if high < other_low or other_high < low:
        return False
    return low == other_low or layouts_share_memory(first[2:], second[2:])


class Placement(NamedTuple):
    """Where a view lies in a frame, which is another view of the same buffer.

    Attributes:
        origin: The frame's index of the view's first element.
        steps: For each axis of the view, how one step along it changes that index.
    """

    shape: Shape
    origin: Shape
    steps: tuple[Shape, ...]

    def of(self, other: View) -> View:
        """The matching elements of a view with the frame's shape. Any further axes are kept."""
        rank = len(self.origin)
        strides = other.strides[:rank]
        return other.laid_out(
            (*self.shape, *other.shape[rank:]),
            (*[dot(step, strides) for step in self.steps], *other.strides[rank:]),
            dot(self.origin, strides),
        )


class Split(NamedTuple):
    """An axis of a view that runs over several of a frame's, as after `ravel`."""

    axis: int
    inner: int


@functools.lru_cache(maxsize=4096)
def place(view: View, frame: View) -> Placement | Split | None:
    """Finds `view` in `frame`, or the split that it needs first. None if it can't be found."""
    origin = _index_in(frame, view.offset)
    if origin is None:
        return None
    steps = []
    for axis, (extent, stride) in enumerate(zip(view.shape, view.strides, strict=True)):
        second = _index_in(frame, view.offset + stride * (extent > 1))
        if second is None:
            return None
        steps.append(tuple([b - a for a, b in zip(origin, second, strict=True)]))
        room = zip(origin, steps[-1], frame.shape, strict=True)
        run = min(
            [(n - 1 - at if d > 0 else at) // abs(d) + 1 for at, d, n in room if d] or [extent]
        )
        if run < extent:
            return None if extent % run else Split(axis, run)
    for k, (at, extent) in enumerate(zip(origin, frame.shape, strict=True)):
        lowest, highest = loops.span(at, view.shape, [step[k] for step in steps])
        if lowest < 0 or highest >= extent:
            return None
    return Placement(view.shape, origin, tuple(steps))


def _index_in(frame: View, offset: int) -> Shape | None:
    """The index of the frame's element at `offset`, if it has one there."""
    rest, index = offset - bounds(frame)[0], [0] * frame.ndim
    for axis in memory_order(frame):
        extent, stride = frame.shape[axis], frame.strides[axis]
        if extent > 1 and stride:
            steps, rest = divmod(rest, abs(stride))
            if not 0 <= steps < extent:
                return None
            index[axis] = steps if stride > 0 else extent - 1 - steps
    return None if rest else tuple(index)
