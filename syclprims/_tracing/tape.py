"""The statements that are recorded and not yet launched, with their buffers and their arrays."""

import sys
import weakref
from collections.abc import Hashable
from types import SimpleNamespace
from typing import Any, NamedTuple

import dpnp

from syclprims._compiler.statements import Batch, Buffer, Fate, Number, Op, Source, Statement
from syclprims._compiler.views import View
from syclprims._dispatch.call import fused_plans
from syclprims._dispatch.schedule import Schedule
from syclprims._ir import dtypes
from syclprims._ir.loops import span
from syclprims._ir.specs import MAX_ALIGNMENT, ArraySpec, DType, Shape
from syclprims._runtime.backend import LARGE_BUFFER_BYTES, Memory
from syclprims._runtime.sycl.backend import BACKEND
from syclprims._runtime.sycl.interception.placeholders import (
    Place,
    Placeholder,
    Selection,
    array_holding,
    byte_range,
    give_memory,
    place_of,
)
from syclprims._runtime.sycl.private import data_of
from syclprims._tracing.refusals import Unfusable, Unsettled


class Pending(Placeholder):
    """The data of an array that is a view of a buffer with no memory yet."""

    __slots__ = ("tape", "view")

    def __init__(self, tape: "Tape", view: View, place: Place) -> None:
        self.tape, self.view, self.place = tape, view, place
        _, self.dtype, self.shape, self.strides, _ = view

    @property
    def flags(self) -> SimpleNamespace:
        in_c, in_f = self.view.is_c_contiguous, self.view.is_f_contiguous
        return SimpleNamespace(
            c_contiguous=in_c, f_contiguous=in_f, fnc=in_f and not in_c, writable=True
        )


class Storage(NamedTuple):
    """A buffer's memory. Its element 0 is `start` bytes in."""

    place: Place
    memory: Memory | None = None
    start: int = 0
    addresses: range = range(0)


def ranges_meet(first: range, second: range) -> bool:
    return first.start < second.stop and second.start < first.stop


def still_held(arrays: list[dpnp.ndarray]) -> list[dpnp.ndarray]:
    """Those that something other than this list refers to. Arrays take no weak references."""
    counts = list(map(sys.getrefcount, arrays))  # each count includes the argument
    return [array for array, count in zip(arrays, counts, strict=True) if count > 2]


