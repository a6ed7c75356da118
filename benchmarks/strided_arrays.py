"""Device arrays for a backend that has no array library: a buffer, and a strided view of it.

Importing this lets the public operations take them.
"""

import itertools
from collections.abc import Hashable
from types import MappingProxyType, SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from syclprims._ir.views import View
from syclprims._runtime.arrays import register, view_of
from syclprims._runtime.backend import LARGE_BUFFER_BYTES, Arrays, Backend

# OpenCL hides a buffer's address. Overlap checks need one, so each buffer gets a made-up range.
_addresses = itertools.count(1 << 40, 1 << 40)


class Allocation:
    """`buffer` is whatever the queue passes to a kernel."""

    def __init__(self, queue: Any, buffer: Any, nbytes: int) -> None:
        self.queue, self.buffer, self.nbytes = queue, buffer, nbytes
        self.address = next(_addresses)
        self.device_address: int | None = None


class StridedArray:
    """`layout` is a NumPy array at made-up addresses. It does the slicing, and is never read."""

    def __init__(self, memory: Allocation, layout: NDArray[Any]) -> None:
        self.memory, self._layout = memory, layout
        self.dtype, self.shape, self.ndim = layout.dtype, layout.shape, layout.ndim
        self.size, self.nbytes = layout.size, layout.nbytes
        self.strides = tuple(stride // layout.itemsize for stride in layout.strides)
        self.flags = SimpleNamespace(writable=True, c_contiguous=layout.flags.c_contiguous)
        self.address: int = layout.__array_interface__["data"][0]

    @classmethod
    def over(cls, memory: Allocation, spec: View, offset: int = 0) -> "StridedArray":
        """An array that starts `offset` bytes into `memory`."""
        interface = {
            "data": (memory.address + offset, True),
            "shape": spec.shape,
            "strides": tuple(stride * spec.dtype.itemsize for stride in spec.strides),
            "typestr": spec.dtype.str,
            "version": 3,
        }
        return cls(memory, np.asarray(SimpleNamespace(__array_interface__=interface)))

    def __getitem__(self, index: Any) -> "StridedArray":
        """Takes ints, slices and None. The ellipsis keeps NumPy from reading a single element."""
        index = np.index_exp[index]
        return StridedArray(self.memory, self._layout[index if ... in index else (*index, ...)])

    def swapaxes(self, first: int, second: int) -> "StridedArray":
        return StridedArray(self.memory, self._layout.swapaxes(first, second))


class StridedBackend(Backend):
    array_types = MappingProxyType({StridedArray: lambda array: array})

    def wrap(self, array: Any) -> Any:
        return array

    def address(self, array: Any) -> int:
        return array.address

    def memory_of(self, array: Any) -> Allocation:
        return array.memory

    def offset_of(self, array: Any) -> int:
        return array.address - array.memory.address

    def queue_of(self, arrays: Any) -> Any:
        queue, *others = {array.memory.queue for array in arrays if array is not None}
        if others:
            raise ValueError("the arrays are on different queues")
        return queue

    def describe(self, arrays: Any) -> Hashable:
        return tuple(
            x and (view_of(x), self.offset_of(x) == 0, x.memory.nbytes >= LARGE_BUFFER_BYTES)
            for x in arrays
        )

    def memory_kind(self, arrays: Arrays) -> str:
        return "device"


BACKEND = StridedBackend()
register(BACKEND)
