"""One batch of calls as it is recorded, with its buffers.

A tape only grows, and is launched once. So a view of it keeps its meaning, even if another thread,
a signal's handler or a debugger launches the tape under a call's feet. What a handler adds is a
draft until it is committed, and if the tape was sealed meanwhile it is run again on the next.
"""

import weakref
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import dpnp

from syclprims._ir import dtypes
from syclprims._ir.bytecode import SCALARS, step_number
from syclprims._ir.dtypes import SCALAR_BYTES
from syclprims._ir.specs import MAX_ALIGNMENT, DType, Shape
from syclprims._ir.statements import AnyStatement, Op, ScalarArgument, Source
from syclprims._ir.views import View
from syclprims._runtime.backend import Memory
from syclprims._runtime.sycl.backend import BACKEND
from syclprims._runtime.sycl.places import Place, array_holding, byte_range, place_of
from syclprims._runtime.sycl.private import data_of, set_data
from syclprims._tracing import steps
from syclprims._tracing.layouts import Layout, layout_of
from syclprims._tracing.placeholders import Pending, Placeholder, current_data
from syclprims._tracing.refusals import Unfusable, Unsettled
from syclprims._tracing.spares import DROPPED, Spares, first_with
from syclprims._tracing.state import open_tapes
from syclprims._tracing.steps import OUT_OF_RANGE, Step

if TYPE_CHECKING:
    from syclprims._tracing.recorder import Recorder
    from syclprims._tracing.runs import Run

ROOM = 2048
"""What a tape takes before it is due to be cut, in the weights of its steps."""
_OLD_ARRAY_WEIGHT = 4
# A tape keeps what it reads alive, so it takes only this much that was made since it began.
_MOST_YOUNG_BYTES = 64 << 20
_OTHER_DTYPE = "it writes to an array, and reads that memory as another dtype"


class Storage(NamedTuple):
    """What stands behind a buffer's number. An old array's element 0 is `start` bytes in."""

    place: Place
    nbytes: int
    memory: Memory | None = None
    start: int = 0
    addresses: range = range(0)
    dtype: DType | None = None
    alignment: int = MAX_ALIGNMENT


class Call(NamedTuple):
    step: Step
    addresses: Sequence[int]


class Sealed(NamedTuple):
    """What a launch takes. `held` has the first Pending of each new buffer that is still needed."""

    rows: list[bytes]
    steps: list[Step]
    storages: list[Storage]
    held: list[Pending]


def _appended(items: list[Any], item: object) -> int:
    """Its place, even if a signal's handler has just added others."""
    place = len(items)
    items.append(item)
    while items[place] is not item:
        place += 1
    return place


