"""The launch of a tape, as a transaction.

All that can fail or take long comes first, and changes nothing: planning, building and allocating.
Each step after that happens once, however often it is asked for. So whoever finds a launch half
done, be it another thread, a signal's handler or the program after a Ctrl-C, finishes it.
"""

from collections.abc import Collection, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from syclprims._compiler.batch import Liveness
from syclprims._compiler.deferral import Deferred
from syclprims._dispatch.batches import BuiltBatch, built_batch
from syclprims._dispatch.executable import BuiltPlan, Submit, submit_monitored
from syclprims._dispatch.interpreting import BuiltInterpreter, Table, built_interpreter
from syclprims._errors import DeviceError
from syclprims._explanation import Explanation
from syclprims._ir.bytecode import Instruction, joined_steps
from syclprims._ir.dtypes import SCALAR_BYTES
from syclprims._ir.plan import FIRST_SCRATCH, Plan, TableLaunch
from syclprims._runtime.backend import Memory
from syclprims._runtime.monitors import Shares, monitors
from syclprims._runtime.sycl.places import data_over
from syclprims._tracing.buffers import note_young
from syclprims._tracing.listings import Listing
from syclprims._tracing.placeholders import Lost, Pending, Placeholder
from syclprims._tracing.planning import planned
from syclprims._tracing.refusals import Needs
from syclprims._tracing.state import open_tapes
from syclprims._tracing.steps import Step
from syclprims._tracing.tape import Sealed, Tape

_is_small, _statements_of = attrgetter("is_small"), attrgetter("statements")


class Launches(NamedTuple):
    """All that a run queues. A slot's element 0 is `starts` bytes into its memory.

    Attributes:
        steps: If it is one table, those of its rows.
    """

    built: BuiltPlan
    memories: Sequence[Memory | None]
    starts: Sequence[int]
    scalars: Sequence[Any]
    steps: tuple[Step, ...] = ()


class Run:
    """A batch that is ready to be queued.

    Attributes:
        homes: What each array that the program holds gets: its memory, or a placeholder.
        made: The memory of the new buffers that outlast it.
        successor: The tape of what is left, if anything is.
        parked: That of the results that it put aside.
        lost: The buffers that are given up.
        shares: Those of each stage, if its tape keeps lines.
    """

    homes: dict[Pending, Memory | Placeholder]
    made: list[Memory]
    successor: Tape | None = None
    parked: Tape | None = None
    lost: Collection[int] = ()
    shares: Sequence[Shares] = ()
    is_captured = False

    @property
    def explanation(self) -> Explanation | None:
        """That of its first kernel."""
        raise NotImplementedError

    @property
    def launches(self) -> Launches:
        raise NotImplementedError

    def submit(self, queue: Any) -> None:
        """Queues what is still to be queued."""
        raise NotImplementedError

    def finish(self, tape: Tape) -> Tape | None:
        """Queues it, and gives the arrays their data."""
        self.submit(tape.queue)
        for rest in (self.successor, self.parked):
            if rest and not rest.is_sealed:
                open_tapes[rest] = None
        if len(open_tapes) > 1:
            note_young(self.made, but=tape.owner)
        for pending, home in self.homes.items():
            if pending.data is None and not isinstance(home, Placeholder):
                layout = pending.layout
                offset = pending.offset // layout.dtype.itemsize
                home = data_over(home, layout.dtype, layout.shape, layout.strides, offset)
            pending.settle(home)
        tape.owner.after_launch(tape, self)
        tape.close()
        return self.successor


