"""Asks dpnp for the dtypes and the strides of a result, without launching anything."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dpnp

from syclprims._cache import BoundedCache
from syclprims._ir.dtypes import BOOL
from syclprims._ir.loops import span
from syclprims._ir.specs import DType, Shape
from syclprims._ir.views import View, dense_strides
from syclprims._runtime.sycl import private
from syclprims._runtime.sycl.places import Place, array_holding, data_over


class Typing(NamedTuple):
    """The dtypes of an elementwise call.

    Attributes:
        given: Of each operand. A scalar is first converted to its own.
        working: What each is then cast to.
    """

    given: tuple[DType, ...]
    working: tuple[DType, ...]
    result: DType


def ufunc_typing(ufunc: Any, place: Place, operands: Sequence[Any], in_place: bool) -> Typing:
    """A scalar counts by its type alone. One that is out of range is refused as it is converted."""
    device = place.queue.target.device
    loops = ufunc.get_type_result_resolver_function()
    accepts = ufunc.get_type_promotion_path_acceptance_function()
    given = [
        each.dtype if isinstance(each, View) else private.dtype_of_scalar(type(each)(1), device)
        for each in operands
    ]
    if len(given) == 1:
        *casts, result = private.unary_loop(*given, loops, device, accepts)
    else:
        given = ufunc.get_array_dtype_scalar_type_resolver_function()(*given, device)
        if not in_place:
            *casts, result = private.binary_loop(*given, loops, device, accepts)
        elif ufunc.get_implementation_inplace_function() is None:
            raise ValueError("it can't work in place")
        else:
            cast, result = private.in_place_loop(*given, loops, device)
            casts = [None, cast]
    if result is None:
        raise TypeError("it doesn't take these dtypes")
    working = [own if cast is None else cast for own, cast in zip(given, casts, strict=True)]
    return Typing(tuple(given), tuple(working), result)


def typing_on_empty_arrays(function: Callable[..., Any], place: Place, operands: Any) -> Typing:
    """For a function that casts all of its operands to the dtype of its result."""
    samples = [place.empty_array(x.dtype) if isinstance(x, View) else type(x)(1) for x in operands]
    result = function(*samples).dtype
    given = [each.dtype if isinstance(each, View) else result for each in operands]
    return Typing(tuple(given), (result,) * len(operands), result)


def default_dtype(place: Place, like: DType) -> DType:
    """What `dpnp.full` and `dpnp.arange` give for scalars of this kind."""
    dtype: DType = private.dtype_for_type(None, place.queue.target.device, like.type)
    return dtype


def result_strides(
    place: Place,
    shape: Shape,
    operands: Sequence[object],
    order: object,
    casts: Sequence[bool] = (),
) -> Shape:
    """Of an elementwise result or a copy. dpnp first copies each operand that it `casts`."""
    views = [each if isinstance(each, View) else _SCALAR for each in operands]
    axes = range(len(shape))
    if order not in ("C", "F", "A", "K", None):
        raise ValueError(f"order is {order!r}")
    if order == "F" or (order == "A" and all(view.is_f_contiguous for view in views)):
        return dense_strides(shape, axes[::-1])
    if order in ("C", "A") or 0 in shape or all(view.is_c_contiguous for view in views):
        return dense_strides(shape, axes)
    return _enlarged(_strides_in_order_k, place, shape, views, tuple(casts))


def strides_like(place: Place, shape: Shape, view: View) -> Shape:
    """Those that `dpnp.empty_like` gives by default."""
    if 0 in shape or view.ndim != len(shape) or not view.size:
        return dense_strides(shape, range(len(shape)))
    return _enlarged(_strides_of_empty_like, place, shape, [view], ())


_SCALAR = View(0, BOOL, (), ())
_miniature_strides: BoundedCache[tuple[Any, ...], Shape] = BoundedCache(1024)


def _enlarged(
    lay_out: Callable[..., Any], place: Place, shape: Shape, views: list[View], casts: Any
) -> Shape:
    """dpnp lays out miniatures, with at most two elements on each axis. Its answer scales up."""
    small, layouts = _shrunk(shape), [_miniature(view.shape, view.strides) for view in views]
    key = lay_out, small, casts, *layouts
    if (steps := _miniature_strides.get(key)) is None:
        middle = 1 + max([abs(end) for layout in layouts for end in span(0, *layout)])
        memory = place.queue.allocate(2 * middle)
        arrays = [data_over(memory, BOOL, *layout, middle) for layout in layouts]
        steps = _miniature_strides.put(key, lay_out(place, small, arrays, casts).strides)

    def stride(step: int) -> int:
        inner = [n for n, other in zip(shape, steps, strict=True) if abs(other) < abs(step)]
        return math.prod(inner) * (1 if step > 0 else -1)

    return tuple(map(stride, steps))


def _shrunk(shape: Shape) -> Shape:
    return tuple([min(extent, 2) for extent in shape])


@functools.lru_cache(maxsize=1024)
def _miniature(shape: Shape, strides: Shape) -> tuple[Shape, Shape]:
    """It is as contiguous as the original, and its strides have the same signs and order."""
    view, small, axes = View(0, BOOL, shape, strides), _shrunk(shape), range(len(shape))
    if view.is_c_contiguous or view.is_f_contiguous:
        return small, dense_strides(small, axes if view.is_c_contiguous else axes[::-1])
    sizes = sorted({0, *map(abs, strides)})
    return small, tuple([sizes.index(abs(each)) * (2 if each > 0 else -2) for each in strides])


def _strides_in_order_k(place: Place, shape: Shape, arrays: list[Any], casts: Any) -> Any:
    for k, is_cast in enumerate(casts):
        arrays[k] = dpnp.tensor.empty_like(arrays[k]) if is_cast else arrays[k]
    if len(arrays) == 1:
        return dpnp.tensor.empty_like(*arrays)
    empty_like = private.empty_like_pair if len(arrays) == 2 else private.empty_like_triple
    return empty_like(*arrays, BOOL, shape, place.kind, arrays[0].device)


def _strides_of_empty_like(place: Place, shape: Shape, arrays: list[Any], casts: Any) -> Any:
    return dpnp.empty_like(array_holding(*arrays), shape=shape)
