"""Copies and gathers on GPUs, in blocks whose source is staged in local memory."""

from syclprims._ir import loops
from syclprims._ir.loops import Nest, ceil_div
from syclprims._ir.problems import MapProblem
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access
from syclprims._variants.access import SECTOR_BYTES, VECTOR_BYTES
from syclprims._variants.launching import RANKS, SUB_GROUP, group_size, launch
from syclprims._variants.map import blocks, widening
from syclprims._variants.map.gpu import coarsened_bytes
from syclprims._variants.map.widening import SOURCE, TARGET
from syclprims._variants.variant import BEST, UNSUITED, Arena, Knobs, Steps, Variant
from syclprims._variants.work_limits import least_launches

_CAPACITIES = (8 << 10, 16 << 10, 32 << 10)
"""In bytes. Few, as each is a program."""
_RANKS = RANKS[1:]
_WORD_BYTES = 4
# A tile of longer rows is faster in vectors.
_SHORT_ROW_BYTES, _SHORT_NARROW_ROW_BYTES = 64, 2048
# A group stages the whole span for each part of a block.
_MOST_PARTS = 64
# With fewer blocks for each group, finding the offsets takes longer than the move.
_LEAST_BLOCKS = 2
_GROUP = 256


def _items(problem: MapProblem) -> int:
    return 16 if problem.operands[TARGET].element.size < _WORD_BYTES else 8


def _staged_bytes(problem: MapProblem, nest: Nest) -> int:
    return blocks.span(problem, nest) * problem.operands[SOURCE].element.size + VECTOR_BYTES


def _capacity(nbytes: int, caps: DeviceCaps) -> int | None:
    return next((size for size in _CAPACITIES if nbytes <= size < caps.local_bytes), None)


def _unsupported(problem: MapProblem, caps: DeviceCaps) -> str | None:
    if reason := blocks.unsupported(problem, blocks.indexed_rank(problem)):
        return reason
    if access.bounds(problem, SOURCE)["lowest"]:
        return "needs a source with no negative stride"
    problem = widening.widest(problem)
    indexed = problem.nest[: blocks.indexed_rank(problem)]
    if not _capacity(_staged_bytes(problem, indexed), caps):
        return "the indexed axis doesn't fit in local memory"
    if loops.count(indexed) > _MOST_PARTS * group_size(caps, _GROUP) * _items(problem):
        return "there are too many indices"
    return None


def _cut(problem: MapProblem, caps: DeviceCaps, group: int) -> tuple[blocks.Blocks, int]:
    """The largest blocks that a group can stage, and the bytes that it needs."""
    most, size = group * _items(problem), problem.operands[TARGET].element.size
    while True:
        cut = blocks.cut(problem, blocks.indexed_rank(problem), most, SECTOR_BYTES // size)
        if capacity := _capacity(_staged_bytes(problem, cut.inner), caps):
            return cut, capacity
        most //= 2


def _has_awkward_rows(problem: MapProblem) -> bool:
    """Whether the other kernels would spend most of their time finding elements."""
    size, row = problem.operands[TARGET].element.size, problem.nest[0]
    is_splat, row_bytes = widening.has_rows(problem, source_stride=0), size * row.extent
    if problem.table_axes:
        return not (is_splat or widening.has_rows(problem)) or row_bytes < SECTOR_BYTES
    repeats = not all(axis.strides[SOURCE] for axis in problem.nest)
    if not repeats or problem.transposed_axis or coarsened_bytes(problem):
        return False
    is_small = blocks.span(problem, problem.nest) * size <= _CAPACITIES[0]
    if is_small and not problem.nest[-1].strides[SOURCE]:  # it is staged once
        return True
    if is_splat:
        return size == 1 and row_bytes < VECTOR_BYTES and VECTOR_BYTES % row_bytes != 0
    is_short = row_bytes < (_SHORT_NARROW_ROW_BYTES if size < _WORD_BYTES else _SHORT_ROW_BYTES)
    return is_short and size * widening.widest_factor(problem) < _WORD_BYTES * 2


def _rank(problem: MapProblem, caps: DeviceCaps) -> int:
    if not _has_awkward_rows(problem):
        return UNSUITED
    problem, group = widening.widest(problem), group_size(caps, _GROUP)
    cut, _ = _cut(problem, caps, group)
    elements, slots = loops.count(cut.inner), group * _items(problem)
    is_dense = _staged_bytes(problem, cut.inner) <= elements * SECTOR_BYTES
    is_large = loops.count(problem.nest) >= _LEAST_BLOCKS * slots * caps.resident_items // group
    return BEST if is_dense and is_large and 4 * elements > slots else UNSUITED


def _plan(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    problem, group = widening.widest(problem), group_size(caps, knobs["group"])
    cut, capacity = _cut(problem, caps, group)
    target = problem.operands[TARGET]
    width = max(1, _WORD_BYTES // target.element.size)
    jumps = [axis.strides[TARGET] for axis in cut.outer if axis.extent > 1]
    if target.alignment < _WORD_BYTES or any(jump % width for jump in jumps):
        width = 1
    parts = ceil_div(loops.count(cut.inner), group * _items(problem))
    count = loops.count(cut.outer)
    staged_vectors = _staged_bytes(problem, cut.inner) // VECTOR_BYTES
    steps = count * parts * (group * _items(problem) + staged_vectors)
    waves = knobs["waves"] * least_launches(problem, caps, steps)
    chunk = ceil_div(count * parts * group, waves * caps.resident_items)
    return [
        launch(
            problem,
            caps,
            "map/move_blocks_gpu",
            fields={
                **cut.fields(_RANKS),
                **access.bounds(problem, SOURCE),
                "chunk": chunk,
                "span": blocks.span(problem, cut.inner),
            },
            groups=(parts, ceil_div(count, chunk)),
            group=group,
            sub_group=SUB_GROUP if group >= SUB_GROUP else None,
            defines={
                "ITEMS": _items(problem),
                "CAPACITY": capacity,
                "INNER_INDICES": bool(problem.table_axes),
            },
            access=["VECTOR", *["STRIDED"] * (len(problem.operands) - 1)],
            width=width,
            steps=steps,
        )
    ]


VARIANTS: tuple[Variant[MapProblem], ...] = (
    Variant(
        name="move_blocks_gpu",
        families=widening.MOVES,
        device="gpu",
        unsupported=_unsupported,
        rank=_rank,
        knobs={"group": (_GROUP, 512), "waves": (8, 4, 16)},
        plan=_plan,
    ),
)