class Tape:
    """All of its buffers are on one queue.

    Attributes:
        only_place: That of all its buffers, if they have one kind of memory.
        witness: If set, it is told of each write to an old array, and of each batch.
    """

    def __init__(self) -> None:
        self._exposed: dict[range, weakref.ref[Any]] = {}
        self.witness: Any = None
        self._clear()

    def _clear(self) -> None:
        self.statements: list[Statement] = []
        self.only_place: Place | None = None
        self._batch = object()
        self.next_buffer = self._carried = 0
        self._buffers: list[Buffer] = []
        self._storages: list[Storage] = []
        self._external: dict[tuple[int, DType], int] = {}
        self._written: set[int] = set()
        self._numbers: list[bytes] = []
        self._arrays: list[dpnp.ndarray] = []
        # These two are by `id`, so they also hold the object.
        self._floats: dict[tuple[int, DType], tuple[Number, float]] = {}
        self._seen: dict[int, tuple[Any, View]] = {}

    @property
    def is_empty(self) -> bool:
        return not self._buffers

    @property
    def queue(self) -> Any:
        return self._storages[0].place.queue

    def place_of(self, view: View) -> Place:
        return self._storages[view.buffer].place

    def view(self, array: object) -> View:
        """That of a dpnp array. An old array's allocation becomes a buffer."""
        if not isinstance(array, dpnp.ndarray):
            raise Unfusable(f"it has a {type(array).__name__} where only a dpnp.ndarray fuses")
        data = data_of(array)
        if type(data) is Pending:
            if data.tape is not self:
                raise Unfusable("another thread is still computing its array")
            return data.view
        if isinstance(data, Selection):
            raise Unfusable("the shape of its operand depends on the data")
        _, view = self._seen.get(id(data), (None, None))
        if view is None or view.shape != data.shape:  # a program may assign to `shape`
            view = self._external_view(data)
            self._seen[id(data)] = data, view
        return view

    def _external_view(self, data: Any) -> View:
        memory, start = BACKEND.memory_of(data), BACKEND.offset_of(data)
        addresses, dtype = byte_range(memory), data.dtype
        if (addresses.start + start) % dtype.itemsize or start % dtype.itemsize:
            raise Unfusable("its array is not aligned")
        number = self._external.get((addresses.start, dtype))
        place = place_of(data)
        if number is None or self._storages[number][::3] != (place, addresses):
            number = self._adopt(Storage(place, memory, start, addresses), dtype)
        offset = (start - self._storages[number].start) // dtype.itemsize
        return View(number, dtype, data.shape, data.strides, offset)

    def _adopt(self, storage: Storage, dtype: DType) -> int:
        """The first view that is used sets element 0. So `x[i]` has one plan for every `i`."""
        if self._exposed:
            self._exposed = {at: data for at, data in self._exposed.items() if data() is not None}
            if any(ranges_meet(storage.addresses, addresses) for addresses in self._exposed):
                raise Unfusable("code outside dpnp was given its array's memory")
        if self._written and self._writes(storage.addresses):
            raise Unsettled("it writes to an array, and reads that memory as another dtype")
        address = storage.addresses.start + storage.start | MAX_ALIGNMENT
        is_large = len(storage.addresses) >= LARGE_BUFFER_BYTES
        layout = View(self.next_buffer, dtype, (), ())
        self.add(
            Buffer(layout, Fate.EXTERNAL, address & -address, is_large), storage.place, storage
        )
        self._external[storage.addresses.start, dtype] = layout.buffer
        return layout.buffer

    def add(self, buffer: Buffer, place: Place, storage: Storage | None = None) -> None:
        if not self._buffers:
            self.only_place = place
        elif place is not self.only_place and place != self.only_place:
            if place.queue is not self.queue:
                raise Unsettled("its arrays are on different queues")
            self.only_place = None
        self._buffers.append(buffer)
        self._storages.append(storage or Storage(place))
        self.next_buffer += 1

    def target(self, array: object) -> View:
        """The view of an array that is to be written."""
        view = self.view(array)
        if ArraySpec(view.dtype, view.shape, view.strides).may_overlap_itself():
            raise Unfusable("it writes to an array that overlaps itself")
        if self._storages[view.buffer].memory is not None:
            if not data_of(array).flags.writable:
                raise ValueError("the array is read-only")
            if self.witness:
                self.witness.before_use(data_of(array), may_write=True)
        return view

    def next_layout(self, dtype: DType, shape: Shape, strides: Shape) -> View:
        """All of the next buffer. The strides must leave no gaps."""
        lowest, _ = span(0, shape, strides)
        return View(self.next_buffer, dtype, shape, strides, -lowest)

    def new(self, place: Place, dtype: DType, shape: Shape, strides: Shape) -> View:
        layout = self.next_layout(dtype, shape, strides)
        self.add(Buffer(layout, Fate.DEAD), place)
        return layout

    def number(self, value: Any, dtype: DType) -> Number:
        """A float object that is used again, such as a time step, stays one argument."""
        key = id(value), dtype
        if key in self._floats:
            return self._floats[key][0]
        number = Number(len(self._numbers), dtype)
        self._numbers.append(dtypes.scalar_slot(value, dtype))
        if isinstance(value, float):
            self._floats[key] = number, value
        return number

    def record(self, op: Op, target: View, *sources: Source) -> None:
        """The sources must have the target's shape already."""
        if 0 in target.shape:
            return
        addresses = self._storages[target.buffer].addresses
        if addresses and target.buffer not in self._written:
            if sum(ranges_meet(addresses, each.addresses) for each in self._storages) > 1:
                raise Unsettled("it writes to an array, and reads that memory as another dtype")
            self._written.add(target.buffer)
        self.statements.append(Statement(op, target, sources))

    def array(self, view: View) -> dpnp.ndarray:
        """The array that the program gets for a view of a new buffer."""
        array = array_holding(Pending(self, view, self._storages[view.buffer].place))
        self._arrays.append(array)
        return array

    def uses(self, data: Any) -> bool:
        """Whether a buffer shares its allocation with a real array's data."""
        addresses = byte_range(BACKEND.memory_of(data))
        return any(ranges_meet(addresses, each.addresses) for each in self._storages)

    def writes(self, data: Any) -> bool:
        return self._writes(byte_range(BACKEND.memory_of(data)))

    def _writes(self, addresses: range) -> bool:
        return any(ranges_meet(addresses, self._storages[k].addresses) for k in self._written)

    def expose(self, data: Any) -> None:
        """Code outside dpnp has this data. While that lives, no work on it can be put off."""
        self._exposed[byte_range(BACKEND.memory_of(data))] = weakref.ref(data)

    def forget_exposures(self) -> None:
        self._exposed.clear()

    def value_of(self, source: Source, time: int | None = None, depth: int = 4) -> Hashable:
        """Equal for two sources that are sure to hold the same values, as `x > 0` twice does."""
        if isinstance(source, Number):
            return source.dtype, self._numbers[source.slot]
        earlier = enumerate(self.statements[:time])
        writes = [when for when, statement in earlier if statement.target.buffer == source.buffer]
        if depth and len(writes) == 1:
            op, target, sources = self.statements[writes[0]]
            if target == source:
                return op, source[1:], *[self.value_of(x, writes[0], depth - 1) for x in sources]
        return self._batch, source, len(writes)

    def launch(self, wanted: int | None = None, may_defer: bool = False) -> None:
        """Queues the statements, and makes real arrays of those that the program still holds.

        If it `may_defer`, a large broadcast result stays recorded, unless it is `wanted`.
        """
        if self.is_empty:
            return
        arrays = still_held(self._arrays)
        buffers = self._buffers.copy()
        for number in {data_of(array).view.buffer for array in arrays}:
            fate = Fate.LIVE if may_defer and number != wanted else Fate.WANTED
            buffers[number] = Buffer(buffers[number].layout, fate)
        batch = Batch(tuple(self.statements), tuple(buffers), self._carried)
        queue, storages, numbers = self.queue, self._storages, self._numbers
        key = queue.target, batch
        schedule = fused_plans.get(key) or fused_plans.put(key, Schedule(batch, queue))

        # Up to here a Ctrl-C loses nothing. A batch that has started must not run again.
        self._clear()
        places, memories, starts, _ = zip(*storages, strict=True)
        kept = schedule.run(queue, memories, starts, [place.kind for place in places], numbers)
        if self.witness:
            self.witness.after_batch(batch, schedule, storages, numbers, kept)

        renumbered = (
            self._carry(schedule, storages, numbers, kept) if schedule.deferred.buffers else {}
        )
        for array in arrays:
            held = data_of(array)
            if (memory := kept[held.view.buffer]) is not None:
                give_memory(array, held, memory, held.view.offset)
            else:
                held.view = held.view._replace(buffer=renumbered[held.view.buffer])
                self._arrays.append(array)

    def _carry(
        self, schedule: Schedule, storages: list[Storage], numbers: list[bytes], kept: list[Any]
    ) -> dict[int, int]:
        """Starts the tape with what was deferred. Returns the new number of each of its buffers."""
        statements, buffers, slots = schedule.deferred
        for old, layout in buffers:
            storage = storages[old] if old < len(storages) else Storage(storages[0].place)
            if kept[old] is None:
                self.add(Buffer(layout, Fate.DEAD), storage.place)
            else:
                self._adopt(
                    Storage(storage.place, kept[old], storage.start, byte_range(kept[old])),
                    layout.dtype,
                )
        self.statements += statements
        self._numbers += [numbers[slot] for slot in slots]
        self._carried = len(statements)
        return {old: layout.buffer for old, layout in buffers}
