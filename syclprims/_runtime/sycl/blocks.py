"""Blocks of device memory that can be lent out, and that tell when they are free again.

A loan is a dpctl memory object whose owner is a token. dpctl and dpnp keep that owner alive from
every view, alias, DLPack capsule and unfinished kernel, so when the token dies nothing can reach
the block. Two properties make this safe whatever the program does:

- The token is a NumPy array, which the cycle collector doesn't track. A weak reference to it fires
  when it is really freed, and never while a finalizer could still save the arrays.
- The weak reference's callback is a built-in function. No Python runs, so Ctrl-C can't land in it.
"""

import ctypes
import mmap
import weakref
from collections.abc import Callable
from operator import methodcaller
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from dpctl import SyclQueue
from dpctl.memory import MemoryUSMDevice, MemoryUSMHost, MemoryUSMShared, USMAllocationError

from syclprims._runtime.sycl.private import address_of

Memory: TypeAlias = MemoryUSMDevice | MemoryUSMShared | MemoryUSMHost
Block: TypeAlias = Any
Loan: TypeAlias = weakref.ref[Any]

ALIGNMENT = 64
_HUGE_PAGES_FROM_BYTES = 1 << 20

_new_token = np.empty((), object).copy
_madvise = ctypes.CDLL(None).madvise
_madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)


def _block_class(memory_class: type) -> type:
    """A subclass whose copies are owned by the token of its current loan.

    dpctl gives a copy of a memory object the original's `reference_obj` as its owner. Copying takes
    a third of the time of wrapping the address anew.
    """
    members = {
        "__slots__": ("loan", "__weakref__"),
        "memory_class": memory_class,
        "reference_obj": property(methodcaller("loan")),
    }
    return type("Block", (memory_class,), members)


_BLOCK_CLASSES: dict[str, Any] = {
    "device": _block_class(MemoryUSMDevice),
    "shared": _block_class(MemoryUSMShared),
    "host": _block_class(MemoryUSMHost),
}


def new_block(queue: SyclQueue, nbytes: int, usm_type: str) -> Block:
    """Asks the driver for memory, which is freed when the block dies."""
    block_class = _BLOCK_CLASSES[usm_type]
    try:
        allocation = block_class.memory_class(nbytes, alignment=ALIGNMENT, queue=queue)
    except USMAllocationError:
        device = queue.sycl_device
        raise MemoryError(
            f"cannot allocate {nbytes} bytes on {device.name}: its memory is full, or this is "
            f"past its limit of {device.max_mem_alloc_size} bytes for one array"
        ) from None
    if nbytes >= _HUGE_PAGES_FROM_BYTES and queue.sycl_device.is_cpu:
        # Faulting in small pages takes longer than most kernels. This is a hint, and may fail.
        address = address_of(allocation)
        skipped = address % mmap.PAGESIZE
        _madvise(address - skipped, nbytes + skipped, mmap.MADV_HUGEPAGE)
    # A direct copy of the allocation would share its C++ owner, and ignore the token.
    interface = allocation.__sycl_usm_array_interface__
    return block_class(SimpleNamespace(__sycl_usm_array_interface__=interface, owner=allocation))


def lend(block: Block, on_return: Callable[[Loan], object] | None) -> Memory:
    """Memory over `block`. `on_return`, a built-in, is called once nothing can reach it."""
    token = _new_token()
    token[()] = block
    block.loan = weakref.ref(token, on_return)
    return block.memory_class(block)


def cancel_return(block: Block) -> bool:
    """Lets a lent block be freed at the end of its loan. False if the loan has ended already."""
    token = block.loan()
    if token is not None:
        block.loan = weakref.ref(token)
    return token is not None
