"""Assignment through index arrays, on our scatters. Of equal indices, the last wins."""

from typing import Any

import dpnp
from numpy.lib.array_utils import normalize_axis_index

from syclprims._dpnp.decompositions.common import decomposes, place_of_array, require_arrays
from syclprims._dpnp.decompositions.selections import with_indices
from syclprims._dpnp.handlers.assigned import number_for
from syclprims._dpnp.handlers.operands import as_index, is_scalar
from syclprims._ir.dtypes import INT64
from syclprims._ops.scatters import scatter, scatter_elements, scatter_nd
from syclprims._tracing.refusals import Unfusable


def _clamped(indices: Any, extent: int, mode: str = "wrap") -> Any:
    """What dpnp makes of indices that are out of bounds."""
    if indices.dtype.kind not in "iu" or not extent:
        raise IndexError("the indices select nothing")
    return dpnp.clip(indices, {"wrap": -extent, "clip": 0}[mode], extent - 1)


def _updates(a: Any, value: Any) -> Any:
    """`value` in the dtype of `a`."""
    if is_scalar(value):
        updates = dpnp.empty_like(a, shape=())
        updates[...] = number_for(a.dtype, value, place_of_array(a).queue.caps)
        return updates
    require_arrays(a, value)
    if value.dtype.kind == "c" != a.dtype.kind:
        raise Unfusable("it drops imaginary parts")
    return value.astype(a.dtype, copy=False)


@decomposes((dpnp.ndarray, "__setitem__"))
def _setitem(a: Any, key: Any, value: Any, /) -> None:
    part, arrays, first = with_indices(a, key)
    updates, indexed = _updates(a, value), range(first, first + len(arrays))
    indices = [_clamped(x, part.shape[axis]) for x, axis in zip(arrays, indexed, strict=True)]
    if len(indices) == 1:
        scatter(part, indices[0], updates, first, mode="drop", out=part)
        return
    coordinates = dpnp.stack(dpnp.broadcast_arrays(*[x.astype(INT64) for x in indices]), axis=-1)
    picks = coordinates.shape[:-1]
    updates = dpnp.broadcast_to(updates, (*part.shape[:first], *picks, *part.shape[indexed.stop :]))
    updates = dpnp.moveaxis(
        updates, tuple(range(first)), tuple(range(len(picks), len(picks) + first))
    )
    part = dpnp.moveaxis(part, tuple(indexed), tuple(range(len(indexed))))
    scatter_nd(part, coordinates, updates, mode="drop", out=part)


def _require_mode(mode: Any) -> None:
    if not isinstance(mode, str) or mode not in ("wrap", "clip"):
        raise ValueError(f"mode is {mode!r}")


@decomposes(dpnp.put)
def _put(a: Any, ind: Any, v: Any, /, *, axis: Any = None, mode: str = "wrap") -> None:
    require_arrays(a, ind)
    _require_mode(mode)
    updates = _updates(a, v)
    if not (a.ndim and updates.size) or ind.ndim != 1 or ind.dtype == "u8":
        raise Unfusable("it fuses only with a row of indices, and some values")
    if not (axis is None or type(axis) is int):
        raise TypeError("axis must be an int")
    indices = _clamped(ind, a.size if axis is None else a.shape[axis], mode)
    scatter(a, indices, updates, axis, mode="drop", out=a)


@decomposes(dpnp.put_along_axis)
def _put_along_axis(a: Any, ind: Any, values: Any, axis: Any, mode: str = "wrap") -> None:
    require_arrays(a, ind)
    _require_mode(mode)
    axis = normalize_axis_index(as_index(axis), a.ndim)
    if ind.ndim != a.ndim:
        raise ValueError("the ranks differ")
    shape = (*a.shape[:axis], ind.shape[axis], *a.shape[axis + 1 :])
    indices = dpnp.broadcast_to(_clamped(ind, a.shape[axis], mode), shape)
    scatter_elements(a, indices, _updates(a, values), axis, mode="drop", out=a)
