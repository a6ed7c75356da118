"""Finds an interpreter kernel that has some instructions, and queues it on a table of calls."""

import itertools
import struct
from array import array
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple

from syclprims._dispatch.plan_cache import plans, remembered
from syclprims._ir.bytecode import Instruction
from syclprims._ir.plan import Program
from syclprims._runtime.backend import Memory, Queue
from syclprims._variants.interpreter import interpreter_for, with_families
from syclprims.selector import Explanation

_HEADER = struct.Struct("4q")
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


def built_interpreter(queue: Queue, needed: Set[Instruction]) -> BuiltInterpreter:
    """An instruction gives the same bits in every kernel that has it."""
    key = BuiltInterpreter, queue.target
    built: list[BuiltInterpreter] = plans.get(key) or []
    for each in built:
        if needed <= each.instructions:
            return each
    instructions, caps = with_families(needed), queue.caps
    # Instructions that were each met before are likely to come in every mix.
    related = [each.instructions for each in built if not each.instructions.isdisjoint(needed)]
    if needed <= (merged := frozenset[Instruction]().union(*related)):
        instructions = merged if len(merged) <= _MOST_MERGED_INSTRUCTIONS else instructions
    while True:
        program, group = interpreter_for(instructions, caps)
        kernel = queue.build(program, True)  # any address may lead into a large buffer
        if group <= kernel.group_limit:
            break
        caps = replace(caps, max_group_size=kernel.group_limit)
    found = BuiltInterpreter(instructions, program, group, kernel.handle)
    remembered(key, [found, *built[: _MOST_INTERPRETERS - 1]])
    return found


class Table(NamedTuple):
    """`bases` has the address of each buffer, and `steps` the words of each step."""

    scalars: Iterable[bytes]
    bases: Iterable[int]
    steps: Sequence[bytes]
    calls: Iterable[bytes]

    def packed(self) -> bytes:
        scalars, bases = b"".join(self.scalars), array("q", self.bases).tobytes()
        at_bases = _HEADER.size + len(scalars)
        at_places = at_bases + len(bases)
        first = at_places + 8 * len(self.steps)
        *places, at_calls = itertools.accumulate(map(len, self.steps), initial=first)
        calls = b"".join(self.calls)
        header = _HEADER.pack(at_bases, at_places, at_calls, at_calls + len(calls))
        return b"".join([header, scalars, bases, array("q", places), *self.steps, calls])


def submit_table(
    queue: Queue,
    interpreter: BuiltInterpreter,
    table: Table,
    memories: Sequence[Memory | None],
    ticket: Iterable[bool],
) -> None:
    """`memories` are those that the table reaches. The last is the scratch."""
    size, uploaded = [interpreter.group], queue.upload_table(table.packed(), memories)
    queue.submit(interpreter.kernel, [uploaded, memories[-1]], size, size, ticket)
