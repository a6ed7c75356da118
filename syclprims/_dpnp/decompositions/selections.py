"""`nonzero` and its kin. Each waits once, for the number of elements."""

from typing import Any

import dpnp
import numpy as np

from syclprims._dpnp.decompositions.common import decomposes, recorded, require_arrays
from syclprims._dpnp.handlers import indexing
from syclprims._dpnp.handlers.masks import compacted_now
from syclprims._dpnp.handlers.operands import as_index, require_defaults
from syclprims._ir.dtypes import BOOL, INT64, UINT64
from syclprims._tracing.refusals import Unfusable


@decomposes(dpnp.nonzero)
def nonzero(a: Any) -> tuple[Any, ...]:
    require_arrays(a)
    if not (a.ndim and a.size):
        raise Unfusable("it fuses only for an array with axes and elements")
    flat = compacted_now(a.astype(BOOL, copy=False))
    if a.ndim == 1:
        return (flat,)
    rest = flat.astype(np.uint32 if a.size < 2**32 else UINT64)
    coordinates = dpnp.empty_like(flat, shape=(a.ndim, flat.size), dtype=INT64)
    for axis in range(a.ndim - 1, 0, -1):
        outer = rest // a.shape[axis]
        coordinates[axis], rest = rest - outer * a.shape[axis], outer
    coordinates[0] = rest
    return tuple(coordinates)


@decomposes(dpnp.where)
def _where(condition: Any, x: None = None, y: None = None, /) -> Any:
    require_defaults(x=(x, None), y=(y, None))
    return nonzero(condition)


def with_indices(a: Any, key: Any) -> tuple[Any, list[Any], int]:
    """`a` with the key's slices applied; the arrays that index it; and the first of their axes.

    A mask, which must be the only array, becomes the indices that it selects.
    """
    part, arrays, first = recorded(indexing.split_key, a, key)
    if not arrays:
        raise Unfusable("it has no array for an index")
    if all(array.dtype.kind in "iu" for array in arrays):
        return part, arrays, first
    (mask,) = arrays
    if mask.dtype != BOOL or mask.shape != part.shape[first : first + mask.ndim]:
        raise IndexError("the mask has the wrong shape")
    return part, list(nonzero(mask)), first


@decomposes((dpnp.ndarray, "__getitem__"))
def _getitem(a: Any, key: Any, /) -> Any:
    if not any(getattr(x, "dtype", None) == BOOL for x in (key if type(key) is tuple else [key])):
        raise Unfusable("it has no mask")
    part, arrays, first = with_indices(a, key)
    return part[(*[slice(None)] * first, *arrays)]


@decomposes(dpnp.extract)
def _extract(condition: Any, a: Any) -> Any:
    require_arrays(condition, a)
    if condition.size != a.size or not a.ndim:
        raise Unfusable("it fuses only with a condition for each element")
    return a[condition.reshape(a.shape).astype(BOOL, copy=False)]


@decomposes(dpnp.compress)
def _compress(condition: Any, a: Any, axis: Any = None, out: Any = None) -> Any:
    require_arrays(condition, a)
    require_defaults(out=(out, None))
    a, axis = (a.reshape(-1), 0) if axis is None else (a, as_index(axis))
    if condition.ndim != 1 or condition.size > a.shape[axis]:
        raise ValueError("the condition doesn't fit the axis")
    return a.take(*nonzero(condition), axis=axis)
