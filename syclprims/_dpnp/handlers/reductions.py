"""Records reductions. A mean or a variance is a sum with some steps around it."""

import functools
import math
from typing import Any

import dpnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from syclprims._dpnp.handlers import arithmetic, masks, operands
from syclprims._dpnp.handlers.operands import compute, converted, records
from syclprims._ir import dtypes
from syclprims._ir.dtypes import BOOL, INT64, UINT64
from syclprims._ir.reducers import ORDERED_MODES, POSITION_MODES
from syclprims._ir.specs import DType, Shape
from syclprims._ir.statements import COPY, Kind, Op
from syclprims._ir.views import View
from syclprims._ops.reduced_shape import ReducedShape
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.tape import Tape


def axes_of(view: View, axis: Any) -> Shape:
    if axis is None:
        return tuple(range(view.ndim))
    axes: Shape = normalize_axis_tuple(operands.as_shape(axis), view.ndim)
    if not axes and view.ndim > 1:
        raise Unfusable("it reduces no axis")
    return axes


def reduced(tape: Tape, mode: str, view: View, axes: Shape, dtype: DType) -> View:
    """The result keeps the reduced axes, with an extent of 1."""
    layout = ReducedShape(view.shape, axes, keepdims=True)
    if mode in ORDERED_MODES and (view.dtype.kind == "c" or not layout.steps):
        raise Unfusable("it fuses only for real values, and at least one")
    target = operands.new_result(tape, dtype, layout.result, [view])
    if not layout.steps or (layout.steps == 1 and mode in POSITION_MODES):
        return operands.record_map(tape, COPY, target, [int(mode in ("prod", "all"))])
    op, spread, sources = layout.statement(Op(Kind.REDUCE, mode), target, view)
    tape.record(op, spread, *sources)
    return target


def total(tape: Tape, mode: str, view: View, axes: Shape, dtype: DType | None = None) -> View:
    """A sum or a product, of elements that are first cast to any `dtype`."""
    if dtype is not None:
        return reduced(tape, mode, converted(tape, view, dtype), axes, dtype)
    return reduced(tape, mode, view, axes, total_dtype(view.dtype))


def total_dtype(dtype: DType) -> DType:
    return {"b": INT64, "i": INT64, "u": UINT64}.get(dtype.kind, dtype)


def float_dtype(tape: Tape, view: View) -> DType:
    is_float = view.dtype.kind in "fc"
    return view.dtype if is_float else dtypes.default_float(tape.place_of(view).queue.caps)


def widened(tape: Tape, view: View) -> View:
    """As floats, of at least 32 bits."""
    dtype = float_dtype(tape, view)
    return converted(tape, view, dtypes.computed_in(dtype))


def mean(tape: Tape, view: View, axes: Shape, ddof: float = 0) -> View:
    """In the dtype of `widened`."""
    view = widened(tape, view)
    count = max(math.prod([view.shape[axis] for axis in axes]) - ddof, 0)
    return compute(tape, "average", view.dtype, total(tape, "sum", view, axes), count)


def variance(tape: Tape, view: View, axes: Shape, ddof: float) -> View:
    if view.dtype.kind == "c" or math.prod([view.shape[axis] for axis in axes]) <= ddof:
        raise Unfusable("it fuses only for real values, and more of them than ddof")
    view = widened(tape, view)
    centred = compute(tape, "subtract", view.dtype, view, mean(tape, view, axes))
    return mean(tape, compute(tape, "square", view.dtype, centred), axes, ddof)


def finished(tape: Tape, result: View, axes: Shape, keepdims: bool, out: Any) -> Any:
    kept = [axis for axis in range(result.ndim) if keepdims or axis not in axes]
    return operands.delivered(tape, result.with_axes(kept), out)


def _with_others_as(tape: Tape, selection: masks.MaskedValues, neutral: bool) -> Any:
    if neutral and selection.values.dtype.kind == "c":
        raise Unfusable("a complex infinity changes when it is multiplied by 1")
    return arithmetic.where(tape, selection.mask.array, selection.values, neutral)


