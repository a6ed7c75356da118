"""Reads and checks the arrays that users pass."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, TypeAlias

import dpnp
import numpy as np
from dpnp.exceptions import ExecutionPlacementError
from dpnp.tensor import usm_ndarray
from numpy.typing import NDArray

from syclprims._core.specs import MAX_ALIGNMENT, ArraySpec
from syclprims._runtime.devices import Queue
from syclprims._runtime.private import address_of

UsmArray: TypeAlias = usm_ndarray
Array: TypeAlias = dpnp.ndarray | usm_ndarray

ARRAY_TYPES = (dpnp.ndarray, usm_ndarray)
_MOST_OVERLAP_WORK: Any = 10_000  # NumPy's stubs allow only its two special values


def usm_array(value: object, name: str) -> UsmArray:
    """The usm_ndarray behind the argument `name`."""
    if isinstance(value, dpnp.ndarray):
        return value.get_array()
    if isinstance(value, usm_ndarray):
        return value
    kind = "a NumPy array" if isinstance(value, np.ndarray) else type(value).__name__
    raise TypeError(
        f"{name} must be a dpnp.ndarray or a usm_ndarray, not {kind}; "
        f"put it on the device with dpnp.asarray({name})"
    )


def spec_of(array: UsmArray) -> ArraySpec:
    address = address_of(array) | MAX_ALIGNMENT
    return ArraySpec(array.dtype, array.shape, array.strides, address & -address)


def common_queue(arrays: Sequence[UsmArray]) -> Queue:
    queue = arrays[0].sycl_queue
    for array in arrays:
        if array.sycl_queue != queue:
            raise ExecutionPlacementError(
                f"the arrays are on different queues, {queue} and {array.sycl_queue}; "
                "move one with dpnp.asarray(array, sycl_queue=other.sycl_queue)"
            )
    return queue


def common_usm_type(arrays: Sequence[UsmArray]) -> str:
    """dpnp's rule: device wins over shared, and shared over host."""
    kinds = {array.usm_type for array in arrays}
    return next((kind for kind in ("device", "shared", "host") if kind in kinds), "device")


def require_writable(array: UsmArray, name: str) -> None:
    if not array.flags.writable:
        raise ValueError(f"{name} is read-only; pass a writable array")
    if not array.flags.c_contiguous and spec_of(array).may_overlap_itself() and _repeats(array):
        raise ValueError(
            f"{name} overlaps itself (shape {array.shape}, element strides {array.strides}), as a "
            "broadcast view does; pass an array whose elements are distinct"
        )


def _repeats(array: UsmArray) -> bool:
    """Whether two elements share an address, or that is too hard to rule out.

    Two that do can be slid to 0 on the axes before the first on which they differ.
    """
    ghost = _ghost(array)
    try:
        for _ in range(array.ndim):
            if np.shares_memory(ghost[:1], ghost[1:], max_work=_MOST_OVERLAP_WORK):
                return True
            ghost = ghost[0, ...]
    except np.exceptions.TooHardError:
        return True
    return False


def may_overlap(first: UsmArray, second: UsmArray) -> bool:
    """Whether the address ranges of two arrays meet."""
    if not (first.size and second.size):
        return False
    (low, high), (other_low, other_high) = _byte_bounds(first), _byte_bounds(second)
    return low < other_high and other_low < high


def shares_memory(first: UsmArray, second: UsmArray) -> bool:
    """Whether two arrays have a byte in common, or that is too hard to rule out."""
    if not may_overlap(first, second):
        return False
    try:
        return np.shares_memory(_ghost(first), _ghost(second), max_work=_MOST_OVERLAP_WORK)
    except np.exceptions.TooHardError:
        return True


def _ghost(array: UsmArray) -> NDArray[Any]:
    """A NumPy array over the same addresses, which must never be read."""
    interface = {
        "data": (address_of(array), True),
        "shape": array.shape,
        "strides": tuple(stride * array.itemsize for stride in array.strides),
        "typestr": array.dtype.str,
        "version": 3,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def _byte_bounds(array: UsmArray) -> tuple[int, int]:
    low = high = address_of(array)
    itemsize = array.itemsize
    for extent, stride in zip(array.shape, array.strides, strict=True):
        reach = (extent - 1) * stride * itemsize
        low, high = (low + reach, high) if reach < 0 else (low, high + reach)
    return low, high + itemsize
