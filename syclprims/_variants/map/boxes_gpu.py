"""Transposing copies and gathers on GPUs, in boxes that span several axes."""

import math
from operator import itemgetter

from syclprims._ir import loops
from syclprims._ir.loops import Axis, Nest, ceil_div
from syclprims._ir.problems import MapProblem
from syclprims._ir.specs import DeviceCaps
from syclprims._variants.access import SECTOR_BYTES
from syclprims._variants.launching import RANKS, group_size, index_bits, launch
from syclprims._variants.map import widening
from syclprims._variants.map.gpu import coarsened_bytes
from syclprims._variants.map.widening import SOURCE, TARGET
from syclprims._variants.variant import BEST, UNSUITED, Arena, Knobs, Steps, Variant
from syclprims._variants.work_limits import least_launches

_RANKS = RANKS[2:]
_BANK_BYTES = 4
_MOST_ITEM_BYTES = 64
# A gather with shorter runs in the target gains nothing from boxes.
_LEAST_RUN = 16
# Longer rows are read whole and coalesced by the other kernels.
_SHORT_ROW_BYTES = 128
# Narrow elements: with both sides this long map_tiles_gpu is faster, and with a source this short,
# so is a coarsened map_packs_gpu.
_SQUARE_SIDE, _FEW_STEPS = 32, 4


def _orders(nest: Nest) -> tuple[list[int], list[int]]:
    """The axes that a box may have, in the order of the target and in that of the source."""
    usable = [k for k, axis in enumerate(nest) if not any(axis.strides[SOURCE + 1 :])]
    return usable, sorted(usable, key=lambda k: abs(nest[k].strides[SOURCE]) or math.inf)


def _unsupported(problem: MapProblem, caps: DeviceCaps) -> str | None:
    by_target, by_source = _orders(problem.nest)
    return "the source and the output are in one order" if by_target == by_source else None


def _run(nest: Nest, order: list[int], sides: list[int]) -> tuple[int, int | None]:
    """The elements that a box has in a row in `order`, and the axis that ends them."""
    run = 1
    for k in order:
        run *= sides[k]
        if sides[k] < nest[k].extent:
            return run, k
    return run, None


