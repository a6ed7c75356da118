"""All that recording knows of an array but for where it is, as one object for equal layouts.

So what a call does can be looked up by the identity of its arguments' layouts, and a slice by a
walk from one to the next.
"""

from collections.abc import Hashable
from typing import Any, TypeVar

import numpy as np

from syclprims._ir.specs import MAX_RANK, DType, Shape
from syclprims._ir.views import View

T = TypeVar("T")

# Each takes some hundreds of bytes.
_MOST_ENTRIES = 1 << 16
_filled: list[dict[Any, Any]] = []
_layouts: dict[Hashable, "Layout"] = {}


def remember(memo: dict[Any, T], key: Hashable, value: T) -> T:
    """For whatever is looked up by layouts. All such memos share a bound, and are emptied at it."""
    if len(_filled) >= _MOST_ENTRIES:
        forget_all()
    _filled.append(memo)
    memo[key] = value
    return value


def forget_all() -> None:
    memos = _filled.copy()
    del _filled[: len(memos)]
    for memo in memos:
        memo.clear()


class Layout:
    """`target` is that of its queue, and `kind` its USM type. Strides count elements."""

    __slots__ = ("cursor", "dtype", "is_writable", "kind", "shape", "strides", "target")

    def __init__(
        self, target: Any, kind: str, is_writable: bool, dtype: DType, shape: Shape, strides: Shape
    ) -> None:
        self.target, self.kind, self.is_writable = target, kind, is_writable
        self.dtype, self.shape, self.strides = dtype, shape, strides
        self.cursor = _Cursor(self, 0)

    def like(self, shape: Shape, strides: Shape) -> "Layout":
        """That of a view."""
        return layout_of(self.target, self.kind, self.is_writable, self.dtype, shape, strides)

    def view(self, buffer: int) -> View:
        return View(buffer, self.dtype, self.shape, self.strides)


def layout_of(*fields: Any) -> Layout:
    """It takes what Layout does."""
    return _layouts.get(fields) or remember(_layouts, fields, Layout(*fields))


class _Cursor:
    """A key that is partly applied: `layout` is what it has made so far, and `axis` is next.

    Attributes:
        extent, stride: Those of the axis, the second in bytes. Past the last axis, both are 0.
        following: The cursor after each kind of item.
    """

    __slots__ = ("axis", "extent", "following", "layout", "stride")

    def __init__(self, layout: Layout, axis: int) -> None:
        self.layout, self.axis, self.extent, self.stride = layout, axis, 0, 0
        if axis < len(layout.shape):
            self.extent = layout.shape[axis]
            self.stride = layout.strides[axis] * layout.dtype.itemsize
        self.following: dict[Any, _Cursor] = {}

    def after(self, item: Any) -> "_Cursor | None":
        """`item` is `int`, None, a number of axes to skip, or a slice's distance and step."""
        layout, axis = self.layout, self.axis
        shape, strides = list(layout.shape), list(layout.strides)
        if item is int:
            del shape[axis], strides[axis]
        elif type(item) is int:
            axis += item
        elif axis == len(shape) and item is not None:
            return None
        elif item is None:
            shape[axis:axis], strides[axis:axis], axis = [1], [0], axis + 1
        else:
            shape[axis] = len(range(0, *item))
            strides[axis] *= item[1] if shape[axis] else 1
            axis += 1
        if len(shape) > MAX_RANK:
            return None
        following = _Cursor(layout.like(tuple(shape), tuple(strides)), axis)
        return remember(self.following, item, following)


def sliced(layout: Layout, key: Any) -> tuple[Layout, int] | None:
    """The layout of `array[key]`, and the bytes from the array's first element to its own.

    It is None unless the key is a valid one of integers, slices, None and the ellipsis.
    """
    cursor: Any = layout.cursor
    shift = 0
    for item in key if type(key) is tuple else (key,):
        if type(item) is slice:
            start, stop, step = item.indices(cursor.extent)
            shift += start * cursor.stride
            kind: Any = stop - start, step
        elif type(item) is int or isinstance(item, np.integer):
            if not -cursor.extent <= item < cursor.extent:
                return None
            shift += int(item) % cursor.extent * cursor.stride
            kind = int
        elif item is None:
            kind = None
        elif item is not ... or (kind := _axes_skipped(layout, key)) is None:
            return None
        cursor = cursor.following.get(kind) or cursor.after(kind)
        if cursor is None:
            return None
    return cursor.layout, shift


def _axes_skipped(layout: Layout, key: Any) -> int | None:
    """By a key's one ellipsis."""
    kinds = [*map(type, key if type(key) is tuple else (key,))]
    count = len(layout.shape) - len(kinds) + kinds.count(type(None)) + 1
    return count if count >= 0 and kinds.count(type(...)) == 1 else None
