"""Splits long bags between two launches, as bag/bag_packs.cl describes."""

import math
from dataclasses import replace
from typing import NamedTuple

from syclprims._ir import loops
from syclprims._ir.dtypes import Element
from syclprims._ir.expressions import ACCUMULATOR
from syclprims._ir.loops import Axis
from syclprims._ir.problems import BagProblem, Operand, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants.reduce.splits import writing_partials
from syclprims._variants.variant import Scratch

MOST_SERIAL_ENTRIES = 1 << 20
"""For one work-item. It keeps a launch far below the seconds after which a driver resets a GPU."""
# For shorter bags, a second launch costs more than it saves.
_LEAST_SPLIT_ENTRIES = 1024
_WAVES = 2


class Chunks(NamedTuple):
    """Chunks of `2**log2` entries, whose partials lie `stride` apart in the scratch."""

    writing: BagProblem
    reading: BagProblem
    log2: int
    stride: int


def _chunks_wanted(problem: BagProblem, caps: DeviceCaps, width: int) -> int:
    """In each bag; or with offsets, in all the entries."""
    entries, bags = problem.entries.extent, problem.nest[-1].extent
    ragged = problem.is_ragged
    row_items = loops.count(problem.nest[:-1]) // width
    # Only the device knows where ragged bags start, so any one may hold all the entries.
    mean_entries = entries // bags if ragged else entries
    idles = mean_entries >= _LEAST_SPLIT_ENTRIES and 2 * bags * row_items <= caps.resident_items
    if not (idles or entries > MOST_SERIAL_ENTRIES):
        return 1
    filling = _WAVES * caps.resident_items // (row_items * (1 if ragged else bags))
    # The second launch walks the chunks one by one, so their number is kept to their length.
    return min(max(filling, 2 * loops.ceil_div(entries, MOST_SERIAL_ENTRIES)), math.isqrt(entries))


def split_into_chunks(
    problem: BagProblem, caps: DeviceCaps, width: int, scratch: Scratch
) -> Chunks | None:
    """None if one launch will do. Each work-item reduces `width` columns."""
    entries = problem.entries.extent
    log2 = (loops.ceil_div(entries, _chunks_wanted(problem, caps, width)) - 1).bit_length()
    count = entries >> log2
    if count < 2:
        return None

    *row, bags = problem.nest
    ragged, row_size = problem.is_ragged, loops.count(row)
    row_strides = [loops.count(row[:k]) for k in range(len(row))]
    bag_stride = 0 if ragged else count * row_size
    size = problem.reducer.size
    slot = scratch.add(count * row_size * (1 if ragged else bags.extent) * size)
    partial = Operand("partial", Role.TABLE, slot, Element(ACCUMULATOR.name, size))

    def reading(axis: Axis, scratch_stride: int) -> Axis:
        return Axis(axis.extent, (*axis.strides, scratch_stride))

    def writing(axis: Axis, scratch_stride: int, chunk_step: int = 0) -> Axis:
        """The scratch takes the target's place, and the counter numbers chunks."""
        others = zip(problem.operands[1:], axis.strides[1:], strict=True)
        steps = [chunk_step if each.role is Role.COUNTER else step for each, step in others]
        return Axis(axis.extent, (scratch_stride, *steps))

    first = replace(
        problem,
        operands=(partial._replace(role=Role.OUTPUT), *problem.operands[1:]),
        functors=writing_partials(problem.functors),
        nest=(
            *map(writing, row, row_strides),
            writing(Axis(count, (0,) * len(problem.operands)), row_size, chunk_step=1),
            *([] if ragged else [writing(bags, bag_stride)]),
        ),
    )
    second = replace(
        problem,
        operands=(*problem.operands, partial),
        nest=(*map(reading, row, row_strides), reading(bags, bag_stride)),
        entries=reading(problem.entries, 0),
    )
    return Chunks(first, second, log2, row_size)
