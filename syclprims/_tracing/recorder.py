"""Follows one call of a fused function: records what fuses, and launches it before it is needed."""

import threading
from collections.abc import Callable, Hashable
from types import FrameType
from typing import Any, TypeVar

import dpnp

from syclprims._dispatch.call import run
from syclprims._errors import DeviceError, FusionError
from syclprims._runtime.sycl.interception import callers, guard, hooks
from syclprims._runtime.sycl.interception.callers import Effect
from syclprims._runtime.sycl.interception.placeholders import (
    Placeholder,
    Selection,
    is_raw,
)
from syclprims._runtime.sycl.private import data_of
from syclprims._tracing.refusals import NoWork, Unfusable, Unsettled
from syclprims._tracing.tape import Pending, Tape, still_held
from syclprims.selector import Unfused

T = TypeVar("T")

# A long loop is cut into batches, each at a line where an earlier one was cut. So they repeat.
_USUAL_BATCH, _LONGEST_BATCH = 128, 256
# A batch keeps the arrays that it reads alive, so it is also cut once dpnp has made this much.
_MOST_NEW_BYTES = 64 << 20

_BAD_ARGUMENTS = (TypeError, ValueError, IndexError, ArithmeticError, DeviceError)

# Any thread may have to launch a tape. With one lock for all, two can't wait for each other.
_lock = threading.RLock()

own_operations: dict[Callable[..., Any], Callable[..., Any]] = {}
"""What records each of our operations, by its `describe`."""


