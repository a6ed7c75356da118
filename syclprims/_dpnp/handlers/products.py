"""Records products. One that is bound by memory is a reduction. Others are BLAS calls."""

import functools
import math
from typing import Any

import dpnp

from syclprims._compiler.rewrites import MOST_COMPONENTS, MOST_FOLDED_STEPS
from syclprims._dispatch.executable import BuiltPlan, Executable
from syclprims._dispatch.plan_cache import plans, remembered
from syclprims._dpnp.handlers import operands, shapes
from syclprims._dpnp.handlers.operands import compute, records
from syclprims._dpnp.handlers.reductions import total
from syclprims._ir import dtypes
from syclprims._ir.dtypes import BOOL, FLOAT16
from syclprims._ir.plan import LibraryCall, Plan
from syclprims._ir.specs import DType
from syclprims._ir.statements import COPY, Extern
from syclprims._ir.views import View
from syclprims._runtime.sycl import blas
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.tape import Tape

STAYS_DPNPS = "only a product that is small, thin or has a vector fuses"


def _dtype_of(tape: Tape, first: View, second: View, takes_float16: bool) -> DType:
    """dpnp refuses some products of float16."""
    dtype = dtypes.common(tape.queue.caps, first.dtype, second.dtype)
    if dtype == BOOL or (dtype == FLOAT16 and not takes_float16):
        raise Unfusable(f"it doesn't fuse for {dtype}")
    return dtype


def _as_matrices(first: View, second: View) -> tuple[View, View]:
    left = first if first.ndim > 1 else first.with_axes([None, 0])
    right = second if second.ndim > 1 else second.with_axes([0, None])
    if left.shape[-1] != right.shape[-2]:
        raise ValueError("the lengths differ")
    return left, right


def _summed(tape: Tape, left: View, right: View, dtype: DType) -> View:
    """The product of matrices as a reduction, which reads them at the speed of memory."""
    left, right = left.with_new_axes([left.ndim]), right.with_new_axes([right.ndim - 2])
    terms = compute(tape, "multiply", working := dtypes.computed_in(dtype), left, right)
    *batch, rows, inner, columns = range(terms.ndim)
    sums = total(tape, "sum", terms, (inner,), None if working.kind in "fc" else working)
    return operands.converted(tape, sums.with_axes([*batch, rows, columns]), dtype)


def _by_vectors(tape: Tape, left: View, right: View, dtype: DType) -> View:
    """A thin product is one with a vector for each of its few rows or columns.

    Those share a kernel, and so a pass over the other matrix, whose long axes then fill the lanes.
    """
    batch = operands.broadcast_shape(left.shape[:-2], right.shape[:-2])
    shape, (inner, _) = (*batch, left.shape[-2], right.shape[-1]), right.shape[-2:]
    few, many = sorted(shape[-2:])
    is_small = math.prod(shape) * inner <= tape.queue.caps.interpreted_steps
    if is_small or inner <= MOST_FOLDED_STEPS or not 1 < few <= MOST_COMPONENTS < many:
        return _summed(tape, left, right, dtype)
    result, axis = (
        operands.new_result(tape, dtype, shape, [left, right]),
        -1 if few == shape[-1] else -2,
    )
    for k in range(few):
        pair = (left, right.along(axis, k, 1)) if axis == -1 else (left.along(axis, k, 1), right)
        tape.record(COPY, result.along(axis, k, 1), _summed(tape, *pair, dtype))
    return result


def _is_a_reduction(tape: Tape, left: View, right: View) -> bool:
    """Whether a product of matrices is quicker as one than by the BLAS."""
    (rows, inner), columns = left.shape[-2:], right.shape[-1]
    count = math.prod(operands.broadcast_shape(left.shape[:-2], right.shape[:-2]))
    is_small = count * rows * inner * columns <= tape.queue.caps.interpreted_steps
    if is_small or 1 in (rows, inner, columns):
        return True
    if inner <= MOST_FOLDED_STEPS:
        return min(rows, columns) <= MOST_FOLDED_STEPS
    return min(rows, columns) <= MOST_COMPONENTS


def product(tape: Tape, a: Any, b: Any, name: str | None = None) -> Any:
    """As `matmul`. One that the BLAS runs is reported, if the program called it by a `name`."""
    return tape.array(_product(tape, tape.view(a), tape.view(b), name))


