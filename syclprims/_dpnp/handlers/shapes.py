"""Records views: transposes, reshapes and the like. Only a reshape that copies is a statement."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import dpnp
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from syclprims._dpnp.handlers import operands
from syclprims._dpnp.handlers.operands import records, records_method
from syclprims._ir.specs import Shape
from syclprims._ir.views import View
from syclprims._runtime.sycl.places import array_holding, data_beside
from syclprims._runtime.sycl.private import adopt_namespace
from syclprims._tracing.placeholders import current_data, is_raw
from syclprims._tracing.refusals import NoWork, Unfusable
from syclprims._tracing.tape import Tape

_UNNUMBERED = -2


def geometry(tape: Tape, array: object) -> View:
    """An array's view, for `viewed` to take. An old array doesn't become a buffer for this."""
    if not isinstance(array, dpnp.ndarray) or not is_raw(data := current_data(array)):
        return tape.view(array)
    return View(_UNNUMBERED, data.dtype, data.shape, data.strides)


def viewed(tape: Tape, array: Any, view: View) -> Any:
    """The array for a view that was made from `geometry(tape, array)`."""
    if view.buffer == _UNNUMBERED:
        data, shift = current_data(array), view.offset * view.dtype.itemsize
        return array_holding(data_beside(data, *view[2:4], shift, data.flags.writable))
    whole = tape.pending_of(array)
    shift = view.offset * view.dtype.itemsize - whole.offset
    return array_holding(whole.view(whole.layout.like(view.shape, view.strides), shift))


def _unchanged(array: Any) -> Any:
    """dpnp gives a new array with the same usm_ndarray, so the two share a shape and flags."""
    return array_holding(current_data(array))


def _with_axes(tape: Tape, array: Any, axes: Sequence[int | None]) -> Any:
    return viewed(tape, array, geometry(tape, array).with_axes(axes))


def _rank(tape: Tape, array: Any) -> int:
    return geometry(tape, array).ndim


@records_method("transpose", is_pure=True)
def _transpose(tape: Tape, a: Any, *axes: Any) -> Any:
    rank = _rank(tape, a)
    if rank < 2:
        return a
    if len(axes) == 1 and isinstance(axes[0], tuple | list):
        axes = tuple(axes[0])
    order = range(rank)[::-1] if not axes or axes[0] is None else normalize_axis_tuple(axes, rank)
    if len(order) != rank:
        raise ValueError("it must name every axis")
    return _with_axes(tape, a, order)


@records(dpnp.matrix_transpose, is_pure=True)
@records_method("mT", is_pure=True)
def _matrix_transpose(tape: Tape, a: Any, /) -> Any:
    return _swapaxes(tape, a, -2, -1)


@records(dpnp.swapaxes, is_pure=True)
def _swapaxes(tape: Tape, a: Any, axis1: int, axis2: int) -> Any:
    order = list(range(_rank(tape, a)))
    first, second = (normalize_axis_index(axis, len(order)) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return _with_axes(tape, a, order)


@records(dpnp.moveaxis, is_pure=True)
def _moveaxis(tape: Tape, a: Any, source: Any, destination: Any) -> Any:
    rank = _rank(tape, a)
    moved, places = normalize_axis_tuple(source, rank), normalize_axis_tuple(destination, rank)
    order = [axis for axis in range(rank) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return _with_axes(tape, a, order)


@records(dpnp.expand_dims, is_pure=True)
def _expand_dims(tape: Tape, a: Any, axis: Any) -> Any:
    view, added = geometry(tape, a), operands.as_shape(axis)
    return viewed(tape, a, view.with_new_axes(normalize_axis_tuple(added, view.ndim + len(added))))


@records(dpnp.squeeze, is_pure=True)
def _squeeze(tape: Tape, a: Any, /, axis: Any = None) -> Any:
    shape = geometry(tape, a).shape
    units = {k for k, extent in enumerate(shape) if extent == 1}
    dropped = units if axis is None else set(normalize_axis_tuple(axis, len(shape)))
    if not dropped <= units:
        raise ValueError("an axis has more than one element")
    kept = [k for k in range(len(shape)) if k not in dropped]
    return _with_axes(tape, a, kept) if dropped else _unchanged(a)


@records(dpnp.flip, is_pure=True)
def _flip(tape: Tape, m: Any, axis: Any = None) -> Any:
    view = geometry(tape, m)
    for k in range(view.ndim) if axis is None else normalize_axis_tuple(axis, view.ndim):
        view = view.along(k, view.shape[k] - 1, view.shape[k], -1)
    return viewed(tape, m, view)


@records(dpnp.broadcast_to, is_pure=True)
def _broadcast_to(tape: Tape, array: Any, /, shape: Any) -> Any:
    extents = operands.as_shape(shape)
    if min(extents, default=0) < 0:
        raise ValueError("an extent is negative")
    return viewed(tape, array, geometry(tape, array).broadcast_to(extents))


@records(dpnp.broadcast_arrays)
def broadcast_arrays(tape: Tape, *arrays: Any) -> Any:
    shape = operands.shape_of([geometry(tape, array) for array in arrays])
    if all(array.shape == shape for array in arrays):
        return [*map(_unchanged, arrays)]
    return [_broadcast_to(tape, array, shape) for array in arrays]


def reshaped(tape: Tape, view: View, shape: Shape, must_copy: bool = False) -> View:
    """In C order. It is a view of a copy if it has to be."""
    result = None if must_copy else view.reshaped(shape)
    result = result or operands.copied(tape, view, view.dtype, "C").reshaped(shape)
    assert result is not None
    return result


def flattened_if_none(tape: Tape, view: View, axis: Any) -> tuple[View, Any]:
    """What a function works on, and along which axis, if None means all of its elements."""
    return (reshaped(tape, view, (view.size,)), 0) if axis is None else (view, axis)


@records(dpnp.reshape, is_pure=True)
def reshape(
    tape: Tape, a: Any, /, shape: Any, order: Any = "C", *, copy: bool | None = None
) -> Any:
    if order not in ("C", "F", None) or not (copy is None or isinstance(copy, bool)):
        raise Unfusable('it fuses only with the orders "C" and "F"')
    extents = list(operands.as_shape(shape))
    view = geometry(tape, a)
    if -1 in extents:
        extents[extents.index(-1)] = view.size // -math.prod(extents)
    if min(extents, default=0) < 0 or math.prod(extents) != view.size:
        raise ValueError("the sizes differ")
    if not copy and tuple(extents) == view.shape:
        return _unchanged(a)

    def in_order(view: View) -> View:
        return view.with_axes(range(view.ndim)[::-1]) if order == "F" else view

    wanted = tuple(extents[::-1] if order == "F" else extents)
    if not copy and (result := in_order(view).reshaped(wanted)):
        return viewed(tape, a, in_order(result))
    if copy is False:
        raise ValueError("it needs a copy")
    return tape.array(in_order(reshaped(tape, in_order(tape.view(a)), wanted, must_copy=True)))


@records(dpnp.diagonal, is_pure=True)
def _diagonal(tape: Tape, a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    view = geometry(tape, a)
    down, across = normalize_axis_tuple((axis1, axis2), view.ndim)
    if type(offset) is not int:
        raise TypeError("offset must be an int")
    if offset < 0:
        down, across, offset = across, down, -offset
    if (length := min(view.shape[down], view.shape[across] - offset)) <= 0:
        raise NoWork
    others = view.along(across, offset, 1).with_axes(
        [k for k in range(view.ndim) if k not in (down, across)]
    )
    stride = view.strides[down] + view.strides[across]
    return viewed(tape, a, others.laid_out((*others.shape, length), (*others.strides, stride)))


@records_method("view")
def _view(tape: Tape, a: Any, /, dtype: Any = None, *, type: Any = None) -> Any:
    if dtype is not None or type is not None or a.__class__ is not dpnp.ndarray:
        raise NoWork
    return viewed(tape, a, geometry(tape, a))


@records(dpnp.are_same_logical_tensors)
def _are_same(tape: Tape, ar1: Any, ar2: Any) -> bool:
    """Only an array that has memory can share it with another buffer's."""
    first, second = tape.view(ar1), tape.view(ar2)
    if first.buffer != second.buffer and None in [
        tape.storages[x.buffer].memory for x in (first, second)
    ]:
        return False
    raise NoWork


def _record_part(name: str) -> None:
    @records_method(name)
    def handler(tape: Tape, a: Any, /) -> Any:
        if name == "real" and a.dtype.kind != "c":
            return a
        if a.dtype.kind != "c" or not is_raw(data := current_data(a)):
            raise NoWork
        return array_holding(adopt_namespace(getattr(data, name)))


_record_part("real")
_record_part("imag")


@records(dpnp.array_split)
def _array_split(tape: Tape, ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    view = geometry(tape, ary)
    axis = normalize_axis_index(axis, view.ndim)
    extent = view.shape[axis]
    if isinstance(indices_or_sections, list | tuple):
        ends = [0, *map(operator.index, indices_or_sections), extent]
    elif (count := operator.index(indices_or_sections)) > 0:
        ends = [k * (extent // count) + min(k, extent % count) for k in range(count + 1)]
    else:
        raise ValueError("there must be a section")
    spans = [range(extent)[start:stop] for start, stop in itertools.pairwise(ends)]
    return [viewed(tape, ary, view.along(axis, span.start, len(span))) for span in spans]
