"""The functions that are a short formula of elementwise steps and reductions."""

import functools
from typing import Any

import dpnp
import numpy as np

from syclprims._dpnp.decompositions.common import (
    axes_of,
    decomposes,
    place_of_array,
    require_arrays,
    require_flags,
    require_real,
)
from syclprims._dpnp.handlers import assigned
from syclprims._dpnp.handlers.operands import as_dtype, is_scalar, require_defaults
from syclprims._ops.contract import contract
from syclprims._runtime.sycl.private import UFUNC_CLASSES
from syclprims._tracing.refusals import Unfusable

_MOST_CHOICES = 32


@decomposes(*[(cls, "__call__") for cls in UFUNC_CLASSES])
def _ufunc(function: Any, /, *arguments: Any, dtype: Any = None, order: Any = "K") -> Any:
    """With `dtype`, dpnp first casts the operands."""
    arrays = [each for each in arguments if not is_scalar(each)]
    if dtype is None or len(arguments) != function.nin or not arrays:
        raise Unfusable("it has no dtype")
    require_real(*arrays)
    place = place_of_array(arrays[0])
    wanted = as_dtype(dtype, place)

    def cast(value: Any) -> Any:
        if not is_scalar(value):
            return value.astype(wanted, copy=False)
        return wanted.type(assigned.number_for(wanted, value, place.queue.caps))

    return function(*map(cast, arguments), order=order)


@decomposes((type(dpnp.round), "__call__"))
def _round(function: Any, x: Any, /, decimals: Any = 0, out: Any = None) -> Any:
    require_arrays(x)
    require_defaults(out=(out, None))
    if x.dtype.kind != "f" or type(decimals) is not int or not decimals:
        raise Unfusable("with decimals, it fuses only for floats")
    return dpnp.rint(x * 10**decimals) / 10**decimals


@decomposes((type(dpnp.divmod), "__call__"))
def _divmod(function: Any, x1: Any, x2: Any, /) -> Any:
    require_real(*[each for each in (x1, x2) if not is_scalar(each)] or [x1])
    if function is not dpnp.divmod or dpnp.result_type(x1, x2).kind not in "iuf":
        raise Unfusable("it is not one of the functions that fuse")
    return dpnp.floor_divide(x1, x2), dpnp.remainder(x1, x2)


@decomposes(dpnp.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    arrays = [each for each in (a, b) if not is_scalar(each)] or [a]
    require_real(*arrays)
    require_flags(equal_nan)
    dtype = dpnp.result_type(a, b, 1.0)
    if dtype.kind != "f" or not {type(rtol), type(atol)} <= {int, float}:
        raise Unfusable("it fuses only for real values, and with Python numbers as tolerances")

    def cast(value: Any) -> Any:
        if not is_scalar(value):
            return value.astype(dtype, copy=False)
        number = assigned.number_for(dtype, value, place_of_array(arrays[0]).queue.caps)
        return dpnp.full_like(arrays[0], number, shape=(), dtype=dtype)

    a, b = cast(a), cast(b)
    is_near = (abs(a - b) <= atol + rtol * abs(b)) & dpnp.isfinite(a) & dpnp.isfinite(b)
    is_same = (a == b) | (dpnp.isnan(a) & dpnp.isnan(b)) if equal_nan else a == b
    return dpnp.logical_or(is_near, is_same, order="C")


def _contracted(
    mode: str,
    x: Any,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    keepdims: bool = False,
    out: Any = None,
) -> Any:
    require_arrays(x)
    require_flags(keepdims)
    require_defaults(dtype=(dtype, None), out=(out, None))
    if x.dtype.kind != "f":
        raise Unfusable("it fuses only for floats")
    return contract(x, mode, axes_of(x, axis), keepdims=keepdims)


decomposes(dpnp.logsumexp)(functools.partial(_contracted, "log_sum_exp"))
decomposes(dpnp.reduce_hypot)(functools.partial(_contracted, "l2"))


@decomposes(dpnp.choose)
def _choose(a: Any, choices: Any, out: Any = None, mode: str = "wrap") -> Any:
    require_defaults(out=(out, None))
    if type(choices) not in (list, tuple) or not 1 < len(choices) <= _MOST_CHOICES:
        raise Unfusable(f"it fuses only with a list of up to {_MOST_CHOICES} arrays")
    require_arrays(a, *choices)
    if a.dtype.kind not in "iu" or not isinstance(mode, str) or mode not in ("wrap", "clip"):
        raise TypeError("it takes integers, and the mode wrap or clip")
    if mode == "wrap" and a.dtype.kind == "i":
        a = dpnp.where(a < 0, a + len(choices), a)
    dtype = dpnp.result_type(*choices)
    result, *others = [each.astype(dtype, copy=False) for each in choices]
    for number, choice in enumerate(others, 1):
        result = dpnp.where(a >= number, choice, result, order="C")
    return result


@decomposes(dpnp.tri)
def _tri(N: Any, /, M: Any = None, k: Any = 0, dtype: Any = float, **where: Any) -> Any:
    shape = N, N if M is None else M
    if not {type(k), *map(type, shape)} <= {int} or np.dtype(dtype).kind == "c":
        raise TypeError("it takes ints")
    if min(shape) < 0:  # `dpnp.ones` would take two such extents
        raise ValueError("an extent is negative")
    ones = dpnp.ones(shape, dtype=None if dtype is float else dtype, **where)
    return dpnp.tril(ones, k=k)
