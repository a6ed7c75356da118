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
from syclprims._variants.variant import BEST, UNSUITED, Arena, Knobs, Steps, Variant

_MOST_ELEMENTS = 16384
_LEAST_ELEMENTS, _USUAL_ELEMENTS = 128, 1024
_OFFSET_BYTES = 4
# A block in parts reads its table once for each, which pays up to this many bytes for a pick.
_BYTES_PER_PICK = 8
# An entry of the table costs about as much as moving this many elements.
_ELEMENTS_PER_ENTRY = 16
# A row of this many elements is moved faster by a loop of vectors than one element at a time.
_LEAST_LOOPED_ROW = 12
# With this many equal blocks in turn, it pays to keep one in a buffer.
_LEAST_REPEATS = 4


def _capacity(caps: DeviceCaps, element_bytes: int) -> int:
    room = caps.local_bytes // (_OFFSET_BYTES + element_bytes)
    return min(_MOST_ELEMENTS, loops.floor_power_of_two(room))


def _least_rank(problem: MapProblem) -> int:
    """A block has all the indexed axes, unless it can be large with none."""
    first = min(blocks.indexed_axes(problem), default=0)
    is_large = loops.count(problem.nest[:first]) >= _LEAST_ELEMENTS
    return 0 if is_large else blocks.indexed_rank(problem)


def _unsupported(problem: MapProblem, caps: DeviceCaps) -> str | None:
    if blocks.span(problem, problem.nest) >= 2**31:
        return "needs offsets that fit in 32 bits"
    if loops.contiguous_rank(problem.nest, TARGET) == len(problem.nest):  # any rank will do
        return blocks.unsupported(problem, 0)
    problem = widening.widest(problem)
    return blocks.unsupported(problem, _least_rank(problem))


def _rank(problem: MapProblem, caps: DeviceCaps) -> int:
    if loops.count(problem.nest) < _ELEMENTS_PER_ENTRY * _USUAL_ELEMENTS:
        return UNSUITED
    problem, row_bytes, _ = rows_of(problem)
    nest, rank, size = problem.nest, _least_rank(problem), problem.operands[TARGET].element.size
    entries, capacity = loops.count(nest[:rank]), _capacity(caps, size)
    if loops.count(nest) < _ELEMENTS_PER_ENTRY * entries:
        return UNSUITED
    if entries > capacity and blocks.span(problem, nest[:rank]) * size > capacity * _BYTES_PER_PICK:
        return UNSUITED  # each part would read the whole table for a few picks
    # Axes outside a block that don't move the source.
    repeats = math.prod(
        min(axis.extent, loops.count(nest[: k + 1]) // _USUAL_ELEMENTS) or 1
        for k, axis in enumerate(nest)
        if k >= max(1, rank) and not blocks.source_step(problem, axis)
    )
    is_repeated = repeats >= 8 * _LEAST_REPEATS and row_bytes < LONG_ROW_BYTES
    return BEST if row_bytes // size < _LEAST_LOOPED_ROW or is_repeated else UNSUITED


def _plan(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    wanted, problem = cpu.chunk_count(problem, caps), widening.widest(problem)
    nest, size = problem.nest, problem.operands[TARGET].element.size
    most = knobs["block"]
    if not problem.transposed_axis:  # each element of a transpose's block holds a line in cache
        most = min(most * max(8 // size, 2), _capacity(caps, size))
    rank = _least_rank(problem)
    cut = blocks.cut(problem, rank, most, CACHE_LINE // size)
    outer, count, elements = cut.outer, loops.count(cut.outer), loops.count(cut.inner)
    most_chunks = max(caps.compute_units, count // (8 * _ELEMENTS_PER_ENTRY))
    part_size, parts = cpu.chunks(
        elements, loops.ceil_div(elements, _capacity(caps, size)), CACHE_LINE
    )
    chunk, groups = cpu.chunks(count, loops.ceil_div(min(wanted, most_chunks), parts))
    return [
        launch(
            problem,
            caps,
            "map/move_blocks_cpu",
            fields={
                **cut.fields(CPU_RANKS),
                "part_size": part_size,
                "chunk": chunk,
                "prefetch_rate": _prefetch_rate(problem, cut.inner, part_size) if rank else 0,
            },
            groups=(groups, parts),
            group=1,
            defines={
                "CAPACITY": _capacity(caps, size),
                "INNER_INDICES": rank > 0,
                "OUTER_INDICES": rank == 0 and bool(problem.table_axes),
                "REPEATS": outer[0].extent >= _LEAST_REPEATS
                and not blocks.source_step(problem, outer[0]),
                "NON_TEMPORAL": loops.count(nest) * size >= cpu.NON_TEMPORAL_BYTES,
            },
            bits=CPU_INDEX_BITS,
        )
    ]


def _prefetch_rate(problem: MapProblem, inner: loops.Nest, elements: int) -> int:
    """The hardware can't follow indices. So a gather that reads most lines prefetches them all."""
    if any(axis.stride < 0 for axis in problem.table_axes):
        return 0
    span = blocks.span(problem, inner)
    in_line = CACHE_LINE // problem.operands[SOURCE].element.size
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
