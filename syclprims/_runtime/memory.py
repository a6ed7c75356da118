"""Allocates device memory."""

import ctypes
import mmap
from typing import Any, TypeAlias

import dpctl.memory
import numpy as np
from dpnp.tensor import usm_ndarray
from numpy.typing import NDArray

from syclprims._core.specs import DType, Shape
from syclprims._runtime.arrays import UsmArray
from syclprims._runtime.private import address_of
from syclprims._runtime.stream import Stream

Memory: TypeAlias = (
    dpctl.memory.MemoryUSMDevice | dpctl.memory.MemoryUSMShared | dpctl.memory.MemoryUSMHost
)

_MEMORY_CLASSES = {
    "device": dpctl.memory.MemoryUSMDevice,
    "shared": dpctl.memory.MemoryUSMShared,
    "host": dpctl.memory.MemoryUSMHost,
}
_ALIGNMENT = 64
_LARGE_BYTES = 1 << 20

_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def allocate(stream: Stream, nbytes: int, usm_type: str = "device") -> Memory:
    """Uninitialised memory.

    On a CPU, page faults cost more than kernels, so a large block is recycled or gets huge pages.
    """
    kind = _MEMORY_CLASSES[usm_type]
    if nbytes < _LARGE_BYTES:
        return _new_block(stream, kind, nbytes or 1)
    if nbytes > stream.memory_bytes:
        raise MemoryError(f"cannot allocate {nbytes} bytes: the device has {stream.memory_bytes}")
    stream.make_room(nbytes)
    if stream.caps.is_gpu:
        return _new_block(stream, kind, nbytes)
    block = stream.recycler.take(kind, nbytes)
    if block is None:
        block = _new_block(stream, kind, nbytes)
        address = address_of(block)
        skipped = address % mmap.PAGESIZE
        _madvise(address - skipped, nbytes + skipped, mmap.MADV_HUGEPAGE)  # a hint: may fail
    return stream.recycler.lend(block, nbytes)


def _new_block(stream: Stream, kind: type[Memory], nbytes: int) -> Memory:
    try:
        return kind(nbytes, alignment=_ALIGNMENT, queue=stream.queue)
    except dpctl.memory.USMAllocationError:
        device = stream.queue.sycl_device
        raise MemoryError(
            f"cannot allocate {nbytes} bytes on {device.name}: its memory is full, or this is "
            f"past its limit of {device.max_mem_alloc_size} bytes for one array"
        ) from None


def empty(stream: Stream, shape: Shape, dtype: DType, usm_type: str = "device") -> UsmArray:
    """A new C-contiguous array. Its size is found in Python ints, as dpnp's own overflows."""
    nbytes = dtype.itemsize
    for extent in shape:
        nbytes *= extent
    return usm_ndarray(shape, dtype.char, buffer=allocate(stream, nbytes, usm_type))


def upload(stream: Stream, values: NDArray[Any], usm_type: str = "device") -> UsmArray:
    """A device copy of a host array. It waits for the copy alone, not for queued work."""
    values = np.asarray(values, values.dtype.newbyteorder("="), order="C")
    array = empty(stream, values.shape, values.dtype, usm_type)
    if values.size:
        # dpctl takes only a writable buffer.
        array.usm_data.copy_from_host(np.require(values.reshape(-1).view(np.uint8), None, "W"))
    return array