def _product(tape: Tape, first: View, second: View, name: str | None) -> View:
    dtype = _dtype_of(tape, first, second, takes_float16=name is None)
    if not (first.ndim and second.ndim):
        raise Unfusable("it fuses only for arrays with axes")
    left, right = _as_matrices(first, second)
    batch = operands.broadcast_shape(left.shape[:-2], right.shape[:-2])
    shape = (*batch, *first.shape[-2:-1], *second.shape[1:][-1:])
    if right.size == right.shape[-2] * right.shape[-1] > 0 and left.ndim > 2:  # one serves all
        stacked = left.reshaped((math.prod(left.shape[:-1]), left.shape[-1]))
        left, right = (stacked, right.with_axes([-2, -1])) if stacked else (left, right)
    if _is_a_reduction(tape, left, right):
        return shapes.reshaped(tape, _by_vectors(tape, left, right, dtype), shape)
    if name:
        if tape.owner.forbids(name):
            raise Unfusable(STAYS_DPNPS)
        tape.owner.on_commit = functools.partial(tape.owner.report, name, STAYS_DPNPS)
    return shapes.reshaped(tape, _matrix_product(tape, left, right), shape)


def _matrix_product(tape: Tape, first: View, second: View) -> View:
    place = operands.place_for(tape, [first, second])
    dtype = dtypes.common(place.queue.caps, first.dtype, second.dtype)
    batch = operands.broadcast_shape(first.shape[:-2], second.shape[:-2])
    (rows, inner), columns = first.shape[-2:], second.shape[-1]
    count, are_floats = math.prod(batch), all(x.dtype.char in "fdFD" for x in (first, second))
    if not are_floats or min(rows, inner, columns) < 2 or not 0 < count <= blas.MOST_MATRICES:
        raise Unfusable(STAYS_DPNPS)

    def operand(view: View) -> View:
        """The BLAS takes matrices that are contiguous by rows or by columns, evenly spaced."""
        stack = view.broadcast_to((*batch, *view.shape[-2:])).reshaped((count, *view.shape[-2:]))
        matrix = view.with_axes([-2, -1])
        is_dense = matrix.is_c_contiguous or matrix.is_f_contiguous
        if stack and stack.strides[0] >= 0 and is_dense and view.dtype == dtype:
            return stack if count > 1 else matrix
        whole = view if view.size == matrix.size else view.broadcast_to((*batch, *matrix.shape))
        return operand(operands.copied(tape, whole, dtype, "C"))

    result = operands.new_result(tape, dtype, (*batch, rows, columns), [first, second])
    left, right, target = operand(first), operand(second), operand(result)
    if count == 1 and left.with_axes([1, 0]) == right:
        _record_call(tape, blas.times_own_transpose, left, target)
    elif not all(x.with_axes([-2, -1]).is_f_contiguous for x in (left, right)):
        _record_call(tape, blas.product, left, right, target)
    else:  # it would write by columns, so it is asked for the transpose
        order = [0, 2, 1] if count > 1 else [1, 0]
        flipped = [x.with_axes(order) for x in (right, left)]
        transpose = operands.new_result(tape, dtype, target.with_axes(order).shape, flipped)
        _record_call(tape, blas.product, *flipped, transpose)
        tape.record(COPY, target, transpose.with_axes(order))
    return result


def _record_call(tape: Tape, routine: Any, *arrays: View) -> None:
    """The last array is the result."""
    slots, layouts = tuple(range(len(arrays))), tuple([View(0, *x[1:4]) for x in arrays])
    key = routine, layouts
    if not (executable := plans.get(key)):
        plan = Plan((), (), (LibraryCall(routine, slots, (0,) * len(slots), layouts),))
        executable = remembered(key, Executable(tape.queue, BuiltPlan(plan, [None])))
    tape.draft.append(Extern(executable, arrays, slots[-1:]))


def _record_product(function: Any, most_axes: float) -> None:
    @records(function, is_pure=True)
    def handler(tape: Tape, a: Any, b: Any, /, out: Any = None, **options: Any) -> Any:
        if out is not None or options:
            raise Unfusable("it fuses only with no options")
        if max(shapes.geometry(tape, x).ndim for x in (a, b)) > most_axes:
            raise Unfusable(STAYS_DPNPS)
        return product(tape, a, b, function.__name__)


_record_product(dpnp.dot, 2)
_record_product(dpnp.matmul, math.inf)


@records(dpnp.inner, is_pure=True)
def _inner(tape: Tape, a: Any, b: Any) -> Any:
    first, second = tape.view(a), tape.view(b)
    if not (first.ndim and second.ndim):
        raise Unfusable("it fuses only for arrays with axes")
    rows = shapes.reshaped(tape, second, (math.prod(second.shape[:-1]), second.shape[-1]))
    sums = _product(tape, first, rows.with_axes([1, 0]), "inner")
    return tape.array(shapes.reshaped(tape, sums, first.shape[:-1] + second.shape[:-1]))


@records(dpnp.vdot, is_pure=True)
def _vdot(tape: Tape, a: Any, b: Any) -> Any:
    first, second = (shapes.reshaped(tape, x, (x.size,)) for x in (tape.view(a), tape.view(b)))
    if first.dtype.kind == "c":
        first = compute(tape, "conjugate", first.dtype, first)
    dtype = _dtype_of(tape, first, second, takes_float16=False)
    return tape.array(_summed(tape, *_as_matrices(first, second), dtype).with_axes([]))
