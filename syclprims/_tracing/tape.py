"""One batch of statements as it is recorded, with its buffers and its arrays.

A tape only grows, and is launched once. So a view of it keeps its meaning, even if another thread,
a signal's handler or a debugger launches the tape under a handler's feet. What a handler adds
counts only once it is committed, and if its tape was sealed meanwhile it is run again on the next.
"""

import weakref
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import dpnp

from syclprims._compiler.batch import Buffer, Liveness
from syclprims._compiler.bodies import SURE_TO_FIT, fits_alone
from syclprims._ir import dtypes
from syclprims._ir.loops import span
from syclprims._ir.specs import MAX_ALIGNMENT, DType, Shape
from syclprims._ir.statements import AnyStatement, Op, ScalarArgument, Source, Statement
from syclprims._ir.views import View
from syclprims._runtime.backend import LARGE_BUFFER_BYTES, Memory
from syclprims._runtime.sycl.backend import BACKEND
from syclprims._runtime.sycl.places import Place, array_holding, byte_range, place_of
from syclprims._tracing.placeholders import Placeholder, current_data
from syclprims._tracing.refusals import Unfusable, Unsettled
from syclprims._tracing.state import open_tapes

if TYPE_CHECKING:
    from syclprims._tracing.recorder import Recorder
    from syclprims._tracing.runs import Run

# A tape keeps what it reads alive, so it takes only this much that was made since it began.
_MOST_YOUNG_BYTES = 64 << 20
_NOTHING = (0, 0, 0)
_OTHER_DTYPE = "it writes to an array, and reads that memory as another dtype"


class Pending(Placeholder):
    """The data of an array that is a view of a buffer with no memory yet."""

    __slots__ = ("tape", "view")

    def __init__(self, tape: "Tape", view: View, place: Place) -> None:
        self.tape: Tape | None = tape
        self.view, self.place, self.outcome = view, place, None
        _, self.dtype, self.shape, self.strides, _, _ = view

    def resolve(self) -> None:
        raise RuntimeError("this array is still being recorded")