class Recorder:
    """The listener and the watcher of one thread.

    Args:
        strict: Whether a call that is left to dpnp raises.
        unfused: A list to add such calls to.

    Attributes:
        selections: The arrays that stand for `values[mask]`.
    """

    def __init__(self, strict: bool = False, unfused: list[Unfused] | None = None) -> None:
        self.tape, self.strict, self.unfused, self.is_deaf = Tape(), strict, unfused, False
        self.selections: list[dpnp.ndarray] = []
        self._thread = threading.get_ident()
        self._cuts: set[Hashable] = set()
        self._new_bytes = 0
        self._is_launching = False
        self._effect: Effect | None = None
        self._reported: FrameType | None = None

    @property
    def _reports(self) -> bool:
        """Whether it must notice every call that is left to dpnp."""
        return self.strict or self.unfused is not None

    def start(self, thread: int) -> None:
        """It may be started again once it has finished."""
        self._thread, self._new_bytes = thread, 0
        self.tape.forget_exposures()
        if self._reports:
            guard.watch(thread, self)

    def on_call(self, hook: hooks.Hook, args: Any, kwargs: Any, caller: FrameType) -> Any:
        reason, is_suspect = None, False
        try:
            return self._record(hook.handler, args, kwargs, caller)
        except NoWork:
            pass
        except Unfusable as refusal:
            reason = str(refusal)
        except _BAD_ARGUMENTS as error:
            if self._is_launching:  # the launch failed, and not the call
                raise
            reason, is_suspect = f"it doesn't fuse with these arguments ({error})", True
        name = getattr(args[0] if args else None, "name_", hook.original.__name__)
        if reason and not is_suspect:
            self.report(name, reason)
        self.expose_raw_arrays(args, kwargs)
        result = self.unrecorded(None, hook.original, *args, **kwargs)
        if reason and is_suspect:  # dpnp had no error of its own to raise
            self.report(name, reason)
        return result

    def on_operation(self, describe: Callable[..., Any], args: Any, kwargs: Any) -> list[Any]:
        """One of our own operations. If it doesn't fuse, it runs its own kernels."""
        if (handler := own_operations.get(describe)) and not self.is_deaf:
            try:
                return [self._record(handler, args, kwargs, None)]
            except (Unfusable, *_BAD_ARGUMENTS):
                if self._is_launching:
                    raise
        self.expose_raw_arrays(args, kwargs)
        effect = Effect.READS if kwargs.get("out") is None else Effect.WRITES
        return self.unrecorded(effect, lambda: run(describe(*args, **kwargs)))

    def _record(self, handler: Any, args: Any, kwargs: Any, caller: FrameType | None) -> Any:
        with _lock:
            if len(self.tape.statements) >= _USUAL_BATCH or self._new_bytes > _MOST_NEW_BYTES:
                self._cut_if_due(caller and (id(caller.f_code), caller.f_lasti))
            if len(hooks.listeners) > 1:
                self._settle_others(args, kwargs)
            try:
                return handler(self, *args, **kwargs)
            except Unsettled:
                self._launch()
                return handler(self, *args, **kwargs)
            finally:
                if self._thread not in guard.watchers:
                    self.keep_watch()

    def _cut_if_due(self, line: Hashable) -> None:
        length = len(self.tape.statements)
        self.selections = still_held(self.selections)
        if self.selections and length < 2 * _LONGEST_BATCH:  # their masks are compared on the tape
            return
        if line in self._cuts or not _USUAL_BATCH <= length < _LONGEST_BATCH:
            self._cuts.add(line)
            self._launch(may_defer=True)

    def _settle_others(self, args: Any, kwargs: Any) -> None:
        """Lets the fused functions of other threads launch their work on these arrays."""
        others = [each for each in (*guard.watchers.values(),) if each is not self]
        for value in (*args, *kwargs.values()):
            for each in value if isinstance(value, list | tuple) else [value]:
                for other in others if isinstance(each, dpnp.ndarray) else ():
                    other.on_access(data_of(each), None)

    def keep_watch(self) -> None:
        """The guard slows dpnp, so it is there only while it is needed."""
        if self._reports or self.selections or not self.tape.is_empty:
            guard.watch(self._thread, self)
        elif self._thread in guard.watchers:
            guard.stop_watching(self._thread)

    def unrecorded(
        self, effect: Effect | None, function: Callable[..., T], /, *args: Any, **kwargs: Any
    ) -> T:
        """Makes a call that isn't to be reported. `effect` is for arrays that it takes itself."""
        before = self.is_deaf, self._effect
        self.is_deaf, self._effect = True, effect
        try:
            return function(*args, **kwargs)
        finally:
            self.is_deaf, self._effect = before

    def on_access(self, data: Any, frame: FrameType | None) -> None:
        tape, is_own_thread = self.tape, threading.get_ident() == self._thread
        is_watched = is_own_thread and self._reports
        if isinstance(data, Placeholder):
            if not (type(data) is Pending and data.tape is tape):
                return
        elif not (is_watched or tape.uses(data)):
            return
        call = callers.running_call(frame)
        if call and is_watched and not self.is_deaf:
            self._report_once(call)
        effect = call.effect if call else (is_own_thread and self._effect) or Effect.WRITES
        # dpnp may already have listed the kernels that it is going to wait for.
        self._settle(data, effect is Effect.WRITES, must_wait=call is not None)

    def _settle(self, data: Any, may_write: bool, must_wait: bool) -> None:
        """Launches the tape, if what is about to use `data` depends on it."""
        tape, is_foreign = self.tape, threading.get_ident() != self._thread
        with _lock:
            is_pending = type(data) is Pending
            is_due = is_pending or (tape.uses(data) if may_write else tape.writes(data))
            if is_due and not tape.is_empty:
                queue = tape.queue
                if is_foreign:  # dpnp orders the work of each thread apart
                    queue.wait()
                self._launch(data.view.buffer if is_pending else None, not may_write)
                if must_wait or is_foreign:
                    queue.drain()
                self.keep_watch()
            if tape.witness and not is_pending:
                tape.witness.before_use(data, may_write)

    def expose_raw_arrays(self, args: Any, kwargs: Any) -> None:
        for value in filter(is_raw, (*args, *kwargs.values())):
            self._settle(value, may_write=True, must_wait=True)
            self.tape.expose(value)

    def on_exposure(self, array: dpnp.ndarray) -> None:
        if isinstance(data := data_of(array), Selection):
            data = data.resolve(array)
        if type(data) is Pending and data.tape is self.tape:
            self._settle(data, may_write=True, must_wait=True)
        self.expose_raw_arrays([data_of(array)], {})

    def on_creation(self, data: Any, frame: FrameType) -> None:
        self._new_bytes += data.nbytes
        if self.tape.witness:
            self.tape.witness.after_creation(data)
        if self._reports and not self.is_deaf and (call := callers.running_call(frame)):
            self._report_once(call)

    def _launch(self, wanted: int | None = None, may_defer: bool = False) -> None:
        self._new_bytes = 0
        self.selections = self.selections and still_held(self.selections)
        self._is_launching = True
        self.tape.launch(wanted, may_defer)
        self._is_launching = False

    def finish(self) -> None:
        """Leaves only real arrays."""
        self._reported = None
        self._cuts.clear()
        if self._thread not in guard.watchers and self.tape.is_empty:
            return
        with _lock:
            try:
                for array in still_held(self.selections):
                    if isinstance(data_of(array), Selection):
                        data_of(array).resolve(array)
            finally:
                try:
                    self._launch()
                finally:
                    self.selections = []
                    guard.stop_watching(self._thread)

    def _report_once(self, call: callers.Call) -> None:
        if call.effect is not Effect.LOOKS and call.frame is not self._reported:
            self._reported = call.frame
            self.report(call.name, "it is not one of the functions that fuse")

    def report(self, name: str, reason: str, line: tuple[str, int] | None = None) -> None:
        if self.strict:
            raise FusionError(str(Unfused(name, *line or callers.user_line(), reason)))
        if self.unfused is not None:
            self.unfused.append(Unfused(name, *line or callers.user_line(), reason))
