"""Copies and gathers on CPUs, row by row."""

import math

from syclprims._ir import dtypes, loops
from syclprims._ir.loops import Nest
from syclprims._ir.problems import MapProblem
from syclprims._ir.specs import MAX_ALIGNMENT, DeviceCaps
from syclprims._ir.symbols import gcd
from syclprims._variants import access, cpu
from syclprims._variants.cpu import CACHE_LINE, CPU_INDEX_BITS, CPU_RANKS
from syclprims._variants.launching import launch
from syclprims._variants.map import widening
from syclprims._variants.map.widening import SOURCE, TARGET
from syclprims._variants.variant import Arena, Knobs, Steps, Variant

# A table this small stays in the nearest caches, where prefetching only costs.
_CACHED_TABLE_BYTES = 256 << 10
# What is read again within this many bytes still comes from a cache.
_REUSE_BYTES = 2 << 20
_LEAST_SEGMENT_BYTES = 4096
# In a row this long, the partial lines at its ends are a small part.
LONG_ROW_BYTES = 2048
_BUFFER_BYTES = 4096
_LEAST_BULK_BYTES = 8 << 10
# Past this many bytes of a row, the hardware prefetcher takes over.
_MOST_PREFETCHED_BYTES = 512
_LEAST_AHEAD = 12


def rows_of(problem: MapProblem) -> tuple[MapProblem, int, Nest]:
    """The problem with its elements widened, the bytes in a row, and the nest of rows."""
    factor = widening.widest_factor(problem)
    if factor == problem.nest[0].extent:  # the next axis may be a splat
        problem = widening.widened(problem, factor)
    size = problem.operands[TARGET].element.size
    if widening.has_rows(problem) or widening.has_rows(problem, source_stride=0):
        return problem, problem.nest[0].extent * size, problem.nest[1:]
    return problem, size, problem.nest


