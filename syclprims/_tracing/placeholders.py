"""dpnp arrays that have no data yet."""

import copy
import math
import operator
import weakref
from typing import TYPE_CHECKING, Any

import dpnp
import numpy as np
from dpnp.tensor import usm_ndarray

from syclprims._runtime.sycl.places import Place, Placed, data_beside, place_of
from syclprims._runtime.sycl.private import DATA_SLOT, data_of, set_data
from syclprims._tracing.layouts import ArrayLayout, axes_skipped
from syclprims._tracing.refusals import Unfusable

if TYPE_CHECKING:
    from syclprims._tracing.tape import Tape

# A second name for dpnp's slot, which the guard doesn't watch. It is quicker than `data_of`.
dpnp.ndarray._syclprims_data = DATA_SLOT


class Placeholder(Placed):
    """Stands in a dpnp array for the usm_ndarray that it will hold, and describes that one.

    Attributes:
        outcome: What replaces it, once that is known: the usm_ndarray, or another placeholder.
    """

    __slots__ = ("__weakref__",)
    outcome: Any
    dtype: Any
    shape: Any
    strides: Any

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)

    def resolve(self) -> None:
        """Sets `outcome`, or raises the reason why it can't."""
        raise NotImplementedError


class Postponed(Placeholder):
    """A result that isn't even recorded yet, as it may be needed only in part, or not at all."""

    __slots__ = ()


class Pending(Placeholder):
    """An array as a tape knows it: `offset` bytes into one of its buffers.

    A new buffer is needed for as long as its first Pending lives, so each view holds that as its
    `base`. A view works its outcome out from that of its base, and only if it is asked for. The
    Pending of an old array has that array's `data` from the start.

    Attributes:
        token: Its tape's, until the program may have changed the usm_ndarray's shape or flags.
    """

    __slots__ = ("base", "buffer", "data", "layout", "offset", "token")

    def __init__(
        self,
        token: "weakref.ref[Tape] | None",
        layout: ArrayLayout,
        buffer: int,
        offset: int,
        base: "Pending | None" = None,
    ) -> None:
        self.token = token
        self.layout = layout
        self.buffer = buffer
        self.offset = offset
        self.base = base
        self.data: Any = None

    dtype = property(lambda self: self.layout.dtype)
    shape = property(lambda self: self.layout.shape)
    strides = property(lambda self: self.layout.strides)

    @property
    def tape(self) -> "Tape | None":
        return token() if (token := self.token) else None

    @property
    def place(self) -> Place:
        return tape.storages[self.buffer].place if (tape := self.tape) else place_of(self.outcome)

    @property
    def outcome(self) -> Any:
        if self.data is None and self.base is not None and (whole := self.base.data) is not None:
            layout, shift = self.layout, self.offset - self.base.offset
            if type(whole) is Pending:
                data: Any = whole.view(layout, shift)
            elif type(whole) is Lost:
                data = Lost(layout, whole.place, whole.error)
            else:
                data = data_beside(whole, layout.shape, layout.strides, shift, layout.is_writable)
            self.settle(data)
        return self.data

    def view(self, layout: ArrayLayout, shift: int) -> "Pending":
        return Pending(self.token, layout, self.buffer, self.offset + shift, self.base or self)

    def sliced(self, key: Any) -> "Pending | None":
        """That of `array[key]`. None unless it is a view, and the key is valid."""
        cursor: Any = self.layout.cursor
        offset = self.offset
        for item in key if type(key) is tuple else (key,):
            if type(item) is slice:
                start, stop, step = item.indices(cursor.extent)
                offset += start * cursor.stride
                kind = stop - start if step == 1 else (stop - start, step)
                cursor = cursor.following.get(kind) or cursor.after_slice(kind, stop - start, step)
            elif type(item) is int and 0 <= item < cursor.extent:
                offset += item * cursor.stride
                cursor = cursor.indexed or cursor.after_index()
            elif item is None:
                cursor = cursor.after_new_axis()
            elif item is ...:
                count = axes_skipped(self.layout, key)
                cursor = None if count is None else cursor.after_axes(count)
            elif (
                _is_integer(item) and -cursor.extent <= (at := operator.index(item)) < cursor.extent
            ):
                offset += at % cursor.extent * cursor.stride
                cursor = cursor.indexed or cursor.after_index()
            else:
                return None
            if cursor is None:
                return None
        part = _new(Pending)  # which saves a frame
        part.token, part.layout, part.buffer = self.token, cursor.layout, self.buffer
        part.offset, part.base, part.data = offset, self.base or self, None
        return part

    def is_same(self, other: object) -> bool:
        """Whether it is another with the same elements."""
        return (
            type(other) is Pending
            and self.offset == other.offset
            and self.buffer == other.buffer
            and self.layout is other.layout
            and self.token is other.token is not None
        )

    def settle(self, outcome: Any) -> None:
        """The first outcome stands."""
        self.data, self.token = outcome if self.data is None else self.data, None

    def resolve(self) -> None:
        """A launch gives an outcome to any but a stand-in, whose tape is never launched."""
        raise Unfusable("it reads a value on the host")


_new = object.__new__


def _is_integer(item: Any) -> bool:
    if type(item) is dpnp.ndarray:
        return not item.ndim and item.dtype.kind in "iu"
    return type(item) is int or isinstance(item, np.integer)


class Lost(Placeholder):
    """The data of an array that could not be made."""

    __slots__ = ("dtype", "error", "outcome", "place", "shape", "strides")

    def __init__(self, layout: ArrayLayout, place: Place, error: Exception | None) -> None:
        assert error is not None
        self.place, self.error, self.outcome = place, error, None
        self.dtype, self.shape, self.strides = layout.dtype, layout.shape, layout.strides

    def resolve(self) -> None:
        raise copy.copy(self.error)


def current_data(array: Any) -> Any:
    """The usm_ndarray of either class of array, or a placeholder that has no outcome yet."""
    if type(array) is usm_ndarray:
        return array
    data = data_of(array)
    while isinstance(data, Placeholder) and (outcome := data.outcome) is not None:
        set_data(array, data := outcome)
    return data


def is_raw(value: object) -> bool:
    """Whether it is a usm_ndarray, which no guard watches."""
    return isinstance(value, usm_ndarray)
