"""Whether arrays share memory, with each other or with themselves."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Any

from numpy.typing import NDArray

from syclprims._ir.loops import span
from syclprims._ir.overlaps import ghost, ghosts_overlap
from syclprims._runtime.arrays import address_of, view_of
from syclprims._runtime.backend import DeviceArray


def view_key(array: DeviceArray) -> Hashable:
    """Equal for two arrays whose elements coincide one for one."""
    return address_of(array), array.dtype.itemsize, array.shape, array.strides


def require_writable(array: DeviceArray, name: str) -> None:
    flags = array.flags
    if not flags.writable:
        raise ValueError(f"{name} is read-only; pass a writable array")
    if not flags.c_contiguous and view_of(array).may_overlap_itself() and _overlaps_itself(array):
        raise ValueError(
            f"{name} overlaps itself (shape {array.shape}, element strides {array.strides}), as a "
            "broadcast view does; pass an array whose elements are distinct"
        )


def require_apart(outs: Sequence[DeviceArray]) -> None:
    """Interleaved views are fine."""
    if any(itertools.starmap(shares_memory, itertools.combinations(outs, 2))):
        raise ValueError("two outputs share memory; pass a separate array for each")


def _overlaps_itself(array: DeviceArray) -> bool:
    """Whether two elements share an address, or that is too hard to rule out.

    Shifting two elements by the same amount keeps the distance between them. So on each axis it is
    enough to compare the first slice with the rest, and then to look inside the first slice.
    """
    addresses = _addresses(array)
    for _ in range(array.ndim):
        if ghosts_overlap(addresses[:1], addresses[1:]):
            return True
        addresses = addresses[0, ...]
    return False


def may_overlap(first: DeviceArray, second: DeviceArray) -> bool:
    """Whether the address ranges of two arrays meet."""
    if not (first.size and second.size):
        return False
    (low, high), (other_low, other_high) = _byte_bounds(first), _byte_bounds(second)
    return low < other_high and other_low < high


def shares_memory(first: DeviceArray, second: DeviceArray) -> bool:
    """Whether two arrays have a byte in common, or that is too hard to rule out."""
    return may_overlap(first, second) and ghosts_overlap(_addresses(first), _addresses(second))


def _addresses(array: DeviceArray) -> NDArray[Any]:
    strides = tuple(stride * array.dtype.itemsize for stride in array.strides)
    return ghost(address_of(array), array.shape, strides, array.dtype.str)


def _byte_bounds(array: DeviceArray) -> tuple[int, int]:
    start, itemsize = address_of(array), array.dtype.itemsize
    lowest, highest = span(0, array.shape, array.strides)
    return start + lowest * itemsize, start + (highest + 1) * itemsize
