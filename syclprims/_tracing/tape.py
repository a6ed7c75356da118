"""One batch of calls as it is recorded.

A tape only grows, and is launched once. So a view of it keeps its meaning, even if another thread,
a signal's handler or a debugger launches the tape under a call's feet. What a handler adds is a
draft until it is committed, and if the tape was sealed meanwhile it is run again on the next.
"""

import sys
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import dpnp

from syclprims._explanation import Line
from syclprims._ir import dtypes
from syclprims._ir.bytecode import SCALARS, step_number
from syclprims._ir.dtypes import SCALAR_BYTES
from syclprims._ir.specs import DType, Shape
from syclprims._ir.statements import AnyStatement, Op, ScalarArgument, Source
from syclprims._ir.views import View
from syclprims._runtime.monitors import monitors
from syclprims._runtime.sycl.places import Place, array_holding
from syclprims._runtime.sycl.private import data_of, set_data
from syclprims._tracing import steps
from syclprims._tracing.buffers import Buffers, Storage, appended
from syclprims._tracing.placeholders import Pending, Placeholder, Postponed, current_data
from syclprims._tracing.refusals import Needs, Unfusable, Unresolved, Unsettled
from syclprims._tracing.source_lines import SourceLines
from syclprims._tracing.spares import DROPPED, first_with
from syclprims._tracing.state import open_tapes
from syclprims._tracing.steps import OUT_OF_RANGE, Step

if TYPE_CHECKING:
    from syclprims._tracing.recorder import Recorder
    from syclprims._tracing.runs import Run

ROOM = 2048
"""What a tape takes before it is due to be cut, in the weights of its steps."""
_OLD_ARRAY_WEIGHT = 4
_new, _ndarray = object.__new__, dpnp.ndarray


class StepCall(NamedTuple):
    step: Step
    addresses: Sequence[int]


class PackedRows(NamedTuple):
    rows: list[bytes]
    weight: int
    lines: Sequence[Line]


class Sealed(NamedTuple):
    """What a launch takes. `held` has the first Pending of each new buffer that is still needed."""

    rows: list[bytes]
    steps: list[Step]
    storages: list[Storage]
    held: list[Pending]


