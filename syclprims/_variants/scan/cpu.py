"""Scans: the general kernel, and a CPU's for rows and for columns."""

from syclprims._ir import loops
from syclprims._ir.axis_problems import SOURCE, ScanProblem
from syclprims._ir.loops import ceil_div
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.launching import RANKS, group_size
from syclprims._variants.params import Divisor, Value
from syclprims._variants.scan.splits import RowSplits, launches
from syclprims._variants.variant import GENERAL, SUITED, UNSUITED, Arena, Knobs, Steps, Variant
from syclprims._variants.work_limits import least_parts

_LEAST_SPLIT_STEPS = 256
# Interleaved rows are walked one after another, so a split of them all should stay in the cache.
_CACHED_BYTES = 128 << 10
_ROW_LANES, _STRIP = 8, 1024
# A strip of fewer bytes would make short runs through memory.
_LEAST_STRIP_BYTES = 1024


def _fields(problem: ScanProblem, splits: RowSplits) -> dict[str, Value]:
    return {
        "rows": loops.padded(problem.rows, RANKS, len(problem.operands)),
        "along": loops.padded(problem.along, RANKS, len(problem.operands)),
        "row_count": problem.row_count,
        "length": problem.length,
        "split_steps": splits.steps,
        "splits": Divisor(splits.number),
    }


def _cpu_splits(problem: ScanProblem, caps: DeviceCaps, tasks: int) -> int:
    """Splitting reads the source twice, so it is done only if cores would be idle."""
    chunks = cpu.chunk_count(problem, caps)
    return chunks // tasks if 2 * tasks <= min(caps.compute_units, chunks) else 1


def _plan_general(problem: ScanProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    rows, inner = problem.row_count, problem.inner_rows
    if caps.is_gpu:
        wanted = caps.resident_items // rows
    else:
        interleaved = problem.work_bytes // rows * inner if inner > 1 else 0
        wanted = max(_cpu_splits(problem, caps, rows), interleaved // _CACHED_BYTES)
    needed = least_parts(problem, caps, problem.length)
    splits = RowSplits.of(problem, wanted, _LEAST_SPLIT_STEPS, needed)
    tasks, group = rows * splits.number, group_size(caps, 64) if caps.is_gpu else 1
    chunk, items = (1, tasks) if caps.is_gpu else cpu.chunks(tasks, cpu.chunk_count(problem, caps))
    fields: dict[str, Value] = {
        "inner": Divisor(inner),
        "tasks": tasks,
        "chunk": chunk,
        "items": items,
    }
    return launches(
        problem,
        caps,
        "scan/scan_general",
        splits,
        scratch,
        fields=_fields(problem, splits) | fields,
        groups=ceil_div(items, group),
        group=group,
        access=access.scalar_access(problem.along[0]),
        bits=None if caps.is_gpu else cpu.CPU_INDEX_BITS,
    )


def _needs_real_run(problem: ScanProblem, caps: DeviceCaps) -> str | None:
    if problem.functors.map.result.children[0].dtype.kind == "c":
        return "needs real numbers"
    return None if len(problem.along) == 1 else "needs axes that merge into one"


def _plan_rows(problem: ScanProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    rows = problem.row_count
    splits = RowSplits.of(problem, _cpu_splits(problem, caps, rows), _LEAST_SPLIT_STEPS)
    chunk, groups = cpu.chunks(rows * splits.number, cpu.chunk_count(problem, caps))
    fields = _fields(problem, splits) | {"tasks": rows * splits.number, "chunk": chunk}
    return launches(
        problem,
        caps,
        "scan/scan_rows_cpu",
        splits,
        scratch,
        fields=fields,
        groups=groups,
        group=1,
        access=access.scalar_access(problem.along[0]),
        bits=cpu.CPU_INDEX_BITS,
    )


def _needs_lanes(problem: ScanProblem, caps: DeviceCaps) -> str | None:
    enough = problem.rows[0].extent >= cpu.LEAST_LANES
    return None if enough else f"needs {cpu.LEAST_LANES} adjacent rows"


def _plan_columns(problem: ScanProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    axis, size = problem.rows[0], problem.operands[SOURCE].element.size
    lanes = min(cpu.lane_count(caps, problem.reducer.size), loops.floor_power_of_two(axis.extent))
    runs = problem.row_count // axis.extent
    sharing = min(ceil_div(caps.compute_units, runs), axis.extent * size // _LEAST_STRIP_BYTES)
    strip_rows, run_strips = cpu.chunks(
        axis.extent, max(sharing, ceil_div(axis.extent, _STRIP)), lanes
    )
    splits = RowSplits.of(
        problem, _cpu_splits(problem, caps, runs * run_strips), _LEAST_SPLIT_STEPS
    )
    tasks = runs * run_strips * splits.number
    chunk, groups = cpu.chunks(tasks, cpu.chunk_count(problem, caps))
    fields: dict[str, Value] = {"strip_rows": strip_rows, "run_strips": Divisor(run_strips)}
    return launches(
        problem,
        caps,
        "scan/scan_columns_cpu",
        splits,
        scratch,
        fields=_fields(problem, splits) | fields | {"tasks": tasks, "chunk": chunk},
        groups=groups,
        group=lanes,
        sub_group=lanes,
        defines={"STRIP": _STRIP},
        access=access.scalar_access(axis),
        bits=cpu.CPU_INDEX_BITS,
    )


VARIANTS: tuple[Variant[ScanProblem], ...] = (
    Variant(
        name="scan_rows_cpu",
        families=("scan",),
        layouts=("contiguous",),
        axes=("inner", "all"),
        device="cpu",
        unsupported=_needs_real_run,
        rank=lambda problem, caps: SUITED if problem.length >= _ROW_LANES else UNSUITED,
        plan=_plan_rows,
    ),
    Variant(
        name="scan_columns_cpu",
        families=("scan",),
        axes=("outer",),
        device="cpu",
        unsupported=_needs_lanes,
        plan=_plan_columns,
    ),
    Variant(name="scan_general", families=("scan",), rank=lambda *_: GENERAL, plan=_plan_general),
)
