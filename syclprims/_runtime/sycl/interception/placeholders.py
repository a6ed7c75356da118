"""dpnp arrays that have no data yet, and what `fuse` needs to know of those that have."""

import math
from typing import Any, NamedTuple

import dpnp
from dpctl.memory import MemoryUSMDevice, MemoryUSMHost, MemoryUSMShared
from dpnp.tensor import usm_ndarray

from syclprims._ir.specs import DType, Shape
from syclprims._runtime.backend import Memory
from syclprims._runtime.sycl.backend import BACKEND, MEMORY_KINDS, DpctlQueue, queue_for
from syclprims._runtime.sycl.private import address_of, adopt_namespace, set_data

# `usm_type` asks the driver.
_KINDS = {MemoryUSMDevice: "device", MemoryUSMShared: "shared", MemoryUSMHost: "host"}
_PLACEMENT = ("device", "sycl_queue", "sycl_device", "sycl_context", "usm_type")


class Place(NamedTuple):
    """Where an array is. `kind` is its USM type."""

    queue: DpctlQueue
    kind: str

    def empty_array(self, dtype: DType) -> dpnp.ndarray:
        """One with no elements. With it dpnp checks and promotes dtypes, and launches nothing."""
        return dpnp.ndarray((0,), dtype, usm_type=self.kind, sycl_queue=self.queue.sycl_queue)

    def upload(self, values: object, dtype: DType | None = None) -> dpnp.ndarray:
        return dpnp.asarray(values, dtype, usm_type=self.kind, sycl_queue=self.queue.sycl_queue)


def place_of(data: Any) -> Place:
    if isinstance(data, Placeholder):
        return data.place
    return Place(queue_for(data.sycl_queue), _KINDS.get(type(data.usm_data)) or data.usm_type)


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
    """Stands in a dpnp array for the usm_ndarray that it will hold, and describes that one."""

    __slots__ = ("dtype", "place", "shape", "strides")
    place: Place
    dtype: DType
    shape: Shape
    strides: Shape

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __getattr__(self, name: str) -> Any:
        if name not in _PLACEMENT:
            raise AttributeError(
                "this array has no data: the fused call that made it was cut short"
            )
        queue, kind = self.place
        if name == "usm_type":
            return kind
        device = dpnp.tensor.Device.create_device(queue.sycl_queue)
        return device if name == "device" else getattr(device, name)


class Selection(Placeholder):
    """Stands for `values[mask]`, whose length isn't known until dpnp has counted the mask."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return True  # or Python would ask for its length

    def resolve(self, array: dpnp.ndarray) -> Any:
        """Has dpnp make the selection. It gives the result to `array`, and returns it."""
        raise NotImplementedError


def is_raw(value: object) -> bool:
    """Whether it is a usm_ndarray, which no guard watches."""
    return isinstance(value, usm_ndarray)


def array_holding(data: Any) -> dpnp.ndarray:
    array = dpnp.ndarray.__new__(dpnp.ndarray)
    set_data(array, data)
    return array


def give_memory(array: dpnp.ndarray, held: Placeholder, memory: Memory, offset: int) -> None:
    """Makes a real array of it, which starts `offset` elements into `memory`."""
    start = offset if held.size else 0
    set_data(
        array,
        adopt_namespace(usm_ndarray(held.shape, held.dtype.char, held.strides, memory, start)),
    )


def view_of(data: usm_ndarray, shape: Shape, strides: Shape, shift: int) -> dpnp.ndarray:
    """A view that starts `shift` elements after the first of `data`."""
    start = BACKEND.offset_of(data) // data.itemsize + shift
    view = usm_ndarray(shape, data.dtype.char, strides, data.usm_data, 0 if 0 in shape else start)
    if not data.flags.writable:
        view.flags.writable = False
    return array_holding(adopt_namespace(view))


def byte_range(memory: Memory) -> range:
    """The addresses of an allocation."""
    return range(address_of(memory), address_of(memory) + memory.nbytes)
