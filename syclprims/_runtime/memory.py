"""Allocates device memory from the pools, and keeps them within their budget."""

from typing import Any

import numpy as np
from dpnp.tensor import usm_ndarray
from numpy.typing import NDArray

from syclprims._core.specs import DType, Shape
from syclprims._runtime.arrays import UsmArray
from syclprims._runtime.blocks import Block, Memory, new_block
from syclprims._runtime.pool import size_class
from syclprims._runtime.stream import Stream, all_streams

# Below this size a new block costs less than asking which launches have finished.
_POLL_FROM_BYTES = 64 << 10


def allocate(stream: Stream, nbytes: int, usm_type: str = "device") -> Memory:
    """Uninitialised memory of at least `nbytes`."""
    rounded = size_class(nbytes)
    memory = stream.pool.reuse((rounded, usm_type))
    if memory is None and rounded >= _POLL_FROM_BYTES:
        stream.release_finished()
        memory = stream.pool.reuse((rounded, usm_type))
    return _allocate_new(stream, nbytes, usm_type) if memory is None else memory


def _allocate_new(stream: Stream, nbytes: int, usm_type: str) -> Memory:
    target, rounded = stream.target, size_class(nbytes)
    if nbytes > target.memory_bytes:
        raise MemoryError(f"cannot allocate {nbytes} bytes: the device has {target.memory_bytes}")
    streams = [other for other in all_streams() if other.target.device == target.device]

    def fits() -> bool:
        return rounded + sum([other.pool.pooled_bytes for other in streams]) <= target.pool_bytes

    if not fits():
        stream.drain()  # this also keeps a loop from allocating far ahead of the device
        if (memory := stream.pool.reuse((rounded, usm_type))) is not None:
            return memory
        for other in streams:
            other.pool.free_idle()
        if rounded > target.pool_bytes:
            return stream.pool.lend_once(_new_block_with_retry(stream, nbytes, usm_type))
        if not fits():
            # Arrays that are kept fill the budget. New blocks are likelier to come back soon.
            for other in streams:
                other.pool.disown_lent()
    return stream.pool.adopt(_new_block_with_retry(stream, rounded, usm_type), usm_type)


def _new_block_with_retry(stream: Stream, nbytes: int, usm_type: str) -> Block:
    try:
        return new_block(stream.queue, nbytes, usm_type)
    except MemoryError:
        empty_pools()
    return new_block(stream.queue, nbytes, usm_type)


def empty_pools() -> None:
    """Waits for our launches on every queue, and frees each block that no array uses."""
    streams = all_streams()
    for stream in streams:
        stream.drain()
    for stream in streams:
        stream.pool.free_idle()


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
