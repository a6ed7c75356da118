"""The rows of a fused call within another, which can be added to any tape again."""

from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from syclprims._explanation import Line
from syclprims._ir.bytecode import SCALARS
from syclprims._ir.dtypes import SCALAR_BYTES
from syclprims._ir.statements import Extern
from syclprims._runtime.backend import LARGE_BUFFER_BYTES
from syclprims._runtime.sycl.backend import BACKEND
from syclprims._runtime.sycl.places import Place, byte_range, place_of
from syclprims._tracing.buffers import Storage, appended
from syclprims._tracing.layouts import ArrayLayout, layout_of
from syclprims._tracing.placeholders import Pending, current_data, is_raw
from syclprims._tracing.refusals import Unfusable, Unreplayable
from syclprims._tracing.steps import Step, read_row
from syclprims._tracing.tape import PackedRows, Tape
from syclprims._tracing.watches import UNKNOWN_ARRAY, UNPACKABLE, Computed, Watch

_FIRST_MADE = SCALARS - 1
# A lookup and a splice take as long as recording so many.
_LEAST_ROWS = 10
_WIDEST_TYPE_BYTES = 128
_buffer_of = attrgetter("buffer")


def _spot_of(tape: Tape | None, array: Any) -> tuple[Any, int, ArrayLayout, Place]:
    """Its home, the bytes from that to its first element, its layout and its place."""
    data = array._syclprims_data
    if not (type(data) is Pending and tape and data.token is tape.token):
        data = current_data(array)
    if type(data) is Pending and tape and data.token is tape.token:
        home, start, place = _home_of(tape, data.buffer)
        return home, start + data.offset, data.layout, place
    if not is_raw(data):
        raise Unreplayable("one of its arrays has been put off")
    place, fields = place_of(data), (data.flags.writable, data.dtype, data.shape, data.strides)
    layout = layout_of(place.queue.target, place.kind, *fields)
    home = byte_range(BACKEND.memory_of(data)).start, data.dtype, place
    return home, BACKEND.offset_of(data), layout, place


def _home_of(tape: Tape, buffer: int) -> tuple[Any, int, Place]:
    """A new buffer's is its number. An old one's is its memory, even before a tape has that."""
    place, _, memory, start, addresses, dtype, _ = tape.storages[buffer]
    return buffer if memory is None else (addresses.start, dtype, place), start, place


def _footing(storage: Storage, offset: int) -> tuple[int, int, bool]:
    """What a call that is built already may rely on, besides the layout of its array."""
    misalignment = storage.addresses.start % _WIDEST_TYPE_BYTES
    return storage.start + offset, misalignment, storage.nbytes >= LARGE_BUFFER_BYTES


class Spots:
    """Where the arrays that a call can reach are on a tape. It adds none of them to that.

    Attributes:
        firsts: For each home, the number of its first array and that one's offset.
    """

    def __init__(self, tape: Tape | None, arrays: Sequence[Any]) -> None:
        key: list[Any] = []
        firsts: dict[Any, tuple[int, int]] = {}
        self.key, self.firsts = key, firsts
        for number, array in enumerate(arrays):
            home, offset, layout, place = _spot_of(tape, array)
            first, start = firsts.setdefault(home, (number, offset))
            key += layout, first, offset - start, place.queue.identity


class PendingInSlot(NamedTuple):
    """An array that is `shift` bytes from a slot. Slots from 0 are the arrays that were reached."""

    slot: int
    shift: int
    layout: ArrayLayout

    def over(self, pendings: dict[int, tuple[Pending, int]]) -> Any:
        pending, origin = pendings[self.slot]
        return pending.view(self.layout, origin + self.shift - pending.offset)