def _sides(nest: Nest, most: int) -> list[int]:
    """A box of up to `most` elements. The shorter of its two runs grows, until neither can."""
    sides, orders = [1] * len(nest), _orders(nest)
    grew = True
    while grew:
        grew = False
        for _, k in sorted([_run(nest, order, sides) for order in orders], key=itemgetter(0)):
            if k is None:
                break
            side = min(2 * sides[k], nest[k].extent, most * sides[k] // math.prod(sides))
            if grew := side > sides[k]:
                sides[k] = side
                break
    # Pieces of one size, so that the last steps back as little as it can.
    return [
        ceil_div(axis.extent, ceil_div(axis.extent, n)) for axis, n in zip(nest, sides, strict=True)
    ]


def _local_strides(sides: list[int], order: list[int], size: int, capacity: int) -> dict[int, int]:
    """A stride of many banks gets one more, if there is room, so that its steps don't conflict."""
    strides, stride, padding = {}, 1, max(1, _BANK_BYTES // size)
    for n, k in enumerate(order):
        outside = math.prod([sides[k] for k in order[n:]])
        if stride % (4 * padding) == 0 and (stride + padding) * outside <= capacity:
            stride += padding
        strides[k] = stride
        stride *= sides[k]
    return strides


def _transposes(problem: MapProblem) -> bool:
    """Whether a gather's axes that have no index are transposed, with long runs in the target."""
    nest, (usable, by_source) = problem.nest, _orders(problem.nest)
    run = next(k for k in range(len(nest) + 1) if k not in usable)
    step_bytes = abs(nest[0].strides[SOURCE]) * problem.operands[SOURCE].element.size
    is_contiguous = nest[by_source[0]].strides[SOURCE] == 1
    return is_contiguous and step_bytes >= SECTOR_BYTES and loops.count(nest[:run]) >= _LEAST_RUN


def _rank(problem: MapProblem, caps: DeviceCaps) -> int:
    size, nest = problem.operands[TARGET].element.size, problem.nest
    read = nest[_orders(nest)[1][0]]
    if problem.table_axes:
        suits = _transposes(problem)
    elif not all(axis.strides[SOURCE] for axis in nest):  # a tile, whose source is read again
        suits = bool(problem.transposed_axis) and size >= _BANK_BYTES
    elif read is nest[0]:  # whole rows change places
        suits = read.extent * size < _SHORT_ROW_BYTES
    elif size < _BANK_BYTES:  # where they apply, other kernels take fewer instructions
        is_coarsened = read.extent <= _FEW_STEPS and coarsened_bytes(problem)
        suits = min(read.extent, nest[0].extent) < _SQUARE_SIDE and not is_coarsened
    else:
        suits = True
    return BEST if suits else UNSUITED


def _plan(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    problem, group = widening.widest(problem), group_size(caps, knobs["group"])
    nest, operands = problem.nest, len(problem.operands)
    size = problem.operands[TARGET].element.size
    items = min(knobs["items"], _MOST_ITEM_BYTES // size) * 32 // index_bits(problem)
    while items > 1 and 2 * items * group * size > caps.local_bytes * 3 // 2:
        items //= 2
    sides = _sides(nest, items * group)
    capacity = items * group * 5 // 4  # with room for padding
    by_target, by_source = ([k for k in order if sides[k] > 1] for order in _orders(nest))
    local, unused = _local_strides(sides, by_source, size, capacity), [0] * (operands - 2)
    reading = [Axis(sides[k], (local[k], nest[k].strides[SOURCE], *unused)) for k in by_source]
    writing = [Axis(sides[k], (nest[k].strides[TARGET], local[k], *unused)) for k in by_target]

    # Each with its side. The one with fewer pieces runs first, so all neighbours are near in time.
    cut = [(axis, n) for axis, n in zip(nest, sides, strict=True) if 1 < n < axis.extent]
    cut.sort(key=lambda pair: pair[0].extent / pair[1])
    cut += [(loops.unit_axis(operands), 1)] * (2 - len(cut))
    cuts = tuple(Axis(ceil_div(axis.extent, n), axis.strides) for axis, n in cut)
    outer = [axis for axis, n in zip(nest, sides, strict=True) if n == 1]
    boxes = loops.count(cuts) * loops.count(outer)
    filling = ceil_div(knobs["waves"] * caps.resident_items, group)
    return [
        launch(
            problem,
            caps,
            "map/move_boxes_gpu",
            fields={
                "reading": loops.padded(loops.merged(reading, operands), _RANKS, operands),
                "writing": loops.padded(loops.merged(writing, operands), _RANKS, operands),
                "size": math.prod(sides),
                "cuts": cuts,
                **{f"piece{k}": n for k, (_, n) in enumerate(cut)},
                **{f"last{k}": axis.extent - n for k, (axis, n) in enumerate(cut)},
                "outer": loops.padded(outer, RANKS[1:], operands),
                "boxes": boxes,
            },
            groups=min(boxes, filling * least_launches(problem, caps, problem.total_steps)),
            group=group,
            # The smallest sub-group has the most registers for each work-item's offsets.
            sub_group=min(caps.sub_group_sizes, default=None) if caps.is_gpu else None,
            defines={"ITEMS": items, "CAPACITY": capacity, "GATHERS": bool(problem.table_axes)},
        )
    ]


VARIANTS: tuple[Variant[MapProblem], ...] = (
    Variant(
        name="move_boxes_gpu",
        families=widening.MOVES,
        device="gpu",
        unsupported=_unsupported,
        rank=_rank,
        knobs={"group": (256, 512), "items": (8, 4), "waves": (12, 4, 32)},
        plan=_plan,
    ),
)
