"""Reductions on CPUs."""

from syclprims._core import loops
from syclprims._core.loops import ceil_div
from syclprims._core.plan import MAX_WORK_ITEMS
from syclprims._core.problems import ReduceProblem, Role
from syclprims._core.specs import DeviceCaps
from syclprims._variants import access, cpu, parts
from syclprims._variants.cpu import CPU_INDEX_BITS
from syclprims._variants.launching import Divisor, launch
from syclprims._variants.variant import BEST, SUITED, UNSUITED, Knobs, Pass, Variant

_STRIP_BYTES = 32 << 10
_MOST_COLUMN_GROUPS = 1 << 20
# Outputs that share cache lines are reduced in parts this small, so that only the first misses.
_CACHED_PART_BYTES = 128 << 10
_LEAST_PART_BYTES = 512
_UNCACHED_BYTES = 4 << 20
# As many as NumPy's pairwise sum adds one by one.
_SHORT_STEPS = 16


def _lanes(problem: ReduceProblem, caps: DeviceCaps) -> int:
    sizes = [problem.operands[k].element.size for k in problem.having(Role.INPUT)]
    return cpu.lane_count(caps, max([problem.reducer.plane.size, *sizes]))


def _launch_strips(
    cuts: parts.Parts,
    caps: DeviceCaps,
    kernel: str,
    *,
    width: int,
    most_groups: int,
    along: loops.Axis,
    defines: dict[str, object],
) -> Pass:
    """A kernel that takes a strips_t, with lanes that run `along` an axis."""
    problem, lanes = cuts.first, _lanes(cuts.first, caps)
    in_run = ceil_div(problem.kept[0].extent, width)
    strips = in_run * loops.count(problem.kept[1:])
    return cuts.as_pass(
        launch(
            problem,
            caps,
            kernel,
            fields=[cuts.fields, width, Divisor(in_run), strips],
            groups=(min(strips, most_groups), cuts.count),
            group=lanes,
            sub_group=lanes,
            defines=cuts.defines | defines | {"PLANE_T": problem.reducer.plane.ctype},
            access=access.stride_classes(along),
            bits=CPU_INDEX_BITS,
        )
    )


def _row_strip(problem: ReduceProblem, caps: DeviceCaps) -> int:
    return loops.floor_power_of_two(_STRIP_BYTES // (_lanes(problem, caps) * problem.reducer.size))


def _plan_rows(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    outputs, steps = loops.count(problem.kept), loops.count(problem.reduced)
    block, wanted = _lanes(problem, caps) * knobs["unroll"], cpu.piece_count(problem, caps)
    size = problem.operands[problem.lead].element.size
    in_run, strip = problem.kept[0].extent, _row_strip(problem, caps)
    # Several streams make a larger program, which data in the cache doesn't repay.
    streams = knobs["streams"] if problem.streamed_bytes >= _UNCACHED_BYTES else 1
    together = streams if in_run % streams == 0 or in_run > 4 * streams else 1
    if together > 1 or problem.having(Role.COUNTER):  # argmax must read each run in order
        streams = 1
    short = len(problem.reduced) == 1 and steps <= _SHORT_STEPS * _lanes(problem, caps)
    run, *outer = problem.reduced
    if short:
        part_count, multiple = 1, block
    elif not problem.reduces_innermost:
        part_count, multiple = problem.streamed_bytes // _CACHED_PART_BYTES, block
    elif together > 1 and outer and run.extent * size >= _LEAST_PART_BYTES:
        # With one run in each part, the runs of neighbouring outputs join into long streams.
        part_count, multiple = loops.count(outer), run.extent
    else:
        part_count, multiple = wanted * together // outputs, block
    cuts = parts.cut(
        problem, slot, steps=steps, wanted=part_count, multiple=multiple, by_output=True
    )
    width = min(strip, cpu.pieces(outputs, ceil_div(wanted, cuts.count), together)[0])
    return _launch_strips(
        cuts,
        caps,
        "reduce_rows_cpu",
        width=width,
        most_groups=MAX_WORK_ITEMS,
        along=cuts.first.reduced[0],
        defines={
            "UNROLL": knobs["unroll"],
            "STRIP": strip,
            "TOGETHER": together,
            "STREAMS": streams,
            "SHORT": short,
        },
    )


def _plan_columns(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    columns, runs = problem.kept[0].extent, loops.count(problem.kept[1:])
    steps = loops.count(problem.reduced)
    short = steps <= _SHORT_STEPS
    most = loops.floor_power_of_two(_STRIP_BYTES // (2 * problem.reducer.size))
    width, in_run = cpu.pieces(columns, ceil_div(columns, most), _lanes(problem, caps))
    cuts = parts.cut(
        problem,
        slot,
        steps=steps,
        wanted=cpu.piece_count(problem, caps) // (runs * in_run),
        multiple=8 * knobs["unroll"],
        by_output=False,
    )
    return _launch_strips(
        cuts,
        caps,
        "reduce_columns_cpu",
        width=width,
        most_groups=_MOST_COLUMN_GROUPS,
        along=cuts.first.kept[0],
        defines={"UNROLL": knobs["unroll"], "STRIP": most, "SHORT": short},
    )


def _rows_objection(problem: ReduceProblem, caps: DeviceCaps) -> str | None:
    strips = ceil_div(problem.kept[0].extent, _row_strip(problem, caps)) * loops.count(
        problem.kept[1:]
    )
    if strips * _lanes(problem, caps) > MAX_WORK_ITEMS:
        return "there are more outputs than one launch can cover"
    return parts.has_steps(problem, caps)


def _rank_rows(problem: ReduceProblem, caps: DeviceCaps) -> int:
    if (
        problem.reduced[0].extent < max(_lanes(problem, caps), _SHORT_STEPS)
        and loops.count(problem.kept) > 1
    ):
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
        knobs={"unroll": (8, 4), "streams": (4, 1, 2)},
        plan=_plan_rows,
    ),
    Variant(
        name="reduce_columns_cpu",
        families=("reduce",),
        axes=("inner", "outer"),
        device="cpu",
        objection=parts.has_steps,
        rank=_rank_columns,
        knobs={"unroll": (8, 4, 16)},
        plan=_plan_columns,
    ),
)
