"""Records running sums and products."""

import functools
from typing import Any

import dpnp
from numpy.lib.array_utils import normalize_axis_index

from syclprims._dpnp.handlers import operands, reductions, shapes
from syclprims._dpnp.handlers.operands import records
from syclprims._ir.statements import COPY, Kind, Op
from syclprims._ops.reduced_shape import ReducedShape
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.tape import Tape


def _cumulative(
    mode: str,
    tape: Tape,
    x: Any,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
) -> Any:
    if axis is None and tape.view(x).ndim > 1:
        raise ValueError("it needs an axis")
    if not isinstance(include_initial, bool):
        raise TypeError("include_initial must be a bool")
    return _scan(mode, tape, x, axis, dtype, out, include_initial)


def _running(
    mode: str, tape: Tape, a: Any, axis: Any = None, dtype: Any = None, out: Any = None
) -> Any:
    return _scan(mode, tape, a, axis, dtype, out, False)


def _scan(mode: str, tape: Tape, a: Any, axis: Any, dtype: Any, out: Any, has_initial: bool) -> Any:
    if not (view := tape.view(a)).ndim or not view.size:
        raise Unfusable("it fuses only for an array with axes and elements")
    place = tape.place_of(view)
    view, axis = shapes.flattened_if_none(tape, view, axis)
    axis = normalize_axis_index(operands.as_index(axis), view.ndim)
    wanted = reductions.total_dtype(view.dtype)
    if dtype is not None:
        if (
            wanted := operands.as_dtype(dtype, place)
        ).kind == "b" or view.dtype.kind == "c" != wanted.kind:
            raise Unfusable(f"it doesn't fuse with dtype={wanted}")
        view = operands.converted(tape, view, wanted)
    shape = view.along(axis, 0, view.shape[axis] + has_initial).shape
    result = operands.new_result(tape, wanted, shape, [view])
    totals = result.along(axis, has_initial, view.shape[axis])
    if has_initial:
        operands.record_map(tape, COPY, result.along(axis, 0, 1), [int(mode == "prod")])
    if view.shape[axis] == 1:
        tape.record(COPY, totals, view)
    else:
        ordinals = ReducedShape(view.shape, (axis,), True).ordinals
        tape.record(Op(Kind.SCAN, mode, (wanted,)), totals, view, ordinals)
    return operands.delivered(tape, result, out)


for _mode in ("sum", "prod"):
    records(getattr(dpnp, f"cum{_mode}"), is_pure=True)(functools.partial(_running, _mode))
    records(getattr(dpnp, f"cumulative_{_mode}"), is_pure=True)(
        functools.partial(_cumulative, _mode)
    )
