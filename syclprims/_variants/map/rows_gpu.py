"""Copies and gathers on GPUs of rows that are not aligned, or are read again far apart."""

import math

from syclprims._ir import loops
from syclprims._ir.loops import ceil_div
from syclprims._ir.problems import MapProblem
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access
from syclprims._variants.access import VECTOR_BYTES
from syclprims._variants.launching import RANKS, group_size, launch
from syclprims._variants.map import blocks, widening
from syclprims._variants.map.gpu import coarsened_bytes
from syclprims._variants.map.widening import SOURCE, TARGET
from syclprims._variants.params import Divisor, Value
from syclprims._variants.variant import BEST, UNSUITED, Arena, Knobs, Steps, Variant

# What is read again within this many bytes still comes from the cache.
_REUSE_BYTES = 2 << 20
# In shorter replicas, too many work-items of the last piece would be idle.
_LEAST_REPLICA_BYTES = 8 << 10
_VECTORS_IN_LINE = 8
# Fewer than a group has, so that some of the replicas share a compute unit's own cache.
_VECTORS_IN_PIECE = 64
# A work-item that moves one vector spends much of its life starting, with no load in flight.
_TURNS, _LEAST_WAVES = 4, 4


def _unsupported(problem: MapProblem, caps: DeviceCaps) -> str | None:
    target, nest = problem.operands[TARGET], problem.nest
    has_rows = widening.has_rows(problem) or widening.has_rows(problem, source_stride=0)
    if not has_rows or nest[0].extent * target.element.size < VECTOR_BYTES:
        return f"needs rows of {VECTOR_BYTES} bytes that are contiguous, or one element repeated"
    if loops.contiguous_rank(nest, TARGET) < len(nest) or target.alignment < VECTOR_BYTES:
        return f"needs a contiguous output aligned to {VECTOR_BYTES} bytes"
    return None


def _replicas(problem: MapProblem) -> tuple[int, int] | None:
    """The elements in a replica and the replicas that take turns, if that saves reading again."""
    nest, size = problem.nest, problem.operands[TARGET].element.size
    if problem.table_axes:
        end = blocks.indexed_rank(problem)
        first = min(blocks.indexed_axes(problem), default=0)
        rows = math.prod([axis.extent for axis in problem.table_axes])
        if 4 * loops.count(nest[first:end]) < rows:  # few rows are picked twice
            return None
    else:
        end = max((n for n, axis in enumerate(nest, 1) if not axis.strides[SOURCE]), default=1)
        first, rows = end - 1, 1
    period, read = loops.count(nest[:first]), rows * loops.footprint(nest[:first], SOURCE)
    if period * size < _LEAST_REPLICA_BYTES or read * size < _REUSE_BYTES:
        return None
    return period, loops.count(nest[first:end])


def _rank(problem: MapProblem, caps: DeviceCaps) -> int:
    if not problem.table_axes and coarsened_bytes(problem):
        return UNSUITED
    size, row = problem.operands[TARGET].element.size, problem.nest[0]
    if row.strides[SOURCE]:
        is_narrow = size * widening.widest_factor(problem) < (4 if problem.table_axes else 16)
    else:
        is_narrow = size == 1 and row.extent % VECTOR_BYTES != 0
    return BEST if (is_narrow and size < 4) or _replicas(problem) else UNSUITED


def _plan(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    width, count = VECTOR_BYTES // problem.operands[TARGET].element.size, loops.count(problem.nest)
    items, piece = ceil_div(count, width), 0
    turns: dict[str, Value] = {}
    if found := _replicas(problem):
        (period, replicas), piece = found, _VECTORS_IN_PIECE
        spill = _VECTORS_IN_LINE if period % (width * _VECTORS_IN_LINE) else 0
        pieces = ceil_div(ceil_div(period, width) + spill, piece)
        items = count // period * pieces * piece
        turns = {"period": period, "replicas": Divisor(replicas), "pieces": Divisor(pieces)}
    axes = loops.padded(problem.nest, RANKS, len(problem.operands))
    group = group_size(caps, knobs["group"])
    turns_each = _TURNS if items >= _LEAST_WAVES * _TURNS * caps.resident_items else 1
    return [
        launch(
            problem,
            caps,
            "map/move_rows_gpu",
            fields={"axes": axes, "count": count, "items": items, **turns}
            | access.bounds(problem, SOURCE),
            groups=ceil_div(items, group * turns_each),
            group=group,
            defines={
                "SPLAT": not axes[0].strides[SOURCE],
                "GATHERS": bool(problem.table_axes),
                "PIECE": piece,
            },
            access=access.scalar_access(axes[0]),
            width=width,
        )
    ]


VARIANTS: tuple[Variant[MapProblem], ...] = (
    Variant(
        name="move_rows_gpu",
        families=widening.MOVES,
        device="gpu",
        unsupported=_unsupported,
        rank=_rank,
        knobs={"group": (256, 128, 512)},
        plan=_plan,
    ),
)
