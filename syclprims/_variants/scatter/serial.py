"""Scatters in which each work-item applies its updates in order, as scatter/tables.cl describes."""

from dataclasses import replace
from typing import NamedTuple

from syclprims._ir import dtypes, loops
from syclprims._ir.bag_problem import TABLE, TARGET
from syclprims._ir.loops import Axis, ceil_div
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Operand, Problem, Role
from syclprims._ir.scatter_problems import OLD, ScatterProblem, is_sparse
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.launching import RANKS, group_size, launch
from syclprims._variants.params import Divisor, Value
from syclprims._variants.variant import BEST, UNSUITED, Knobs, Scratch, Steps, Variant

# A table of this size stays in a core's second-level cache.
_CACHED_BYTES = 512 << 10
_MOST_SPLIT_TABLE_BYTES = 4 << 20
# Each range reads all the indices, so more cores than this are better used by a sort.
_MOST_RANGES = 8
_LEAST_STRIP_BYTES, _MOST_STRIP = 256, 2048
# Sorting an entry costs about as much as a scattered update of this many bytes.
_SORTED_ROW_BYTES = 64
_VECTOR_COLUMNS, _MOST_STREAMS, _SHORT_LINE = 8, 4, 24
_MOST_GPU_ENTRIES = 1 << 16
_MOST_GPU_TABLE_BYTES = 256 << 20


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
    """The most lines that a CPU's task takes together. Strided ones share lookups or overheads."""
    if problem.has_columns:
        least = _LEAST_STRIP_BYTES // problem.operands[TABLE].element.size
        return min(max(least, _CACHED_BYTES // (problem.row_count * slot_bytes)), _MOST_STRIP)
    if (steps := problem.row_count + problem.entry_count) <= _SHORT_LINE:
        return _MOST_STRIP // steps
    shares_slots = not (problem.combination.is_stepwise or problem.moves_indices(problem.lines[0]))
    return _MOST_STREAMS if shares_slots else 1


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
    is_long = max(problem.entry_count, problem.row_count) > _MOST_GPU_ENTRIES
    return (
        f"needs at most {_MOST_GPU_ENTRIES} entries and rows on a GPU"
        if caps.is_gpu and is_long
        else None
    )


def _rank(problem: ScatterProblem, caps: DeviceCaps) -> int:
    layout, rows, entries = _layout(problem, caps), problem.row_count, problem.entry_count
    slice_bytes = problem.slice_size * problem.dtype.itemsize
    if caps.is_gpu:
        fills = 8 * problem.line_count >= caps.resident_items or entries * rows <= 1
        suits = (fills and problem.slice_size == 1) or (entries == 1 and layout.is_direct)
        return BEST if suits and (layout.is_direct or not is_sparse(rows, entries)) else UNSUITED
    table_bytes = rows * layout.width * _slot_bytes(problem)
    if layout.ranges > _MOST_RANGES:
        return UNSUITED
    columns = problem.lines[0]
    has_rows = problem.has_columns and not problem.has_own_columns and columns.strides[TABLE] == 1
    is_wide = has_rows and columns.extent * problem.dtype.itemsize >= 2 * _SORTED_ROW_BYTES
    if is_wide and problem.streamed_bytes > _CACHED_BYTES:
        return UNSUITED
    if layout.is_direct:
        return BEST
    if (
        problem.is_in_place
        and is_sparse(rows, entries)
        and rows * slice_bytes > _CACHED_BYTES // 16
    ):
        return UNSUITED
    is_narrow = (
        not problem.has_columns
        or problem.has_own_columns
        or layout.width * problem.dtype.itemsize < _SORTED_ROW_BYTES
    )
    is_cached = table_bytes <= 2 * _CACHED_BYTES and not is_sparse(rows, entries)
    return BEST if is_cached or (is_narrow and rows <= 8 * entries) else UNSUITED


def _has_unit_rows(problem: ScatterProblem) -> bool:
    (_, strides), *others = problem.rows
    return not others and strides[TARGET] == 1 and (not problem.has_old or strides[OLD] == 1)


def _plan(problem: ScatterProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    layout = _layout(problem, caps)
    copies: list[Problem] = []
    is_cached = problem.row_count * layout.width * problem.dtype.itemsize <= 2 * _CACHED_BYTES
    is_fine = layout.width > 1 or _has_unit_rows(problem)
    if not problem.covers or (layout.is_direct and (caps.is_gpu or not (is_cached and is_fine))):
        copies, problem = problem.after_copy()
    range_rows, ranges = cpu.chunks(problem.row_count, layout.ranges)
    split_entries, splits = cpu.chunks(problem.entry_count, layout.splits)
    tasks, table_slots = layout.blocks * ranges * splits, range_rows * layout.width
    table_bytes = table_slots * (
        problem.dtype.itemsize if layout.is_direct else _slot_bytes(problem)
    )
    if caps.is_gpu:
        wanted = tasks if layout.is_direct else max(1, _MOST_GPU_TABLE_BYTES // table_bytes)
    elif table_bytes > _CACHED_BYTES // 4 and not layout.is_direct:  # each work-item has a table
        wanted = caps.compute_units
    else:
        wanted = cpu.chunk_count(problem, caps)
    chunk, items = cpu.chunks(tasks, tasks if splits > 1 else wanted)
    if not layout.is_direct:
        tables = Operand("tables", Role.BUFFER, scratch.add(items * table_bytes), dtypes.bits(1))
        problem = replace(problem, buffers=(*problem.buffers, tables))

    has_columns, operands = layout.width > 1, len(problem.operands)
    columns = problem.lines[0] if has_columns else loops.unit_axis(operands)
    own_indices, wide = has_columns and problem.moves_indices(columns), _wide_type(problem, caps)
    fields: dict[str, Value] = {
        "rows": loops.padded(problem.rows, RANKS, operands),
        "row_count": problem.row_count,
        "lines": loops.padded(problem.lines[has_columns:], RANKS, operands),
        "columns": columns,
        "strips": Divisor(ceil_div(columns.extent, layout.width)),
        "strip_width": layout.width,
        "splits": Divisor(splits),
        "tables": items,
        "table_slots": table_slots,
    }
    defines = {
        "FP64": "" if wide else None,
        "WIDE_T": wide,
        "TWO_SUM": _float_sum(problem) in ("d", "D"),
        "HAS_COLUMNS": has_columns,
        "WIDE_STRIPS": layout.width >= _VECTOR_COLUMNS and problem.has_columns,
        "UNIT_ROWS": _has_unit_rows(problem) and not (caps.is_gpu or has_columns),
        "INTERLEAVED": caps.is_gpu,
        "DIRECT": layout.is_direct,
    }

    def launch_of(
        kernel: str, inner: Axis, items: int, more: dict[str, Value], **flags: bool
    ) -> Launch:
        group = group_size(caps, 64) if caps.is_gpu else 1
        is_narrow = caps.is_gpu and items * table_slots < 2**30
        return launch(
            problem,
            caps,
            f"scatter/{kernel}",
            fields=fields | more | {"items": items},
            groups=ceil_div(items, group),
            group=group,
            defines=defines | flags,
            access=access.scalar_access(inner),
            bits=None if is_narrow else cpu.CPU_INDEX_BITS,
        )

    applying = launch_of(
        "scatter_serial",
        columns if has_columns else problem.entries[0],
        items,
        {
            "ranges": Divisor(ranges),
            "range_rows": range_rows,
            "entry_axes": loops.padded(problem.entries, RANKS, operands),
            "entries": problem.entry_count,
            "split_entries": split_entries,
            "tasks": tasks,
            "chunk": chunk,
        },
        SPLIT=splits > 1,
        HAS_RANGES=ranges > 1,
        COPIES=problem.copy is not None,
        OWN_INDICES=own_indices,
        FILTERS=not (caps.is_gpu or own_indices)
        and (ranges > 1 or table_bytes > 2 * _CACHED_BYTES),
    )
    if splits == 1:
        return [*copies, applying]
    range_rows, ranges = cpu.chunks(problem.row_count, ceil_div(table_bytes, _CACHED_BYTES // 4))
    more: dict[str, Value] = {"ranges": Divisor(ranges), "range_rows": range_rows}
    return [
        *copies,
        applying,
        launch_of("scatter_merge", columns, layout.blocks * ranges, more, HAS_RANGES=True),
    ]


VARIANTS: tuple[Variant[ScatterProblem], ...] = (
    Variant(
        name="scatter_serial",
        families=("scatter",),
        unsupported=_unsupported,
        rank=_rank,
        plan=_plan,
    ),
)
