"""dpnp arrays that have no data yet."""

import copy
import math
import weakref
from typing import TYPE_CHECKING, Any

from dpnp.tensor import usm_ndarray

from syclprims._runtime.sycl.places import Place, Placed, data_beside, place_of
from syclprims._runtime.sycl.private import data_of, set_data
from syclprims._tracing.layouts import Layout
from syclprims._tracing.refusals import Unfusable

if TYPE_CHECKING:
    from syclprims._tracing.tape import Tape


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

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __bool__(self) -> bool:
        return True  # or Python would ask for its length

    def resolve(self) -> None:
        """Sets `outcome`, or raises the reason why it can't."""
        raise NotImplementedError


class Pending(Placeholder):
    """An array as a tape knows it: `offset` bytes into one of its buffers.

    A new buffer is needed for as long as its first Pending lives, so each view holds that as its
    `base`. A view works its outcome out from that of its base, and only if it is asked for.

    Attributes:
        token: Its tape's, until the program may have changed the usm_ndarray's shape or flags.
    """

    __slots__ = ("base", "buffer", "data", "layout", "offset", "token")

    def __init__(
        self,
        token: "weakref.ref[Tape] | None",
        layout: Layout,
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
                data = whole.view(layout, shift)
            elif type(whole) is Lost:
                data = Lost(layout, whole.place, whole.error)
            else:
                data = data_beside(whole, layout.shape, layout.strides, shift, layout.is_writable)
            self.settle(data)
        return self.data

    def view(self, layout: Layout, shift: int) -> "Pending":
        base = self if self.base is None else self.base
        return Pending(self.token, layout, self.buffer, self.offset + shift, base)

    def settle(self, outcome: Any) -> None:
        """The first outcome stands."""
        self.data, self.token = outcome if self.data is None else self.data, None

    def resolve(self) -> None:
        """A launch gives an outcome to any but a stand-in, whose tape is never launched."""
        raise Unfusable("it reads a value on the host")


class Lost(Placeholder):
    """The data of an array that could not be made."""

    __slots__ = ("dtype", "error", "outcome", "place", "shape", "strides")

    def __init__(self, layout: Layout, place: Place, error: Exception | None) -> None:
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
