"""Sorts, and what is made of them."""

import functools
from typing import Any

import dpnp
from numpy.lib.array_utils import normalize_axis_index

from syclprims._dpnp.decompositions.common import (
    axes_of,
    decomposes,
    place_of_array,
    recorded,
    require_flags,
    require_real,
)
from syclprims._dpnp.handlers import sorting
from syclprims._dpnp.handlers.operands import as_index, require_defaults
from syclprims._ops import order as ours
from syclprims._ops.scatters import scatter
from syclprims._tracing.refusals import Unfusable

# A shorter row is sorted about as quickly as its first few elements are found.
_LEAST_POSTPONED_LENGTH = 48


def _sorted(
    of_order: bool,
    a: Any,
    axis: Any = -1,
    kind: Any = None,
    order: Any = None,
    *,
    descending: bool = False,
    stable: Any = None,
) -> Any:
    require_real(a)
    require_defaults(order=(order, None))
    require_flags(descending, stable is None or stable)
    if kind is not None and (stable is not None or kind not in ("stable", "mergesort")):
        raise ValueError(f"kind is {kind!r}")
    if axis is None:
        a, axis = a.reshape(-1), 0
    axis = normalize_axis_index(as_index(axis), a.ndim)
    rows = dpnp.moveaxis(a, axis, -1)  # dpnp's result is contiguous along the axis
    is_large = a.size > place_of_array(a).queue.caps.interpreted_steps
    if is_large and a.shape[axis] >= _LEAST_POSTPONED_LENGTH:
        return recorded(sorting.postponed, sorting.Sorting(rows, of_order, descending), axis)
    return dpnp.moveaxis(sorting.in_order(rows, of_order, descending), -1, axis)


decomposes(dpnp.sort)(functools.partial(_sorted, False))
decomposes(dpnp.argsort)(functools.partial(_sorted, True))


@decomposes(dpnp.partition)
def _partition(
    a: Any, kth: Any, axis: Any = -1, kind: str = "introselect", order: Any = None
) -> Any:
    """A sorted row is partitioned everywhere, and a slice of its first few needs no sort."""
    require_real(a)
    require_defaults(kind=(kind, "introselect"))
    length = a.size if axis is None else a.shape[as_index(axis)]
    ranks = kth if type(kth) in (tuple, list) else [kth]
    if not (a.size and ranks and all(type(k) is int and -length <= k < length for k in ranks)):
        raise ValueError("kth is no place in the array")
    return _sorted(False, a, axis, order=order)


@decomposes(dpnp.median)
def _median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    require_real(a)
    require_defaults(out=(out, None), overwrite_input=(overwrite_input, False))
    require_flags(keepdims)
    return ours.quantile(a, 0.5, axes_of(a, axis), keepdims=keepdims)


@decomposes(dpnp.unique)
def _unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Any = None,
    *,
    equal_nan: bool = True,
) -> Any:
    require_real(ar)
    require_flags(return_index, return_inverse, return_counts, equal_nan)
    if axis is not None or not ar.size:
        raise Unfusable("it fuses only for some elements, and with no axis")
    flat = ar.reshape(-1)
    if return_index or return_inverse:
        values = flat[order := ours.argsort(flat)]
    else:
        values = ours.sort(flat)
    is_first = dpnp.ones_like(values, dtype=bool)
    is_first[1:] = values[1:] != values[:-1]
    if equal_nan and ar.dtype.kind == "f":
        is_first[1:] &= values[:-1] == values[:-1]
    if not (return_index or return_inverse or return_counts):
        return values[is_first]
    (starts,) = is_first.nonzero()
    results = [values[starts]]
    if return_index:
        results.append(order[starts])
    if return_inverse:
        inverse = dpnp.empty_like(order)
        scatter(inverse, order, is_first.cumsum() - 1, mode="drop", out=inverse)
        results.append(inverse.reshape(ar.shape))
    if return_counts:
        results.append(dpnp.diff(dpnp.concatenate([starts, dpnp.full_like(starts[:1], ar.size)])))
    return tuple(results)
