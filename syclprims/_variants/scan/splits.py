"""The one launch of a scan, or the three if its rows are split, as scan/common.cl describes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from syclprims._ir import loops
from syclprims._ir.axis_problems import ScanProblem
from syclprims._ir.dtypes import Element
from syclprims._ir.expressions import ACCUMULATOR
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Operand, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants.launching import group_size, launch
from syclprims._variants.variant import Arena, Steps

# One work-item adds up a row's splits, one after another, so more are not worth having.
MOST_SPLITS = 512


class RowSplits(NamedTuple):
    steps: int
    number: int

    @classmethod
    def of(cls, problem: ScanProblem, wanted: int, multiple: int, needed: int = 1) -> "RowSplits":
        """At most `wanted` splits, or `needed` if that is more, each of a `multiple` of steps."""
        wanted = max(needed, min(wanted, MOST_SPLITS))
        steps = loops.ceil_div(problem.length, wanted * multiple) * multiple
        return cls(steps, loops.ceil_div(problem.length, steps))


def launches(
    problem: ScanProblem,
    caps: DeviceCaps,
    kernel: str,
    splits: RowSplits,
    scratch: Arena,
    defines: Mapping[str, object] = {},
    **settings: Any,
) -> Steps:
    """`defines` and `settings` are those of `launch`."""

    def phase(finds_totals: bool, reads_carries: bool) -> dict[str, object]:
        return {"FINDS_TOTALS": finds_totals, "READS_CARRIES": reads_carries}

    def launch_of(stage: ScanProblem, phase: Mapping[str, object]) -> Launch:
        return launch(stage, caps, kernel, defines={**defines, **phase}, **settings)

    if splits.number == 1:
        return [launch_of(problem, phase(False, False))]
    size = problem.reducer.size
    rows = problem.row_count
    group = group_size(caps, 64 if caps.is_gpu else 1)
    slot = scratch.add(2 * size * rows * splits.number)
    carries = Operand("carries", Role.BUFFER, slot, Element(ACCUMULATOR.name, size))
    problem = replace(problem, buffers=(carries,))
    adding = launch(
        problem,
        caps,
        "scan/scan_carries",
        fields={"row_count": rows, "splits": splits.number},
        groups=rows,
        group=group,
        defines=phase(False, True) | {"HELD_SPLITS": MOST_SPLITS},
        steps=rows * splits.number * group,
    )
    return [launch_of(problem, phase(True, False)), adding, launch_of(problem, phase(False, True))]
