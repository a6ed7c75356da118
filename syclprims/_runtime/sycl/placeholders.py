"""dpnp arrays that have no data yet, and what `fuse` needs to know of those that have."""

import math
from typing import Any, NamedTuple

import dpnp
from dpnp.tensor import usm_ndarray

from syclprims._ir.specs import DType, Shape
from syclprims._runtime.backend import Memory
from syclprims._runtime.sycl.backend import BACKEND, MEMORY_KINDS, DpctlQueue, queue_for
from syclprims._runtime.sycl.blocks import KINDS
from syclprims._runtime.sycl.private import address_of, adopt_namespace, data_of, set_data


class Place(NamedTuple):
    """Where an array is. `kind` is its USM type."""

    queue: DpctlQueue
    kind: str

    @property
    def keywords(self) -> dict[str, Any]:
        """Those that make dpnp put a new array here."""
        return {"usm_type": self.kind, "sycl_queue": self.queue.sycl_queue}

    def empty_array(self, dtype: DType) -> dpnp.ndarray:
        """One with no elements. With it dpnp checks and promotes dtypes, and launches nothing."""
        return dpnp.ndarray((0,), dtype, **self.keywords)

    def upload(self, values: object, dtype: DType | None = None) -> dpnp.ndarray:
        return dpnp.asarray(values, dtype, **self.keywords)


def place_of(data: Any) -> Place:
    if isinstance(data, Placeholder):
        return data.place
    return Place(queue_for(data.sycl_queue), KINDS[type(data.usm_data)])


def requested_place(
    like: Place | None = None,
    /,
    device: object = None,
    usm_type: str | None = None,
    sycl_queue: object = None,
) -> Place:
    """What the keywords of a function such as `dpnp.zeros` or `dpnp.zeros_like` ask for."""
    if usm_type not in (None, *MEMORY_KINDS):
        raise ValueError(f"usm_type is {usm_type!r}")
    if like and device is None and sycl_queue is None:
        queue = like.queue
    else:
        queue = queue_for(dpnp.get_normalized_queue_device(device=device, sycl_queue=sycl_queue))
    return Place(queue, usm_type or (like.kind if like else "device"))


class Placeholder:
    """Stands in a dpnp array for the usm_ndarray that it will hold, and describes that one.

    Attributes:
        outcome: What replaces it, once that is known: the usm_ndarray, or another placeholder.
    """

    __slots__ = ("__weakref__", "dtype", "outcome", "place", "shape", "strides")
    outcome: Any
    place: Place
    dtype: DType
    shape: Shape
    strides: Shape

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    usm_type = property(lambda self: self.place.kind)
    sycl_queue = property(lambda self: self.place.queue.sycl_queue)
    sycl_device = property(lambda self: self.sycl_queue.sycl_device)
    sycl_context = property(lambda self: self.sycl_queue.sycl_context)
    device = property(lambda self: dpnp.tensor.Device.create_device(self.sycl_queue))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True  # or Python would ask for its length

    def resolve(self) -> None:
        """Sets `outcome`, or raises the reason why it can't."""
        raise NotImplementedError


def current_data(array: dpnp.ndarray) -> Any:
    """Its usm_ndarray, or a placeholder that has no outcome yet. It launches nothing."""
    data = data_of(array)
    while isinstance(data, Placeholder) and data.outcome is not None:
        set_data(array, data := data.outcome)
    return data


def is_raw(value: object) -> bool:
    """Whether it is a usm_ndarray, which no guard watches."""
    return isinstance(value, usm_ndarray)


def array_holding(data: Any) -> dpnp.ndarray:
    array = dpnp.ndarray.__new__(dpnp.ndarray)
    set_data(array, data)
    return array


def data_over(memory: Memory, dtype: DType, shape: Shape, strides: Shape, offset: int) -> Any:
    """A usm_ndarray that starts `offset` elements into `memory`."""
    start = 0 if 0 in shape else offset
    return adopt_namespace(usm_ndarray(shape, dtype.char, strides, memory, start))


def view_of(data: usm_ndarray, shape: Shape, strides: Shape, shift: int) -> dpnp.ndarray:
    """A view that starts `shift` elements after the first of `data`."""
    start = BACKEND.offset_of(data) // data.itemsize + shift
    view = data_over(data.usm_data, data.dtype, shape, strides, start)
    if not data.flags.writable:
        view.flags.writable = False
    return array_holding(view)


def byte_range(memory: Memory) -> range:
    """The addresses of an allocation."""
    return range(address_of(memory), address_of(memory) + memory.nbytes)