class Excerpt(Watch):
    """Follows the rows that a call adds to a tape. It must be told when the call has returned."""

    def __init__(self, recorder: Any, reached: Spots) -> None:
        super().__init__()
        self._recorder, self._reached, tape = recorder, reached, recorder.tape
        self._token: object = tape and tape.token
        self._first = len(tape.rows) if tape else 0
        self._addresses = {home[0] for home in reached.firsts if type(home) is tuple}
        self._versions: dict[int, int] = {}
        """For each buffer that the call has made, the slot of what it holds now."""
        self._makers: list[Step] = []
        self._calls: list[tuple[Step, list[tuple[int, int]]]] = []
        self._scalars: dict[int, Any] = {}
        self._footings: dict[int, Any] = {}
        self._lines: list[Line] = []
        self.digest = self.nbytes = 0

    def first_row(self, tape: Tape) -> int:
        return self._first if tape.token is self._token else 0

    def knows(self, data: Any) -> bool:
        return byte_range(BACKEND.memory_of(data)).start in self._addresses

    def read_rows(self) -> None:
        """Each buffer that a row makes gets a slot of its own, below 0."""
        if not (tape := self._recorder.tape) or tape.is_sealed:
            raise Unreplayable("it records nothing")
        if len(tape.rows) - self.first_row(tape) < _LEAST_ROWS:
            raise Unreplayable("it is quicker to record")
        if tape.lines:
            own = range(self.first_row(tape), len(tape.rows))
            lines = [*filter(None, map(tape.lines.by_row.get, own))]
            self._lines = lines if len(lines) == len(own) else []
        places: dict[int, int] = {}
        floats = tape.floats_by_slot()
        for row in tape.rows[self.first_row(tape) :]:
            step, numbers = read_row(tape.steps, row)
            made = _FIRST_MADE - len(self._makers)
            addresses = [(made, 0)] if step.made else []
            for k in range(2 * len(addresses), len(numbers), 2):
                if numbers[k] != SCALARS:
                    home, start, _ = _home_of(tape, numbers[k])
                    addresses.append(self._address(home, start + numbers[k + 1]))
                    if (slot := addresses[-1][0]) >= 0:
                        offset = self._reached.firsts[home][1] - start
                        self._footings[slot] = _footing(tape.storages[numbers[k]], offset)
                    continue
                slot = numbers[k + 1] // SCALAR_BYTES
                place = places.setdefault(slot, len(places))
                self._scalars[place] = self.scalar(tape.scalars[slot]), floats.get(slot)
                addresses.append((SCALARS, place))
            if step.made:
                self._versions[numbers[0]] = made
                self._makers.append(step)
            self._calls.append((step, addresses))
        values = [x for x, _ in self._scalars.values() if type(x) in (bytes, Computed)]
        rows = [(step.words, step.numbers, len(step.statements), *at) for step, at in self._calls]
        self.digest, self.nbytes = hash((*rows, *values)), 256 * len(rows)

    def _address(self, home: Any, offset: int) -> tuple[int, int]:
        if home in self._versions:
            return self._versions[home], offset
        if home not in self._reached.firsts:
            raise Unreplayable(UNKNOWN_ARRAY)
        first, start = self._reached.firsts[home]
        return first, offset - start

    def position(self, array: Any) -> PendingInSlot:
        home, offset, layout, _ = _spot_of(self._recorder.tape, array)
        return PendingInSlot(*self._address(home, offset), layout)

    def replay(self, returned: set[int]) -> "Fragment":
        fragment = Fragment(self._calls, [*self._scalars.values()], self._makers, returned)
        if any(type(each) is Extern for step, _ in self._calls for each in step.statements):
            fragment.footings = self._footings
        fragment.lines = self._lines
        return fragment


