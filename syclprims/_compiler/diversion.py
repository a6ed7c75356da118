"""Takes the small statements out of a batch that also has large ones, for the interpreter to run.

Each run of them becomes an extern call, whose bytecode is among its scalar arguments. So their
offsets and sizes are no part of the batch's plan.
"""

import itertools
from collections import Counter
from typing import NamedTuple

from syclprims._compiler.batch import Batch, Liveness
from syclprims._ir import bytecode, dtypes, loops
from syclprims._ir.bytecode import Instruction
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.statements import AnyStatement, Extern, Statement
from syclprims._ir.views import COUNTER, View

# A longer run is more than a prologue or an epilogue, and would make kernels of its own.
_LONGEST_FUSED_RUN = 16


class Interpreted(NamedTuple):
    """What a diverted run has for an executable."""

    instructions: frozenset[Instruction]
    scratch_bytes: int


def diverted_runs(batch: Batch, caps: DeviceCaps) -> list[range]:
    """A short run stays if it shares a new array with a compiled statement, as they may fuse."""
    statements, buffers, carried, _ = batch
    are_small = [bytecode.is_small(statement, caps) for statement in statements[carried:]]
    if not any(are_small):
        return []
    runs, start = [], carried
    for is_small, members in itertools.groupby(are_small):
        stop = start + len([*members])
        runs += [range(start, stop)] * is_small
        start = stop
    compiled = {
        view.buffer
        for statement, is_small in zip(statements, [False] * carried + are_small, strict=True)
        if not is_small and isinstance(statement, Statement)
        for view in (statement.target, *statement.reads)
        if view.buffer != COUNTER and not buffers[view.buffer].is_external
    }
    return [
        run
        for run in runs
        if len(run) > _LONGEST_FUSED_RUN or compiled.isdisjoint(buffers_in(statements, run))
    ]


def buffers_in(statements: tuple[AnyStatement, ...], run: range) -> dict[int, None]:
    """In the order of their first use."""
    views = [view for time in run for view in (*statements[time].reads, *statements[time].writes)]
    return {view.buffer: None for view in views if view.buffer != COUNTER}


def private_buffers(batch: Batch, runs: list[range]) -> set[int]:
    """The dead ones that only one of the runs uses."""
    ends = [0, *[end for run in runs for end in (run.start, run.stop)], len(batch.statements)]
    parts = [buffers_in(batch.statements, range(*pair)) for pair in itertools.pairwise(ends)]
    users = Counter(itertools.chain(*parts))
    found = itertools.chain(*parts[1::2])
    return {k for k in found if users[k] == 1 and batch.buffers[k].liveness is Liveness.DEAD}


def as_extern(
    statements: list[Statement], private: set[int], code_slots: tuple[int, int]
) -> tuple[Extern, tuple[bytes, bytes]]:
    """A run's extern call, and the values of its first scalars: a step, and a call of that."""
    views = [view for statement in statements for view in (*statement.reads, statement.target)]
    dtype_of = {view.buffer: view.dtype for view in views if view.buffer != COUNTER}
    shared = [buffer for buffer in dtype_of if buffer not in private]
    slots = [
        *{x.slot: None for each in statements for x in each.sources if not isinstance(x, View)}
    ]
    count = len(shared) + len(slots)
    numbers = {buffer: k for k, buffer in enumerate(shared)} | {COUNTER: COUNTER}
    slot_numbers = {slot: k for k, slot in enumerate(slots, len(shared))}

    def numbered(view: View) -> View:
        return View(numbers.get(view.buffer, count + view.buffer), *view[1:])

    formal = [x.with_views(numbered).with_slots(slot_numbers.__getitem__) for x in statements]
    words, instructions, scratch_bytes = bytecode.assembled(formal, count)
    addresses = [(k, 0) for k in range(len(shared))]
    addresses += [(bytecode.SCALARS, k * dtypes.SCALAR_BYTES) for k in range(len(slots))]
    call = bytecode.step_number(0) + bytecode.call_format(count).pack(*itertools.chain(*addresses))

    written = sorted({numbers[x.target.buffer] for x in statements if x.target.buffer in numbers})
    arrays = tuple([View(buffer, dtype_of[buffer], (), ()) for buffer in shared])
    how = Interpreted(instructions, loops.ceil_power_of_two(scratch_bytes))
    return Extern(how, arrays, tuple(written), (*code_slots, *slots)), (
        bytecode.joined_steps([words]),
        call,
    )