def _total(
    mode: str,
    tape: Tape,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    operands.require_defaults(initial=(initial, None), where=(where, True))
    if (selection := masks.selection_of(a)) and axis is None and not keepdims:
        a = _with_others_as(tape, selection, mode == "prod")
    view = tape.view(a)
    place = tape.place_of(view)
    if dtype is not None and np.dtype(dtype) in (np.float64, np.complex128):
        dtype = dtypes.common(place.queue.caps, np.dtype(dtype))  # as dpnp does, only here
    wanted = None if dtype is None else operands.as_dtype(dtype, place)
    axes = axes_of(view, axis)
    return finished(tape, total(tape, mode, view, axes, wanted), axes, keepdims, out)


def _extreme(
    mode: str,
    tape: Tape,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    """It also serves the other modes that take no dtype."""
    operands.require_defaults(initial=(initial, None), where=(where, True))
    view = tape.view(a)
    dtype = INT64 if mode in POSITION_MODES else view.dtype if mode in ORDERED_MODES else BOOL
    axes = axes_of(view, axis)
    return finished(tape, reduced(tape, mode, view, axes, dtype), axes, keepdims, out)


def _test(
    mode: str,
    tape: Tape,
    a: Any,
    /,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    return _extreme(mode, tape, a, axis, out, keepdims, where=where)


def _position(
    mode: str, tape: Tape, a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False
) -> Any:
    if not (axis is None or isinstance(axis, int)):
        raise TypeError("axis must be an int")
    return _extreme(mode, tape, a, axis, out, keepdims)


def _spread(
    mode: str,
    tape: Tape,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: Any = None,
) -> Any:
    operands.require_defaults(dtype=(dtype, None), where=(where, True), mean=(mean, None))
    if correction is not None and ddof:
        raise ValueError("it has both ddof and correction")
    ddof = ddof if correction is None else correction
    if not isinstance(ddof, int | float):
        raise TypeError("ddof must be a number")
    view = tape.view(a)
    axes = axes_of(view, axis)
    result = variance(tape, view, axes, ddof)
    if mode == "std":
        result = compute(tape, "sqrt", result.dtype, result)
    return finished(tape, converted(tape, result, float_dtype(tape, view)), axes, keepdims, out)


_MODES: dict[Any, str] = {_total: "sum prod", _extreme: "max min", _test: "any all"}
_MODES |= {_position: "argmax argmin", _spread: "var std"}
for _handler, _names in _MODES.items():
    for _mode in _names.split():
        records(getattr(dpnp, _mode), is_pure=True)(functools.partial(_handler, _mode))


@records(dpnp.mean, is_pure=True)
def _mean(
    tape: Tape,
    a: Any,
    /,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    operands.require_defaults(where=(where, True))
    selection = masks.selection_of(a) if axis is None and not keepdims else None
    view = tape.view(_with_others_as(tape, selection, False) if selection else a)
    axes = axes_of(view, axis)
    if selection:
        terms = widened(tape, view)
        # Counted in the terms' dtype, the two sums share a kernel, and the mask isn't stored.
        count = total(
            tape, "sum", tape.view(selection.mask.array), axes, dtypes.real_part(terms.dtype)
        )
        result = compute(tape, "average", terms.dtype, total(tape, "sum", terms, axes), count)
    else:
        result = mean(tape, view, axes)
    result = converted(tape, result, float_dtype(tape, view))
    if dtype is not None:
        result = converted(tape, result, operands.as_dtype(dtype, tape.place_of(view)))
    return finished(tape, result, axes, keepdims, out)


@records(dpnp.count_nonzero, is_pure=True)
def _count_nonzero(
    tape: Tape, a: Any, axis: Any = None, *, keepdims: bool = False, out: Any = None
) -> Any:
    view = converted(tape, tape.view(a), BOOL)
    axes = axes_of(view, axis)
    return finished(tape, total(tape, "sum", view, axes), axes, keepdims, out)
