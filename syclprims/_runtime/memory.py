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
_SMALL_BYTES = 16 << 10
_LARGE_BYTES = 1 << 20

_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def allocate(stream: Stream, nbytes: int, usm_type: str = "device") -> Memory:
    """Uninitialised memory.

    On a CPU, page faults cost more than kernels, so a large block is recycled or gets huge pages.
    """
    kind = _MEMORY_CLASSES[usm_type]
    if nbytes <= _SMALL_BYTES:
        size = _ALIGNMENT << ((nbytes - 1) // _ALIGNMENT).bit_length()
        ring = stream.rings[kind, size]
        memory = ring.take()
        return ring.adopt(_new_block(stream, kind, size)) if memory is None else memory
    if nbytes < _LARGE_BYTES:
        return _new_block(stream, kind, nbytes)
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
    """A copy of a host array that kernels can read, made without waiting for queued work."""
    values = np.asarray(values, values.dtype.newbyteorder("="), order="C")
    data = values.reshape(-1).view(np.uint8)
    if not stream.caps.is_gpu:  # a CPU's own copy would queue behind its kernels
        usm_type = "host"
    array = empty(stream, values.shape, values.dtype, usm_type)
    if usm_type == "host":
        np.frombuffer(array.usm_data, np.uint8)[: data.size] = data
    elif data.size:
        array.usm_data.copy_from_host(np.require(data, None, "W"))  # dpctl wants it writable
    return array
