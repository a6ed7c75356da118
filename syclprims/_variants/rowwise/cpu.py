"""Rowwise problems on CPUs."""

from syclprims._ir import loops
from syclprims._ir.axis_problems import SOURCE, RowwiseProblem
from syclprims._ir.loops import ceil_div
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.launching import RANKS, launch
from syclprims._variants.params import Divisor
from syclprims._variants.variant import BEST, SUITED, UNSUITED, Arena, Knobs, Steps, Variant

# This much stays in a core's second-level cache, beside the source and the target.
_MOST_HELD_BYTES = 128 << 10
# And this much in its first.
_STRIP_BYTES = 8 << 10
_STRIP_ROWS = 64
# A longer row may have left the cache by the time that it is read again.
_MOST_REREAD_BYTES = 1 << 20
_MOST_REGISTERS = 4


def _slots(problem: RowwiseProblem, caps: DeviceCaps) -> int:
    held = problem.passes.real.itemsize * problem.passes.held_values
    return min(_MOST_HELD_BYTES, caps.local_bytes // 2) // held


def _lanes(problem: RowwiseProblem, caps: DeviceCaps, extent: int) -> int:
    """Arithmetic is much of the time, so the widest vectors pay."""
    widest = min(caps.vector_bytes // problem.passes.real.itemsize, caps.max_group_size)
    lanes = loops.floor_power_of_two(min(max(widest, cpu.LEAST_LANES), extent))
    return lanes if lanes >= cpu.LEAST_LANES else 1


def _fills_the_cores(tasks: int, problem: RowwiseProblem, caps: DeviceCaps) -> bool:
    return tasks >= min(2 * caps.compute_units, cpu.chunk_count(problem, caps))


def _needs_one_run(problem: RowwiseProblem, caps: DeviceCaps) -> str | None:
    return None if len(problem.along) == 1 else "needs axes that merge into one"


def _rank_rows(problem: RowwiseProblem, caps: DeviceCaps) -> int:
    is_cached = problem.length * problem.operands[SOURCE].element.size <= _MOST_REREAD_BYTES
    has_lanes = problem.length >= 2 * cpu.LEAST_LANES
    suits = is_cached and has_lanes and _fills_the_cores(problem.row_count, problem, caps)
    return BEST if suits else UNSUITED


def _plan_rows(problem: RowwiseProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    (along,), slots = problem.along, _slots(problem, caps)
    lanes = _lanes(problem, caps, along.extent)
    row_slots = ceil_div(along.extent, lanes) * lanes
    strip_slots = min(slots, _STRIP_BYTES // problem.passes.real.itemsize)
    strip_rows = max(1, min(strip_slots // row_slots, _STRIP_ROWS))
    chunk, groups = cpu.chunks(problem.row_count, cpu.chunk_count(problem, caps), strip_rows)
    return [
        launch(
            problem,
            caps,
            "rowwise/rowwise_rows_cpu",
            fields={
                "rows": loops.padded(problem.rows, RANKS, len(problem.operands)),
                "row_count": problem.row_count,
                "along": along,
                "strip_rows": strip_rows,
                "chunk": chunk,
                "ahead": strip_rows * problem.rows[0].strides[SOURCE],
            },
            groups=groups,
            group=lanes,
            sub_group=lanes,
            defines={"SLOTS": slots, "HOLDS": row_slots <= slots, "STRIP": _STRIP_ROWS},
            access=access.scalar_access(along),
            bits=cpu.CPU_INDEX_BITS,
        )
    ]


def _lane_axis(problem: RowwiseProblem, caps: DeviceCaps) -> int:
    """The finest axis that is long enough to fill the lanes, or else the longest."""
    lanes = cpu.lane_count(caps, problem.passes.real.itemsize)
    enough = cpu.LEAST_LANES if problem.inner_rows > 1 else lanes
    extents = [min(axis.extent, enough) for axis in problem.rows]
    return extents.index(max(extents))


def _rank_columns(problem: RowwiseProblem, caps: DeviceCaps) -> int:
    lanes = _lanes(problem, caps, problem.rows[_lane_axis(problem, caps)].extent)
    fits = problem.length * lanes <= _slots(problem, caps)
    suits = fits and lanes > 1 and _fills_the_cores(problem.row_count // lanes, problem, caps)
    return SUITED if suits else UNSUITED


def _plan_columns(problem: RowwiseProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    number, slots = _lane_axis(problem, caps), _slots(problem, caps)
    axis, inner, outer = problem.rows[number], problem.rows[:number], problem.rows[number + 1 :]
    lanes = _lanes(problem, caps, axis.extent)
    wanted = _MOST_REGISTERS * lanes if axis.strides[SOURCE] == 1 else lanes
    fitting = min(wanted, axis.extent, slots // problem.length)
    registers = loops.floor_power_of_two(fitting // lanes)
    width = registers * lanes
    blocks = ceil_div(axis.extent, width)
    items = problem.row_count // axis.extent * blocks
    chunk, groups = cpu.chunks(items, cpu.chunk_count(problem, caps))
    return [
        launch(
            problem,
            caps,
            "rowwise/rowwise_columns_cpu",
            fields={
                "lanes": axis,
                "others": loops.padded(inner + outer, RANKS, len(problem.operands)),
                "inner": Divisor(loops.count(inner)),
                "blocks": Divisor(blocks),
                "items": items,
                "chunk": chunk,
                "along": loops.padded(problem.along, RANKS, len(problem.operands)),
                "length": problem.length,
                "ahead": width * axis.strides[SOURCE],
            },
            groups=groups,
            group=lanes,
            sub_group=lanes,
            defines={
                "SLOTS": slots,
                "HOLDS": problem.length * width <= slots,
                "REGISTERS": registers,
            },
            access=access.scalar_access(axis),
            bits=cpu.CPU_INDEX_BITS,
        )
    ]


VARIANTS: tuple[Variant[RowwiseProblem], ...] = (
    Variant(
        name="rowwise_rows_cpu",
        families=("rowwise",),
        axes=("inner", "all"),
        device="cpu",
        unsupported=_needs_one_run,
        rank=_rank_rows,
        plan=_plan_rows,
    ),
    Variant(
        name="rowwise_columns_cpu",
        families=("rowwise",),
        device="cpu",
        rank=_rank_columns,
        plan=_plan_columns,
    ),
)
