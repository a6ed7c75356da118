"""Copies and gathers on CPUs, in blocks that share one table of offsets."""

import math

from syclprims._ir import loops
from syclprims._ir.loops import Axis, ceil_div
from syclprims._ir.problems import MapProblem, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import cpu
from syclprims._variants.cpu import CACHE_LINE, CPU_INDEX_BITS, CPU_RANKS
from syclprims._variants.launching import launch
from syclprims._variants.map import widening
from syclprims._variants.map.rows_cpu import LONG_ROW_BYTES, rows_of
from syclprims._variants.map.widening import SOURCE, TARGET
from syclprims._variants.params import Divisor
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


def _indexed_rank(problem: MapProblem) -> int:
    """How many of the inner axes it takes to include all along which the indices move."""
    indices = problem.having(Role.INPUT) if problem.table_axes else []
    moving = (n for n, axis in enumerate(problem.nest, 1) if any(axis.strides[k] for k in indices))
    return max(moving, default=0)


def _widened(problem: MapProblem) -> MapProblem:
    return widening.widened(problem, widening.widest_factor(problem))


def _unsupported(problem: MapProblem, caps: DeviceCaps) -> str | None:
    if "fill_value" in problem.functors.scalars:
        return 'has no mode "fill"'
    rank = _indexed_rank(problem)
    if loops.contiguous_rank(problem.nest, TARGET) < max(rank, 1):
        return "needs a contiguous output"
    factor = widening.widest_factor(problem)
    size = problem.operands[TARGET].element.size * factor
    if loops.count(problem.nest[:rank]) > _capacity(caps, size) * factor:
        return "the offsets of all the indices don't fit in local memory"
    looked_up = sum([extent * abs(stride) for extent, stride in problem.table_axes])
    if loops.reach(problem.nest, SOURCE) + looked_up >= 2**31:
        return "needs offsets that fit in 32 bits"
    return None


def _rank(problem: MapProblem, caps: DeviceCaps) -> int:
    entries = max(loops.count(problem.nest[: _indexed_rank(problem)]), _USUAL_ELEMENTS)
    if loops.count(problem.nest) < _ELEMENTS_PER_ENTRY * entries:
        return UNSUITED
    widened, row_bytes, _ = rows_of(problem)
    row = row_bytes // widened.operands[TARGET].element.size
    # Axes outside a block that don't move the source.
    nest = widened.nest
    repeats = math.prod(
        min(axis.extent, loops.count(nest[: k + 1]) // _USUAL_ELEMENTS) or 1
        for k, axis in enumerate(nest)
        if k >= max(1, _indexed_rank(widened)) and not axis.strides[SOURCE]
    )
    fits = row < _LEAST_LOOPED_ROW or (repeats >= 8 * _LEAST_REPEATS and row_bytes < LONG_ROW_BYTES)
    return BEST if fits else UNSUITED


def _plan(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    wanted, problem = cpu.chunk_count(problem, caps), _widened(problem)
    nest, size = problem.nest, problem.operands[TARGET].element.size

    # A block is some whole inner axes, and a piece of the next one.
    most, rank = knobs["block"], _indexed_rank(problem)
    if not problem.transposed_axis:  # each element of a transpose's block holds a line in cache
        most = min(most * max(8 // size, 2), _capacity(caps, size))
    contiguous = loops.contiguous_rank(nest, TARGET)
    while rank < contiguous and loops.count(nest[: rank + 1]) <= most:
        rank += 1
    whole, (cut, *rest) = nest[:rank], nest[rank:] or (loops.unit_axis(len(problem.operands)),)
    steps = max(1, most // loops.count(whole)) if rank < contiguous else 1
    whole_lines = CACHE_LINE // math.gcd(CACHE_LINE, loops.count(whole) * size)
    steps = min(steps // whole_lines * whole_lines or steps, cut.extent)
    pieces = Axis(ceil_div(cut.extent, steps), tuple(stride * steps for stride in cut.strides))
    inner, last_steps = (*whole, Axis(steps, cut.strides)), cut.extent - (pieces.extent - 1) * steps
    outer = sorted([pieces, *rest], key=lambda axis: (axis.extent == 1, abs(axis.strides[SOURCE])))
    place = next(k for k, axis in enumerate(outer) if axis is pieces)

    elements, blocks = loops.count(inner), loops.count(outer)
    most_chunks = max(caps.compute_units, blocks // (8 * _ELEMENTS_PER_ENTRY))
    chunk, groups = cpu.chunks(blocks, min(wanted, most_chunks))
    return [
        launch(
            problem,
            caps,
            "map/move_blocks_cpu",
            fields={
                "inner": loops.padded(inner, CPU_RANKS, len(problem.operands)),
                "size": elements,
                "outer": loops.padded(outer, CPU_RANKS, len(problem.operands)),
                "blocks": blocks,
                "chunk": chunk,
                "cut": Divisor(loops.count(outer[:place])),
                "pieces": Divisor(pieces.extent),
                "last_size": loops.count(whole) * last_steps,
                "prefetch_rate": _prefetch_rate(problem, inner),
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
    span = loops.reach(inner, SOURCE) + sum([n * stride for n, stride in problem.table_axes])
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
