"""The reductions that skip NaN. One that warns or raises at a row of nothing else waits once."""

import functools
import math
from typing import Any

import dpnp

from syclprims._dpnp.decompositions.common import (
    axes_of,
    decomposes,
    require_flags,
    require_real,
    warn,
)
from syclprims._dpnp.handlers.operands import require_defaults
from syclprims._ir import dtypes
from syclprims._ops.order import sort

ALL_NAN = "All-NaN slice encountered"


def _checked_axes(a: Any, axis: Any, out: Any, keepdims: bool) -> tuple[int, ...]:
    require_real(a)
    require_defaults(out=(out, None))
    require_flags(keepdims)
    return axes_of(a, axis)


def _widened(a: Any) -> Any:
    return a.astype(dtypes.computed_in(a.dtype), copy=False)


def _count(a: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
    """Of the numbers. In the dtype of `a`, it shares a kernel with another sum of it."""
    return (a == a).astype(a.dtype).sum(axes, keepdims=keepdims)


def _extreme(
    function: Any,
    worst: float,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    require_defaults(initial=(initial, None), where=(where, True))
    axes = _checked_axes(a, axis, out, keepdims)
    if a.dtype.kind != "f":
        return function(a, axes, keepdims=keepdims)
    result = function(dpnp.where(a == a, a, worst), axes, keepdims=keepdims)
    if (result == worst).any() and (is_empty := dpnp.isnan(a).all(axes, keepdims=keepdims)).any():
        dpnp.copyto(result, math.nan, where=is_empty)
        warn(ALL_NAN)
    return result


def _position(
    function: Any,
    worst: float,
    a: Any,
    axis: Any = None,
    out: Any = None,
    *,
    keepdims: bool = False,
) -> Any:
    axes = _checked_axes(a, axis, out, keepdims)
    if a.dtype.kind != "f":
        return function(a, axis, keepdims=keepdims)
    result = function(dpnp.where(a == a, a, worst), axis, keepdims=keepdims)
    if dpnp.isnan(a).all(axes).any():
        raise ValueError(ALL_NAN)
    return result


for _name, _worst in (("max", -math.inf), ("min", math.inf)):
    for _kind, _form in (("", _extreme), ("arg", _position)):
        _plain = getattr(dpnp, _kind + _name)
        decomposes(getattr(dpnp, f"nan{_kind}{_name}"))(functools.partial(_form, _plain, _worst))


@decomposes(dpnp.nanmean)
def _nanmean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    require_defaults(dtype=(dtype, None), where=(where, True))
    axes = _checked_axes(a, axis, out, keepdims)
    if a.dtype.kind != "f":
        return a.mean(axes, keepdims=keepdims)
    wide = _widened(a)
    total = dpnp.where(wide == wide, wide, 0).sum(axes, keepdims=keepdims)
    return (total / _count(wide, axes, keepdims)).astype(a.dtype, copy=False)


def _spread(
    mode: str,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    require_defaults(dtype=(dtype, None), where=(where, True))
    axes = _checked_axes(a, axis, out, keepdims)
    if type(ddof) not in (int, float) or not 0 <= ddof < math.prod([a.shape[k] for k in axes]):
        raise ValueError("ddof must be less than the number of values")
    if a.dtype.kind != "f":
        return getattr(a, mode)(axes, ddof=ddof, keepdims=keepdims)
    wide = _widened(a)
    count, is_number = _count(wide, axes, True), wide == wide
    mean = dpnp.where(is_number, wide, 0).sum(axes, keepdims=True) / count
    squares = dpnp.square(dpnp.where(is_number, wide - mean, 0)).sum(axes, keepdims=True)
    result = dpnp.where(count > ddof, squares / (count - ddof), math.nan)
    result = (dpnp.sqrt(result) if mode == "std" else result).astype(a.dtype, "C", copy=True)
    return result if keepdims else result.squeeze(axes)


decomposes(dpnp.nanvar)(functools.partial(_spread, "var"))
decomposes(dpnp.nanstd)(functools.partial(_spread, "std"))


@decomposes(dpnp.nanmedian)
def _nanmedian(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> Any:
    require_defaults(overwrite_input=(overwrite_input, False))
    axes = _checked_axes(a, axis, out, keepdims)
    if a.dtype.kind != "f":
        return dpnp.median(a, axes, keepdims=keepdims)
    kept = [k for k in range(a.ndim) if k not in axes]
    rows = sort(a.transpose(*kept, *axes).reshape(*[a.shape[k] for k in kept], -1))
    count = dpnp.count_nonzero(rows == rows, axis=-1, keepdims=True)
    low, high = (_widened(dpnp.take_along_axis(rows, k // 2, -1)) for k in (count - 1, count))
    middle = dpnp.where(dpnp.isinf(low + high), low / 2 + high / 2, (low + high) / 2)
    result = middle[..., 0].astype(a.dtype)
    if not count.all():
        warn(ALL_NAN)
    return dpnp.expand_dims(result, axes) if keepdims else result