class InterpretedRun(Run):
    """That of a tape whose steps are all small. Its rows go to the interpreter as they are."""

    _interpreter: BuiltInterpreter | None = None

    def __init__(self, tape: Tape, sealed: Sealed) -> None:
        queue, (rows, steps, storages, held) = tape.queue, sealed
        words, end = [], 0
        needed: set[Instruction] = set()
        for step in steps:
            words.append(step.words)
            needed |= step.instructions
            end = max(end, step.scratch_bytes)
        if any(map(_statements_of, steps)):
            self._interpreter = built_interpreter(queue, needed)
        self.homes, memories = {}, [storage.memory for storage in storages]
        for pending in held:
            place, nbytes = storages[pending.buffer][:2]
            self.homes[pending] = memories[pending.buffer] = queue.allocate(nbytes, place.kind)
        self.made, self._unsent = [*self.homes.values()], {}
        if not self._interpreter:
            return

        # The buffers that no array has any longer come after the steps' own temporaries.
        self._memories, self._starts, self._scratch_bytes = memories, [], end
        for storage, memory in zip(storages, memories, strict=True):
            self._starts.append(end if memory is None else storage.start)
            end += storage.nbytes if memory is None else 0
        self._dead_bytes = end - self._scratch_bytes
        # A user's kernel that didn't make it onto the tape may have left values of its own.
        self._scalars = [x if type(x) is bytes else bytes(SCALAR_BYTES) for x in tape.scalars]
        self._steps, self._code = steps, (joined_steps(words), b"".join(rows))
        self._table = table = Table(queue, self._scalars, *self._code, len(storages), end, memories)
        self._bases = [
            start + (table.scratch if memory is None else queue.address_of(memory))
            for memory, start in zip(memories, self._starts, strict=True)
        ]
        self._unsent[0] = True
        if tape.lines:
            self.shares = [tape.lines.shares(range(len(rows)), rows, steps)]

    @property
    def launches(self) -> Launches:
        if not self._interpreter:
            return Launches(BuiltPlan(Plan((), (), ()), ()), (), (), ())
        are_dead, scalars = [x is None for x in self._memories], [*self._code, *self._scalars]
        slots = [FIRST_SCRATCH if is_dead else k for k, is_dead in enumerate(are_dead)]
        places = list(zip(self._starts, are_dead, strict=True))
        shifts = [start - self._scratch_bytes if is_dead else 0 for start, is_dead in places]
        starts = [0 if is_dead else start for start, is_dead in places]
        stage = TableLaunch((*slots,), (*shifts,), (*range(len(scalars)),), self._scratch_bytes)
        built = BuiltPlan(Plan((), (self._dead_bytes,), (stage,)), [self._interpreter])
        return Launches(built, self._memories, starts, scalars, tuple(self._steps))

    @property
    def explanation(self) -> Explanation | None:
        return self._interpreter and self._interpreter.explanation

    def submit(self, queue: Any) -> None:
        if self._unsent and self._interpreter:
            ticket = map(self._unsent.pop, (0,), (False,))
            submit: Submit = self._table.submit
            if monitors:
                facts = self._interpreter.facts(next(iter(self.shares), None))
                submit = partial(submit_monitored, submit, [facts])
            try:
                submit(queue, self._interpreter, self._bases, ticket)
            except DeviceError:
                self._unsent[0] = True
                raise


