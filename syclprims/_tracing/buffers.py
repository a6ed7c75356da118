"""The buffers of one tape: the old memory that it uses, and the new arrays that it makes."""

import weakref
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import dpnp

from syclprims._ir.specs import MAX_ALIGNMENT, DType
from syclprims._ir.views import View
from syclprims._runtime.backend import Memory
from syclprims._runtime.sycl.backend import BACKEND
from syclprims._runtime.sycl.places import Place, array_holding, byte_range, place_of
from syclprims._tracing.layouts import ArrayLayout, layout_of
from syclprims._tracing.placeholders import Pending
from syclprims._tracing.refusals import Needs, Unfusable, Unsettled
from syclprims._tracing.spares import DROPPED, Spares, first_with
from syclprims._tracing.state import Observer, open_tapes
from syclprims._tracing.steps import Step

if TYPE_CHECKING:
    from syclprims._tracing.tape import Tape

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


def appended(items: list[Any], item: object) -> int:
    """Its place, even if a signal's handler has just added others."""
    place = len(items)
    items.append(item)
    while items[place] is not item:
        place += 1
    return place


def _meet(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop


def conflicting(addresses: range, may_write: bool, but: object = None) -> "Tape | None":
    """A tape that must be launched before this memory is used."""
    for tape in [*open_tapes]:
        if tape is not but and tape.has_work and tape.touches(addresses, only_writes=not may_write):
            return tape
    return None


def note_young(made: Iterable[Memory], but: object = None) -> None:
    """Tells the tapes of new allocations. `but` is the recorder that made them."""
    addresses = [byte_range(memory).start for memory in made]
    for tape in [*open_tapes]:
        if tape.owner is not but:
            tape.young.update(addresses)


class Buffers:
    """The half of a Tape that knows memory. All of it is on one queue.

    Attributes:
        token: What its Pendings know it by. It doesn't keep the tape alive.
        only_place: That of all its buffers, if they have one kind of memory.
        written: The old buffers that it writes.
        writable: Those, and the new ones.
        young: The addresses of the allocations that were made since it began.
        seen: The Pending of each usm_ndarray, by its `id`.
    """

    queue: Any = None
    only_place: Place | None = None
    is_only_deferred: Any
    _young_bytes = 0

    def __init__(self, observer: Observer | None) -> None:
        self.token: Any = weakref.ref(self)
        self.storages: list[Storage] = []
        self.written: set[int] = set()
        self.writable: set[int] = set()
        self.young: set[int] = set()
        self.seen: dict[int, Pending] = {}
        self._observer = observer
        self._external: dict[tuple[int, DType], int] = {}
        # The first Pending of each new buffer. The spares hold them too, until `held` is asked.
        self._holders: dict[int, weakref.ref[Pending]] = {}
        self._spares: dict[int, Spares] = defaultdict(Spares)
        self.recent: dict[int, list[Pending]] = {}

    def result_of(self, step: Step) -> Pending:
        """Takes a buffer for a step that makes one."""
        recent = self.recent.get(step.size_class, ())
        result: Pending = first_with(recent, DROPPED) or self.another(step)
        result.layout, result.offset = step.result, step.offset
        return result

    def another(self, step: Step) -> Pending:
        """For when all of the recent results of its size class are held."""
        spares = self._spares[step.size_class]
        self.recent[step.size_class] = spares.recent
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

    def stand_in(self, place: Place, layout: ArrayLayout) -> dpnp.ndarray:
        """An array with a buffer of its own, for a tape that is never launched."""
        pending = Pending(self.token, layout, self.add(Storage(place, 0)), 0)
        self._holders[pending.buffer] = weakref.ref(pending)
        self.writable.add(pending.buffer)
        return array_holding(pending)

    def held(self) -> list[Pending]:
        """The first Pending of each new buffer that the program still needs."""
        for spares in [*self._spares.values()]:
            spares.clear()
        return [x for each in [*self._holders.values()] if (x := each())]

    def view_of(self, pending: Pending) -> View:
        layout, number = pending.layout, pending.buffer
        offset, alignment = pending.offset // layout.dtype.itemsize, self.storages[number].alignment
        return View(number, layout.dtype, layout.shape, layout.strides, offset, alignment)

    def pending(self, view: View) -> Pending:
        """That of a view of a new buffer."""
        whole = self._holders[view.buffer]()
        assert whole is not None
        shift = view.offset * view.dtype.itemsize - whole.offset
        return whole.view(whole.layout.like(view.shape, view.strides), shift)

    def place_of(self, view: View) -> Place:
        return self.storages[view.buffer].place

    def old_array(self, data: Any) -> Pending:
        fields = data.flags.writable, data.dtype, data.shape, data.strides
        if seen := self.seen.get(id(data)):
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
        pending.data, self.seen[id(data)] = data, pending
        return pending

    def _require_settled(self, addresses: range) -> None:
        if self.written and self.touches(addresses, only_writes=True):
            raise Unsettled(_OTHER_DTYPE, self.token())
        if open_tapes and (other := conflicting(addresses, False, but=self)):
            raise Unsettled("another batch writes to its array", other)
        if addresses.start in self.young:
            self._young_bytes += len(addresses)
            if self._young_bytes > _MOST_YOUNG_BYTES and not self.is_only_deferred:
                self.queue.drain()  # which frees what the batch before it read
                raise Unsettled("the batch holds too much memory", self.token(), Needs.NONE)

    def adopt(self, place: Place, memory: Memory, start: int, dtype: DType) -> int:
        """The first view that is used sets element 0, so `f(x[i])` has one tape for all `i`."""
        addresses = byte_range(memory)
        address = addresses.start + start | MAX_ALIGNMENT
        storage = Storage(place, memory.nbytes, memory, start, addresses, dtype, address & -address)
        number = self._external[addresses.start, dtype] = self.add(storage)
        return number

    def add(self, storage: Storage) -> int:
        self.join(storage.place)
        return appended(self.storages, storage)

    def join(self, place: Place) -> None:
        """The first place sets its queue."""
        if self.queue is None:
            self.queue, self.only_place = place.queue, place
        elif place != self.only_place:
            if place.queue is not self.queue:
                raise Unsettled("its arrays are on different queues", self.token())
            self.only_place = None

    def require_writable(self, pending: Pending) -> None:
        if not pending.layout.is_writable:
            raise ValueError("the array is read-only")
        self.require_writable_buffer(pending)

    def require_writable_buffer(self, pending: Pending) -> None:
        """For a write through some view of it."""
        if pending.buffer in self.writable:
            return
        addresses = self.storages[pending.buffer].addresses
        if sum([_meet(addresses, each.addresses) for each in self.storages]) > 1:
            raise Unsettled(_OTHER_DTYPE, self.token())
        if open_tapes and (other := conflicting(addresses, True, but=self)):
            raise Unsettled("another batch uses its array", other)
        if self._observer:
            self._observer.before_use((pending.base or pending).data, may_write=True)
        self.written.add(pending.buffer)
        self.writable.add(pending.buffer)

    def touches(self, addresses: range, only_writes: bool) -> bool:
        storages = [self.storages[k] for k in [*self.written]] if only_writes else self.storages
        return any(_meet(addresses, each.addresses) for each in storages)
