"""What looks values up in a sorted array."""

from typing import Any

import dpnp
import numpy as np

from syclprims._dpnp.decompositions.common import (
    decomposes,
    place_of_array,
    recorded,
    require_flags,
    require_real,
)
from syclprims._dpnp.handlers.operands import is_scalar, place_for, require_defaults
from syclprims._dpnp.resolution import result_strides
from syclprims._ir import dtypes
from syclprims._ir.dtypes import INT64, UINT64
from syclprims._ops.order import sort
from syclprims._ops.searches import insertion_places
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.tape import Tape

_MOST_COMPARED = 8


def _empty_result(tape: Tape, table: Any, values: Any) -> Any:
    view = tape.view(values)
    place = place_for(tape, [tape.view(table), view])
    return tape.array(
        tape.new(place, INT64, view.shape, result_strides(place, view.shape, [view], "K"))
    )


def places(table: Any, values: Any, is_right: bool) -> Any:
    """Unlike dpnp's, it compares uint64 with signed integers exactly."""
    require_real(table, values)
    if table.ndim != 1 or not table.size:
        raise Unfusable("it fuses only for a row with some elements")
    dtype = dtypes.common(place_of_array(table).queue.caps, table.dtype, values.dtype)
    is_mixed = dtype.kind == "f" and {table.dtype.kind, values.dtype.kind} == {"i", "u"}
    dtype = table.dtype if is_mixed and table.dtype == UINT64 else INT64 if is_mixed else dtype
    entries, sought = (x.astype(dtypes.computed_in(dtype), copy=False) for x in (table, values))
    found = insertion_places(entries, sought, is_right, out=recorded(_empty_result, table, values))
    if is_mixed:  # a value that the table's dtype can't hold is past one of its ends
        return dpnp.where(values.astype(INT64) < 0, 0 if dtype == UINT64 else table.size, found)
    return found


@decomposes(dpnp.searchsorted)
def _searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    require_real(a)
    if not isinstance(side, str) or side not in ("left", "right"):
        raise ValueError(f"side is {side!r}")
    if sorter is not None:
        require_real(a, sorter)
        if sorter.dtype.kind not in "iu" or sorter.shape != a.shape:
            raise ValueError("sorter doesn't fit")
        a = a[sorter]
    return places(a, place_of_array(a).upload(v) if is_scalar(v) else v, side == "right")


@decomposes(dpnp.isin)
def _isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> Any:
    require_real(element, test_elements)
    require_flags(assume_unique, invert)
    require_defaults(kind=(kind, None))
    table = test_elements.reshape(-1)
    if table.size <= _MOST_COMPARED:
        found = (element[..., None] == table).any(-1)
    else:
        table = sort(table)
        found = table.take(places(table, element, False), mode="clip") == element
    result = dpnp.empty_like(found, shape=element.shape, order="C")
    result[...] = ~found if invert else found
    return result


@decomposes(dpnp.interp)
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    require_real(x, xp, fp)
    require_defaults(period=(period, None))
    if {x.ndim, xp.ndim} != {1} or xp.shape != fp.shape or xp.size < 2:
        raise Unfusable("it fuses only for a row, and two or more points")
    if not all(end is None or type(end) in (int, float, np.float64) for end in (left, right)):
        raise Unfusable("it fuses only with numbers for left and right")
    real = dtypes.default_float(place_of_array(x).queue.caps)
    x, xp, fp = (dpnp.asarray(each, real, "C") for each in (x, xp, fp))
    start = dpnp.maximum(places(xp, x, True) - 1, 0)
    slope, first, last = (dpnp.diff(fp) / dpnp.diff(xp))[start], fp[start], fp[1:][start]
    # Beside an infinity, NumPy tries the line from its other end, and then a flat one.
    line = slope * (x - xp[start]) + first
    line = dpnp.where(dpnp.isnan(line), slope * (x - xp[1:][start]) + last, line)
    is_flat = dpnp.isnan(line) & ~dpnp.isnan(x) & (first == last)
    result = dpnp.where(is_flat | (x == xp[start]), first, line)
    result = dpnp.where(x < xp[0], fp[0] if left is None else left, result)
    return dpnp.where(x > xp[-1], fp[-1] if right is None else right, result)
