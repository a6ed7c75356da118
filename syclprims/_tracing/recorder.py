"""Follows one call of a fused function: runs its handlers, and cuts its tape into batches."""

import weakref
from collections.abc import Callable, Hashable
from threading import get_ident
from traceback import walk_tb
from typing import Any

from syclprims._errors import FusionError
from syclprims._tracing.lines import is_library, program_frame, program_line
from syclprims._tracing.recovery import launch
from syclprims._tracing.refusals import BAD_ARGUMENTS, Declined, NoWork, Unfusable, Unsettled
from syclprims._tracing.runs import Run
from syclprims._tracing.state import Observer, unhooked
from syclprims._tracing.tape import Tape
from syclprims.selector import Unfused

# A long loop is cut into batches, each at a line where an earlier one was cut. So they repeat.
_USUAL_BATCH, _LONGEST_BATCH = 128, 256


class Recorder:
    """One fused call, with all that it calls in its thread.

    Args:
        strict: Whether a call that is left to dpnp raises.
        unfused: A list to add such calls to.
        observer: It is told of each write to an old array, and of each batch.

    Attributes:
        selections: The placeholders for `values[mask]`.
        on_commit: What the handler that is running wants done once its statements count.
    """

    tape: Tape | None = None
    on_commit: Callable[[], None] | None = None
    _has_ended = False
    _unseen_error: Exception | None = None

    def __init__(
        self, strict: bool, unfused: list[Unfused] | None = None, observer: Observer | None = None
    ) -> None:
        self.strict, self.unfused, self.observer = strict, unfused, observer
        self.selections: list[weakref.ref[Any]] = []
        self._cuts: set[Hashable] = set()
        self.thread = get_ident()

    def record(self, handler: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """`handler(tape, *args, **kwargs)`, of which all counts or nothing does; or Declined."""
        return unhooked(self._record, handler, args, kwargs)

    def _record(self, handler: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """An error of the program's own code that doesn't come again was a signal handler's."""
        errors: dict[Hashable, Exception] = {}
        while len(errors) < 3:
            tape = self.tape
            if tape is None or not tape.has_work or tape.sealed:
                tape = self._next_tape()
            elif len(tape.storages) + len(tape.statements) >= _USUAL_BATCH and self._cut(tape):
                continue
            tape.roll_back()
            self.on_commit = None
            try:
                result = handler(tape, *args, **kwargs)
            except BAD_ARGUMENTS as error:
                if tape.failure:  # it is the launch of an argument that raised
                    raise
                path = tuple([(at.f_code, line) for at, line in walk_tb(error.__traceback__)])
                is_foreign = not all(is_library(code) for code, _ in path)
                if is_foreign and errors.pop(path, None) is None:
                    errors[path] = error
                    continue
                result = Declined.by(error)
            except (Unfusable, NoWork) as refusal:
                if isinstance(refusal, Unsettled) and refusal.tape.has_work:
                    launch(refusal.tape, refusal.wanted, refusal.may_defer)
                    continue
                if tape.sealed:
                    continue
                result = Declined.by(refusal)
            if errors:
                break
            if type(result) is Declined:
                return result
            if tape.commit():
                if self.on_commit:
                    self.on_commit()
                return result
        raise errors.popitem()[1]

    def _next_tape(self) -> Tape:
        while (tape := self.tape) and tape.sealed:  # a launch was interrupted, or has failed
            if tape.failure:
                self.tape = None
            else:
                launch(tape, may_defer=True)
        if tape is None or (tape.storages and not tape.has_work):
            tape = self.tape = Tape(self)
        return tape

    def _cut(self, tape: Tape) -> bool:
        """Launches the tape if it is long enough, and says whether it did."""
        if (length := tape.length) < _USUAL_BATCH:
            return False
        self._prune_selections()
        if self.selections and length < 2 * _LONGEST_BATCH:  # their masks are compared on the tape
            return False
        frame = program_frame()
        line = id(frame.f_code), frame.f_lasti
        if line not in self._cuts and length < _LONGEST_BATCH:
            return False
        self._cuts.add(line)
        launch(tape, may_defer=True)
        return True

    def _prune_selections(self) -> None:
        self.selections = [each for each in self.selections if (x := each()) and x.outcome is None]

    def after_launch(self, tape: Tape, run: Run) -> None:
        if self.tape is tape:
            self.tape = None if tape.failure else run.successor
        elif run.successor and self._has_ended:
            run.successor.close_when_unseen()
        if self.selections:
            self._prune_selections()
        if self.observer:
            self.observer.after_batch(run)

    def after_failure(self, error: Exception) -> None:
        """If another thread launched its tape, that one got the error. This call raises it too."""
        if get_ident() != self.thread:
            self._unseen_error = error

    def finish(self) -> None:
        """Launches all that is left."""
        try:
            for selection in self.selections:
                if (placeholder := selection()) and placeholder.outcome is None:
                    placeholder.resolve()
        finally:
            while (tape := self.tape) and tape.has_work and not tape.failure:
                launch(tape)
        self.tape = None
        if self._unseen_error:
            raise self._unseen_error

    def abandon(self, is_interrupted: bool) -> None:
        """Ends a call that raised. Its traceback holds every local, which may be too much to store.

        What stays recorded is launched when it is needed. After a Ctrl-C, that is everything.
        """
        self._has_ended, self.strict, tape, self.tape = True, False, self.tape, None
        if tape and tape.has_work:
            tape.close_when_unseen()
            if not (is_interrupted or tape.failure):
                launch(tape, may_defer=True)

    def report(self, name: str, reason: str, line: tuple[str, int] | None = None) -> None:
        """Notes a call that is left to dpnp."""
        if self.strict:
            raise FusionError(str(Unfused(name, *line or program_line(), reason)))
        if self.unfused is not None:
            self.unfused.append(Unfused(name, *line or program_line(), reason))
