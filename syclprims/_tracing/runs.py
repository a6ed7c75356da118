"""The launch of a tape, as a transaction.

All that can fail or take long comes first, and changes nothing: planning, building and allocating.
Each step after that happens once, however often it is asked for. So whoever finds a launch half
done, be it another thread, a signal's handler or the program after a Ctrl-C, finishes it.
"""

import copy
from collections.abc import Collection
from typing import Any

from syclprims._compiler.batch import Batch, Buffer, Liveness
from syclprims._compiler.deferral import Deferred
from syclprims._dispatch.batches import built_batch
from syclprims._runtime.sycl.places import byte_range, data_over
from syclprims._tracing.placeholders import Placeholder
from syclprims._tracing.state import open_tapes
from syclprims._tracing.tape import Pending, Storage, Tape


class Lost(Placeholder):
    """The data of an array that could not be made."""

    __slots__ = ("_error",)

    def __init__(self, like: Pending, error: Exception | None) -> None:
        assert error is not None
        self.place, self.dtype, self._error, self.outcome = like.place, like.dtype, error, None
        self.shape, self.strides = like.shape, like.strides

    def resolve(self) -> None:
        raise copy.copy(self._error)


class Run:
    """A batch that is ready to be queued.

    Args:
        tape: A sealed one.
        batch: All of its statements, or some of them.
        held: Its arrays that the program holds.
        rest: What goes on to the next tape, if not what the batch defers.
        lost: The buffers that are given up.

    Attributes:
        kept: The memory of each buffer that has any afterwards.
        successor: The tape of what is left, if anything is.
    """

    successor: Tape | None = None

    def __init__(
        self,
        tape: Tape,
        batch: Batch,
        held: list[Pending],
        rest: Deferred | None = None,
        lost: Collection[int] = (),
    ) -> None:
        self.built = built = built_batch(batch, tape.queue)
        self.batch, self.scalars, self._held = batch, tape.scalars, held
        _, places, self.given, self.starts, _ = zip(
            *tape.storages[: len(batch.buffers)], strict=True
        )
        added = built.buffer_count - len(places)
        self._memories: list[Any] = [*self.given, *[None] * added]
        kinds = [place.kind for place in places] + ["device"] * added
        built.executable.allocate(tape.queue, self._memories, kinds)
        self.kept = self._memories[: built.buffer_count]
        self._unsent = dict.fromkeys(range(len(built.executable.plan.stages)), True)
        self._outcomes: dict[Pending, Placeholder] = {}
        self.lost = lost
        if lost:
            self._outcomes = {x: Lost(x, tape.failure) for x in held if x.view.buffer in lost}
        if (rest := rest or built.deferred).buffers:
            self.successor = self._carrying(tape, rest)

    def _carrying(self, tape: Tape, rest: Deferred) -> Tape:
        successor, count = Tape(tape.owner), len(self.given)
        for old, layout in rest.buffers:
            place, start = tape.storages[old if old < count else 0].place, 0
            if self.kept[old] is None:
                successor.add(Storage(Buffer(layout, Liveness.DEAD), place))
            else:
                start = self.starts[old] if old < count else 0
                successor.adopt(place, self.kept[old], start, layout.dtype)
        successor.statements += rest.statements
        successor.scalars += [self.scalars[slot] for slot in rest.scalars]
        successor.failure = tape.failure
        targets = {view.buffer for statement in rest.statements for view in statement.writes}
        successor.written = {k for k in targets if successor.storages[k].memory is not None}
        renumbered = {old: layout.buffer for old, layout in rest.buffers}
        for pending in self._held:
            if self.kept[pending.view.buffer] is None and pending not in self._outcomes:
                view = pending.view._replace(buffer=renumbered[pending.view.buffer])
                self._outcomes[pending] = successor.pending(view)
        successor.inherit()
        return successor

    def finish(self, tape: Tape) -> Tape | None:
        """Queues what is still to be queued, and gives the arrays their data."""
        executable = self.built.executable
        executable.resume(tape.queue, self._memories, self.starts, self.scalars, self._unsent)
        if self.successor and not self.successor.sealed:
            open_tapes[self.successor] = None
        for other in [*open_tapes] if len(open_tapes) > 1 else ():
            if other.owner is not tape.owner:
                other.young.update(
                    [byte_range(self.kept[x.buffer]).start for x in executable.plan.outputs]
                )
        for pending in self._held:
            if pending.outcome is None:
                buffer, dtype, shape, strides, offset, _ = pending.view
                pending.outcome = self._outcomes.get(pending) or data_over(
                    self.kept[buffer], dtype, shape, strides, offset
                )
            pending.tape = None
        tape.owner.after_launch(tape, self)
        tape.close()
        return self.successor


def run(tape: Tape, prepared: Run) -> Tape | None:
    """A launch that was begun while this one was being prepared takes its place."""
    tape.runs.append(prepared)
    return tape.runs[0].finish(tape)


def run_whole(tape: Tape, wanted: Pending | None = None, may_defer: bool = False) -> None:
    """If it `may_defer`, a large broadcast result stays recorded, unless it is `wanted`."""
    if tape.runs:
        tape.runs[0].finish(tape)
        return
    statements, storages, held = tape.seal()
    buffers = [storage.buffer for storage in storages]
    needed = wanted and wanted.view.buffer
    for number in {pending.view.buffer for pending in held}:
        liveness = Liveness.LIVE if may_defer and number != needed else Liveness.WANTED
        buffers[number] = Buffer(buffers[number].layout, liveness)
    run(tape, Run(tape, Batch(tuple(statements), tuple(buffers), tape.carried), held))