class Tape(Buffers):
    """A row is the number of a step, and then a call's addresses.

    Attributes:
        steps: Those of its rows, by number.
        lines: The source lines of its rows, if it keeps them.
        room: Below 0, its owner is asked before each further row.
        extensions: How often its owner has given it more room.
        carried: How many statements the tape before it left. They come first.
        unread: Those of their buffers that nothing has read yet, and that a wait is to fill.
        runs: Its launch is the first. There are others if one was begun within another.
        fragments: What each fused call that was replayed onto it added last.
        failure: What its launch last raised, as the error of an array that is lost by it.
    """

    failure: Exception | None = None
    has_work = is_due = False
    extensions = carried = _draft_weight = 0
    unread: frozenset[int] = frozenset()
    _inherited, _committed_buffers = (0, 0), 0

    def __init__(self, owner: "Recorder") -> None:
        super().__init__(owner.observer)
        self.owner, self.room, self.is_sealed = owner, -1, False
        self.lines = SourceLines() if monitors or owner.keeps_lines else None
        self.rows: list[bytes] = []
        self.steps: list[Step] = []
        self.scalars: list[Any] = []
        self.draft: list[AnyStatement | StepCall | PackedRows] = []
        self.runs: list[Run] = []
        self.fragments: dict[Any, tuple[list[int], list[bytes]]] = {}
        self._step_numbers: dict[Step, bytes] = {}
        self._unnoted: dict[Step, bytes] = {}
        """The same, of the steps whose further rows need no line."""
        # By `id`, so it also holds the float.
        self._floats: dict[tuple[int, DType], tuple[ScalarArgument, float]] = {}
        # While a handler may have views of these, their buffers must not go to other arrays.
        self._in_use: list[Pending] = []
        self._taken: list[list[bytes]] = []
        self._watches: list[weakref.ref[Pending]] = []

    @property
    def is_only_deferred(self) -> bool:
        return (len(self.rows), self._committed_buffers) == self._inherited

    # ---- A call whose step is known. It counts at once.

    def append(self, step: Step, addresses: bytes) -> bool:
        """Whether the row counts. If not, the call must go to its handler."""
        if self.room < 0 and self.owner.is_due(self):
            return False
        self.room -= step.weight
        self.rows.append(row := (self._unnoted.get(step) or self._noted(step)) + addresses)
        return not self.is_sealed or self._has_taken(row)

    def produce(self, step: Step, first: int, at: int, second: int, second_at: int) -> Any:
        """`result_of` and `append` in one frame, for the commonest call: one of two addresses.

        It gives the result's array, or None if the call must go to its handler.
        """
        if self.room < 0 and self.owner.is_due(self):
            return None
        self.room -= step.weight
        result = first_with(self.recent.get(step.size_class, ()), DROPPED) or self.another(step)
        result.layout, result.offset = step.result, step.offset
        number = self._unnoted.get(step) or self._noted(step)
        self.rows.append(row := number + step.pack(result.buffer, 0, first, at, second, second_at))
        if self.is_sealed and not self._has_taken(row):
            return None
        array = _new(_ndarray)
        array._syclprims_data = result
        return array

    def _noted(self, step: Step) -> bytes:
        number = self._number(step)
        if not self.lines or self.lines.note_shortcut(len(self.rows), step, number):
            self._unnoted[step] = number
        return number

    def _number(self, step: Step) -> bytes:
        numbers = self._step_numbers
        return numbers.get(step) or numbers.setdefault(
            step, step_number(appended(self.steps, step))
        )

    def step_number(self, step: Step) -> int:
        return int.from_bytes(self._number(step), sys.byteorder)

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
                self._draft_weight += _OLD_ARRAY_WEIGHT * (id(data) not in self.seen)
                data = self.old_array(data)
                set_data(array, data)  # for the shortcuts
            elif isinstance(data, Postponed):
                raise Unresolved(data)
            elif type(data) is not Pending:
                raise Unfusable("its operand could not be made")
            elif data.token is not self.token:
                raise Unsettled(
                    "its array is of another batch", data.tape or self, Needs.NONE, data
                )
        self._in_use.append(data)
        return data

    def view(self, array: object) -> View:
        return self.view_of(self.pending_of(array))

    def target(self, array: object) -> View:
        """The view of an array that is to be written."""
        view = self.view_of(pending := self.pending_of(array))
        if view.may_overlap_itself():
            raise Unfusable("it writes to an array that overlaps itself")
        self.require_writable(pending)
        return view

    def new(self, place: Place, dtype: DType, shape: Shape, strides: Shape) -> View:
        """All of a new buffer. The strides must leave no gaps."""
        target = place.queue.target
        step = steps.allocation(target, steps.new_buffer(target, place.kind, dtype, shape, strides))
        self.join(place)
        return self.view_of(self.make(step))

    def reserve(self, step: Step) -> Pending:
        """Takes a buffer for a step of the draft that makes one."""
        self._in_use.append(result := self.result_of(step))
        return result

    def make(self, step: Step, *addresses: int) -> Pending:
        """Drafts a step that makes a buffer. `addresses` are its others."""
        result = self.reserve(step)
        self.draft.append(StepCall(step, (result.buffer, 0, *addresses)))
        return result

    def scalar(self, value: Any, dtype: DType, packed: bytes | None = None) -> ScalarArgument:
        """A float object that is used again, such as a time step, stays one argument."""
        if known := self._floats.get(key := (id(value), dtype)):
            return known[0]
        slot = appended(self.scalars, packed or dtypes.scalar_slot(value, dtype))
        argument = ScalarArgument(slot, dtype)
        if isinstance(value, float):
            self._floats[key] = argument, value
        return argument

    def floats_by_slot(self) -> dict[int, tuple[float, DType]]:
        return {x.slot: (value, x.dtype) for x, value in self._floats.values()}

    def add_scalars(self, values: Sequence[Any]) -> tuple[int, ...]:
        """The slots of values that are packed already."""
        return tuple([appended(self.scalars, value) for value in values])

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
        rows, buffers = self._drafted_rows(), len(self.storages)
        if not self.has_work:
            self.room += ROOM
        if not self.is_sealed:
            open_tapes[self] = None
        self.has_work, self._committed_buffers = True, buffers
        if self.lines and rows:
            self._note_draft(self.lines, range(len(self.rows), len(self.rows) + len(rows)))
        self.rows += rows
        self.roll_back()
        return not self.is_sealed or bool(rows and self._has_taken(rows[-1]))

    def _note_draft(self, lines: SourceLines, rows: range) -> None:
        """Rows that are replayed may know their own lines."""
        if type(packed := self.draft[0]) is PackedRows and packed.lines:
            lines.assign(rows.start, packed.lines)
            lines.calls.update(packed.lines)
        else:
            lines.note_call(rows)

    def inherit(self) -> None:
        """Commits the draft, as left by the tape before it. It isn't open yet."""
        self.carried = sum([type(each) is not StepCall for each in self.draft])
        self.rows += self._drafted_rows()
        self._committed_buffers = len(self.storages)
        self._inherited = len(self.rows), self._committed_buffers
        self.room, self.has_work = ROOM, True
        self.roll_back()

    def _drafted_rows(self) -> list[bytes]:
        rows, target = list[bytes](), self.queue.target
        self.room -= self._draft_weight
        for each in self.draft:
            if isinstance(each, PackedRows):
                rows += each.rows
                self.room -= each.weight
                continue
            step, addresses = each if isinstance(each, StepCall) else steps.step_of(target, each)
            rows.append(self._number(step) + step.pack(*addresses))
            self.room -= step.weight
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
        rows, held = self._taken_rows(), self.held()
        # These two are read last, so that they have all that the rows and the Pendings name.
        return Sealed(rows, self.steps.copy(), self.storages.copy(), held)

    def unread_results(self, sealed: Sealed) -> set[int]:
        """The new buffers that nothing has read, but for those too large to keep idle.

        A small step only peeks.
        """
        unread = set(self.unread)
        for row in sealed.rows[self._inherited[0] :]:
            step, addresses = steps.read_row(sealed.steps, row)
            if not step.is_small:
                unread -= {x for k, x in enumerate(addresses[::2]) if k not in step.written}
            if step.made and step.nbytes <= self.queue.target.pool_bytes:
                unread.add(addresses[0])
        return unread

    def close(self) -> None:
        open_tapes.pop(self, None)
        self._watches = []
        for pending in [*self.seen.values()]:
            pending.token = None

    def close_when_unseen(self) -> None:
        """For one that outlives its call: it frees its inputs once no result can be seen."""

        def check(dead: object = None) -> None:
            if not (self.written or self.held()):
                self.close()

        self._watches = [weakref.ref(pending, check) for pending in self.held()]
        check()