class Fragment:
    """Its rows are one array of words. Each gets one of a few numbers added, to suit a tape.

    Args:
        calls: Each row's step, and the slot and the offset of each address.
        scalars: The value of each, and its float and dtype if a tape may share it.
        makers: The step of each slot that is made.
        returned: The slots that its results are in.

    Attributes:
        footings: If it has externs, what they need of each array that was reached.
        lines: That of each row, if its tape had them.
    """

    footings: dict[int, Any] | None = None
    lines: Sequence[Line] = ()

    def __init__(
        self,
        calls: Sequence[tuple[Step, list[tuple[int, int]]]],
        scalars: list[tuple[Any, Any]],
        makers: Sequence[Step],
        returned: set[int],
    ) -> None:
        self._scalars, self._steps = scalars, [*{step: None for step, _ in calls}]
        self._weight = sum([step.weight for step, _ in calls])
        slots = {slot for _, addresses in calls for slot, _ in addresses} | returned
        self._given = sorted([slot for slot in slots if slot >= 0])
        self._written = {at[k][0] for step, at in calls for k in step.written if at[k][0] >= 0}
        self._buffers, self._shared = _shared_buffers(calls, makers, returned)

        self._is_small = all(step.is_small for step in self._steps)
        self._computed = [k for k, (value, _) in enumerate(scalars) if type(value) is Computed]

        names: list[Hashable] = [None, *self._steps, *[(SCALARS, k) for k in range(len(scalars))]]
        names += [name for slot in self._given for name in (slot, (slot, "offset"))]
        names += [("new", k) for k in range(len(self._buffers))]
        place = {name: k for k, name in enumerate(names)}
        words: list[tuple[int, int]] = []
        self._rows: list[slice] = []
        for step, addresses in calls:
            start = len(words)
            words.append((0, place[step]))
            for slot, offset in addresses:
                if slot == SCALARS:
                    words += (SCALARS, 0), (0, place[slot, offset])
                elif slot >= 0:
                    words += (0, place[slot]), (offset, place[slot, "offset"])
                else:
                    words += (0, place["new", self._shared[slot]]), (offset, 0)
            self._rows.append(slice(8 * start, 8 * len(words)))
        self._words, self._added = np.array(words, np.int64).reshape(-1, 2).T.copy()
        self._returned = [slot for slot in returned if slot < 0]

    def record(self, tape: Tape, arrays: Sequence[Any], numbers: Sequence[Any]) -> Any:
        """A handler. For each slot of a result it gives a Pending, and the slot's offset there."""
        found: dict[int, tuple[Pending, int]] = {}
        places: list[int] = []
        for slot in self._given:
            found[slot] = (pending := tape.pending_of(arrays[slot])), pending.offset
            places += pending.buffer, pending.offset
            footing = self.footings and self.footings.get(slot)
            if footing and footing != _footing(tape.storages[pending.buffer], pending.offset):
                raise Unfusable("an array has moved")
            if slot in self._written and pending.buffer not in tape.writable:
                tape.require_writable_buffer(pending)
        if not tape.queue:
            raise Unfusable("it has no array to tell its queue")
        new = [*map(tape.reserve, self._buffers)]
        places += map(_buffer_of, new)
        for slot in self._returned:
            found[slot] = new[self._shared[slot]], 0

        # In a table, one call's constants serve the next.
        if self._is_small and (last := tape.fragments.get(self)):
            added, changed = last[0].copy(), self._computed
        else:
            last, changed = None, [*range(len(self._scalars))]
            added = [0, *map(tape.step_number, self._steps), *changed]
        start = 1 + len(self._steps)
        for k in changed:
            added[start + k] = _slot_for(tape, *self._scalars[k], numbers) * SCALAR_BYTES
        added[start + len(self._scalars) :] = places
        if last and added == last[0]:
            rows = last[1].copy()
            rows[-1] = bytes(bytearray(rows[-1]))  # a tape tells by its identity whether it counts
        else:
            words = (self._words + np.array(added)[self._added]).tobytes()
            tape.fragments[self] = added, (rows := [*map(words.__getitem__, self._rows)])
        tape.draft.append(PackedRows(rows, self._weight, self.lines))
        return found


def _slot_for(tape: Tape, value: Any, shared: Any, numbers: Sequence[Any]) -> int:
    if type(value) is Computed:
        shared = shared and (numbers[value.number], shared[1])
        try:
            value = value.pack(numbers[value.number])
        except UNPACKABLE:
            raise Unfusable("a scalar is out of range") from None
    return (
        tape.scalar(shared[0], shared[1], value).slot if shared else appended(tape.scalars, value)
    )


def _shared_buffers(
    calls: Sequence[tuple[Step, list[tuple[int, int]]]], makers: Sequence[Step], returned: set[int]
) -> tuple[list[Step], dict[int, int]]:
    """The last step to make each buffer, and each slot's buffer. One is free after its last use."""
    last_use = {slot: time for time, (_, at) in enumerate(calls) for slot, _ in at}
    buffers: list[Step] = []
    shared: dict[int, int] = {}
    free: dict[int, list[int]] = {}
    for time, (step, addresses) in enumerate(calls):
        if step.made:
            spare = free.get(step.size_class)
            number = shared[addresses[0][0]] = spare.pop() if spare else len(buffers)
            buffers[number : number + 1] = [step]
        for slot in {slot for slot, _ in addresses} - returned:
            if slot <= _FIRST_MADE and last_use[slot] == time:
                free.setdefault(makers[_FIRST_MADE - slot].size_class, []).append(shared[slot])
    return buffers, shared
