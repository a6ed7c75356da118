"""Reductions on CPUs."""

from collections.abc import Mapping

from syclprims._ir import loops
from syclprims._ir.loops import Axis, ceil_div
from syclprims._ir.plan import MAX_WORK_ITEMS
from syclprims._ir.problems import ReduceProblem, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.cpu import CPU_INDEX_BITS
from syclprims._variants.launching import launch
from syclprims._variants.params import Divisor
from syclprims._variants.reduce.splits import Splits, needs_steps, split
from syclprims._variants.variant import BEST, SUITED, UNSUITED, Arena, Knobs, Steps, Variant

_STRIP_BYTES = 32 << 10
_MOST_COLUMN_GROUPS = 1 << 20
# Outputs that share cache lines are reduced in splits this small, so only the first misses.
_CACHED_SPLIT_BYTES = 128 << 10
_LEAST_SPLIT_BYTES = 512
_PAGE_BYTES = 4096
_UNCACHED_BYTES = 4 << 20
# As many as NumPy's pairwise sum adds one by one.
_SHORT_STEPS = 16
_LONG_STEPS = 256


def _lanes(problem: ReduceProblem, caps: DeviceCaps) -> int:
    return max([cpu.lanes_for(problem, problem.widest_element, x, caps) for x in problem.axes])


def _launch_strips(
    splits: Splits,
    caps: DeviceCaps,
    kernel: str,
    *,
    width: int,
    most_groups: int,
    along: loops.Axis,
    defines: dict[str, object],
    fields: Mapping[str, int] = {},
) -> Steps:
    """A kernel that uses reduce/strips.cl, with lanes that run `along` an axis."""
    problem, lanes = splits.first, cpu.lanes_along(along, splits.first, caps)
    in_run = ceil_div(problem.kept[0].extent, width)
    strips = in_run * loops.count(problem.kept[1:])
    return splits.starting_with(
        launch(
            problem,
            caps,
            kernel,
            fields={
                **splits.fields,
                "strip_width": width,
                "strips_per_run": Divisor(in_run),
                "strips": strips,
                **fields,
            },
            groups=(min(strips, most_groups), splits.number),
            group=lanes,
            sub_group=lanes,
            defines=defines | {"MEMBER_T": problem.reducer.member.ctype},
            access=access.scalar_access(along),
            bits=CPU_INDEX_BITS,
        )
    )


