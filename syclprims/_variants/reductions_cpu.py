"""Reductions on CPUs."""

from syclprims._core import loops
from syclprims._core.loops import ceil_div
from syclprims._core.problems import ReduceProblem, Role
from syclprims._core.specs import DeviceCaps
from syclprims._variants import access, cpu, parts
from syclprims._variants.cpu import CPU_INDEX_BITS
from syclprims._variants.launching import Divisor, launch
from syclprims._variants.reductions_gpu import has_steps
from syclprims._variants.variant import BEST, SUITED, UNSUITED, Knobs, Pass, Variant

_RANKS = (1, 2, 4, 8, 16)
_BATCH = 64
# Outputs that share cache lines are reduced in parts this small, so that only the first misses.
_CACHED_PART_BYTES = 128 << 10
_STRIP_BYTES = 32 << 10


def _lanes(problem: ReduceProblem, caps: DeviceCaps) -> int:
    sizes = [problem.operands[k].element.size for k in problem.having(Role.INPUT)]
    return cpu.lane_count(caps, max([problem.reducer.plane.size, *sizes]))


def _plan_rows(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    outputs, steps = loops.count(problem.kept), loops.count(problem.reduced)
    lanes, unroll, wanted = _lanes(problem, caps), knobs["unroll"], cpu.piece_count(problem, caps)
    if problem.reduces_innermost:
        batch, part_count = min(_BATCH, ceil_div(outputs, wanted)), wanted // outputs
    else:
        batch, part_count = min(_BATCH, outputs), problem.streamed_bytes // _CACHED_PART_BYTES
    cuts = parts.cut(
        problem, slot, steps=steps, wanted=part_count, multiple=lanes * unroll, by_output=True
    )
    return cuts.as_pass(
        launch(
            cuts.first,
            caps,
            "reduce_rows_cpu",
            fields=[cuts.fields(_RANKS), outputs, batch],
            groups=(ceil_div(outputs, batch), cuts.count),
            group=lanes,
            sub_group=lanes,
            defines=cuts.defines(_RANKS, unroll)
            | {"BATCH": _BATCH, "PLANE_T": problem.reducer.plane.ctype}
            | {"STREAMS": knobs["streams"]},
            access=access.stride_classes(cuts.first.reduced[0]),
            bits=CPU_INDEX_BITS,
        )
    )


def _plan_columns(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    lanes, unroll, wanted = _lanes(problem, caps), knobs["unroll"], cpu.piece_count(problem, caps)
    columns, runs = problem.kept[0].extent, loops.count(problem.kept[1:])
    steps = loops.count(problem.reduced)
    most = loops.floor_power_of_two(_STRIP_BYTES // (2 * problem.reducer.size))
    strip, strips = cpu.pieces(columns, ceil_div(columns, most), lanes)
    cuts = parts.cut(
        problem,
        slot,
        steps=steps,
        wanted=wanted // (runs * strips),
        multiple=8 * unroll,
        by_output=False,
    )
    return cuts.as_pass(
        launch(
            cuts.first,
            caps,
            "reduce_columns_cpu",
            fields=[cuts.fields(_RANKS), strip, Divisor(strips), runs * strips],
            groups=(min(runs * strips, _MOST_GROUPS), cuts.count),
            group=lanes,
            sub_group=lanes,
            defines=cuts.defines(_RANKS, unroll)
            | {"STRIP": most, "PLANE_T": problem.reducer.plane.ctype},
            access=access.stride_classes(cuts.first.kept[0]),
            bits=CPU_INDEX_BITS,
        )
    )


_MOST_GROUPS = 1 << 20


def _rows_objection(problem: ReduceProblem, caps: DeviceCaps) -> str | None:
    if loops.count(problem.kept) >= 2**31:
        return "there are more outputs than one launch can cover"
    return has_steps(problem, caps)


def _rank_rows(problem: ReduceProblem, caps: DeviceCaps) -> int:
    if problem.reduced[0].extent < 2 * _lanes(problem, caps) and loops.count(problem.kept) > 1:
        return UNSUITED
    return BEST if problem.reduces_innermost else SUITED


def _rank_columns(problem: ReduceProblem, caps: DeviceCaps) -> int:
    if problem.kept[0].extent < _lanes(problem, caps):
        return UNSUITED
    return SUITED if problem.reduces_innermost else BEST


VARIANTS: tuple[Variant[ReduceProblem], ...] = (
    Variant(
        name="reduce_rows_cpu",
        families=("reduce",),
        device="cpu",
        objection=_rows_objection,
        rank=_rank_rows,
        knobs={"unroll": (8, 16), "streams": (1, 2, 4, 8)},
        plan=_plan_rows,
    ),
    Variant(
        name="reduce_columns_cpu",
        families=("reduce",),
        axes=("inner", "outer"),
        device="cpu",
        objection=has_steps,
        rank=_rank_columns,
        knobs={"unroll": (8, 4, 16)},
        plan=_plan_columns,
    ),
)