def _meet(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop


def conflicting(addresses: range, may_write: bool, but: "Tape | None" = None) -> "Tape | None":
    """A tape that must be launched before this memory is used."""
    for tape in [*open_tapes]:
        if tape is not but and tape.has_work and tape.touches(addresses, only_writes=not may_write):
            return tape
    return None


class Tape:
    """All of its buffers are on one queue.

    Attributes:
        token: What its Pendings know it by. It doesn't keep the tape alive.
        steps: Those of its rows, by number.
        room: Below 0, its owner is asked before each further row.
        extensions: How often its owner has given it more room.
        only_place: That of all its buffers, if they have one kind of memory.
        written: The external buffers that it writes.
        writable: Those, and the new ones.
        young: The addresses of the allocations that were made since it began.
        carried: How many statements the tape before it left. They come first.
        runs: Its launch is the first. There are others if one was begun within another.
        failure: What its launch last raised, as the error of an array that is lost by it.
    """

    def __init__(self, owner: "Recorder") -> None:
        self.owner, self.token = owner, weakref.ref(self)
        self.rows: list[bytes] = []
        self.steps: list[Step] = []
        self._step_numbers: dict[Step, bytes] = {}
        self.storages: list[Storage] = []
        self.scalars: list[Any] = []
        self.room, self.extensions, self.carried, self._young_bytes = -1, 0, 0, 0
        self.has_work = self.is_due = self.is_sealed = False
        self.only_place: Place | None = None
        self.failure: Exception | None = None
        self.written: set[int] = set()
        self.writable: set[int] = set()
        self.young: set[int] = set()
        self.runs: list[Run] = []
        self.draft: list[AnyStatement | Call] = []
        self._draft_weight, self._inherited = 0, (0, 0)
        self._in_use: list[Pending] = []
        self._taken: list[list[bytes]] = []
        self._watches: list[weakref.ref[Pending]] = []
        self._external: dict[tuple[int, DType], int] = {}
        # The first Pending of each new buffer. The spares hold them too, until `held` is asked.
        self._holders: dict[int, weakref.ref[Pending]] = {}
        self._spares: dict[int, Spares] = defaultdict(Spares)
        self._recent: dict[int, list[Pending]] = {}
        # These two are by `id`, so they also hold the object.
        self._floats: dict[tuple[int, DType], tuple[ScalarArgument, float]] = {}
        self._seen: dict[int, Pending] = {}

    @property
    def queue(self) -> Any:
        return self.storages[0].place.queue

    @property
    def is_only_deferred(self) -> bool:
        return (len(self.rows), len(self.storages)) == self._inherited

    # ---- A call whose step is known. It counts at once.

    def result_of(self, step: Step) -> Pending:
        """Takes a buffer for a step that makes one."""
        recent = self._recent.get(step.size_class, ())
        result: Pending = first_with(recent, DROPPED) or self._another(step)
        result.layout, result.offset = step.result, step.offset
        return result

    def _another(self, step: Step) -> Pending:
        spares = self._spares[step.size_class]
        self._recent[step.size_class] = spares.recent
        spares.turn()
        if found := first_with(spares.recent, DROPPED):
            return found  # type: ignore[no-any-return]
        layout = step.result
        number = self.add(Storage(Place(self.queue, layout.kind), step.nbytes))
        self.writable.add(number)
        result = Pending(self.token, layout, number, 0)
        self._holders[number] = weakref.ref(result)
        spares.recent.append(result)
        return result

    def append(self, step: Step, addresses: bytes) -> bool:
        """Whether the row counts. If not, the call must go to its handler."""
        if self.room < 0 and self.owner.is_due(self):
            return False
        self.room -= step.weight
        self.rows.append(row := (self._step_numbers.get(step) or self._number(step)) + addresses)
        return not self.is_sealed or self._has_taken(row)

    def _number(self, step: Step) -> bytes:
        return self._step_numbers.setdefault(step, step_number(_appended(self.steps, step)))

    def scalar_offset(self, step: Step, value: Any) -> int | None:
        """That of the value of a step's only scalar. None if it is out of range."""
        try:
            packed = step.pack_scalar(value)
        except OUT_OF_RANGE:
            return None
        if not step.is_small:
            (dtype,) = [each for each in step.scalars if each is not None]
            return self.scalar(value, dtype, packed).slot * SCALAR_BYTES
        scalars = self.scalars
        slot = len(scalars)
        scalars.append(packed)
        return slot * SCALAR_BYTES if scalars[slot] is packed else None  # a signal came between

    # ---- A handler's draft.

    def pending_of(self, array: object) -> Pending:
        """That of a dpnp array. An old array's allocation becomes a buffer."""
        if not isinstance(array, dpnp.ndarray):
            raise Unfusable(f"it has a {type(array).__name__} where only a dpnp.ndarray fuses")
        data = data_of(array)
        if type(data) is not Pending or data.token is not self.token:
            data = current_data(array)
            if not isinstance(data, Placeholder):
                data = self._old_array(data)
                set_data(array, data)  # for the shortcuts
            elif type(data) is not Pending:
                raise Unfusable("the shape of its operand depends on the data")
            elif data.token is not self.token:
                raise Unsettled("its array is of another batch", data.tape or self, data, True)
        self._in_use.append(data)
        return data  # type: ignore[no-any-return]

    def view(self, array: object) -> View:
        return self._view_of(self.pending_of(array))

    def _view_of(self, pending: Pending) -> View:
        layout, number = pending.layout, pending.buffer
        offset, alignment = pending.offset // layout.dtype.itemsize, self.storages[number].alignment
        return View(number, layout.dtype, layout.shape, layout.strides, offset, alignment)

    def place_of(self, view: View) -> Place:
        return self.storages[view.buffer].place

    def _old_array(self, data: Any) -> Pending:
        fields = data.flags.writable, data.dtype, data.shape, data.strides
        if seen := self._seen.get(id(data)):
            if (seen.layout.is_writable, seen.layout.shape) == fields[::2]:
                return seen
            seen.token = None
        memory, start = BACKEND.memory_of(data), BACKEND.offset_of(data)
        addresses, dtype = byte_range(memory), data.dtype
        if (addresses.start + start) % dtype.itemsize or start % dtype.itemsize:
            raise Unfusable("its array is not aligned")
        number, place = self._external.get((addresses.start, dtype)), place_of(data)
        if number is None or self.storages[number][::4] != (place, addresses):
            self._require_settled(addresses)
            number = self.adopt(place, memory, start, dtype)
        layout = layout_of(place.queue.target, place.kind, *fields)
        pending = Pending(self.token, layout, number, start - self.storages[number].start)
        pending.data, self._seen[id(data)] = data, pending
        self._draft_weight += _OLD_ARRAY_WEIGHT
        return pending

    def _require_settled(self, addresses: range) -> None:
        if self.written and self.touches(addresses, only_writes=True):
            raise Unsettled(_OTHER_DTYPE, self)
        if open_tapes and (other := conflicting(addresses, False, but=self)):
            raise Unsettled("another batch writes to its array", other)
        if addresses.start in self.young:
            self._young_bytes += len(addresses)
            if self._young_bytes > _MOST_YOUNG_BYTES and not self.is_only_deferred:
                self.queue.drain()  # which frees what the batch before it read
                raise Unsettled("the batch holds too much memory", self, may_defer=True)

    def adopt(self, place: Place, memory: Memory, start: int, dtype: DType) -> int:
        """The first view that is used sets element 0. So `f(x[i])` has the same rows for any `i`."""
        addresses = byte_range(memory)
        address = addresses.start + start | MAX_ALIGNMENT
        storage = Storage(place, memory.nbytes, memory, start, addresses, dtype, address & -address)
        number = self._external[addresses.start, dtype] = self.add(storage)
        return number

    def add(self, storage: Storage) -> int:
        place = storage.place
        if not self.storages:
            self.only_place = place
        elif place is not self.only_place and place != self.only_place:
            if place.queue is not self.queue:
                raise Unsettled("its arrays are on different queues", self)
            self.only_place = None
        return _appended(self.storages, storage)

    def target(self, array: object) -> View:
        """The view of an array that is to be written."""
        view = self._view_of(pending := self.pending_of(array))
        if view.may_overlap_itself():
            raise Unfusable("it writes to an array that overlaps itself")
        self.require_writable(pending)
        return view

    def require_writable(self, pending: Pending) -> None:
        if not pending.layout.is_writable:
            raise ValueError("the array is read-only")
        if pending.buffer in self.writable:
            return
        addresses = self.storages[pending.buffer].addresses
        if sum([_meet(addresses, each.addresses) for each in self.storages]) > 1:
            raise Unsettled(_OTHER_DTYPE, self)
        if open_tapes and (other := conflicting(addresses, True, but=self)):
            raise Unsettled("another batch uses its array", other)
        if self.owner.observer:
            self.owner.observer.before_use((pending.base or pending).data, may_write=True)
        self.written.add(pending.buffer)
        self.writable.add(pending.buffer)

    def new(self, place: Place, dtype: DType, shape: Shape, strides: Shape) -> View:
        """All of a new buffer. The strides must leave no gaps."""
        target = place.queue.target
        step = steps.allocation(target, steps.new_buffer(target, place.kind, dtype, shape, strides))
        if not self.storages or place.queue is not self.queue:
            self.add(Storage(place, 0))  # which sets the tape's queue, or refuses another
        return self._view_of(self.make(step))

    def stand_in(self, place: Place, layout: Layout) -> dpnp.ndarray:
        """An array with a buffer of its own, for a tape that is never launched."""
        pending = Pending(self.token, layout, self.add(Storage(place, 0)), 0)
        self._holders[pending.buffer] = weakref.ref(pending)
        self.writable.add(pending.buffer)
        return array_holding(pending)

    def make(self, step: Step, *addresses: int) -> Pending:
        """Drafts a step that makes a buffer. `addresses` are its others."""
        self._in_use.append(result := self.result_of(step))
        self.draft.append(Call(step, (result.buffer, 0, *addresses)))
        return result

    def scalar(self, value: Any, dtype: DType, packed: bytes | None = None) -> ScalarArgument:
        """A float object that is used again, such as a time step, stays one argument."""
        if known := self._floats.get(key := (id(value), dtype)):
            return known[0]
        slot = _appended(self.scalars, packed or dtypes.scalar_slot(value, dtype))
        argument = ScalarArgument(slot, dtype)
        if isinstance(value, float):
            self._floats[key] = argument, value
        return argument

    def add_scalars(self, values: Sequence[Any]) -> tuple[int, ...]:
        """The slots of values that are packed already."""
        return tuple([_appended(self.scalars, value) for value in values])

    def addresses_of(self, step: Step, operands: Sequence[Any]) -> list[int]:
        """Those of a call's Pendings and scalars, and of its step's constants."""
        found: list[int] = []
        for operand, dtype in zip(operands, step.scalars, strict=False):
            if dtype is None:
                found += operand.buffer, operand.offset
            elif step.pack_scalar and (offset := self.scalar_offset(step, operand)) is not None:
                found += SCALARS, offset
            else:  # out of range, NumPy's cast raises or warns
                found += SCALARS, self.scalar(operand, dtype).slot * SCALAR_BYTES
        for slot in self.add_scalars(step.constants) if step.constants else ():
            found += SCALARS, slot * SCALAR_BYTES
        return found

    def record(self, op: Op, target: View, *sources: Source) -> None:
        """The sources must have the target's shape already."""
        self.draft += steps.statements_of(op, target, *sources)

    def pending(self, view: View) -> Pending:
        """That of a view of a new buffer."""
        whole = self._holders[view.buffer]()
        assert whole is not None
        shift = view.offset * view.dtype.itemsize - whole.offset
        return whole.view(whole.layout.like(view.shape, view.strides), shift)

    def array(self, view: View) -> dpnp.ndarray:
        """The array that the program gets for a view of a new buffer."""
        return array_holding(self.pending(view))

    @property
    def has_draft(self) -> bool:
        return bool(self.draft or self._draft_weight)

    def roll_back(self) -> None:
        """Drops what a handler added and didn't commit. Its buffers do no harm."""
        self.draft, self._in_use, self._draft_weight = [], [], 0

    def commit(self) -> bool:
        """Whether the draft is a part of the tape's launch."""
        if not self.storages:
            return True
        rows = self._drafted_rows()
        if not self.has_work:
            self.room += ROOM
        if not self.is_sealed:
            open_tapes[self] = None
        self.has_work = True
        self.rows += rows
        self.roll_back()
        return not self.is_sealed or bool(rows and self._has_taken(rows[-1]))

    def inherit(self) -> None:
        """Commits the draft, as left by the tape before it. It isn't open yet."""
        self.carried = sum([type(each) is not Call for each in self.draft])
        self.rows += self._drafted_rows()
        self._inherited = len(self.rows), len(self.storages)
        self.room, self.has_work = ROOM, True
        self.roll_back()

    def _drafted_rows(self) -> list[bytes]:
        rows, target = [], self.queue.target
        self.room -= self._draft_weight
        for each in self.draft:
            step, addresses = each if type(each) is Call else steps.step_of(target, each)
            self.room -= step.weight
            rows.append(
                (self._step_numbers.get(step) or self._number(step)) + step.pack(*addresses)
            )
        return rows

    # ---- Its launch.

    def _taken_rows(self) -> list[bytes]:
        """The first copy stands, whichever thread makes it."""
        if not self._taken:
            self._taken.append(self.rows.copy())
        return self._taken[0]

    def _has_taken(self, row: bytes) -> bool:
        return any(each is row for each in reversed(self._taken_rows()))

    def seal(self) -> Sealed:
        self.is_sealed = True
        return Sealed(self._taken_rows(), self.steps.copy(), *self._buffers())

    def _buffers(self) -> tuple[list[Storage], list[Pending]]:
        """The storages are read last, so that they have every Pending's."""
        held = self.held()
        return self.storages.copy(), held

    def held(self) -> list[Pending]:
        for spares in [*self._spares.values()]:
            spares.clear()
        return [x for each in [*self._holders.values()] if (x := each())]

    def close(self) -> None:
        open_tapes.pop(self, None)
        self._watches = []
        for pending in [*self._seen.values()]:
            pending.token = None

    def close_when_unseen(self) -> None:
        """For one that outlives its call: it frees its inputs once no result can be seen."""

        def check(dead: object = None) -> None:
            if not (self.written or self.held()):
                self.close()

        self.roll_back()
        self._watches = [weakref.ref(pending, check) for pending in self.held()]
        check()

    def touches(self, addresses: range, only_writes: bool) -> bool:
        storages = [self.storages[k] for k in [*self.written]] if only_writes else self.storages
        return any(_meet(addresses, each.addresses) for each in storages)
