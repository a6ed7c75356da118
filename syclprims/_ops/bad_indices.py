"""Finds and names the first bad index or offset, after a kernel has met one.

The search reads a slab at a time, as the indices may be larger than the host's free memory.
"""

import math
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from syclprims._dispatch.calls import contiguous_copy
from syclprims._ir.specs import Shape
from syclprims._ops.indices import Indexed, Indices, Shaped, extents_of, on_host, truncated
from syclprims._runtime.arrays import as_array, is_array, queue_of

_SLAB_ELEMENTS = 1 << 20


def _readable(values: Indices, name: str) -> Any:
    return as_array(values, name) if is_array(values) else on_host(values, name)


def _slabs(array: Any) -> Iterator[NDArray[Any]]:
    """Host copies of successive parts of `array`, in C order. A short last axis is never cut."""
    if array.size <= _SLAB_ELEMENTS:
        # Without the copy, all the memory that a view spans would be downloaded.
        yield queue_of([array]).download(contiguous_copy(array)) if is_array(array) else array
    elif rows := _SLAB_ELEMENTS // math.prod(array.shape[1:]):
        for first in range(0, array.shape[0], rows):
            yield from _slabs(array[first : first + rows])
    else:
        for row in range(array.shape[0]):
            yield from _slabs(array[row])


def raise_bad_index(indices: Indices, x: Shaped, indexed: Indexed) -> NoReturn:
    array = _readable(indices, "indices")
    extents, passed = extents_of(x, indexed, array.shape), 0
    for slab in _slabs(array):
        values = truncated(slab, refuse_fractions=True) if slab.dtype.kind == "f" else slab
        least = int(extents.min())
        if not -least <= int(values.min()) <= int(values.max()) < least:
            bad = np.asarray((values < -extents) | (values >= extents), bool)
            if bad.any():
                first = int(np.argmax(bad))
                place = tuple(map(int, np.unravel_index(passed + first, array.shape)))
                extent = int(np.broadcast_to(extents, slab.shape).flat[first])
                raise IndexError(_message(slab.flat[first], place, extent, x.ndim, indexed))
        passed += slab.size
    raise IndexError("an index was out of bounds, and has been changed since the kernel read it")


def _message(value: Any, place: Shape, extent: int, ndim: int, indexed: Indexed) -> str:
    where = f"indices[{', '.join(map(str, place))}]" if place else "indices"
    if isinstance(value, np.floating) and value != np.trunc(value):
        return f"{where} is {value!s}, which is not a whole number"
    if indexed is None:
        axis = "the flattened array"
    elif isinstance(indexed, slice):
        axis = f"axis {indexed.start + place[-1]}"
    else:
        axis = f"axis {indexed % max(ndim, 1)}"
    return (
        f"index {value!s} is out of bounds for {axis} with size {extent}: "
        f"{where} must be from {-extent} to {extent - 1}"
    )


def require_offsets(offsets: Indices, entries: int) -> None:
    passed, previous = 0, 0
    for slab in _slabs(_readable(offsets, "offsets")):
        bad = np.asarray(slab > entries, bool)
        bad[1:] |= slab[1:] < slab[:-1]
        bad[:1] |= slab[:1] < previous if passed else slab[:1] != 0
        if bad.any():
            first = int(np.argmax(bad))
            raise ValueError(
                f"offsets[{passed + first}] is {slab[first]}; offsets must start at 0, never fall, "
                f"and be at most {entries}, the number of indices"
            )
        passed, previous = passed + slab.size, slab[-1] if slab.size else 0
