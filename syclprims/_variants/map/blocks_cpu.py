"""Copies and gathers on CPUs, in blocks that share one table of offsets."""

import math

from syclprims._ir import loops
from syclprims._ir.problems import MapProblem
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import cpu
from syclprims._variants.cpu import CACHE_LINE, CPU_INDEX_BITS, CPU_RANKS
from syclprims._variants.launching import launch
from syclprims._variants.map import blocks, widening
from syclprims._variants.map.rows_cpu import LONG_ROW_BYTES, rows_of
from syclprims._variants.map.widening import SOURCE, TARGET
from syclprims._variants.variant import BEST, UNSUITED, Knobs, Scratch, Steps, Variant

_MOST_ELEMENTS = 16384
_USUAL_ELEMENTS = 1024
_OFFSET_BYTES = 4
# An entry of the table costs about as much as moving this many elements.
_ELEMENTS_PER_ENTRY = 16
# A row of this many elements is moved faster by a loop of vectors than one element at a time.
_LEAST_LOOPED_ROW = 12
# With this many equal blocks in turn, it pays to keep one in a buffer.
_LEAST_REPEATS = 4


def _capacity(caps: DeviceCaps, element_bytes: int) -> int:
    room = caps.local_bytes // (_OFFSET_BYTES + element_bytes)
    return min(_MOST_ELEMENTS, loops.floor_power_of_two(room))


def _widened(problem: MapProblem) -> MapProblem:
    return widening.widened(problem, widening.widest_factor(problem))


def _unsupported(problem: MapProblem, caps: DeviceCaps) -> str | None:
    if reason := blocks.unsupported(problem):
        return reason
    rank = blocks.indexed_rank(problem)
    factor = widening.widest_factor(problem)
    size = problem.operands[TARGET].element.size * factor
    if loops.count(problem.nest[:rank]) > _capacity(caps, size) * factor:
        return "the offsets of all the indices don't fit in local memory"
    if blocks.span(problem, problem.nest) >= 2**31:
        return "needs offsets that fit in 32 bits"
    return None


def _rank(problem: MapProblem, caps: DeviceCaps) -> int:
    entries = max(loops.count(problem.nest[: blocks.indexed_rank(problem)]), _USUAL_ELEMENTS)
    if loops.count(problem.nest) < _ELEMENTS_PER_ENTRY * entries:
        return UNSUITED
    widened, row_bytes, _ = rows_of(problem)
    row = row_bytes // widened.operands[TARGET].element.size
    # Axes outside a block that don't move the source.
    nest = widened.nest
    repeats = math.prod(
        min(axis.extent, loops.count(nest[: k + 1]) // _USUAL_ELEMENTS) or 1
        for k, axis in enumerate(nest)
        if k >= max(1, blocks.indexed_rank(widened)) and not axis.strides[SOURCE]
    )
    fits = row < _LEAST_LOOPED_ROW or (repeats >= 8 * _LEAST_REPEATS and row_bytes < LONG_ROW_BYTES)
    return BEST if fits else UNSUITED


def _plan(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    wanted, problem = cpu.chunk_count(problem, caps), _widened(problem)
    nest, size = problem.nest, problem.operands[TARGET].element.size
    most = knobs["block"]
    if not problem.transposed_axis:  # each element of a transpose's block holds a line in cache
        most = min(most * max(8 // size, 2), _capacity(caps, size))
    cut = blocks.cut(problem, most, CACHE_LINE // size)
    outer, count = cut.outer, loops.count(cut.outer)
    most_chunks = max(caps.compute_units, count // (8 * _ELEMENTS_PER_ENTRY))
    chunk, groups = cpu.chunks(count, min(wanted, most_chunks))
    return [
        launch(
            problem,
            caps,
            "map/move_blocks_cpu",
            fields={
                **cut.fields(CPU_RANKS),
                "chunk": chunk,
                "prefetch_rate": _prefetch_rate(problem, cut.inner),
            },
            groups=groups,
            group=1,
            defines={
                "CAPACITY": _capacity(caps, size),
                "GATHERS": bool(problem.table_axes),
                "REPEATS": outer[0].extent >= _LEAST_REPEATS and not outer[0].strides[SOURCE],
                "NON_TEMPORAL": loops.count(nest) * size >= cpu.NON_TEMPORAL_BYTES,
            },
            bits=CPU_INDEX_BITS,
        )
    ]


def _prefetch_rate(problem: MapProblem, inner: loops.Nest) -> int:
    """The hardware can't follow indices. So a gather that reads most lines prefetches them all."""
    if not problem.table_axes or any(axis.stride < 0 for axis in problem.table_axes):
        return 0
    span = blocks.span(problem, inner)
    in_line, elements = CACHE_LINE // problem.operands[SOURCE].element.size, loops.count(inner)
    return 256 * span // elements if span <= elements * in_line else 0


VARIANTS: tuple[Variant[MapProblem], ...] = (
    Variant(
        name="move_blocks_cpu",
        families=widening.MOVES,
        device="cpu",
        unsupported=_unsupported,
        rank=_rank,
        knobs={"block": (512, 256, 1024)},
        plan=_plan,
    ),
)
