"""Follows one call of a fused function: runs its handlers, and cuts its tape into batches."""

import weakref
from collections.abc import Callable, Hashable
from threading import get_ident
from traceback import walk_tb
from typing import Any, TypeAlias

from syclprims._compiler.deferral import MOST_STORED
from syclprims._errors import FusionError
from syclprims._explanation import Unfused
from syclprims._runtime.lines import (
    Position,
    comes_round,
    is_foreign,
    program_line,
    program_position,
)
from syclprims._runtime.monitors import Activity, current_monitor, monitors, probed
from syclprims._runtime.sycl.places import array_holding
from syclprims._tracing.placeholders import Postponed, current_data
from syclprims._tracing.recovery import launch
from syclprims._tracing.refusals import (
    BAD_ARGUMENTS,
    Declined,
    Needs,
    NoWork,
    Unfusable,
    Unresolved,
    Unsettled,
)
from syclprims._tracing.runs import Run
from syclprims._tracing.state import Observer, open_tapes, unhooked
from syclprims._tracing.tape import ROOM, Tape
from syclprims._tracing.watches import Watch

# How far past its room a tape goes, at most, to reach a place where it is cheap to cut.
_MOST_OVERRUN = 3 * ROOM
# A cut may write out the large arrays that the program holds. A tape grows by its room again while
# it has less than one room for this many of them, up to a limit.
_HELD_PER_ROOM, _MOST_EXTENSIONS = 4, 16
BATCH_IS_FULL = "the batch is full"

Strictness: TypeAlias = tuple[frozenset[str], ...]
STRICT: Strictness = (frozenset(),)


