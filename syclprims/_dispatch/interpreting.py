"""Finds an interpreter kernel that has some instructions, and queues it on a table of calls."""

import struct
from array import array
from collections.abc import Iterable, Set
from dataclasses import replace
from typing import Any, NamedTuple

from syclprims._dispatch.plan_cache import plans, remembered
from syclprims._explanation import Explanation
from syclprims._ir.bytecode import Instruction
from syclprims._ir.plan import Program
from syclprims._runtime.backend import Queue
from syclprims._runtime.monitors import Activity, Shares, StageFacts, probed
from syclprims._variants.interpreter import STAGE_BYTES, interpreter_for, with_families

_HEADER = struct.Struct("5Q8x")
_CACHE_LINE = 64
# Each takes some milliseconds to compile.
_MOST_MERGED_INSTRUCTIONS = 160
_MOST_INTERPRETERS = 32


class BuiltInterpreter(NamedTuple):
    instructions: frozenset[Instruction]
    program: Program
    group: int
    kernel: Any

    @property
    def explanation(self) -> Explanation:
        name, size = self.program.entry, (self.group,)
        return Explanation(name, (), {}, self.program.source, size, size)

    def facts(self, shares: Shares | None) -> StageFacts:
        return StageFacts(self.program, (self.group,), (self.group,), 0, shares)


def built_interpreter(queue: Queue, needed: Set[Instruction]) -> BuiltInterpreter:
    """An instruction gives the same bits in every kernel that has it."""
    key = BuiltInterpreter, queue.target
    built: list[BuiltInterpreter] = plans.get(key) or []
    for each in built:
        if needed <= each.instructions:
            return each
    instructions = with_families(needed)
    # Instructions that were each met before are likely to come in every mix.
    related = [each.instructions for each in built if not each.instructions.isdisjoint(needed)]
    if needed <= (merged := frozenset[Instruction]().union(*related)):
        instructions = merged if len(merged) <= _MOST_MERGED_INSTRUCTIONS else instructions
    found = interpreter_with(queue, instructions)
    remembered(key, [found, *built[: _MOST_INTERPRETERS - 1]])
    return found


@probed(Activity.PLANNING)
def interpreter_with(queue: Queue, instructions: frozenset[Instruction]) -> BuiltInterpreter:
    caps = queue.caps
    while True:
        program, group = interpreter_for(instructions, caps)
        kernel = queue.build(program, True)  # any address may lead into a large buffer
        if group <= kernel.group_limit:
            return BuiltInterpreter(instructions, program, group, kernel.handle)
        caps = replace(caps, max_group_size=kernel.group_limit)


class Table:
    """Calls for the interpreter, in memory of their own that also has the scratch.

    Args:
        steps: As `joined_steps` gives them.
        buffer_count: How many buffers the calls name.
        reached: The memory of those, which it keeps alive until it has run.

    Attributes:
        scratch: The address of `scratch_bytes` for the steps' temporaries, and whatever follows.
    """

    def __init__(
        self,
        queue: Queue,
        scalars: Iterable[bytes],
        steps: bytes,
        calls: bytes,
        buffer_count: int,
        scratch_bytes: int,
        reached: object,
    ) -> None:
        self._scalars, self._rest = b"".join(scalars), (steps, calls)
        at_bases = _HEADER.size + len(self._scalars)
        at_places = at_bases + 8 * buffer_count
        at_calls = at_places + len(steps)
        end = at_calls + len(calls)
        at_stages = end + -end % _CACHE_LINE
        self._header = _HEADER.pack(at_bases, at_places, at_calls, end, at_stages)
        self._memory = queue.allocate_table(at_stages + STAGE_BYTES + scratch_bytes, reached)
        self.scratch = queue.address_of(self._memory) + at_stages + STAGE_BYTES

    def submit(
        self, queue: Queue, by: BuiltInterpreter, bases: Iterable[int], ticket: Iterable[bool]
    ) -> None:
        """`bases` has the address of each buffer."""
        words = b"".join([self._header, self._scalars, array("Q", bases), *self._rest])
        queue.write(self._memory, words)
        queue.submit(by.kernel, [self._memory], [by.group], [by.group], ticket)
