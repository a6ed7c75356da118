"""A `post_map_expr` that may read an output, as `y += a` does, or leave one as it was.

A reduction's kernel may store an output twice, and would then update it twice. So it only hands its
results over, in a temporary, and a map of its own runs the snippet.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from syclprims._ir import dtypes, loops
from syclprims._ir.dtypes import Element
from syclprims._ir.expressions import Load, Opaque, Outputs
from syclprims._ir.functors import FINISH_PARAMETERS, Functor, Functors
from syclprims._ir.plan import FIRST_SCRATCH
from syclprims._ir.problems import MapProblem, Operand, Role
from syclprims._ir.views import View
from syclprims._snippets.user_code import Value

Written: TypeAlias = tuple[Operand, View]

_TEMPORARY = "result"


def handing_over(reducing: Functors, result: Value) -> Functors:
    """The reduction's functors, changed to store `result` as it is."""
    assert result.source is not None
    stored = Outputs({_TEMPORARY: result.source})
    return replace(reducing, finish=Functor("finish", FINISH_PARAMETERS, stored))


def handed_over(result: Value) -> Value:
    """`result`, as the map gets it."""
    return result._replace(source=Load(_TEMPORARY, result.type))


class Update(NamedTuple):
    """The map's functors, and the element of the temporary."""

    functors: Functors
    element: Element

    @classmethod
    def of(cls, functors: Functors, result: Value, accumulator_bytes: int) -> "Update":
        if isinstance(result.type, Opaque):
            return cls(functors, Element(result.ctype, accumulator_bytes))
        return cls(functors, dtypes.stored(result.type))

    def problem(
        self, outputs: Sequence[Written], olds: Mapping[int, View], **fields: Any
    ) -> tuple[MapProblem, Written]:
        """The map, and the temporary that the reduction must write.

        `olds` are the outputs that it reads, by their slots.
        """
        _, first = outputs[0]
        temporary = Operand(_TEMPORARY, Role.OUTPUT, FIRST_SCRATCH, self.element)
        dense = View.contiguous(FIRST_SCRATCH, first.dtype, first.shape)
        walked = [*outputs, (temporary._replace(role=Role.INPUT), dense)]
        walked += [(Operand.of(f"old{k}", Role.INPUT, old), old) for k, old in olds.items()]
        problem = MapProblem.over(
            loops.axes_of(first.shape, *(array.strides for _, array in walked)),
            [operand for operand, _ in walked],
            dtype=first.dtype,
            functors=self.functors,
            **fields,
        )
        return problem, (temporary, dense)
