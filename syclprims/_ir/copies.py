"""The copies and fills that both operations and the dispatcher need."""

from collections.abc import Iterable

from syclprims._ir import dtypes
from syclprims._ir.expressions import Load, Opaque, Outputs, Variable
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor, Functors
from syclprims._ir.loops import Axis
from syclprims._ir.problems import CopyProblem, MapProblem, Operand, Role
from syclprims._ir.specs import ArraySpec, DType

MOVED_BITS = Opaque("target_t")
"""What a copy or a gather moves. A kernel may widen it to several elements."""

ZERO_BITS = Variable("(target_t)0", MOVED_BITS)

_COPY = Functors(
    Functor("map", ELEMENT_PARAMETERS, Outputs({"target": Load("source", MOVED_BITS)}))
)
_ZERO = Functors(Functor("map", ELEMENT_PARAMETERS, Outputs({"target": ZERO_BITS})))


def copy_problem(
    source: ArraySpec, source_slot: int, target: ArraySpec, target_slot: int
) -> CopyProblem:
    """Fills `target` with `source`, whose extents divide its own. A repeat is a stride of 0."""
    axes = []
    for have, want, step, stride in zip(
        source.shape, target.shape, target.strides, source.strides, strict=True
    ):
        axes += [Axis(have, (step, stride)), Axis(have and want // have, (step * have, 0))]
    operands = (
        Operand.of("target", Role.OUTPUT, target_slot, target),
        Operand.of("source", Role.INPUT, source_slot, source),
    )
    return strided_copy(axes, *operands, source.dtype)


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


def zero_problem(target: ArraySpec, slot: int) -> MapProblem:
    bits = dtypes.bits(target.dtype.itemsize)
    return MapProblem.over(
        map(Axis, target.shape, zip(target.strides)),
        [Operand.of("target", Role.OUTPUT, slot, target, bits)],
        dtype=target.dtype,
        functors=_ZERO,
    )