def _plan(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    wanted = cpu.chunk_count(problem, caps)
    problem, row_bytes, outer = rows_of(problem)
    size, splat = problem.operands[TARGET].element.size, widening.has_rows(problem, 0)
    vector_bytes = loops.floor_power_of_two(min(row_bytes, MAX_ALIGNMENT))
    stores = _stores(problem, row_bytes, vector_bytes) if knobs["stream"] else "CACHED"

    rows, segments = loops.count(outer), loops.ceil_div(wanted, loops.count(outer))
    if row_bytes >= LONG_ROW_BYTES and not splat:
        outer, window = _ordered_for_reuse(problem, outer, row_bytes)
        segments = max(segments, window // _REUSE_BYTES)
    segment, _ = cpu.chunks(row_bytes, segments, _LEAST_SEGMENT_BYTES)
    segments = max(1, row_bytes // segment)
    batch = max(1, _BUFFER_BYTES // row_bytes)
    chunk, blocks = cpu.chunks(rows, loops.ceil_div(wanted, segments))

    nest = loops.padded(outer, CPU_RANKS, len(problem.operands))
    table_bytes = sum([axis.extent * abs(axis.stride) for axis in problem.table_axes]) * size
    ahead_axis, ahead = _prefetching(problem, nest, row_bytes, table_bytes, knobs["ahead"])
    return [
        launch(
            problem,
            caps,
            "map/move_rows_cpu",
            fields={
                "axes": nest,
                "rows": rows,
                "chunk": chunk,
                "batch": batch,
                "ahead": ahead,
                "row_bytes": row_bytes,
                "segment_bytes": segment,
                "next_table_rate": (table_bytes << 8) // nest[0].extent,
            },
            groups=(blocks, segments),
            group=1,
            defines={
                "VECTOR_T": dtypes.bits(vector_bytes).ctype,
                "ONE_VECTOR": row_bytes == size,
                "SPLAT": splat,
                "GATHERS": bool(problem.table_axes),
                "STORES": stores,
                "BUFFER_BYTES": _BUFFER_BYTES,
                "NEXT_TABLE": _next_table_period(problem, nest, table_bytes),
                "AHEAD_AXIS": ahead_axis,
                "MOST_PREFETCHED": _MOST_PREFETCHED_BYTES,
            },
            bits=CPU_INDEX_BITS,
        )
    ]


def _stores(problem: MapProblem, row_bytes: int, vector_bytes: int) -> str:
    """The STORES of move_rows_cpu.cl."""
    target = problem.operands[TARGET]
    if loops.count(problem.nest) * target.element.size < cpu.NON_TEMPORAL_BYTES:
        return "BULK" if row_bytes >= _LEAST_BULK_BYTES and widening.has_rows(problem) else "CACHED"
    if row_bytes >= LONG_ROW_BYTES:
        return "LONG"
    if loops.contiguous_rank(problem.nest, TARGET) < len(problem.nest):
        return "CACHED"
    aligned = gcd(row_bytes, target.alignment) % vector_bytes == 0
    if aligned and vector_bytes >= access.VECTOR_BYTES:
        return "ALIGNED"
    return "BUFFERED" if row_bytes > target.element.size else "CACHED"


def _ordered_for_reuse(problem: MapProblem, outer: Nest, row_bytes: int) -> tuple[Nest, int]:
    """The nest of long rows, and the bytes that are read between two reads of the same one.

    Where that is more than a cache holds, each work-item takes only a segment of every row.
    """
    if problem.table_axes:
        table_rows = math.prod([axis.extent for axis in problem.table_axes])
        repeats = bool(outer) and 2 * outer[0].extent >= table_rows
        return outer, min(table_rows, outer[0].extent) * row_bytes * 2 if repeats else 0
    if all(axis.strides[SOURCE] for axis in outer):
        return outer, 0
    if loops.footprint(outer, SOURCE) * row_bytes > _REUSE_BYTES:
        outer = tuple(sorted(outer, key=lambda axis: axis.strides[SOURCE] != 0))
    return outer, 32 * row_bytes


def _prefetching(
    problem: MapProblem, nest: Nest, row_bytes: int, table_bytes: int, kilobytes: int
) -> tuple[int | None, int]:
    """AHEAD_AXIS and `p.ahead`. The hardware follows neither indices nor long strides."""
    size, (run, runs, *_) = problem.operands[SOURCE].element.size, nest
    is_large = loops.reach(nest, SOURCE) * size > _REUSE_BYTES and row_bytes < LONG_ROW_BYTES
    if table_bytes <= _CACHED_TABLE_BYTES:
        if not is_large:
            return None, 0
        picks_alike = runs.strides[SOURCE] and not any(runs.strides[SOURCE + 1 :])
        if table_bytes and picks_alike:
            return 1, 1 if run.extent >= _LEAST_AHEAD * (4 if row_bytes <= CACHE_LINE else 1) else 4
        if abs(run.strides[SOURCE]) * size <= row_bytes + 2 * CACHE_LINE:
            return None, 0
    # The first rows of each run get no prefetch.
    ahead = cpu.rows_ahead(min(row_bytes, _MOST_PREFETCHED_BYTES), kilobytes)
    return 0, min(ahead, max(_LEAST_AHEAD, run.extent // 8))


def _next_table_period(problem: MapProblem, nest: Nest, table_bytes: int) -> int:
    """Rows for each prefetch if every run reads most of a small table of its own, or else 0."""
    own_tables = nest[1].strides[SOURCE] and not nest[0].strides[SOURCE]
    forward = all(axis.stride > 0 for axis in problem.table_axes)
    rows_for_each_line = nest[0].extent * CACHE_LINE // max(table_bytes, 1)
    if not (own_tables and forward and 0 < table_bytes <= _CACHED_TABLE_BYTES):
        return 0
    return 4 if rows_for_each_line >= 4 else min(rows_for_each_line, 1)


VARIANTS: tuple[Variant[MapProblem], ...] = (
    Variant(
        name="move_rows_cpu",
        families=widening.MOVES,
        device="cpu",
        knobs={"ahead": (12, 6, 24), "stream": (1, 0)},
        plan=_plan,
    ),
)
