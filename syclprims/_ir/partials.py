"""What the first stage of a split reduction hands to the second: an accumulator, and its scale."""

from syclprims._ir.dtypes import Element
from syclprims._ir.expressions import ACCUMULATOR, Apply, Expr, Load, Opaque, Struct, Variable
from syclprims._ir.functors import Reducer

_SCALED, _REAL = Opaque("scaled_acc_t"), Opaque("real_t")


def element(reducer: Reducer) -> Element:
    if reducer.is_scaled:
        return Element(_SCALED.name, reducer.size + reducer.member.size)
    return Element(ACCUMULATOR.name, reducer.size)


def written(reducer: Reducer) -> Expr:
    """From an epilogue's `acc`."""
    acc = Variable("acc", ACCUMULATOR)
    return Struct(_SCALED, [acc, Variable("c.unit", _REAL)]) if reducer.is_scaled else acc


def read(operand: str, reducer: Reducer) -> Expr:
    """The accumulator, at the scale of the stage that reads it."""
    if reducer.is_scaled:
        return Apply(
            "from_partial", ACCUMULATOR, Load(operand, _SCALED), Variable("c.scale", _REAL)
        )
    return Load(operand, ACCUMULATOR)
