"""Where a dpnp array is, and how one is made over memory."""

from typing import Any, NamedTuple

import dpctl
import dpnp
from dpnp.tensor import usm_ndarray

from syclprims._ir.specs import DType, Shape
from syclprims._runtime.backend import Memory
from syclprims._runtime.sycl.backend import BACKEND, MEMORY_KINDS, DpctlQueue, queue_for
from syclprims._runtime.sycl.blocks import KINDS
from syclprims._runtime.sycl.private import address_of, adopt_namespace, set_data, set_writable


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


class Placed:
    """What has no memory yet, but says where it will be as a usm_ndarray does."""

    __slots__ = ()
    place: Any

    usm_type = property(lambda self: self.place.kind)
    sycl_queue = property(lambda self: self.place.queue.sycl_queue)
    sycl_device = property(lambda self: self.sycl_queue.sycl_device)
    sycl_context = property(lambda self: self.sycl_queue.sycl_context)
    device = property(lambda self: dpnp.tensor.Device.create_device(self.sycl_queue))


DEVICE_CLASSES = (
    *(dpctl.SyclContext, dpctl.SyclDevice, dpctl.SyclPlatform, dpctl.SyclQueue),
    dpnp.tensor.Device,
)
"""Those of what an array says of where it is. The last two each stand for a queue."""


def queue_under(owner: Any) -> DpctlQueue:
    """That of an array, an allocation or a `Device`; or a queue's own."""
    return queue_for(getattr(owner, "sycl_queue", owner))


def place_of(data: Any) -> Place:
    if isinstance(data, Placed):
        return data.place  # type: ignore[no-any-return]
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


def array_holding(data: Any) -> dpnp.ndarray:
    array = object.__new__(dpnp.ndarray)
    set_data(array, data)
    return array


def data_over(
    memory: Memory,
    dtype: DType,
    shape: Shape,
    strides: Shape,
    offset: int,
    is_writable: bool = True,
) -> Any:
    """A usm_ndarray that starts `offset` elements into `memory`."""
    start = 0 if 0 in shape else offset
    data = adopt_namespace(usm_ndarray(shape, dtype.char, strides, memory, start))
    if not is_writable:
        set_writable(data.flags, False)
    return data


def data_beside(data: Any, shape: Shape, strides: Shape, shift: int, is_writable: bool) -> Any:
    """A usm_ndarray that starts `shift` bytes after the first element of `data`."""
    start = (BACKEND.offset_of(data) + shift) // data.itemsize
    return data_over(data.usm_data, data.dtype, shape, strides, start, is_writable)


def byte_range(memory: Memory) -> range:
    """The addresses of an allocation."""
    return range(address_of(memory), address_of(memory) + memory.nbytes)
