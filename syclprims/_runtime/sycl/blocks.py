"""Blocks of device memory that can be lent out, and that tell when they are free again.

A loan is a dpctl memory object that shares the block's C++ owner. So dpnp keeps it alive and frees
it without the GIL, which its LAPACK calls hold while they wait.

A block is free when it is the only owner left, whatever views, aliases and unfinished kernels there
were. The end of the loan says when that is worth asking. It is told by a weak reference whose
callback is a built-in function: no Python runs, so Ctrl-C can't land in it.
"""

import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

import dpnp.memory
from dpctl import SyclQueue
from dpctl.memory import MemoryUSMDevice, MemoryUSMHost, MemoryUSMShared, USMAllocationError

from syclprims._runtime.sycl.private import address_of, owner_count
from syclprims._runtime.systems import system

Memory: TypeAlias = MemoryUSMDevice | MemoryUSMShared | MemoryUSMHost
Loan: TypeAlias = weakref.ref[Any]

ALIGNMENT = 64
_HUGE_PAGES_FROM_BYTES = 1 << 20

_CLASSES = {"device": MemoryUSMDevice, "shared": MemoryUSMShared, "host": MemoryUSMHost}
# dpnp's own subclasses take weak references, and `ndarray.data` accepts no others.
_LOAN_CLASSES = {kind: getattr(dpnp.memory, cls.__name__) for kind, cls in _CLASSES.items()}


class _KindsByClass(dict[type, str]):
    def __missing__(self, cls: type) -> str:
        kind = next(kind for kind, base in _CLASSES.items() if issubclass(cls, base))
        return self.setdefault(cls, kind)


KINDS = _KindsByClass()
"""The USM type of each class of memory. `usm_type` would ask the driver."""


class Block:
    """An allocation, which is freed once the block and all that it was lent to have died."""

    __slots__ = (
        "__weakref__",
        "_loan_class",
        "allocation",
        "is_reused",
        "loan",
        "nbytes",
        "owners",
    )

    def __init__(self, allocation: Memory) -> None:
        self.allocation, self.nbytes = allocation, allocation.nbytes
        self.owners, self.is_reused = owner_count(allocation), False
        self.loan: Loan | None = None
        self._loan_class = _LOAN_CLASSES[KINDS[type(allocation)]]

    def lend(self, on_return: Callable[[Loan], object] | None) -> Memory:
        """`on_return`, a built-in, is called when the loan ends. Other owners may outlast it."""
        memory = self._loan_class(self.allocation)
        memory.block = self
        self.loan = weakref.ref(memory, on_return)
        return memory

    def cancel_return(self) -> bool:
        """Lets it be freed at the end of its loan. False if it isn't lent."""
        memory = self.loan() if self.loan else None
        if memory is not None:
            self.loan = weakref.ref(memory)
        return memory is not None


class OutOfMemoryError(MemoryError, USMAllocationError):  # type: ignore[misc]
    """A program that was written for dpnp catches the second."""


def new_block(queue: SyclQueue, nbytes: int, usm_type: str) -> Block:
    """Asks the driver for memory."""
    try:
        allocation = _CLASSES[usm_type](nbytes, alignment=ALIGNMENT, queue=queue)
    except USMAllocationError:
        device = queue.sycl_device
        raise OutOfMemoryError(
            f"cannot allocate {nbytes} bytes on {device.name}: its memory is full, or this is "
            f"past its limit of {device.max_mem_alloc_size} bytes for one array"
        ) from None
    if nbytes >= _HUGE_PAGES_FROM_BYTES and queue.sycl_device.is_cpu:
        # Faulting in small pages takes longer than most kernels.
        system.ask_for_huge_pages(address_of(allocation), nbytes)
    return Block(allocation)