class Storage(NamedTuple):
    """A buffer, and its memory if it has any. Its element 0 is `start` bytes in."""

    buffer: Buffer
    place: Place
    memory: Memory | None = None
    start: int = 0
    addresses: range = range(0)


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
        only_place: That of all its buffers, if they have one kind of memory.
        written: The external buffers that it writes.
        young: The addresses of the allocations that were made since it began.
        carried: How many of its statements the tape before it left. They come first.
        sealed: The numbers of statements, buffers and arrays that its launch takes, once begun.
        runs: Its launch is the first. There are others if one was begun within another.
        failure: What its launch last raised, as the error of an array that is lost by it.
    """

    only_place: Place | None = None
    sealed: tuple[int, int, int] | None = None
    failure: Exception | None = None
    has_work = False
    carried = _young_bytes = 0
    _committed = _inherited = _NOTHING

    def __init__(self, owner: "Recorder") -> None:
        self.owner = owner
        self.statements: list[AnyStatement] = []
        self.storages: list[Storage] = []
        self.scalars: list[Any] = []
        self.written: set[int] = set()
        self.young: set[int] = set()
        self.runs: list[Run] = []
        self._identity = object()
        self._pendings: list[weakref.ref[Pending]] = []
        self._watches: list[weakref.ref[Pending]] = []
        self._external: dict[tuple[int, DType], int] = {}
        # These two are by `id`, so they also hold the object.
        self._floats: dict[tuple[int, DType], tuple[ScalarArgument, float]] = {}
        self._seen: dict[int, tuple[Any, View]] = {}

    @property
    def queue(self) -> Any:
        return self.storages[0].place.queue

    @property
    def is_only_deferred(self) -> bool:
        return self._committed[:2] == self._inherited[:2]

    @property
    def length(self) -> int:
        """That of what was added to it. Buffers that no statement has count a little."""
        statements, buffers, _ = self._committed
        return max(statements - self.carried, (buffers - self._inherited[1]) // 4)

    def inherit(self) -> None:
        """Commits all that it has, as left by the tape before it. It isn't open yet."""
        self._committed = len(self.statements), len(self.storages), len(self._pendings)
        self._inherited, self.carried, self.has_work = self._committed, len(self.statements), True

    def roll_back(self) -> None:
        """Drops what a handler added and didn't commit. Its buffers do no harm."""
        statements, _, pendings = self._committed
        del self.statements[statements:], self._pendings[pendings:]

    def commit(self) -> bool:
        """Whether what was added is a part of the tape's launch."""
        if not self.storages:
            return True
        mark = len(self.statements), len(self.storages), len(self._pendings)
        if self.sealed is None:
            open_tapes[self] = None
        self._committed, self.has_work = mark, True
        return self.sealed is None or self.sealed is mark

    def seal(self) -> tuple[list[AnyStatement], list[Storage], list[Pending]]:
        """What was committed. Of the arrays, it gives those that the program still holds."""
        self.sealed = statements, storages, _ = self.sealed or self._committed
        return self.statements[:statements], self.storages[:storages], self._held()

    def _held(self) -> list[Pending]:
        *_, count = self.sealed or self._committed
        return [pending for each in self._pendings[:count] if (pending := each())]

    def close(self) -> None:
        open_tapes.pop(self, None)
        self._watches = []

    def close_when_unseen(self) -> None:
        """For one that outlives its call: it frees its inputs once no result can be seen."""

        def check(dead: object = None) -> None:
            if not (self.written or self._held()):
                self.close()

        self._watches = [weakref.ref(pending, check) for pending in self._held()]
        check()

    def place_of(self, view: View) -> Place:
        return self.storages[view.buffer].place

    def view(self, array: object) -> View:
        """That of a dpnp array. An old array's allocation becomes a buffer."""
        if not isinstance(array, dpnp.ndarray):
            raise Unfusable(f"it has a {type(array).__name__} where only a dpnp.ndarray fuses")
        data = current_data(array)
        if type(data) is Pending:
            if data.tape is self:
                return data.view
            raise Unsettled("its array is of another batch", data.tape or self, data, True)
        if isinstance(data, Placeholder):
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
        number, place = self._external.get((addresses.start, dtype)), place_of(data)
        if number is None or self.storages[number][1::3] != (place, addresses):
            self._require_settled(addresses)
            number = self.adopt(place, memory, start, dtype)
        storage = self.storages[number]
        offset = (start - storage.start) // dtype.itemsize
        return storage.buffer.layout.laid_out(data.shape, data.strides, offset)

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
        """The first view that is used sets element 0. So `x[i]` has one plan for every `i`."""
        addresses, number = byte_range(memory), len(self.storages)
        address = addresses.start + start | MAX_ALIGNMENT
        layout = View(number, dtype, (), (), 0, address & -address)
        buffer = Buffer(layout, Liveness.EXTERNAL, len(addresses) >= LARGE_BUFFER_BYTES)
        self.add(Storage(buffer, place, memory, start, addresses))
        self._external[addresses.start, dtype] = number
        return number

    def add(self, storage: Storage) -> None:
        place = storage.place
        if not self.storages:
            self.only_place = place
        elif place is not self.only_place and place != self.only_place:
            if place.queue is not self.queue:
                raise Unsettled("its arrays are on different queues", self)
            self.only_place = None
        self.storages.append(storage)

    def target(self, array: object) -> View:
        """The view of an array that is to be written."""
        view = self.view(array)
        if view.may_overlap_itself():
            raise Unfusable("it writes to an array that overlaps itself")
        storage = self.storages[view.buffer]
        if storage.memory is not None:
            if not current_data(array).flags.writable:
                raise ValueError("the array is read-only")
            if view.buffer not in self.written:
                self._require_writable_now(storage.addresses)
                if self.owner.observer:
                    self.owner.observer.before_use(current_data(array), may_write=True)
                self.written.add(view.buffer)
        return view

    def _require_writable_now(self, addresses: range) -> None:
        if sum([_meet(addresses, each.addresses) for each in self.storages]) > 1:
            raise Unsettled(_OTHER_DTYPE, self)
        if open_tapes and (other := conflicting(addresses, True, but=self)):
            raise Unsettled("another batch uses its array", other)

    def next_layout(self, dtype: DType, shape: Shape, strides: Shape) -> View:
        """All of the next buffer. The strides must leave no gaps."""
        lowest, _ = span(0, shape, strides)
        return View(len(self.storages), dtype, shape, strides, -lowest)

    def new(self, place: Place, dtype: DType, shape: Shape, strides: Shape) -> View:
        layout = self.next_layout(dtype, shape, strides)
        self.add(Storage(Buffer(layout, Liveness.DEAD), place))
        return layout

    def scalar(self, value: Any, dtype: DType) -> ScalarArgument:
        """A float object that is used again, such as a time step, stays one argument."""
        key = id(value), dtype
        if key in self._floats:
            return self._floats[key][0]
        argument = ScalarArgument(len(self.scalars), dtype)
        self.scalars.append(dtypes.scalar_slot(value, dtype))
        if isinstance(value, float):
            self._floats[key] = argument, value
        return argument

    def add_scalars(self, values: Sequence[Any]) -> tuple[int, ...]:
        """The slots of values that are packed already."""
        self.scalars += values
        return tuple(range(len(self.scalars) - len(values), len(self.scalars)))

    def record(self, op: Op, target: View, *sources: Source) -> None:
        """The sources must have the target's shape already."""
        if 0 in target.shape:
            return
        statement = Statement(op, target, sources)
        is_large = len(target.shape) > SURE_TO_FIT or len(sources) > SURE_TO_FIT
        if is_large and not fits_alone(statement):
            raise Unfusable("it has too many axes or operands for a kernel's arguments")
        self.statements.append(statement)

    def pending(self, view: View) -> Pending:
        """Its buffer is kept if it still lives at the launch."""
        pending = Pending(self, view, self.storages[view.buffer].place)
        self._pendings.append(weakref.ref(pending))
        return pending

    def array(self, view: View) -> dpnp.ndarray:
        """The array that the program gets for a view of a new buffer."""
        return array_holding(self.pending(view))

    def touches(self, addresses: range, only_writes: bool) -> bool:
        storages = [self.storages[k] for k in [*self.written]] if only_writes else self.storages
        return any(_meet(addresses, each.addresses) for each in storages)

    def value_of(self, source: Source, time: int | None = None, depth: int = 4) -> Hashable:
        """Equal for two sources that are sure to hold the same values, as `x > 0` twice does."""
        if isinstance(source, ScalarArgument):
            return source.dtype, self.scalars[source.slot]
        earlier = enumerate(self.statements[:time])
        writes = [k for k, each in earlier if source.buffer in [x.buffer for x in each.writes]]
        if (
            depth
            and len(writes) == 1
            and isinstance(writer := self.statements[writes[0]], Statement)
        ):
            op, target, sources = writer
            if target == source:
                return op, source[1:], *[self.value_of(x, writes[0], depth - 1) for x in sources]
        return self._identity, source, len(writes)
