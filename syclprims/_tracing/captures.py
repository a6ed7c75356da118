"""Follows the launches of a whole fused call, to make a replay of them."""

import weakref
from collections import Counter
from collections.abc import Hashable, Sequence
from threading import get_ident
from typing import Any

from dpnp.tensor import usm_ndarray

from syclprims._dispatch.executable import Executable
from syclprims._ir.plan import UserLaunch
from syclprims._ir.specs import MAX_ALIGNMENT
from syclprims._runtime.backend import Memory
from syclprims._runtime.sycl.backend import BACKEND
from syclprims._runtime.sycl.blocks import KINDS
from syclprims._runtime.sycl.places import queue_under
from syclprims._runtime.sycl.private import address_of
from syclprims._tracing.allocations import Allocations, ArrayInSlot
from syclprims._tracing.placeholders import current_data
from syclprims._tracing.refusals import Unreplayable
from syclprims._tracing.replays import Captured, Part, Replay
from syclprims._tracing.runs import Run
from syclprims._tracing.state import unhooked
from syclprims._tracing.tape import Tape
from syclprims._tracing.watches import READS_A_VALUE, UNKNOWN_ARRAY, Computed, Watch

MOST_BYTES = 64 << 20
"""Of one replay."""
_BYTES_OF_A_STAGE = 1024
_MOST_UPLOADS, _LARGEST_UPLOAD_BYTES = 1024, 32 << 10


