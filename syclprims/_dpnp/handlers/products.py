"""Records products. A small one, or one with a vector, is a reduction. Others are BLAS calls."""

import functools
import math
from typing import Any

import dpnp

from syclprims._dispatch.executable import BuiltPlan, Executable
from syclprims._dispatch.plan_cache import plans, remembered
from syclprims._dpnp.handlers import operands, shapes
from syclprims._dpnp.handlers.operands import compute, records
from syclprims._dpnp.handlers.reductions import total
from syclprims._ir import dtypes
from syclprims._ir.plan import LibraryCall, Plan
from syclprims._ir.statements import COPY, Extern
from syclprims._ir.views import View
from syclprims._runtime.sycl import blas
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.tape import Tape

_STAYS_DPNPS = "only a small product, or one with a vector, fuses"


def _product(tape: Tape, first: View, second: View) -> Any:
    """As `matmul`. With a vector, it runs at the speed of memory."""
    left = first if first.ndim > 1 else first.with_axes([None, 0])
    right = second if second.ndim > 1 else second.with_axes([0, None])
    if left.shape[-1] != right.shape[-2]:
        raise ValueError("the lengths differ")
    if first.dtype != second.dtype or first.dtype.char not in "fdFD":
        raise Unfusable("it fuses only for floats of one dtype")
    left, right = left.with_new_axes([left.ndim]), right.with_new_axes([right.ndim - 2])
    terms = compute(tape, "multiply", first.dtype, left, right)
    *kept, rows, inner, columns = range(terms.ndim)
    kept += [rows] * (first.ndim > 1) + [columns] * (second.ndim > 1)
    return tape.array(total(tape, "sum", terms, (inner,)).with_axes(kept))


def _is_a_reduction(tape: Tape, first: View, second: View) -> bool:
    """Whether a product of matrices is quicker as one than by the BLAS: small, or of vectors."""
    batch = operands.broadcast_shape(first.shape[:-2], second.shape[:-2])
    steps = math.prod([*batch, *first.shape[-2:], second.shape[-1]])
    are_alike = first.dtype == second.dtype and first.dtype.char in "fdFD"
    has_vectors = 1 in (first.shape[-2], second.shape[-1])
    return are_alike and steps > 0 and (has_vectors or steps <= tape.queue.caps.interpreted_steps)


def _matrix_product(tape: Tape, first: View, second: View) -> View:
    place = operands.place_for(tape, [first, second])
    dtype = dtypes.common(place.queue.caps, first.dtype, second.dtype)
    batch = operands.broadcast_shape(first.shape[:-2], second.shape[:-2])
    (rows, inner), (other_inner, columns) = first.shape[-2:], second.shape[-2:]
    if inner != other_inner:
        raise ValueError("the lengths differ")
    count, are_floats = math.prod(batch), all(x.dtype.char in "fdFD" for x in (first, second))
    if not are_floats or min(rows, inner, columns) < 2 or not 0 < count <= blas.MOST_MATRICES:
        raise Unfusable(_STAYS_DPNPS)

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
        left, right = shapes.geometry(tape, a).shape, shapes.geometry(tape, b).shape
        ranks, shape = {len(left), len(right)}, left[:-1] + right[1:]
        if ranks <= {1, 2} and (len(shape) < 2 or 1 in shape):
            return _product(tape, tape.view(a), tape.view(b))
        if min(ranks) < 2 or max(ranks) > most_axes:
            raise Unfusable(_STAYS_DPNPS)
        if _is_a_reduction(tape, tape.view(a), tape.view(b)):
            return _product(tape, tape.view(a), tape.view(b))
        if tape.owner.strict:
            raise Unfusable(_STAYS_DPNPS)
        tape.owner.on_commit = functools.partial(tape.owner.report, function.__name__, _STAYS_DPNPS)
        return tape.array(_matrix_product(tape, tape.view(a), tape.view(b)))


_record_product(dpnp.dot, 2)
_record_product(dpnp.matmul, math.inf)


@records(dpnp.vdot, is_pure=True)
def _vdot(tape: Tape, a: Any, b: Any) -> Any:
    first, second = (shapes.reshaped(tape, x, (x.size,)) for x in (tape.view(a), tape.view(b)))
    if first.dtype.kind == "c":
        first = compute(tape, "conjugate", first.dtype, first)
    return _product(tape, first, second)
