"""Records the products that are one reduction: those in which one side is a vector."""

from typing import Any

import dpnp

from syclprims._compiler.views import View
from syclprims._dpnp.handlers import shapes
from syclprims._dpnp.handlers.operands import compute, records
from syclprims._dpnp.handlers.reductions import total
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.tape import Tape


def _product(tape: Tape, first: View, second: View) -> Any:
    """Of two vectors, or of a matrix and a vector. Either runs at the speed of memory."""
    shape = (*first.shape[:-1], *second.shape[1:])
    if first.shape[-1] != second.shape[0]:
        raise ValueError("the lengths differ")
    if first.dtype != second.dtype or first.dtype.char not in "fdFD":
        raise Unfusable("it fuses only for floats of one dtype")
    left = first.with_axes([*[None] * (first.ndim == 1), *range(first.ndim), None])
    right = second.with_axes([*range(second.ndim), *[None] * (second.ndim == 1)])
    result = total(tape, "sum", compute(tape, "multiply", first.dtype, left, right), (1,))
    return tape.array(shapes.reshaped(tape, result, shape))


@records(dpnp.dot, dpnp.matmul)
def _dot(tape: Tape, a: Any, b: Any, /, out: Any = None, **options: Any) -> Any:
    if out is not None or options:
        raise Unfusable("it fuses only with no options")
    left, right = shapes.geometry(tape, a).shape, shapes.geometry(tape, b).shape
    shape = left[:-1] + right[1:]
    if not {len(left), len(right)} <= {1, 2} or (len(shape) == 2 and 1 not in shape):
        raise Unfusable("only a product with a vector fuses")
    return _product(tape, tape.view(a), tape.view(b))


@records(dpnp.vdot)
def _vdot(tape: Tape, a: Any, b: Any) -> Any:
    first, second = (shapes.reshaped(tape, x, (x.size,)) for x in (tape.view(a), tape.view(b)))
    if first.dtype.kind == "c":
        first = compute(tape, "conjugate", first.dtype, first)
    return _product(tape, first, second)