class Recorder:
    """One fused call, with all that it calls in its thread.

    Args:
        strict: For each strict function that is running, the names that it allows dpnp to run.
        unfused: A list to add such calls to.
        observer: It is told of each write to an old array, and of each batch.

    Attributes:
        postponed: The placeholders that may still have no outcome, such as those of `values[mask]`.
        on_commit: What the handler that is running wants done once its statements count.
        may_park: False once results that were put aside have been needed after all.
        watches: They follow calls that may be replayed, outermost first.
        nested_from: The tape and the room at the start of the outermost fused call within this one.
        is_viewing: Whether the unrecorded call that is running only makes a view.
        keeps_lines: Whether its tapes have the source line of each row, with no monitor to ask.
        is_top_level: Whether it follows a script or a notebook's cell, and not a function.
    """

    tape: Tape | None = None
    on_commit: Callable[[], None] | None = None
    may_park, is_viewing = True, False
    keeps_lines = is_top_level = False
    watches: tuple[Watch, ...] = ()
    nested_from: tuple[object, int] | None = None
    _parked: tuple[weakref.ref[Tape], ...] = ()
    _position: Position | None = None
    _unseen_error: Exception | None = None

    def __init__(
        self,
        strict: Strictness = (),
        unfused: list[Unfused] | None = None,
        observer: Observer | None = None,
    ) -> None:
        self.strict, self.unfused, self.observer = strict, unfused, observer
        self.postponed: list[weakref.ref[Any]] = []
        self.thread = get_ident()

    @probed(Activity.HANDLER)
    def record(self, handler: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """`handler(tape, *args, **kwargs)`, of which all counts or nothing does; or Declined."""
        while type(result := unhooked(self._record, handler, args, kwargs)) is Unresolved:
            result.placeholder.resolve()
        return result

    def _record(self, handler: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """An error of the program's own code that doesn't come again was a signal handler's."""
        errors: dict[Hashable, Exception] = {}
        while len(errors) < 3:
            tape = self.tape
            if tape is None or not tape.has_work or tape.is_sealed:
                tape = self._next_tape()
            tape.roll_back()
            self.on_commit = None
            try:
                result = handler(tape, *args, **kwargs)
            except BAD_ARGUMENTS as error:
                if tape.failure:  # it is the launch of an argument that raised
                    raise
                path = tuple([(at.f_code, line) for at, line in walk_tb(error.__traceback__)])
                if is_foreign(error) and errors.pop(path, None) is None:
                    errors[path] = error
                    continue
                result = Declined.by(error)
            except (Unfusable, NoWork) as refusal:
                tape.roll_back()
                if isinstance(refusal, Unsettled) and refusal.tape.has_work:
                    launch(refusal.tape, str(refusal), refusal.needs, refusal.wanted)
                    continue
                if tape.is_sealed:
                    continue
                is_unresolved = isinstance(refusal, Unresolved)
                result = refusal.with_traceback(None) if is_unresolved else Declined.by(refusal)
            if errors:
                break
            if type(result) in (Declined, Unresolved):
                tape.roll_back()
                if not tape.has_work:
                    tape.close()
                    self.tape = None
                return result
            if tape.room < 0 and tape.has_work and tape.has_draft and self.is_due(tape):
                del result
                tape.roll_back()
                launch(tape, BATCH_IS_FULL, Needs.NONE)
                continue
            if tape.commit():
                if self.on_commit:
                    self.on_commit()
                return result
        raise errors.popitem()[1]

    def _next_tape(self) -> Tape:
        while (tape := self.tape) and tape.is_sealed:  # a launch was interrupted, or has failed
            if tape.failure:
                self.tape = None
            else:
                launch(tape, "its launch was interrupted", Needs.NONE)
        if tape is None or ((tape.storages or monitors) and not tape.has_work):
            tape = self.tape = Tape(self)
        return tape

    def is_due(self, tape: Tape) -> bool:
        """Whether a tape that is out of room is to be cut before the call at hand.

        One with kernels to plan is cut where a loop comes round, so that its batches repeat and
        hold no temporary.
        """
        if tape.is_due or tape.is_sealed or not tape.has_work:
            return True
        if self.nested_from and self._is_short(tape, *self.nested_from):
            return False
        if self.postponed:
            self.unresolved()
        if -tape.room < _MOST_OVERRUN:
            if self.postponed and -tape.room < ROOM:  # their masks are compared on the tape
                return False
            if self._position or not all(step.is_small for step in tape.steps):
                before, self._position = self._position, program_position()
                if not (before and comes_round(before, self._position)):
                    return False
        self._position = None
        affordable = max(_HELD_PER_ROOM * (1 + tape.extensions), MOST_STORED)
        if tape.extensions < _MOST_EXTENSIONS and _large_arrays_held(tape) > affordable:
            tape.room, tape.extensions = ROOM, tape.extensions + 1
            return False
        tape.is_due = True
        return True

    def _is_short(self, tape: Tape, token: object, room: int) -> bool:
        """A short fused call within this one is not cut, so that it can be replayed whole."""
        return (room if tape.token is token else ROOM) - tape.room < ROOM

    def before_nested_call(self) -> tuple[object, int]:
        """Cuts the tape if it is due. The result is for `nested_from`."""
        tape = self.tape
        if tape and tape.has_work and tape.room < 0 and self.is_due(tape):
            launch(tape, BATCH_IS_FULL, Needs.NONE)
        tape = self.tape
        return (tape.token, tape.room) if tape and tape.has_work else (None, 0)

    def doubt(self, reason: str) -> None:
        """Says that the program does something which a replay would not."""
        for watch in self.watches:
            watch.doubt(reason)

    def uploaded(self, array: Any) -> Any:
        """Passes on an array that was just made from the program's own numbers."""
        for watch in self.watches:
            watch.after_upload(current_data(array))
        return array

    def postpone(self, placeholder: Postponed) -> Any:
        """The array for a handler to return."""
        for watch in self.watches:
            watch.has_postponed = True
        reference = weakref.ref(placeholder)
        self.on_commit = lambda: self.postponed.append(reference)
        return array_holding(placeholder)

    def unresolved(self) -> list[Postponed]:
        """Those of `postponed`, which drops the others."""
        found = [x for each in self.postponed if (x := each()) and x.outcome is None]
        self.postponed = [*map(weakref.ref, found)]
        return found

    def resolve_all(self) -> None:
        """Each is freed in turn, if only another one held it."""
        for reference in self.postponed:
            if (placeholder := reference()) and placeholder.outcome is None:
                placeholder.resolve()

    def after_launch(self, tape: Tape, run: Run) -> None:
        if self.tape is tape:
            self.tape, self._position = None if tape.failure else run.successor, None
        elif run.successor:
            self._put_aside(run.successor)
        self.may_park = self.may_park and tape.token not in self._parked
        if run.parked:
            self._put_aside(run.parked)
        if self.postponed:
            self.unresolved()
        if monitors and tape.lines and (monitor := current_monitor()):
            monitor.count(tape.lines.calls)
        if self.observer:
            self.observer.after_batch(run)
        for watch in self.watches:
            watch.after_launch(tape, run)

    def _put_aside(self, tape: Tape) -> None:
        tape.close_when_unseen()
        self._parked = (*[each for each in self._parked if each()], tape.token)

    def after_failure(self, error: Exception) -> None:
        """If another thread launched its tape, that one got the error. This call raises it too."""
        if get_ident() != self.thread:
            self._unseen_error = error

    def finish(self) -> None:
        """Launches all that is left."""
        try:
            self.resolve_all()
        finally:
            while (tape := self.tape) and tape.has_work and not tape.failure:
                launch(tape, None, Needs.ALL)
        self.tape = None
        for token in self._parked:
            if (tape := token()) in open_tapes and not tape.failure:
                launch(tape, None, Needs.ALL)
        if self._unseen_error:
            raise self._unseen_error

    def abandon(self, is_interrupted: bool) -> None:
        """Ends a call that raised. Its traceback holds every local, which may be too much to store.

        What stays recorded is launched when it is needed. After a Ctrl-C, that is everything.
        """
        self.strict, tape, self.tape = (), self.tape, None
        if tape and tape.has_work:
            tape.roll_back()
            tape.close_when_unseen()
            if not (is_interrupted or tape.failure):
                launch(tape, None, Needs.NONE)

    def forbids(self, name: str) -> bool:
        """Whether a call of this name, as it follows `dpnp.`, raises if it is left to dpnp."""
        return any(not _is_allowed(name, allowed) for allowed in self.strict)

    def report(self, name: str, reason: str) -> None:
        """Notes a call that is left to dpnp."""
        if self.strict or self.unfused is not None:
            call = Unfused(name.rpartition(".")[2], *program_line(), reason)
            if self.forbids(name):
                raise FusionError(str(call))
            if self.unfused is not None:
                self.unfused.append(call)


def _is_allowed(name: str, allowed: frozenset[str]) -> bool:
    """By any run of its parts, such as "linalg", "solve" or "linalg.solve"."""
    return any(f".{each}." in f".{name}." for each in allowed)


def _large_arrays_held(tape: Tape) -> int:
    return sum([each.size > tape.queue.caps.interpreted_steps for each in tape.held()])