def _strip(output_bytes: int, caps: DeviceCaps) -> int:
    """The most outputs in a strip. It leaves local memory for the kernel's other needs."""
    return loops.floor_power_of_two(min(_STRIP_BYTES, caps.local_bytes // 2) // output_bytes)


def _row_strip(problem: ReduceProblem, caps: DeviceCaps) -> int:
    return _strip(_lanes(problem, caps) * problem.reducer.size, caps)


def _has_interleaved_runs(problem: ReduceProblem) -> bool:
    """Whether short runs of different outputs take turns in memory."""
    (run, *outer), lead = problem.reduced, problem.lead
    is_short = run.extent * problem.operands[lead].element.size < _LEAST_SPLIT_BYTES
    kept_stride = abs(problem.kept[0].strides[lead])
    return is_short and bool(outer) and 0 < kept_stride < abs(outer[0].strides[lead])


def _plan_rows(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    outputs, steps = problem.outputs, problem.steps
    lanes = cpu.lanes_along(problem.reduced[0], problem, caps)
    wanted = cpu.chunk_count(problem, caps)
    block = lanes * knobs["unroll"]
    size = problem.operands[problem.lead].element.size
    in_run, strip = problem.kept[0].extent, _row_strip(problem, caps)
    # Reading from several places makes a larger program, and gains nothing on data in the cache.
    streams = knobs["streams"] if problem.work_bytes >= _UNCACHED_BYTES else 1
    rows_at_once = streams if in_run % streams == 0 or in_run > 4 * streams else 1
    if rows_at_once > 1 or problem.having(Role.COUNTER):  # argmax must read each run in order
        streams = 1
    short = len(problem.reduced) == 1 and steps <= _SHORT_STEPS * lanes
    run, *outer = problem.reduced
    if short:
        split_count, multiple = 1, block
    elif not problem.reduces_innermost or _has_interleaved_runs(problem):
        split_count, multiple = problem.work_bytes // _CACHED_SPLIT_BYTES, block
    elif rows_at_once > 1 and outer and run.extent * size >= _LEAST_SPLIT_BYTES:
        # With one run in each split, the runs of neighbouring outputs join into long reads.
        split_count, multiple = loops.count(outer), run.extent
    else:
        split_count, multiple = wanted * rows_at_once // outputs, block
    splits = split(
        problem, scratch, steps=steps, wanted=split_count, multiple=multiple, by_output=True
    )
    width = min(strip, cpu.chunks(outputs, ceil_div(wanted, splits.number), rows_at_once)[0])
    return _launch_strips(
        splits,
        caps,
        "reduce/reduce_rows_cpu",
        width=width,
        most_groups=MAX_WORK_ITEMS,
        along=splits.first.reduced[0],
        defines={
            "UNROLL": knobs["unroll"],
            "STRIP": strip,
            "ROWS_AT_ONCE": rows_at_once,
            "STREAMS": streams,
            "SHORT": short,
        },
    )


def _plan_columns(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    steps = problem.steps
    short = steps <= _SHORT_STEPS
    most = _strip(problem.reducer.total_size, caps)
    # Partials are in the order of the input, so axes that only the output keeps apart can merge.
    inputs = problem.having(Role.INPUT, Role.TABLE, Role.COUNTER)
    run, *runs = loops.merged(
        (Axis(n, tuple([strides[k] for k in inputs])) for n, strides in problem.kept), len(inputs)
    )
    strips = ceil_div(run.extent, most) * loops.count(runs)
    wanted = cpu.chunk_count(problem, caps) // strips
    if run.extent > problem.kept[0].extent and steps >= _LONG_STEPS:
        wanted = max(wanted, 2)
    splits = split(
        problem, scratch, steps=steps, wanted=wanted, multiple=8 * knobs["unroll"], by_output=False
    )
    problem = splits.first
    columns = problem.kept[0].extent
    width, _ = cpu.chunks(columns, ceil_div(columns, most), _lanes(problem, caps))
    defines: dict[str, object] = {"UNROLL": knobs["unroll"], "STRIP": most, "SHORT": short}
    if fields := _prefetching(problem):
        defines |= cpu.lead_defines(problem)
    return _launch_strips(
        splits,
        caps,
        "reduce/reduce_columns_cpu",
        width=width,
        most_groups=_MOST_COLUMN_GROUPS,
        along=splits.first.kept[0],
        defines=defines,
        fields=fields,
    )


def _prefetching(problem: ReduceProblem) -> dict[str, int]:
    """Where each run of outputs reads a small patch of a large input, a later run's is fetched."""
    (columns, *runs), lead = problem.kept, problem.lead
    if not runs or problem.work_bytes < _UNCACHED_BYTES:
        return {}
    row_bytes = columns.extent * problem.operands[lead].element.size
    is_small = row_bytes <= _PAGE_BYTES and row_bytes * problem.steps <= _CACHED_SPLIT_BYTES
    if is_small and columns.strides[lead] == 1:
        ahead = ceil_div(_PAGE_BYTES, row_bytes * problem.steps) * runs[0].strides[lead]
        return {"ahead": ahead, "prefetch_bytes": row_bytes}
    return {}


def _rows_unsupported(problem: ReduceProblem, caps: DeviceCaps) -> str | None:
    strips = ceil_div(problem.kept[0].extent, _row_strip(problem, caps)) * loops.count(
        problem.kept[1:]
    )
    if strips * _lanes(problem, caps) > MAX_WORK_ITEMS:
        return "there are more outputs than one launch can cover"
    return needs_steps(problem, caps)


def _rank_rows(problem: ReduceProblem, caps: DeviceCaps) -> int:
    if problem.reduced[0].extent < max(_lanes(problem, caps), _SHORT_STEPS) and problem.outputs > 1:
        return UNSUITED if problem.kept[0].extent >= cpu.LEAST_LANES else SUITED
    return BEST if problem.reduces_innermost else SUITED


def _rank_columns(problem: ReduceProblem, caps: DeviceCaps) -> int:
    if problem.kept[0].extent < cpu.LEAST_LANES:
        return UNSUITED
    return SUITED if problem.reduces_innermost else BEST


VARIANTS: tuple[Variant[ReduceProblem], ...] = (
    Variant(
        name="reduce_rows_cpu",
        families=("reduce",),
        device="cpu",
        unsupported=_rows_unsupported,
        rank=_rank_rows,
        knobs={"unroll": (8, 4), "streams": (4, 1, 2)},
        plan=_plan_rows,
    ),
    Variant(
        name="reduce_columns_cpu",
        families=("reduce",),
        axes=("inner", "outer"),
        device="cpu",
        unsupported=needs_steps,
        rank=_rank_columns,
        knobs={"unroll": (8, 4, 16)},
        plan=_plan_columns,
    ),
)