class CompiledRun(Run):
    """That of a listing, which has all of a sealed tape's statements or some of them.

    Args:
        rest: What goes on to the next tape, if not what the batch defers.

    Attributes:
        given, starts, kept: Each buffer's memory before, the bytes to its element 0, and its memory
            afterwards.
    """

    def __init__(
        self,
        tape: Tape,
        sealed: Sealed,
        listing: Listing,
        built: BuiltBatch,
        rest: Deferred | None = None,
        lost: Collection[int] = (),
    ) -> None:
        self.batch, self._built, self.lost = listing.batch, built, lost
        self.scalars = scalars = tape.scalars
        if listing.scalars is not None:
            self.scalars = [scalars[x] if type(x) is int else x for x in listing.scalars]
        self._storages = storages = [sealed.storages[k] for k, _ in listing.origins]
        self.given = [storage.memory for storage in storages]
        self.starts = [
            x.start + shift for x, (_, shift) in zip(storages, listing.origins, strict=True)
        ]
        added = built.linked.buffer_count - len(storages)
        self._memories: list[Any] = [*self.given, *[None] * added]
        kinds = [storage.place.kind for storage in storages] + ["device"] * added
        built.executable.allocate(tape.queue, self._memories, kinds)
        self.kept = self._memories[: built.linked.buffer_count]
        self.made = [self.kept[view.buffer] for view in built.executable.plan.outputs]
        self._progress = built.executable.start()
        if tape.lines:
            self.shares = [
                tape.lines.shares(listing.rows_of(times), sealed.rows, sealed.steps)
                for times in built.linked.origins
            ]

        # One whose row was cut short by a signal has no buffer.
        held = {x: listing.latest[x.buffer] for x in sealed.held if x.buffer in listing.latest}
        self.homes = {
            pending: Lost(pending.layout, pending.place, tape.failure)
            if k in lost
            else self.kept[k]
            for pending, k in held.items()
        }
        if (rest := rest or built.linked.carried).buffers:
            self.successor = successor = self._carrying(tape, listing, rest, held)
            unread = {*map(listing.latest.get, tape.unread_results(sealed))}
            successor.unread = frozenset(
                [x.buffer for old, x in rest.buffers if old in unread and self.kept[old] is None]
            )
        if built.linked.parked.buffers:
            self.parked = self._carrying(tape, listing, built.linked.parked, held)

    def _carrying(
        self, tape: Tape, listing: Listing, rest: Deferred, held: dict[Pending, int]
    ) -> Tape:
        successor, count = Tape(tape.owner), len(self.given)
        for old, layout in rest.buffers:
            place = self._storages[old if old < count else 0].place
            if self.kept[old] is None:
                successor.new(place, *layout[1:4])
            else:
                start = self.starts[old] if old < count else 0
                successor.adopt(place, self.kept[old], start, layout.dtype)
        successor.draft += rest.statements
        successor.scalars += [self.scalars[slot] for slot in rest.scalars]
        successor.failure = tape.failure
        targets = {view.buffer for statement in rest.statements for view in statement.writes}
        successor.written = {k for k in targets if successor.storages[k].memory is not None}
        renumbered = {old: layout.buffer for old, layout in rest.buffers}
        for pending, old in held.items():
            if self.homes[pending] is None and old in renumbered:
                view = pending.layout.view(renumbered[old])
                view = view._replace(offset=pending.offset // view.dtype.itemsize)
                self.homes[pending] = successor.pending(view)
        successor.inherit()
        if tape.lines and successor.lines:
            rows, olds = listing.rows_by_target(), [old for old, _ in rest.buffers]
            made = [olds[x.writes[0].buffer] if x.writes else -1 for x in rest.statements]
            lines = [tape.lines.by_row.get(rows.get(buffer, -1)) for buffer in made]
            successor.lines.assign(len(successor.rows) - len(lines), lines)
        return successor

    @property
    def explanation(self) -> Explanation | None:
        first = self._built.first or built_batch(self.batch, self._storages[0].place.queue).first
        return first.explanation if first else None

    @property
    def launches(self) -> Launches:
        starts = self.starts + [0] * (len(self.kept) - len(self.starts))
        return Launches(self._built.executable.built, self.kept, starts, self.scalars)

    def submit(self, queue: Any) -> None:
        self._built.executable.resume(
            queue, self._memories, self.starts, self.scalars, self._progress, self.shares
        )


def run(tape: Tape, prepared: Run) -> Tape | None:
    """A launch that was begun while this one was being prepared takes its place."""
    tape.runs.append(prepared)
    return tape.runs[0].finish(tape)


def run_whole(tape: Tape, wanted: Pending | None = None, needs: Needs = Needs.ALL) -> None:
    if tape.runs:
        tape.runs[0].finish(tape)
        return
    sealed, queue = tape.seal(), tape.queue
    if all(map(_is_small, sealed.steps)):
        run(tape, InterpretedRun(tape, sealed))
        return
    may_defer = needs is not Needs.ALL
    needed = tape.unread_results(sealed) if needs is Needs.UNREAD else set()
    if wanted:
        needed.add(wanted.buffer)
    held = {
        x.buffer: Liveness.LIVE if may_defer and x.buffer not in needed else Liveness.WANTED
        for x in sealed.held
    }
    plan = planned(queue, sealed, held, tape.carried, may_defer and tape.owner.may_park)
    run(tape, CompiledRun(tape, sealed, *plan))
