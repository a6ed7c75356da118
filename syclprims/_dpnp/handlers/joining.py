"""Records the functions that put an array together from others: tiles, rolls and concatenations."""

import itertools
import operator
from typing import Any

import dpnp
import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from syclprims._dpnp.handlers import arithmetic, indexing, operands, shapes
from syclprims._dpnp.handlers.operands import records
from syclprims._ir import dtypes
from syclprims._ir.statements import COPY, tiling
from syclprims._ir.views import View
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.tape import Tape


@records(dpnp.tile, is_pure=True)
def _tile(tape: Tape, A: Any, reps: Any) -> Any:
    if not isinstance(reps, tuple | int):
        raise TypeError("reps must be an int or a tuple")
    counts = operands.as_shape(reps)
    view = tape.view(A)
    if min(counts, default=0) < 0:
        raise ValueError("a count is negative")
    view = view.with_new_axes(range(len(counts) - view.ndim))
    counts = (1,) * (view.ndim - len(counts)) + counts
    if set(counts) <= {1}:
        return tape.array(operands.copied(tape, view, view.dtype, "K"))
    target = operands.new_result(
        tape, view.dtype, tuple(map(operator.mul, view.shape, counts)), [view]
    )
    op, repeats, sources = tiling(target, view)
    tape.record(op, repeats, *sources)
    return tape.array(target)


@records(dpnp.repeat, is_pure=True)
def _repeat(tape: Tape, a: Any, repeats: Any, axis: int | None = None) -> Any:
    if type(repeats) is not int or repeats < 0:
        raise Unfusable("it fuses only with one count for all elements")
    view, axis = shapes.flattened_if_none(tape, tape.view(a), axis)
    end = normalize_axis_index(axis, view.ndim) + 1
    before, after = view.shape[:end], view.shape[end:]
    spread = view.with_new_axes([end])
    spread = spread.broadcast_to((*before, repeats, *after))
    shape = (*before[:-1], before[-1] * repeats, *after)
    return tape.array(shapes.reshaped(tape, spread, shape, must_copy=True))


@records(dpnp.roll, is_pure=True)
def _roll(tape: Tape, x: Any, shift: Any, axis: Any = None) -> Any:
    amounts = operands.as_shape(shift)
    given = tape.view(x)
    view, axis = shapes.flattened_if_none(tape, given, axis)
    shifts = [0] * view.ndim
    for amount, k in np.broadcast(amounts, operands.as_shape(axis)):
        shifts[normalize_axis_index(k, view.ndim)] += int(amount)

    # On each axis: where a part starts in the source and in the result, and its extent.
    parts = []
    for extent, amount in zip(view.shape, shifts, strict=True):
        wrapped = amount % max(extent, 1)
        both = (0, wrapped, extent - wrapped), (extent - wrapped, 0, wrapped)
        parts.append(sorted([part for part in both if part[2]], key=lambda part: -part[2]))
    target = operands.new_result(tape, view.dtype, view.shape, [view])
    for box in itertools.product(*parts):
        source, destination, shape = zip(*box, strict=True) if box else ((), (), ())
        tape.record(COPY, target.box(destination, shape), view.box(source, shape))
    return tape.array(shapes.reshaped(tape, target, given.shape))


def _joined(tape: Tape, views: list[View], axis: int, dtype: Any, casting: Any, out: Any) -> Any:
    if len({view.along(axis, 0, 0).shape for view in views}) != 1:
        raise ValueError("the shapes differ")
    place = operands.place_for(tape, views)
    common = views[0].dtype
    for view in views:
        common = dtypes.common(place.queue.caps, common, view.dtype)
    wanted = common if dtype is None else operands.as_dtype(dtype, place)
    if not np.can_cast(common, wanted, casting) or not (dtype is None or out is None):
        raise TypeError(f"casting is {casting!r}")
    shape = views[0].along(axis, 0, sum([view.shape[axis] for view in views])).shape
    target, start = operands.new_result(tape, common, shape, views), 0
    for view in views:
        tape.record(COPY, target.along(axis, start, view.shape[axis]), view)
        start += view.shape[axis]
    return operands.delivered(tape, operands.converted(tape, target, wanted), out)


def _views_of(tape: Tape, arrays: Any) -> list[View]:
    if not isinstance(arrays, list | tuple):
        raise Unfusable("it fuses only for a list or a tuple of arrays")
    return [tape.view(array) for array in arrays]


@records(dpnp.concatenate, is_pure=True)
def _concatenate(
    tape: Tape,
    arrays: Any,
    /,
    *,
    axis: int | None = 0,
    out: Any = None,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    views = _views_of(tape, arrays)
    if axis is None:
        views, axis = [shapes.reshaped(tape, view, (view.size,)) for view in views], 0
    return _joined(tape, views, normalize_axis_index(axis, views[0].ndim), dtype, casting, out)


@records(dpnp.stack, is_pure=True)
def stack(
    tape: Tape,
    arrays: Any,
    /,
    *,
    axis: int = 0,
    out: Any = None,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    views = _views_of(tape, arrays)
    axis = normalize_axis_index(axis, views[0].ndim + 1)
    views = [view.with_new_axes([axis]) for view in views]
    return _joined(tape, views, axis, dtype, casting, out)


@records(dpnp.diff)
def _diff(tape: Tape, a: Any, n: int = 1, axis: int = -1) -> Any:
    before = (slice(None),) * normalize_axis_index(axis, tape.view(a).ndim)
    if operator.index(n) < 1:
        raise Unfusable("it fuses only if n is positive")
    difference = dpnp.not_equal if a.dtype == dtypes.BOOL else dpnp.subtract

    def along(array: Any, span: slice) -> Any:
        return indexing.getitem(tape, array, (*before, span))

    older = None
    for step in range(n):  # from the third on, dpnp writes over the result before last
        out = along(older, slice(-2)) if step > 1 else None
        pair = along(a, slice(1, None)), along(a, slice(-1))
        older, a = a, arithmetic.ufunc(tape, difference, *pair, out=out)
    return a
