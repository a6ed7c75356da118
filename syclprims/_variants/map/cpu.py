"""Maps, copies and gathers on CPUs."""

import math

from syclprims._ir import dtypes, loops
from syclprims._ir.loops import Nest
from syclprims._ir.problems import MapProblem, Role
from syclprims._ir.specs import MAX_ALIGNMENT, DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.cpu import CPU_INDEX_BITS, CPU_RANKS
from syclprims._variants.launching import launch
from syclprims._variants.map import tiling, widening
from syclprims._variants.variant import BEST, SUITED, UNSUITED, Knobs, Scratch, Steps, Variant

_CACHE_LINE = 64
# A table this small stays in the nearest caches, where prefetching only costs.
_CACHED_TABLE_BYTES = 256 << 10
_LEAST_SEGMENT_BYTES = 4096
# An output this large doesn't stay in the cache, so it is written with non-temporal stores.
_UNCACHED_BYTES = 16 << 20
_BLOCK_SIDE = 8
"""Of the squares that move_tiles_cpu transposes in registers."""


def _plan_runs(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    nest = loops.padded(problem.nest, CPU_RANKS, len(problem.operands))
    lanes = cpu.lane_count(caps, max(operand.element.size for operand in problem.operands))
    if nest[0].extent < lanes < loops.count(nest):  # every run would be a masked tail
        lanes = 1
    count = loops.count(nest)
    chunk, groups = cpu.chunks(count, cpu.chunk_count(problem, caps), _CACHE_LINE)
    return [
        launch(
            problem,
            caps,
            "map/map_runs_cpu",
            fields={"axes": nest, "count": count, "chunk": chunk},
            groups=groups,
            group=lanes,
            sub_group=lanes,
            access=access.scalar_access(nest[0]),
            bits=CPU_INDEX_BITS,
        )
    ]


def _streams_unsupported(problem: MapProblem, caps: DeviceCaps) -> str | None:
    flat = len(problem.nest) == 1 and problem.nest[0].strides[0] == 1
    if (
        flat
        and problem.having(Role.OUTPUT) == [0]
        and problem.operands[0].alignment == MAX_ALIGNMENT
    ):
        return None
    return f"needs one loop, and one contiguous output aligned to {MAX_ALIGNMENT} bytes"


def _rank_streams(problem: MapProblem, caps: DeviceCaps) -> int:
    target, *others = problem.operands
    reads_target = any(other.slot == target.slot for other in others)
    in_step = set(problem.nest[0].strides) <= {0, 1}
    large = problem.nest[0].extent * target.element.size >= _UNCACHED_BYTES
    return (
        BEST if problem.functors.is_plain and large and in_step and not reads_target else UNSUITED
    )


def _plan_streams(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    (axis,) = problem.nest
    chunk, groups = cpu.chunks(axis.extent, cpu.chunk_count(problem, caps), knobs["block"])
    return [
        launch(
            problem,
            caps,
            "map/map_streams_cpu",
            fields={"axis": axis, "chunk": chunk},
            groups=groups,
            group=1,
            defines={"TARGET": problem.operands[0].name, "BLOCK": knobs["block"]},
            access=access.scalar_access(axis),
            bits=CPU_INDEX_BITS,
        )
    ]


def _plan_rows(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    wanted = cpu.chunk_count(problem, caps)
    if (
        widening.widest_factor(problem) == problem.nest[0].extent
    ):  # the next axis may then be a splat
        problem = widening.widened(problem, problem.nest[0].extent)
    size, splat = problem.operands[widening.TARGET].element.size, widening.has_rows(problem, 0)
    if splat or widening.has_rows(problem):
        row_bytes, outer = problem.nest[0].extent * size, problem.nest[1:]
    else:
        row_bytes, outer = size, problem.nest
    nest = loops.padded(outer, CPU_RANKS, len(problem.operands))
    vector_bytes = min(loops.floor_power_of_two(row_bytes), caps.vector_bytes, MAX_ALIGNMENT)

    rows = loops.count(nest)
    chunk, blocks = cpu.chunks(rows, wanted)
    segment, _ = cpu.chunks(row_bytes, max(1, wanted // blocks), _LEAST_SEGMENT_BYTES)
    table_bytes = sum(axis.extent * abs(axis.stride) for axis in problem.table_axes) * size
    return [
        launch(
            problem,
            caps,
            "map/move_rows_cpu",
            fields={
                "axes": nest,
                "rows": rows,
                "chunk": chunk,
                "row_bytes": row_bytes,
                "segment_bytes": segment,
                "next_table_rate": (table_bytes << 8) // nest[0].extent,
            },
            groups=(max(1, row_bytes // segment), blocks),
            group=1,
            defines={
                "VECTOR_T": dtypes.bits(vector_bytes).ctype,
                "ONE_VECTOR": row_bytes == size,
                "SPLAT": splat,
                "GATHERS": bool(problem.table_axes),
                "NON_TEMPORAL": bool(knobs["stream"])
                and _bypasses_cache(problem, row_bytes, vector_bytes),
                "NEXT_TABLE_EVERY": _next_table_period(problem, nest, table_bytes),
                "AHEAD": _rows_ahead(row_bytes, knobs) if table_bytes > _CACHED_TABLE_BYTES else 0,
            },
            bits=CPU_INDEX_BITS,
        )
    ]


def _bypasses_cache(problem: MapProblem, row_bytes: int, vector_bytes: int) -> bool:
    """Whether the target is too large to stay in cache, and is written as whole aligned lines."""
    target = problem.operands[widening.TARGET]
    steps = [axis.strides[widening.TARGET] for axis in problem.nest]
    dense = steps == [loops.count(problem.nest[:k]) for k in range(len(steps))]
    aligned = (
        vector_bytes >= access.VECTOR_BYTES
        and math.gcd(row_bytes, target.alignment) % vector_bytes == 0
    )
    return dense and aligned and loops.count(problem.nest) * target.element.size >= _UNCACHED_BYTES


def _next_table_period(problem: MapProblem, nest: Nest, table_bytes: int) -> int:
    """Rows for each prefetch if every run reads most of a small table of its own, or else 0."""
    own_tables = nest[1].strides[widening.SOURCE] and not nest[0].strides[widening.SOURCE]
    forward = all(axis.stride > 0 for axis in problem.table_axes)
    rows_for_each_line = nest[0].extent * _CACHE_LINE // max(table_bytes, 1)
    if not (own_tables and forward and 0 < table_bytes <= _CACHED_TABLE_BYTES):
        return 0
    return 4 if rows_for_each_line >= 4 else min(rows_for_each_line, 1)


def _rows_ahead(row_bytes: int, knobs: Knobs) -> int:
    return knobs["ahead"] * (4 if row_bytes <= _CACHE_LINE else 1)


def _tiles_unsupported(problem: MapProblem, caps: DeviceCaps) -> str | None:
    if problem.operands[widening.TARGET].element.size > 8:
        return "needs elements of at most 8 bytes"
    if problem.nest[0].strides[widening.TARGET] != 1:
        return "needs contiguous output rows"
    if tiling.shorter_side(problem) < _BLOCK_SIDE:
        return f"needs {_BLOCK_SIDE} elements along both transposed axes"
    return None


def _plan_tiles(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    side = knobs["side"]
    tiles = tiling.tiling(problem, side, lambda extent: max(1, extent // side))
    chunk, groups = cpu.chunks(tiles.tile_count, cpu.chunk_count(problem, caps))
    return [
        launch(
            problem,
            caps,
            "map/move_tiles_cpu",
            fields=tiles._asdict() | {"chunk": chunk},
            groups=groups,
            group=1,
            defines={
                "TILE": side,
                "ROW_T": f"{problem.operands[widening.TARGET].element.ctype}{_BLOCK_SIDE}",
            },
            bits=CPU_INDEX_BITS,
        )
    ]


VARIANTS: tuple[Variant[MapProblem], ...] = (
    Variant(
        name="move_tiles_cpu",
        families=("copy",),
        layouts=("transposed",),
        device="cpu",
        unsupported=_tiles_unsupported,
        rank=lambda *_: BEST,
        knobs={"side": (64, 32, 128)},
        plan=_plan_tiles,
    ),
    Variant(
        name="move_rows_cpu",
        families=widening.MOVES,
        device="cpu",
        knobs={"ahead": (12, 6, 24), "stream": (1, 0)},
        plan=_plan_rows,
    ),
    Variant(
        name="map_runs_cpu",
        families=(*widening.MOVES, "map"),
        device="cpu",
        rank=lambda problem, _: SUITED if problem.family == "map" else UNSUITED,
        plan=_plan_runs,
    ),
    Variant(
        name="map_streams_cpu",
        families=("map",),
        device="cpu",
        unsupported=_streams_unsupported,
        rank=_rank_streams,
        knobs={"block": (64, 32, 256)},
        plan=_plan_streams,
    ),
)
