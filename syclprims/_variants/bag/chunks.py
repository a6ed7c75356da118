"""The launches of a bag problem: one for each level of bag/chunks.cl, and one for the bags."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from syclprims._ir import dtypes, loops
from syclprims._ir.bag_problem import BAG, TABLE, TARGET, BagProblem
from syclprims._ir.dtypes import BOOL, INT64, Element
from syclprims._ir.expressions import ACCUMULATOR, Apply, Constant, Load, Opaque, Outputs, Variable
from syclprims._ir.functors import ELEMENT_PARAMETERS, FINISH_PARAMETERS, Functor, Functors
from syclprims._ir.loops import Axis
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Operand, Problem, ReduceProblem, Role
from syclprims._ir.reducers import ANY_STEP_BITS, reduction_for
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.ufuncs import ufunc
from syclprims._variants import cpu
from syclprims._variants.launching import RANKS
from syclprims._variants.params import Value
from syclprims._variants.variant import Scratch, Steps

MOST_SERIAL_ENTRIES = 1 << 20
"""For one work-item. It keeps a launch far below the seconds after which a driver resets a GPU."""
_FAN_IN_LOG2 = 5
_GPU_CHUNK_LOG2, _CPU_CHUNK_LOG2 = 5, 10
# For shorter bags, more launches cost more than they save.
_LEAST_SPLIT_ENTRIES = 256
_SCRATCH_BYTES = 64 << 20


class Chunking(NamedTuple):
    """What one launch knows of the partials. With a `log2` of 0, there are none."""

    log2: int = 0
    levels: int = 0
    stride: int = 0
    writes: bool = False

    def defines(self, stage: BagProblem) -> dict[str, object]:
        names = [buffer.name for buffer in stage.buffers]
        flags = {"WRITES_CHUNKS": self.writes, "MAY_FALL": "falls" in names}
        return {"CHUNKED": self.log2 > 0, "HAS_KEYS": "keys" in names, **flags}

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
            "levels": self.levels,
            "chunk_stride": self.stride,
        }
        if stage.runs:
            fields["runs"] = loops.padded(stage.runs, RANKS, operands)
            fields["run_count"] = loops.count(stage.runs)
        return fields


def _would_idle(problem: BagProblem, caps: DeviceCaps, width: int) -> bool:
    """Whether the longest bag could keep a few work-items busy after the rest have ended."""
    items = loops.count(problem.nest) // width
    if not caps.is_gpu:
        share = problem.entry_count * (1 if problem.is_ragged else problem.bag_count)
        is_shared = cpu.chunk_count(problem, caps) > 1
        return is_shared and 4 * caps.compute_units * problem.longest > share
    if problem.longest > MOST_SERIAL_ENTRIES:
        return True
    if problem.is_ragged:
        items = items // problem.bag_count * problem.entry_count // max(problem.longest, 1)
    return problem.longest >= _LEAST_SPLIT_ENTRIES and 2 * items <= caps.resident_items


def _chunk_log2(problem: BagProblem, caps: DeviceCaps, chunk_bytes: int) -> int:
    """Chunks are short, unless their partials would take too much memory."""
    table = loops.footprint(problem.axes, TABLE) * problem.operands[TABLE].element.size
    most_chunks = max(1, max(_SCRATCH_BYTES, table // 8) // chunk_bytes)
    least = _GPU_CHUNK_LOG2 if caps.is_gpu else _CPU_CHUNK_LOG2
    return max(least, (problem.entry_count // most_chunks).bit_length())


def launches(
    problem: BagProblem,
    caps: DeviceCaps,
    scratch: Scratch,
    width: int,
    launch_of: Callable[[BagProblem, Chunking], Launch],
) -> Steps:
    """Each work-item reduces `width` columns."""
    # A ragged chunk belongs to no bag in particular, so it has a partial only for each column.
    keeps = [not (problem.is_ragged and axis.strides[BAG]) for axis in problem.nest]
    kept = [
        axis if keep else axis._replace(extent=1)
        for axis, keep in zip(problem.nest, keeps, strict=True)
    ]
    stride, size = loops.count(kept), problem.reducer.size
    log2 = _chunk_log2(problem, caps, stride * size)
    if problem.takes_last or problem.longest >> log2 < 2 or not _would_idle(problem, caps, width):
        return [launch_of(problem, Chunking())]

    counts = [problem.entry_count >> log2]
    while caps.is_gpu and problem.longest >> (log2 + len(counts) * _FAN_IN_LOG2) >= 2:
        counts.append(counts[-1] >> _FAN_IN_LOG2)
    slot = scratch.add(sum(counts) * stride * size)
    partial = Operand("partial", Role.TABLE, slot, Element(ACCUMULATOR.name, size))
    dense = [step * keep for step, keep in zip(loops.dense_strides(kept), keeps, strict=True)]

    reading = replace(
        problem,
        operands=(*problem.operands, partial),
        nest=loops.with_operand(problem.nest, dense),
        entries=loops.with_operand(problem.entries),
        runs=loops.with_operand(problem.runs),
    )
    steps: list[Launch | Problem] = []
    writing = reading
    if problem.may_fall:
        falls = Operand("falls", Role.BUFFER, scratch.add(1), dtypes.stored(BOOL))
        writing = replace(reading, buffers=(*reading.buffers, falls))
        steps.append(_finding_falls(problem, falls, caps))
    for level, count in enumerate(counts):
        chunks = partial.advanced(sum(counts[:level]) * stride)
        stage = _writing_chunks(writing, keeps, chunks, Axis(count, (stride,)))
        steps.append(launch_of(stage, Chunking(log2, level, stride, writes=True)))
    return [*steps, launch_of(reading, Chunking(log2, len(counts), stride))]


def _writing_chunks(
    reading: BagProblem, keeps: list[bool], chunks: Operand, across: Axis
) -> BagProblem:
    """The partials take the target's place, and the counter numbers the steps `across` them."""
    nest = [
        loops.with_stride(loops.with_stride(axis, TARGET, axis.strides[-1]), BAG, 0)
        for axis, keep in zip(reading.nest, keeps, strict=True)
        if keep
    ]
    rest = (0,) * (len(reading.operands) - BAG - 1)
    inside = next((k for k, axis in enumerate(reading.nest) if axis.strides[BAG]), len(nest))
    nest.insert(inside, Axis(across.extent, (*across.strides, 0, 1, *rest)))
    return replace(
        reading,
        operands=(chunks._replace(name="target", role=Role.OUTPUT), *reading.operands[1:]),
        functors=_writing_accumulators(reading.functors),
        nest=tuple(nest),
        in_place=False,
    )


@functools.lru_cache(maxsize=256)
def _writing_accumulators(functors: Functors) -> Functors:
    assert functors.finish is not None
    result = Outputs({"target": Variable("acc", ACCUMULATOR)})
    return replace(functors, finish=functors.finish._replace(result=result))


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
