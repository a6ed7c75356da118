"""Makes the objects that dpctl takes as a kernel's arguments."""

from collections.abc import Callable

import dpctl
import dpctl.memory
from dpnp.tensor import broadcast_to, permute_dims

from syclprims._core.specs import Shape
from syclprims._runtime.arrays import UsmArray
from syclprims._runtime.blocks import Memory
from syclprims._runtime.private import address_of

by_value: Callable[[bytes], object] = dpctl.RawKernelArg
local_memory: Callable[[int], object] = dpctl.WorkGroupMemory


def pointer_to(array: UsmArray) -> Memory:
    """Points at the first element of an array without negative strides, and keeps it alive."""
    allocation = array.usm_data  # its base, not the view's
    if address_of(array) == address_of(allocation) or not array.size:
        return allocation
    return dpctl.memory.as_usm_memory(array)


def permuted(array: UsmArray, order: Shape) -> UsmArray:
    """A view with its axes in `order`, or the array itself if that is empty."""
    return permute_dims(array, order) if order else array


def repeated(element: UsmArray, shape: Shape) -> UsmArray:
    """A view of `shape` in which every element is the first of `element`."""
    return broadcast_to(element[0], shape)
