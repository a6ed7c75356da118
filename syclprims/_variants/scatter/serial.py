"""Scatters in which each work-item applies its updates in order, as scatter/tables.cl describes."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from syclprims._ir import dtypes, loops
from syclprims._ir.bag_problem import TABLE, TARGET
from syclprims._ir.loops import ceil_div
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Operand, Problem, Role
from syclprims._ir.scatter_problems import OLD, ScatterProblem, is_sparse
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.launching import RANKS, group_size, launch
from syclprims._variants.params import Divisor, Value
from syclprims._variants.variant import BEST, UNSUITED, Arena, Knobs, Steps, Variant

# A table of this size stays in a core's second-level cache.
_CACHED_BYTES = 512 << 10
_MOST_SPLIT_TABLE_BYTES = 4 << 20
# Each range reads all the indices, so more cores than this are better used by a sort.
_MOST_RANGES = 8
_LEAST_STRIP_BYTES, _MOST_STRIP = 256, 2048
# Sorting an entry costs about as much as a scattered update of this many bytes.
_SORTED_ROW_BYTES = 64
_VECTOR_COLUMNS, _MOST_LINES_AT_ONCE, _SHORT_LINE = 8, 4, 24
_FEW_GPU_ENTRIES, _MOST_GPU_ENTRIES = 32, 1 << 16


class _Layout(NamedTuple):
    """Tasks are `blocks` times `ranges` times `splits`. A direct one has no slots."""

    width: int
    blocks: int
    ranges: int
    splits: int
    is_direct: bool


def _float_sum(problem: ScatterProblem) -> str:
    """The typecode of the floats that are summed, if any are."""
    reduction = problem.combination.reduction
    if reduction and reduction.mode in ("sum", "mean") and reduction.value.kind in "fc":
        return reduction.value.char
    return ""


def _wide_type(problem: ScatterProblem, caps: DeviceCaps) -> str | None:
    """On a CPU, a double is quicker than a compensated float."""
    is_quick = caps.fp64 and not caps.is_gpu
    return {"f": "double", "F": "double2"}.get(_float_sum(problem)) if is_quick else None


def _slot_bytes(problem: ScatterProblem) -> int:
    """At least the size of a slot_t."""
    total = problem.reducer.size * (2 if _float_sum(problem) else 1)
    return max(total, 8) + max(min(total, 16), 8) if problem.combination.needs_size else total


def _strip_width(problem: ScatterProblem, slot_bytes: int) -> int:
    """The most lines that a CPU's task takes together. Strided ones share overheads or misses."""
    if problem.has_columns:
        least = _LEAST_STRIP_BYTES // problem.operands[TABLE].element.size
        return min(max(least, _CACHED_BYTES // (problem.row_count * slot_bytes)), _MOST_STRIP)
    if (steps := problem.row_count + problem.entry_count) <= _SHORT_LINE:
        return _MOST_STRIP // steps
    shares_slots = not (problem.combination.is_stepwise or problem.moves_indices(problem.lines[0]))
    misses = problem.row_count * slot_bytes > 2 * _CACHED_BYTES
    return _MOST_LINES_AT_ONCE if shares_slots and misses else 1


def _layout(problem: ScatterProblem, caps: DeviceCaps) -> _Layout:
    stepwise, rows = problem.combination.is_stepwise, problem.row_count
    if caps.is_gpu:
        return _Layout(1, problem.line_count, 1, 1, stepwise)

    cores = min(caps.compute_units, cpu.chunk_count(problem, caps))
    widest = _strip_width(problem, problem.dtype.itemsize if stepwise else _slot_bytes(problem))
    columns = problem.lines[0].extent if widest > 1 else 1
    width, strips = cpu.chunks(columns, max(1, columns // widest))
    blocks = problem.line_count // columns * strips
    if blocks >= 3 * cores or blocks % cores == 0:
        return _Layout(width, blocks, 1, 1, stepwise)
    is_small = rows * width * _slot_bytes(problem) <= _MOST_SPLIT_TABLE_BYTES
    if 2 * rows * cores <= problem.entry_count and (is_small or problem.has_own_columns):
        return _Layout(width, blocks, 1, cores, False)
    return _Layout(width, blocks, min(cores, rows), 1, stepwise)


def _unsupported(problem: ScatterProblem, caps: DeviceCaps) -> str | None:
    if not (problem.entry_count and problem.line_count and problem.row_count):
        return "there are no updates"
    if caps.is_gpu and not (
        problem.combination.is_stepwise and problem.entry_count <= _MOST_GPU_ENTRIES
    ):
        return f"on a GPU, needs at most {_MOST_GPU_ENTRIES} entries that can be applied one by one"
    return None


def _rank(problem: ScatterProblem, caps: DeviceCaps) -> int:
    rows, entries, size = problem.row_count, problem.entry_count, problem.dtype.itemsize
    if caps.is_gpu:
        is_small = problem.work_bytes <= _CACHED_BYTES
        return BEST if entries <= (_FEW_GPU_ENTRIES if is_small else 1) else UNSUITED
    layout, columns = _layout(problem, caps), problem.lines[0]
    has_rows = problem.has_columns and not problem.has_own_columns
    row_bytes = columns.extent * size if has_rows else 0
    is_wide = row_bytes >= 2 * _SORTED_ROW_BYTES and columns.strides[TABLE] == 1
    if layout.ranges > _MOST_RANGES or (is_wide and problem.work_bytes > _CACHED_BYTES):
        return UNSUITED
    if layout.is_direct:
        return BEST
    table_bytes = rows * layout.width * _slot_bytes(problem)
    if is_sparse(rows, entries):  # the tables' time follows the rows
        is_worth_it = row_bytes < _SORTED_ROW_BYTES and rows <= 8 * entries
        is_tiny = rows * problem.line_count * size <= _CACHED_BYTES // 16
        return BEST if is_tiny or (is_worth_it and not problem.is_in_place) else UNSUITED
    return BEST if table_bytes <= 2 * _CACHED_BYTES or row_bytes < _SORTED_ROW_BYTES else UNSUITED


def _has_unit_rows(problem: ScatterProblem) -> bool:
    (_, strides), *others = problem.rows
    return not others and strides[TARGET] == 1 and (not problem.has_old or strides[OLD] == 1)


def _launch(
    problem: ScatterProblem,
    caps: DeviceCaps,
    kernel: str,
    layout: _Layout,
    items: int,
    fields: Mapping[str, Value] = {},
    defines: Mapping[str, object] = {},
) -> Launch:
    """It adds what scatter/tables.cl describes."""
    has_columns, operands = layout.width > 1, len(problem.operands)
    columns = problem.lines[0] if has_columns else loops.unit_axis(operands)
    range_rows, wide = ceil_div(problem.row_count, layout.ranges), _wide_type(problem, caps)
    group = group_size(caps, 64) if caps.is_gpu else 1
    return launch(
        problem,
        caps,
        f"scatter/{kernel}",
        fields={
            "rows": loops.padded(problem.rows, RANKS, operands),
            "row_count": problem.row_count,
            "lines": loops.padded(problem.lines[has_columns:], RANKS, operands),
            "columns": columns,
            "strips": Divisor(ceil_div(columns.extent, layout.width)),
            "strip_width": layout.width,
            "ranges": Divisor(layout.ranges),
            "range_rows": range_rows,
            "splits": Divisor(layout.splits),
            "table_slots": range_rows * layout.width,
            "items": items,
            **fields,
        },
        groups=ceil_div(items, group),
        group=group,
        defines={
            "FP64": "" if wide else None,
            "WIDE_T": wide,
            "TWO_SUM": _float_sum(problem) in ("d", "D"),
            "DIRECT": layout.is_direct,
            "HAS_COLUMNS": has_columns,
            "WIDE_STRIPS": layout.width >= _VECTOR_COLUMNS and problem.has_columns,
            "HAS_RANGES": layout.ranges > 1,
            "UNIT_ROWS": _has_unit_rows(problem) and not (caps.is_gpu or has_columns),
            **defines,
        },
        access=access.scalar_access(columns if has_columns else problem.entries[0]),
        bits=None if caps.is_gpu else cpu.CPU_INDEX_BITS,
    )


def _copies_itself(problem: ScatterProblem, layout: _Layout, caps: DeviceCaps) -> bool:
    """A direct task copies its own part only if that then stays in the cache for its updates."""
    is_cached = problem.row_count * layout.width * problem.dtype.itemsize <= 2 * _CACHED_BYTES
    return not caps.is_gpu and is_cached and (layout.width > 1 or _has_unit_rows(problem))


def _plan(problem: ScatterProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    layout = _layout(problem, caps)
    copies: list[Problem] = []
    if not problem.covers or (layout.is_direct and not _copies_itself(problem, layout, caps)):
        copies, problem = problem.after_copy()
    range_rows, ranges = cpu.chunks(problem.row_count, layout.ranges)
    split_entries, splits = cpu.chunks(problem.entry_count, layout.splits)
    layout = layout._replace(ranges=ranges, splits=splits)
    tasks, slots = layout.blocks * ranges * splits, range_rows * layout.width
    table_bytes = slots * (problem.dtype.itemsize if layout.is_direct else _slot_bytes(problem))

    wanted = tasks if caps.is_gpu or splits > 1 else cpu.chunk_count(problem, caps)
    if not layout.is_direct and splits == 1:  # each work-item has a table
        wanted = min(wanted, max(caps.compute_units, _MOST_SPLIT_TABLE_BYTES // table_bytes))
    chunk, items = cpu.chunks(tasks, wanted)
    if not layout.is_direct:
        tables = Operand("tables", Role.BUFFER, scratch.add(items * table_bytes), dtypes.bits(1))
        problem = replace(problem, buffers=(*problem.buffers, tables))

    own_indices = layout.width > 1 and problem.moves_indices(problem.lines[0])
    is_scattered = ranges > 1 or table_bytes > 2 * _CACHED_BYTES
    fields: dict[str, Value] = {
        "entry_axes": loops.padded(problem.entries, RANKS, len(problem.operands)),
        "entries": problem.entry_count,
        "split_entries": split_entries,
        "tasks": tasks,
        "chunk": chunk,
    }
    defines = {
        "SPLIT": splits > 1,
        "COPIES": problem.copy is not None,
        "OWN_INDICES": own_indices,
        "FILTERS": is_scattered and not (caps.is_gpu or own_indices),
    }
    applying = _launch(problem, caps, "scatter_serial", layout, items, fields, defines)
    if splits == 1:
        return [*copies, applying]
    _, ranges = cpu.chunks(problem.row_count, ceil_div(table_bytes, _CACHED_BYTES // 4))
    merged, items = layout._replace(ranges=ranges), layout.blocks * ranges
    merging = _launch(problem, caps, "scatter_merge", merged, items, {"table_slots": slots})
    return [*copies, applying, merging]


VARIANTS: tuple[Variant[ScatterProblem], ...] = (
    Variant(
        name="scatter_serial",
        families=("scatter",),
        unsupported=_unsupported,
        rank=_rank,
        plan=_plan,
    ),
)
