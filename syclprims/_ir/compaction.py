"""Compaction: the elements that a mask selects, or their positions."""

from dataclasses import dataclass

from syclprims._ir import loops
from syclprims._ir.copies import MOVED_BITS
from syclprims._ir.expressions import Load, Position
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor, Functors
from syclprims._ir.loops import Nest
from syclprims._ir.problems import Problem, layout_class
from syclprims._ir.specs import DeviceCaps

VALUES = Functors(Functor("map", ELEMENT_PARAMETERS, Load("source", MOVED_BITS)))
POSITIONS = Functors(Functor("map", ELEMENT_PARAMETERS, Position("source")))

_LEAST_PART_STEPS = 1 << 12
# A GPU's launch lasts as long as its longest part, and the driver resets one that takes seconds.
_MOST_GPU_PART_STEPS = 1 << 22
_CPU_PARTS_FOR_A_CORE, _GPU_ITEMS_FOR_A_PART = 8, 256


@dataclass(frozen=True, kw_only=True)
class CompactionProblem(Problem):
    """Counts what the operand `mask` selects in each of the `parts` of `nest`, into `counts`.

    If it has the buffer `target`, it reads those counts, and writes `map` of each selected step.
    """

    family = "compaction"
    is_exact = True

    nest: Nest
    parts: int

    @property
    def nests(self) -> dict[str, Nest]:
        return {"loops": self.nest}

    @property
    def defines(self) -> dict[str, object]:
        return {"COUNTS": "target" not in [each.name for each in self.buffers]}

    @property
    def part_steps(self) -> int:
        return loops.ceil_div(self.total_steps, self.parts)

    def _classes(self) -> tuple[str, str]:
        return layout_class(self.nest[0].strides[0]), "all"


def part_count(steps: int, caps: DeviceCaps) -> int:
    """No part of so many steps is empty, unless all are."""
    most = caps.compute_units * _CPU_PARTS_FOR_A_CORE
    if caps.is_gpu:
        resident = caps.resident_items // _GPU_ITEMS_FOR_A_PART
        most = max(resident, loops.ceil_div(steps, _MOST_GPU_PART_STEPS))
    return max(1, min(most, steps // (_LEAST_PART_STEPS * (1 if caps.is_gpu else 16))))
