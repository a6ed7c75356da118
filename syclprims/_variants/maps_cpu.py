"""Maps, copies and gathers on CPUs."""

import math

from syclprims._core import dtypes, loops
from syclprims._core.loops import Nest
from syclprims._core.problems import MapProblem, Role
from syclprims._core.specs import MAX_ALIGNMENT, DeviceCaps
from syclprims._variants import access, cpu, tiling, words
from syclprims._variants.cpu import CPU_INDEX_BITS, CPU_RANKS
from syclprims._variants.launching import launch
from syclprims._variants.variant import BEST, SUITED, UNSUITED, Knobs, Pass, Variant

_CACHE_LINE = 64
# A table this small stays in the nearest caches, where prefetching only costs.
_CACHED_TABLE_BYTES = 256 << 10
_LEAST_SEGMENT_BYTES = 4096
_STREAMED_BYTES = 16 << 20
_BLOCK_SIDE = 8
"""Of the squares that move_tiles_cpu turns in registers."""


def _plan_runs(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    nest = loops.padded(problem.nest, CPU_RANKS, len(problem.operands))
    lanes = cpu.lane_count(caps, max(operand.element.size for operand in problem.operands))
    if nest[0].extent < lanes < loops.count(nest):  # every run would be a masked tail
        lanes = 1
    count = loops.count(nest)
    piece, groups = cpu.pieces(count, cpu.piece_count(problem, caps), _CACHE_LINE)
    return Pass(
        launch(
            problem,
            caps,
            "map_runs_cpu",
            fields=[nest, count, piece],
            groups=groups,
            group=lanes,
            sub_group=lanes,
            defines={"RANK": len(nest)},
            access=access.stride_classes(nest[0]),
            bits=CPU_INDEX_BITS,
        )
    )


def _streams_objection(problem: MapProblem, caps: DeviceCaps) -> str | None:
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
    large = problem.nest[0].extent * target.element.size >= _STREAMED_BYTES
    return BEST if problem.plain_arithmetic and large and in_step and not reads_target else UNSUITED


def _plan_streams(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    (axis,) = problem.nest
    piece, groups = cpu.pieces(axis.extent, cpu.piece_count(problem, caps), knobs["block"])
    return Pass(
        launch(
            problem,
            caps,
            "map_streams_cpu",
            fields=[axis, piece],
            groups=groups,
            group=1,
            defines={"TARGET": problem.operands[0].name, "BLOCK": knobs["block"]},
            access=access.stride_classes(axis),
            bits=CPU_INDEX_BITS,
        )
    )


def _plan_rows(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    wanted = cpu.piece_count(problem, caps)
    if words.word_factor(problem) == problem.nest[0].extent:  # the next axis may then be a splat
        problem = words.in_words(problem, problem.nest[0].extent)
    size, splat = problem.operands[words.TARGET].element.size, words.has_rows(problem, 0)
    if splat or words.has_rows(problem):
        row_bytes, outer = problem.nest[0].extent * size, problem.nest[1:]
    else:
        row_bytes, outer = size, problem.nest
    nest = loops.padded(outer, CPU_RANKS, len(problem.operands))
    word = min(loops.floor_power_of_two(row_bytes), caps.vector_bytes, MAX_ALIGNMENT)

    rows = loops.count(nest)
    piece, blocks = cpu.pieces(rows, wanted)
    segment, _ = cpu.pieces(row_bytes, max(1, wanted // blocks), _LEAST_SEGMENT_BYTES)
    table_bytes = sum(lookup.extent * abs(lookup.stride) for lookup in problem.lookups) * size
    return Pass(
        launch(
            problem,
            caps,
            "move_rows_cpu",
            fields=[nest, rows, piece, row_bytes, segment, (table_bytes << 8) // nest[0].extent],
            groups=(max(1, row_bytes // segment), blocks),
            group=1,
            defines={
                "RANK": len(nest),
                "WORD_T": dtypes.word(word).ctype,
                "ONE_WORD": row_bytes == size,
                "SPLAT": splat,
                "STREAM": bool(knobs["stream"]) and _streams(problem, row_bytes, word),
                "WARM_NEXT": _warming_period(problem, nest, table_bytes),
                "AHEAD": _rows_ahead(row_bytes, knobs) if table_bytes > _CACHED_TABLE_BYTES else 0,
            },
            bits=CPU_INDEX_BITS,
        )
    )


def _streams(problem: MapProblem, row_bytes: int, word: int) -> bool:
    """Whether the target is too large to stay in cache, and is written as whole aligned lines."""
    target = problem.operands[words.TARGET]
    steps = [axis.strides[words.TARGET] for axis in problem.nest]
    dense = steps == [loops.count(problem.nest[:k]) for k in range(len(steps))]
    aligned = word >= access.PACK_BYTES and math.gcd(row_bytes, target.alignment) % word == 0
    return dense and aligned and loops.count(problem.nest) * target.element.size >= _STREAMED_BYTES


def _warming_period(problem: MapProblem, nest: Nest, table_bytes: int) -> int:
    """Rows for each prefetch if every run reads most of a small table of its own, or else 0."""
    own_tables = nest[1].strides[words.SOURCE] and not nest[0].strides[words.SOURCE]
    forward = all(lookup.stride > 0 for lookup in problem.lookups)
    rows_for_each_line = nest[0].extent * _CACHE_LINE // max(table_bytes, 1)
    if not (own_tables and forward and 0 < table_bytes <= _CACHED_TABLE_BYTES):
        return 0
    return 4 if rows_for_each_line >= 4 else min(rows_for_each_line, 1)


def _rows_ahead(row_bytes: int, knobs: Knobs) -> int:
    return knobs["ahead"] * (4 if row_bytes <= _CACHE_LINE else 1)


def _tiles_objection(problem: MapProblem, caps: DeviceCaps) -> str | None:
    if problem.operands[words.TARGET].element.size > 8:
        return "needs elements of at most 8 bytes"
    if problem.nest[0].strides[words.TARGET] != 1:
        return "needs contiguous output rows"
    if tiling.shorter_side(problem) < _BLOCK_SIDE:
        return f"needs {_BLOCK_SIDE} elements along both transposed axes"
    return None


def _plan_tiles(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    side = knobs["side"]
    tiles = tiling.tiling(problem, side, lambda extent: max(1, extent // side))
    count = loops.count(tiles.tiles)
    piece, groups = cpu.pieces(count, cpu.piece_count(problem, caps))
    return Pass(
        launch(
            problem,
            caps,
            "move_tiles_cpu",
            fields=[tiles, count, piece],
            groups=groups,
            group=1,
            defines={
                "RANK": len(tiles.tiles),
                "TILE": side,
                "ROW_T": f"{problem.operands[words.TARGET].element.ctype}{_BLOCK_SIDE}",
            },
            bits=CPU_INDEX_BITS,
        )
    )


VARIANTS: tuple[Variant[MapProblem], ...] = (
    Variant(
        name="move_tiles_cpu",
        families=("copy",),
        layouts=("transposed",),
        device="cpu",
        objection=_tiles_objection,
        rank=lambda *_: BEST,
        knobs={"side": (64, 32, 128)},
        plan=_plan_tiles,
    ),
    Variant(
        name="move_rows_cpu",
        families=words.MOVES,
        device="cpu",
        knobs={"ahead": (12, 6, 24), "stream": (1, 0)},
        plan=_plan_rows,
    ),
    Variant(
        name="map_runs_cpu",
        families=(*words.MOVES, "map"),
        device="cpu",
        rank=lambda problem, _: SUITED if problem.family == "map" else UNSUITED,
        plan=_plan_runs,
    ),
    Variant(
        name="map_streams_cpu",
        families=("map",),
        device="cpu",
        objection=_streams_objection,
        rank=_rank_streams,
        knobs={"block": (64, 32, 256)},
        plan=_plan_streams,
    ),
)
