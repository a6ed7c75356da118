"""Where the arrays that a fused call can reach are, as a key and as the memory to replay it on."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from syclprims._ir.specs import MAX_ALIGNMENT, DType, Shape
from syclprims._runtime.backend import LARGE_BUFFER_BYTES, Memory
from syclprims._runtime.sycl.backend import BACKEND
from syclprims._runtime.sycl.blocks import KINDS
from syclprims._runtime.sycl.places import data_over, queue_under
from syclprims._runtime.sycl.private import address_of
from syclprims._tracing.placeholders import current_data, is_raw
from syclprims._tracing.refusals import Unreplayable


class Allocations:
    """Those of some dpnp arrays, numbered in order.

    The key has where each array lies beside the first in its allocation, and not where that one
    does. So `f(x[i : i + 32])` has one key for all `i` of the same alignment.

    Attributes:
        starts: The bytes from the start of each memory to the first of its arrays.
    """

    def __init__(self, arrays: Sequence[Any]) -> None:
        key: list[Any] = []
        memories: list[Memory] = []
        starts: list[int] = []
        self.queues: list[Any] = []
        self.key, self.memories, self.starts = key, memories, starts
        numbers: dict[tuple[int, int, int], int] = {}
        for array in arrays:
            if not is_raw(data := current_data(array)):
                raise Unreplayable("one of its arrays has not been made")
            memory, address, queue = BACKEND.memory_of(data), address_of(data), queue_under(data)
            base, nbytes = address_of(memory), memory.nbytes
            number = numbers.setdefault((base, base + nbytes, queue.identity), len(memories))
            if number == len(memories):
                memories.append(memory)
                starts.append(address - base)
                self.queues.append(queue)
                key += queue.target, queue.identity, KINDS[type(memory)]
                key += nbytes >= LARGE_BUFFER_BYTES, address % MAX_ALIGNMENT, base % MAX_ALIGNMENT
            key += number, address - base - starts[number], data.dtype.char
            key += data.shape, data.strides, data.flags.writable
        if len(numbers) > 1 and any(x[1] > y[0] for x, y in pairwise(sorted(numbers))):
            raise Unreplayable("it reaches the same memory by two allocations or queues")


class ArrayInSlot(NamedTuple):
    """An array that is `shift` bytes from the start of a replay's slot."""

    slot: int
    shift: int
    dtype: DType
    shape: Shape
    strides: Shape
    is_writable: bool

    def over(self, memories: Sequence[Memory], starts: Sequence[int]) -> Any:
        """Its usm_ndarray. The slots that have no start are new."""
        slot, shift, dtype, shape, strides, is_writable = self
        offset = (shift + (starts[slot] if slot < len(starts) else 0)) // dtype.itemsize
        return data_over(memories[slot], dtype, shape, strides, offset, is_writable)
