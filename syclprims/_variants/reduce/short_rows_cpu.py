"""Reductions of many short rows on CPUs."""

from syclprims._ir import loops
from syclprims._ir.plan import MAX_WORK_ITEMS
from syclprims._ir.problems import ReduceProblem, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.launching import RANKS, launch
from syclprims._variants.params import Divisor
from syclprims._variants.variant import BEST, UNSUITED, Arena, Knobs, Steps, Variant

_ROWS = 8
"""As in the kernel."""
# A lane adds its share of a row one by one, with no compensation.
_MOST_STEPS_FOR_A_LANE = 32
# Longer rows are read faster from several places at once, as reduce_rows_cpu does.
_MOST_ROW_BYTES = 192


def _lanes(problem: ReduceProblem, caps: DeviceCaps) -> int:
    """Shuffles among more lanes compile to scalar code."""
    return min(cpu.lanes_along(problem.reduced[0], problem, caps), _ROWS)


def _unsupported(problem: ReduceProblem, caps: DeviceCaps) -> str | None:
    most = _MOST_STEPS_FOR_A_LANE * _lanes(problem, caps)
    if len(problem.reduced) > 1 or not 0 < problem.steps <= most:
        return f"needs one reduced axis, of 1 to {most} elements"
    if problem.kept[0].extent < _ROWS:
        return f"needs runs of {_ROWS} outputs"
    if loops.count(problem.kept[1:]) * _lanes(problem, caps) > MAX_WORK_ITEMS // 2:
        return "there are more outputs than one launch can cover"
    return None


def _rank(problem: ReduceProblem, caps: DeviceCaps) -> int:
    is_short = problem.steps * problem.operands[problem.lead].element.size <= _MOST_ROW_BYTES
    return BEST if problem.reduces_innermost and is_short else UNSUITED


def _plan(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    (row,), (down, *outer) = problem.reduced, problem.kept
    lanes, runs, lead = _lanes(problem, caps), loops.count(outer), problem.operands[problem.lead]
    width, _ = cpu.chunks(down.extent, loops.ceil_div(cpu.chunk_count(problem, caps), runs), _ROWS)
    in_run = max(1, down.extent // width)
    pitch = down.strides[problem.lead]
    is_dense = row.extent <= pitch <= 2 * row.extent * abs(row.strides[problem.lead])
    output = problem.having(Role.OUTPUT)[0]
    return [
        launch(
            problem,
            caps,
            "reduce/reduce_short_rows_cpu",
            fields={
                "kept": loops.padded(problem.kept, RANKS, len(problem.operands)),
                "row": row,
                "strip_width": width,
                "strips_per_run": Divisor(in_run),
                "prefetch_bytes": _ROWS * pitch * lead.element.size if is_dense else 0,
            },
            groups=(in_run * runs, 1),
            group=lanes,
            sub_group=lanes,
            defines={
                **cpu.lead_defines(problem),
                "UNIT_OUTPUT": output if down.strides[output] == 1 else None,
            },
            access=access.scalar_access(row),
            bits=cpu.CPU_INDEX_BITS,
        )
    ]


VARIANTS: tuple[Variant[ReduceProblem], ...] = (
    Variant(
        name="reduce_short_rows_cpu",
        families=("reduce",),
        axes=("inner", "outer"),
        device="cpu",
        unsupported=_unsupported,
        rank=_rank,
        plan=_plan,
    ),
)