class Capture(Watch):
    """Its slots are the allocations that the call reaches, and then those that it makes.

    It holds none of the latter, so the call takes no more memory for being watched.

    Args:
        keeps: Whether it is to make a replay. If not, it only makes its digest.

    Attributes:
        digest: Equal for calls with the same launches.
        nbytes: What its replay takes, roughly.
    """

    def __init__(self, reached: Allocations, keeps: bool) -> None:
        super().__init__()
        self.digest = self.nbytes = 0
        self._reached, self._keeps, self._thread = reached, keeps, get_ident()
        self._queue: Any = None
        self._captured = Captured([], [], set(), {}, {}, {}, Counter())
        self._slots: dict[int, tuple[int, Any]] = {
            address_of(memory): (slot, lambda: True) for slot, memory in enumerate(reached.memories)
        }
        """By address, with a test of whether that is still the slot's."""
        self._tables: dict[int, bytes | None] = {}
        """By their hashes. They are held only for a replay."""

    def _slot_of(self, memory: Memory) -> int | None:
        slot, is_alive = self._slots.get(address_of(memory), (None, None))
        return slot if is_alive and is_alive() is not None else None

    def _start_of(self, slot: int) -> int:
        return self._reached.starts[slot] if slot < len(self._reached.starts) else 0

    def _note(self, fact: Hashable, nbytes: int) -> None:
        self.digest, self.nbytes = hash((self.digest, fact)), self.nbytes + nbytes
        if self.nbytes > MOST_BYTES:
            self.doubt(f"its launches would take over {MOST_BYTES >> 20} MB to keep")

    def _add_slot(self, memory: Memory, is_alive: Any) -> int:
        slot = len(self._reached.memories) + len(made := self._captured.made)
        self._slots[address_of(memory)] = slot, is_alive
        made.append((memory.nbytes, KINDS[type(memory)]))
        self._note(made[-1], 128)
        return slot

    def after_upload(self, data: Any) -> None:
        """It holds the memory, as that of dpnp's own making takes no weak reference."""
        memory, uploads = BACKEND.memory_of(data), self._captured.uploads
        if self.why_not or self.knows(data):
            return
        if len(uploads) == _MOST_UPLOADS or memory.nbytes > _LARGEST_UPLOAD_BYTES:
            self.doubt("it copies too much from the host")
            return
        contents = unhooked(queue_under(memory).snapshot, memory)
        uploads[self._add_slot(memory, lambda: memory)] = contents
        start = BACKEND.offset_of(data)
        self._note(contents[start : start + data.nbytes].tobytes(), memory.nbytes)

    def knows(self, data: Any) -> bool:
        return self._slot_of(BACKEND.memory_of(data)) is not None

    def position(self, array: Any) -> ArrayInSlot:
        data = current_data(array)
        if (
            type(data) is not usm_ndarray
            or (slot := self._slot_of(BACKEND.memory_of(data))) is None
        ):
            raise Unreplayable(UNKNOWN_ARRAY)
        if slot in self._captured.uploads:
            raise Unreplayable("it returns an array that it copied from the host")
        shift = BACKEND.offset_of(data) - self._start_of(slot) if data.size else 0
        if (shift + self._start_of(slot)) % data.itemsize:
            raise Unreplayable("it has an array that is not aligned")
        return ArrayInSlot(slot, shift, data.dtype, data.shape, data.strides, data.flags.writable)

    def _as_given(self, data: Any) -> ArrayInSlot:
        """Of an array that is as it was before the call, and so can be read before a replay."""
        found = self.position(data)
        if found.slot >= len(self._reached.memories) or found.slot in self._captured.written:
            raise Unreplayable(READS_A_VALUE)
        return found

    def after_index(self, data: Any, value: bytes) -> None:
        try:
            slot, shift, *_ = self._as_given(data)
        except Unreplayable:
            super().after_index(data, value)
        else:
            self._captured.indices.setdefault(slot, {}).update(enumerate(value, shift))
            self._note((slot, shift, value), 9 * len(value))

    def _is_constant(self, data: Any) -> bool:
        slot = self._slot_of(BACKEND.memory_of(data))
        return slot in self._captured.uploads and slot not in self._captured.written

    def after_check(self, checks: Executable, arrays: Sequence[Any]) -> None:
        if all(data is None or self._is_constant(data) for data in arrays):
            return
        try:
            given = tuple([None if data is None else self._as_given(data) for data in arrays])
        except Unreplayable:
            super().after_check(checks, arrays)
        else:
            # That one may take its arrays to start their allocations.
            self._captured.checks[checks.plan, given] = Executable(
                BACKEND.queue_of(arrays), checks.built
            )
            self._note((checks.plan, given), _BYTES_OF_A_STAGE)

    def after_launch(self, tape: Tape, run: Run) -> None:
        self._queue = self._queue or tape.queue
        if tape.failure or run.is_captured or get_ident() != self._thread:
            self.doubt("a launch was disturbed")
        elif tape.queue is not self._queue:
            self.doubt("it uses two queues")
        run.is_captured = True
        if self.why_not:
            self._captured.parts.clear()
            return
        for memory in run.made:
            self._add_slot(memory, weakref.ref(memory))
        built, memories, starts, scalars, steps = run.launches
        slots = [None if memory is None else self._slot_of(memory) for memory in memories]
        if slots.count(None) != sum([memory is None for memory in memories]):
            self.doubt(UNKNOWN_ARRAY)
            return
        if any(type(x) is UserLaunch and x.alignment > MAX_ALIGNMENT for x in built.plan.stages):
            self.doubt(f"it has a kernel whose pointers are aligned to over {MAX_ALIGNMENT} bytes")
        written = [self._slot_of(tape.storages[k].memory) for k in tape.written]  # type: ignore[arg-type]
        self._captured.written.update([slot for slot in written if slot is not None])
        shifts = [
            0 if slot is None else start - self._start_of(slot)
            for slot, start in zip(slots, starts, strict=True)
        ]
        scalars = [*map(self.scalar, scalars)]
        self._add(Part(built, tuple(slots), tuple(shifts), scalars, steps, run.shares))
        if tape.lines:
            self._captured.calls.update(tape.lines.calls)

    def _add(self, part: Part) -> None:
        """Equal tables, which a loop has many of, are kept once."""
        stages, scalars = part.built.plan.stages, part.scalars
        nbytes = _BYTES_OF_A_STAGE * len(stages) + 32 * len(scalars)
        for k, value in enumerate(scalars):
            if type(value) is bytes and len(value) > _BYTES_OF_A_STAGE:
                nbytes += len(value) * (hash(value) not in self._tables)
                first = self._tables.setdefault(hash(value), value if self._keeps else None)
                scalars[k] = first if first == value else value
        # The call at which a tape was cut may have left a buffer and a scalar that nothing uses.
        values = [value for value in scalars if type(value) in (bytes, Computed)]
        while values[-2:-1] == values[-1:] != []:
            values.pop()
        places = [
            x for x in enumerate(zip(part.slots, part.shifts, strict=True)) if x[1][0] is not None
        ]
        self._note((not part.steps and stages, *places, *values), nbytes)
        if self._keeps:
            self._captured.parts.append(part)

    def replay(self, returned: set[int]) -> Replay:
        """`returned` has the slots of the call's results."""
        return Replay(self._queue, self._captured, len(self._reached.memories), returned)
