"""Reductions of many short rows on GPUs."""

import operator

from syclprims._ir import loops
from syclprims._ir.loops import Axis, ceil_div
from syclprims._ir.problems import ReduceProblem, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access
from syclprims._variants.launching import RANKS, group_size, launch, narrow_sub_group
from syclprims._variants.variant import BEST, UNSUITED, Arena, Knobs, Steps, Variant

# Each length is a program, and the sums have no compensation.
_MOST_STEPS = 32
# In longer rows, neighbouring work-items load from too many lines at once.
_MOST_ROW_BYTES = 64
_MOST_HELD_BYTES = 96
# With fewer vectors in a run, most sub-groups would meet its end.
_LEAST_RUN_VECTORS = 64


def _unsupported(problem: ReduceProblem, caps: DeviceCaps) -> str | None:
    (row, *others), lead = problem.reduced, problem.lead
    if others or not 1 < row.extent <= _MOST_STEPS:
        return f"needs one reduced axis, of 2 to {_MOST_STEPS} elements"
    is_dense = row.strides[lead] == 1 and problem.kept[0].strides[lead] == row.extent
    if not is_dense or problem.operands[lead].role is not Role.INPUT:
        return "needs rows that follow one another in memory"
    return None


def _width(problem: ReduceProblem, caps: DeviceCaps) -> int:
    """The rows for each work-item."""
    sizes = [problem.operands[k].element.size for k in problem.having(Role.INPUT)]
    room = _MOST_HELD_BYTES // (problem.steps * sum(sizes))
    width = min(access.widest_vector(problem, problem.lead), loops.floor_power_of_two(room))
    return 1 if problem.functors.is_heavy else width


def _rank(problem: ReduceProblem, caps: DeviceCaps) -> int:
    row_bytes = problem.steps * problem.operands[problem.lead].element.size
    is_long = problem.kept[0].extent >= _LEAST_RUN_VECTORS * _width(problem, caps)
    fills = problem.outputs >= caps.resident_items
    suits = row_bytes <= _MOST_ROW_BYTES and is_long and fills
    return BEST if suits and not problem.functors.is_heavy else UNSUITED


def _plan(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    (row,), (run, *outer), lead = problem.reduced, problem.kept, problem.lead
    width, group = _width(problem, caps), group_size(caps, knobs["group"])
    along = access.run_access(problem, width, (row, run), outer)
    down = access.vector_access(problem, width, (run,), outer)
    accesses = ["STRIDED"] * len(problem.operands)
    accesses[lead] = along[lead]
    for k in problem.having(Role.INPUT, Role.OUTPUT):
        if (down if problem.operands[k].role is Role.OUTPUT else along)[k] == "VECTOR":
            accesses[k] = "VECTOR"
    kept = (Axis(ceil_div(run.extent, width) * width, run.strides), *outer)
    items = loops.count(kept) // width
    return [
        launch(
            problem,
            caps,
            "reduce/reduce_short_rows_gpu",
            fields={
                "row": row,
                "kept": loops.padded(kept, RANKS, len(problem.operands)),
                "run_rows": run.extent,
                "items": items,
            },
            groups=ceil_div(items, group),
            group=group,
            sub_group=narrow_sub_group(caps, group),
            defines={
                "LENGTH": operator.index(row.extent),
                "AT_LEAD": f"AT_{problem.operands[lead].name}",
            },
            access=accesses,
            width=width,
        )
    ]


VARIANTS: tuple[Variant[ReduceProblem], ...] = (
    Variant(
        name="reduce_short_rows_gpu",
        families=("reduce",),
        axes=("inner",),
        device="gpu",
        unsupported=_unsupported,
        rank=_rank,
        knobs={"group": (256, 128)},
        plan=_plan,
    ),
)
