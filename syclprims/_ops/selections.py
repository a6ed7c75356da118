"""What a mask selects. `fuse` runs `x[mask]` and `nonzero` on this; it has no public name."""

from typing import Any

from syclprims._dispatch.calls import Call, run
from syclprims._ir import dtypes, loops
from syclprims._ir.compaction import POSITIONS, VALUES, CompactionProblem, part_count
from syclprims._ir.dtypes import INT64
from syclprims._ir.jobs import Job, Out
from syclprims._ir.problems import Operand, Problem, Role
from syclprims._ir.specs import DeviceCaps, c_strides
from syclprims._ir.views import View
from syclprims._runtime.arrays import as_array, queue_of
from syclprims._runtime.backend import Array, NewArray


def compacted(mask: Array, values: Array | None = None) -> NewArray:
    """`values[mask]` for two arrays of one shape, or else the flat int64 positions of the mask.

    It waits for their number.
    """
    arrays = as_array(mask, "mask"), None if values is None else as_array(values, "values")
    queue, dtype = queue_of(arrays), INT64 if arrays[1] is None else arrays[1].dtype
    count = 0
    if arrays[0].size:
        counts = as_array(run(Call(counting_job, arrays[:1], (None,), ()))[0], "counts")
        count = int(queue.download(counts).sum())
    memory = queue.allocate(count * dtype.itemsize, queue.backend.memory_kind(arrays))
    if count:  # the kernel needs only where the result starts, so one plan serves every count
        start: Any = queue.view((1,), dtype.char, None, memory)
        run(Call(compaction_job, (*arrays, counts), (start,), ()))
    return queue.backend.wrap(queue.view((count,), dtype.char, None, memory))


def _problem(mask: View, source: View | None, counts: View, *target: Operand) -> Problem:
    """With no source, a counter stands for it."""
    read, strides = Operand("source", Role.COUNTER), c_strides(mask.shape)
    if source:
        read, strides = (
            Operand.of("source", Role.INPUT, source, dtypes.bits(source.dtype.itemsize)),
            source.strides,
        )
    return CompactionProblem(
        dtype=(source or mask).dtype,
        operands=(Operand.of("mask", Role.INPUT, mask), read),
        functors=VALUES if source else POSITIONS,
        buffers=(Operand.of("counts", Role.BUFFER, counts), *target),
        nest=loops.merged(loops.axes_of(mask.shape, mask.strides, strides), 2),
        parts=counts.size,
    )


def counting_job(caps: DeviceCaps, mask: View, out: Out) -> Job[Problem]:
    counts = out.view(INT64, (part_count(mask.size, caps),))
    return Job(_problem(mask, None, counts), (counts,))


def compaction_job(
    caps: DeviceCaps, mask: View, source: View | None, counts: View, out: Out
) -> Job[Problem]:
    start = out.view(source.dtype if source else INT64, (1,))
    target = Operand.of("target", Role.BUFFER, start, dtypes.bits(start.dtype.itemsize))
    return Job(_problem(mask, source, counts, target), (start,))
