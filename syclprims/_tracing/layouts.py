"""All that recording knows of an array but for where it is, as one object for equal layouts.

So what a call does can be looked up by the identity of its arguments' layouts, and a slice by a
walk from one to the next.
"""

import math
from collections.abc import Hashable
from typing import Any, TypeVar

from syclprims._ir.specs import MAX_RANK, DType, Shape
from syclprims._ir.views import View

T = TypeVar("T")

# Each takes some hundreds of bytes.
_MOST_ENTRIES = 1 << 16
_filled: list[dict[Any, Any]] = []
_layouts: dict[Hashable, "ArrayLayout"] = {}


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


class ArrayLayout:
    """`target` is that of its queue, and `kind` its USM type. Strides count elements.

    `form` is all of it but its extents and strides.
    """

    __slots__ = (
        *("cursor", "dtype", "form", "is_writable", "kind"),
        *("ndim", "shape", "size", "strides", "target"),
    )

    def __init__(
        self, target: Any, kind: str, is_writable: bool, dtype: DType, shape: Shape, strides: Shape
    ) -> None:
        self.target, self.kind, self.is_writable = target, kind, is_writable
        self.dtype, self.shape, self.strides = dtype, shape, strides
        self.ndim, self.size = len(shape), math.prod(shape)
        self.form, self.cursor = (target, kind, is_writable, dtype, self.ndim), _Cursor(self, 0)

    @property
    def made_from(self) -> tuple[Any, tuple[Any, ...]]:
        return layout_of, (*self.form[:-1], self.shape, self.strides)

    def like(self, shape: Shape, strides: Shape) -> "ArrayLayout":
        """That of a view."""
        return layout_of(self.target, self.kind, self.is_writable, self.dtype, shape, strides)

    def view(self, buffer: int) -> View:
        return View(buffer, self.dtype, self.shape, self.strides)


def layout_of(*fields: Any) -> ArrayLayout:
    """It takes what ArrayLayout does."""
    return _layouts.get(fields) or remember(_layouts, fields, ArrayLayout(*fields))


class _Cursor:
    """A key that is partly applied: `layout` is what it has made so far, and `axis` is next.

    Attributes:
        extent, stride: Those of the axis, the second in bytes. Past the last axis, both are 0.
        indexed: The cursor after an integer, once it has been made.
        following: That after each other kind of item.
    """

    __slots__ = ("axis", "extent", "following", "indexed", "layout", "stride")

    def __init__(self, layout: ArrayLayout, axis: int) -> None:
        self.layout, self.axis, self.extent, self.stride = layout, axis, 0, 0
        if axis < len(layout.shape):
            self.extent = layout.shape[axis]
            self.stride = layout.strides[axis] * layout.dtype.itemsize
        self.indexed: _Cursor | None = None
        self.following: dict[Hashable, _Cursor] = {}

    def after_index(self) -> "_Cursor | None":
        self.indexed = self._replacing((), ())
        return self.indexed

    def after_slice(self, key: Hashable, distance: int, step: int) -> "_Cursor | None":
        if self.axis == len(self.layout.shape) or overflows(step * self.stride):
            return None
        extent, stride = len(range(0, distance, step)), self.layout.strides[self.axis]
        following = self._replacing((extent,), (stride * step if extent else stride,))
        return remember(self.following, key, following)

    def after_new_axis(self) -> "_Cursor | None":
        if len(self.layout.shape) == MAX_RANK:
            return None
        return self.following.get(None) or remember(
            self.following, None, self._replacing((1,), (0,), count=0)
        )

    def after_axes(self, count: int) -> "_Cursor":
        return self.following.get(key := (..., count)) or remember(
            self.following, key, _Cursor(self.layout, self.axis + count)
        )

    def _replacing(self, extents: Shape, steps: Shape, count: int = 1) -> "_Cursor":
        """Past these axes, in the place of the next `count`."""
        layout, axis = self.layout, self.axis
        shape = layout.shape[:axis] + extents + layout.shape[axis + count :]
        strides = layout.strides[:axis] + steps + layout.strides[axis + count :]
        return _Cursor(layout.like(shape, strides), axis + len(extents))


def overflows(stride: int) -> bool:
    """Whether a slice with so long a step is left to dpnp, which refuses some of them."""
    return abs(stride) >= 1 << 62


def axes_skipped(layout: ArrayLayout, key: Any) -> int | None:
    """By a key's one ellipsis."""
    kinds = [*map(type, key if type(key) is tuple else (key,))]
    count = len(layout.shape) - len(kinds) + kinds.count(type(None)) + 1
    return count if count >= 0 and kinds.count(type(...)) == 1 else None
