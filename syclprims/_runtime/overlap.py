"""Whether arrays share memory, with each other or with themselves."""

import itertools
from collections.abc import Hashable, Sequence
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from syclprims._ir.loops import span
from syclprims._ir.specs import Shape
from syclprims._runtime.arrays import address_of, spec_of
from syclprims._runtime.backend import DeviceArray

_MOST_OVERLAP_WORK: Any = 10_000  # NumPy's stubs allow only its two special values
_ANY_ADDRESS = 1 << 60

Layout: TypeAlias = tuple[Shape, Shape, int]
"""A shape, with strides and an offset in elements."""


def view_key(array: DeviceArray) -> Hashable:
    """Equal for two arrays whose elements coincide one for one."""
    return address_of(array), array.dtype.itemsize, array.shape, array.strides


def require_writable(array: DeviceArray, name: str) -> None:
    flags = array.flags
    if not flags.writable:
        raise ValueError(f"{name} is read-only; pass a writable array")
    if not flags.c_contiguous and spec_of(array).may_overlap_itself() and _overlaps_itself(array):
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
        if _share_memory(addresses[:1], addresses[1:]):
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
    return may_overlap(first, second) and _share_memory(_addresses(first), _addresses(second))


def _share_memory(first: NDArray[Any], second: NDArray[Any]) -> bool:
    try:
        return np.shares_memory(first, second, max_work=_MOST_OVERLAP_WORK)
    except np.exceptions.TooHardError:
        return True


def layouts_share_memory(first: Layout, second: Layout) -> bool:
    """The same for two views of one array."""
    ghosts = [_ghost(_ANY_ADDRESS + at, shape, steps, "u1") for shape, steps, at in (first, second)]
    return _share_memory(*ghosts)


def _addresses(array: DeviceArray) -> NDArray[Any]:
    strides = tuple(stride * array.dtype.itemsize for stride in array.strides)
    return _ghost(address_of(array), array.shape, strides, array.dtype.str)


def _ghost(address: int, shape: Shape, strides: Shape, typestr: str) -> NDArray[Any]:
    """A NumPy array over addresses that aren't the host's, so it must never be read."""
    interface = {
        "data": (address, True),
        "shape": shape,
        "strides": strides,
        "typestr": typestr,
        "version": 3,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


def _byte_bounds(array: DeviceArray) -> tuple[int, int]:
    start, itemsize = address_of(array), array.dtype.itemsize
    lowest, highest = span(0, array.shape, array.strides)
    return start + lowest * itemsize, start + (highest + 1) * itemsize
