"""Allocates device memory from the pools, and keeps them within their budget."""

from syclprims._runtime.sycl.blocks import Block, Memory, OutOfMemoryError, new_block
from syclprims._runtime.sycl.pool import size_class
from syclprims._runtime.sycl.queues import QueueState, active

# Below this size, which most tables are, a new block costs less than asking what has finished.
_POLL_FROM_BYTES = 128 << 10


def allocate(queue: QueueState, nbytes: int, kind: str = "device") -> Memory:
    """Uninitialised memory of at least `nbytes`. `kind` is its USM type."""
    bin_key = size_class(nbytes), kind
    memory = queue.pool.reuse(bin_key)
    if memory is None and nbytes >= _POLL_FROM_BYTES:
        queue.release_finished()
        memory = queue.pool.reuse(bin_key)
    return _allocate_new(queue, nbytes, kind) if memory is None else memory


def _allocate_new(queue: QueueState, nbytes: int, usm_type: str) -> Memory:
    target, rounded = queue.target, size_class(nbytes)
    if nbytes > target.memory_bytes:
        has = target.memory_bytes
        raise OutOfMemoryError(f"cannot allocate {nbytes} bytes: the device has {has}")
    queues = [other for other in list(active.values()) if other.target.device == target.device]

    def fits() -> bool:
        return rounded + sum([other.pool.pooled_bytes for other in queues]) <= target.pool_bytes

    if not fits():
        queue.drain()  # this also keeps a loop from allocating far ahead of the device
        if (memory := queue.pool.reuse((rounded, usm_type))) is not None:
            return memory
        for other in queues:
            other.pool.free_idle()
        if rounded > target.pool_bytes:
            return queue.pool.lend_once(_new_block_with_retry(queue, nbytes, usm_type))
        if not fits():
            # Arrays that are kept fill the budget. New blocks are likelier to come back soon.
            for other in queues:
                other.pool.disown_lent()
    return queue.pool.adopt(_new_block_with_retry(queue, rounded, usm_type), usm_type)


def _new_block_with_retry(queue: QueueState, nbytes: int, usm_type: str) -> Block:
    try:
        return new_block(queue.sycl_queue, nbytes, usm_type)
    except MemoryError:
        empty_pools()
    return new_block(queue.sycl_queue, nbytes, usm_type)


def empty_pools() -> None:
    """Waits for our launches on every queue, and frees each block that no array uses."""
    queues = list(active.values())
    for queue in queues:
        queue.drain()
    for queue in queues:
        queue.pool.free_idle()
