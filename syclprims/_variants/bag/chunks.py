"""The launches of a bag problem: one for each level of bag/chunks.cl, and one for the bags."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from syclprims._ir import dtypes, loops
from syclprims._ir.bag_problem import BAG, TABLE, TARGET, BagProblem
from syclprims._ir.dtypes import BOOL, INT64, Element
from syclprims._ir.expressions import ACCUMULATOR, Apply, Constant, Load, Opaque, Outputs
from syclprims._ir.functors import ELEMENT_PARAMETERS, FINISH_PARAMETERS, Functor, Functors
from syclprims._ir.loops import Axis
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Operand, Problem, ReduceProblem, Role
from syclprims._ir.reducers import ANY_STEP_BITS, reduction_for
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.ufuncs import ufunc
from syclprims._variants import cpu
from syclprims._variants.launching import RANKS
from syclprims._variants.params import Divisor, Value
from syclprims._variants.reduce.splits import writing_partials
from syclprims._variants.variant import Arena, Steps
from syclprims._variants.work_limits import least_launches, least_parts

# A part of a bag leaves a whole row of partials. If those would take too much memory, a work-item
# takes this many entries for each step that it should have, and a launch has fewer work-items.
_ENTRIES_FOR_A_STEP = 16
_FAN_IN_LOG2 = 5
_GPU_CHUNK_LOG2, _CPU_CHUNK_LOG2 = 5, 10
# For shorter bags, more launches cost more than they save.
_LEAST_SPLIT_ENTRIES, _LEAST_PART_ENTRIES = 256, 32
# A further level must save the last launch this many steps.
_LEAST_LEVEL = 4
_MOST_IDLE, _MOST_UNEVEN, _WAVES, _MANY_PARTS = 2, 3, 2, 128
_SCRATCH_BYTES = 64 << 20


class Chunking(NamedTuple):
    """What one launch knows of the partials. There are `parts`, or chunks of `2**log2`, or none."""

    log2: int = 0
    levels: int = 0
    stride: int = 0
    parts: int = 0
    writes: bool = False

    def most_terms(self, problem: BagProblem) -> int:
        """The entries and partials that one work-item may add."""
        if problem.takes_last:
            return 1
        if self.parts:
            return loops.ceil_div(problem.longest, self.parts) if self.writes else self.parts
        if not self.stride:
            return problem.longest
        if self.writes:
            return 1 << (_FAN_IN_LOG2 if self.levels else self.log2)
        below = self.levels - 1
        top = problem.longest >> (self.log2 + below * _FAN_IN_LOG2)
        return min(problem.longest, (2 << self.log2) + below * (2 << _FAN_IN_LOG2) + top)

    def defines(self, stage: BagProblem) -> dict[str, object]:
        names = [buffer.name for buffer in stage.buffers]
        flags = {"WRITES_CHUNKS": self.writes, "MAY_FALL": "falls" in names}
        return {
            "CHUNKED": self.stride > 0,
            "EVEN": self.parts > 0,
            "HAS_KEYS": "keys" in names,
            **flags,
        }

    def fields(self, stage: BagProblem) -> dict[str, Value]:
        """Those that bag/common.cl and bag/chunks.cl describe."""
        operands, (offset_count, offset_stride) = len(stage.operands), stage.offsets or (0, 0)
        fields: dict[str, Value] = {
            "axes": loops.padded(stage.nest, RANKS, operands),
            "entry_axes": loops.padded(stage.entries, RANKS, operands),
            "entries": stage.entry_count,
            "offset_count": offset_count,
            "offset_stride": offset_stride,
            "chunk_log2": self.log2,
            "parts": Divisor(self.parts),
            "levels": self.levels,
            "chunk_stride": self.stride,
        }
        if stage.runs:
            fields["runs"] = loops.padded(stage.runs, RANKS, operands)
            fields["run_count"] = loops.count(stage.runs)
        return fields


LaunchOf = Callable[[BagProblem, Chunking], Launch]


def _bags_in_flight(problem: BagProblem, caps: DeviceCaps, width: int) -> int:
    """How many it takes to keep the device busy, if each work-item reduces `width` columns."""
    if caps.is_gpu:
        return caps.resident_items * width // loops.count(problem.row)
    return min(cpu.chunk_count(problem, caps), 4 * caps.compute_units) // loops.count(
        problem.row[1:]
    )


def launches(
    problem: BagProblem, caps: DeviceCaps, scratch: Arena, width: int, launch_of: LaunchOf
) -> Steps:
    longest, bags = problem.longest, problem.bag_count
    total = problem.entry_count * (1 if problem.is_ragged else bags)
    wanted = _bags_in_flight(problem, caps, width)
    # The longest bag would keep a few work-items busy after the rest have ended.
    idles = longest >= _LEAST_SPLIT_ENTRIES and wanted * longest > _MOST_IDLE * total
    needed = least_parts(problem, caps, longest // _ENTRIES_FOR_A_STEP)
    is_uneven = bool(problem.runs) or longest * bags > _MOST_UNEVEN * total
    is_long = least_launches(problem, caps, problem.total_steps) > 1
    if is_long and not is_uneven:
        affordable = _SCRATCH_BYTES // (loops.count(problem.nest) * problem.reducer.size)
        needed = max(needed, min(least_parts(problem, caps, longest * width), affordable))
    # Any piece of a long launch might get the longest bags, and chunks limit what that would cost.
    if problem.takes_last or not (idles or needed > 1 or (is_long and is_uneven)):
        return [launch_of(problem, Chunking())]
    if is_uneven:
        return _in_chunks(problem, needed, caps, scratch, launch_of)
    filling = min(loops.ceil_div(_WAVES * wanted, bags), longest // _LEAST_PART_ENTRIES)
    parts = max(2, filling, needed)
    # The second launch adds the parts one after another.
    return _in_parts(problem, min(parts, max(_MANY_PARTS, math.isqrt(longest))), scratch, launch_of)


def _with_partials(
    problem: BagProblem, strides: list[int], count: int, scratch: Arena
) -> BagProblem:
    """`problem` with a last operand of `count` accumulators."""
    size = problem.reducer.size
    partial = Operand(
        "partial", Role.TABLE, scratch.add(count * size), Element(ACCUMULATOR.name, size)
    )
    return problem.with_operand(partial, strides)


def _writing(reading: BagProblem, nest: list[Axis], first: int = 0) -> BagProblem:
    """The partials from number `first` on take the place of the target."""
    (number,) = [k for k, operand in enumerate(reading.operands) if operand.name == "partial"]
    target = reading.operands[number].advanced(first)._replace(name="target", role=Role.OUTPUT)
    return replace(
        reading,
        operands=(target, *reading.operands[1:]),
        functors=writing_partials(reading.functors, "target"),
        nest=tuple([loops.with_stride(axis, TARGET, axis.strides[number]) for axis in nest]),
        in_place=False,
    )


def _before_bags(problem: BagProblem) -> int:
    """How many of the loops come before the first that moves from bag to bag."""
    return next((k for k, axis in enumerate(problem.nest) if axis.strides[BAG]), len(problem.nest))


def _in_parts(problem: BagProblem, parts: int, scratch: Arena, launch_of: LaunchOf) -> Steps:
    stride = loops.count(problem.nest)
    reading = _with_partials(problem, loops.dense_strides(problem.nest), parts * stride, scratch)
    counting = reading.with_operand(Operand("part", Role.COUNTER))
    nest = list(counting.nest)
    nest.insert(_before_bags(problem), Axis(parts, (*[0] * len(problem.operands), stride, 1)))
    chunking = Chunking(stride=stride, parts=parts)
    writing = launch_of(_writing(counting, nest), chunking._replace(writes=True))
    return [writing, launch_of(reading, chunking)]


def _in_chunks(
    problem: BagProblem, needed: int, caps: DeviceCaps, scratch: Arena, launch_of: LaunchOf
) -> Steps:
    """Chunks are short, unless their partials would take too much memory.

    Even so, the ends of a bag that no chunk covers are at most one of its `needed` parts.
    """
    stride, entries = loops.count(problem.row), problem.entry_count
    table = loops.footprint(problem.axes, TABLE) * problem.operands[TABLE].element.size
    most_chunks = max(2, max(_SCRATCH_BYTES, table // 8) // (stride * problem.reducer.size))
    log2 = (entries // most_chunks).bit_length()
    if needed > 1:
        log2 = min(log2, (problem.longest // (4 * needed)).bit_length())
    log2 = max(log2, _GPU_CHUNK_LOG2 if caps.is_gpu else _CPU_CHUNK_LOG2)
    if problem.longest >> log2 < 2:
        return [launch_of(problem, Chunking())]
    counts = [entries >> log2]
    while caps.is_gpu and problem.longest >> (log2 + len(counts) * _FAN_IN_LOG2) >= _LEAST_LEVEL:
        counts.append(counts[-1] >> _FAN_IN_LOG2)

    # A chunk belongs to no bag in particular, so it has a partial only for each column.
    dense = iter(loops.dense_strides(problem.row))
    strides = [0 if axis.strides[BAG] else next(dense) for axis in problem.nest]
    writing = reading = _with_partials(problem, strides, sum(counts) * stride, scratch)
    steps: list[Launch | Problem] = []
    if problem.may_fall:
        falls = Operand("falls", Role.BUFFER, scratch.add(1), dtypes.stored(BOOL))
        writing = replace(reading, buffers=(*reading.buffers, falls))
        steps.append(_finding_falls(problem, falls, caps))
    for level, count in enumerate(counts):
        across = Axis(count, (*[int(k == BAG) for k in range(len(problem.operands))], 0))
        stage = _writing(writing, list(reading.row), sum(counts[:level]) * stride)
        nest = list(stage.nest)
        nest.insert(_before_bags(problem), loops.with_stride(across, TARGET, stride))
        chunking = Chunking(log2, level, stride, writes=True)
        steps.append(launch_of(replace(stage, nest=tuple(nest)), chunking))
    return [*steps, launch_of(reading, Chunking(log2, len(counts), stride))]


def _finding_falls(problem: BagProblem, falls: Operand, caps: DeviceCaps) -> ReduceProblem:
    assert problem.offsets is not None
    count, stride = problem.offsets
    offsets = next(buffer for buffer in problem.buffers if buffer.name == "offsets")
    return ReduceProblem.over(
        [],
        [Axis(count - 1, (stride, stride, 0))],
        [
            offsets._replace(name="start", role=Role.INPUT),
            offsets._replace(name="end", role=Role.INPUT).advanced(stride),
            falls._replace(name="target", role=Role.OUTPUT),
        ],
        dtype=BOOL,
        functors=_any_fall(caps),
    )


@functools.cache
def _any_fall(caps: DeviceCaps) -> Functors:
    start, end = (
        Apply("convert_long_sat", INT64, Load(name, Opaque(f"{name}_t")))
        for name in ("start", "end")
    )
    reduction = reduction_for("any", BOOL, None, ANY_STEP_BITS, caps)
    found = Outputs({"target": reduction.finished(Constant(1, INT64))})
    return Functors(
        Functor("map", ELEMENT_PARAMETERS, reduction.lifted(ufunc("less", end, start))),
        Functor("finish", FINISH_PARAMETERS, found),
        reduction.reducer,
    )
