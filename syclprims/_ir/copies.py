"""The copies and fills that both operations and the dispatcher need."""

from collections.abc import Iterable

from syclprims._ir import dtypes
from syclprims._ir.expressions import Load, Opaque, Outputs, Variable
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor, Functors
from syclprims._ir.loops import Axis, axes_of
from syclprims._ir.problems import CopyProblem, MapProblem, Operand, Role
from syclprims._ir.specs import DType
from syclprims._ir.views import View

MOVED_BITS = Opaque("target_t")
"""What a copy or a gather moves. A kernel may widen it to several elements."""

ZERO_BITS = Variable("(target_t)0", MOVED_BITS)

_COPY = Functors(
    Functor("map", ELEMENT_PARAMETERS, Outputs({"target": Load("source", MOVED_BITS)}))
)
_ZERO = Functors(Functor("map", ELEMENT_PARAMETERS, Outputs({"target": ZERO_BITS})))


def copy_problem(target: View, source: View) -> CopyProblem:
    """Of two views with one shape and dtype."""
    axes = axes_of(target.shape, target.strides, source.strides)[::-1]
    to, of = Operand.of("target", Role.OUTPUT, target), Operand.of("source", Role.INPUT, source)
    return strided_copy(axes, to, of, source.dtype)


def strided_copy(
    axes: Iterable[Axis], target: Operand, source: Operand, dtype: DType
) -> CopyProblem:
    """The operands may have other names and roles in another problem."""
    bits = dtypes.bits(source.element.size)
    operands = (
        target._replace(name="target", role=Role.OUTPUT, element=bits),
        source._replace(name="source", role=Role.INPUT, element=bits),
    )
    return CopyProblem.over(axes, operands, dtype=dtype, functors=_COPY)


def zero_problem(target: View) -> MapProblem:
    bits = dtypes.bits(target.dtype.itemsize)
    return MapProblem.over(
        map(Axis, target.shape, zip(target.strides)),
        [Operand.of("target", Role.OUTPUT, target, bits)],
        dtype=target.dtype,
        functors=_ZERO,
    )
