"""Follows one call of a fused function: records what fuses, and launches it before it is needed."""

import contextlib
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from types import FrameType
from typing import Any

from syclprims._dispatch.call import run
from syclprims._errors import DeviceError, FusionError
from syclprims._fusion.recording.refusals import NoWork, Unfusable, Unsettled
from syclprims._fusion.recording.tape import Pending, Tape
from syclprims._runtime.sycl.backend import BACKEND
from syclprims._runtime.sycl.interception import callers, hooks
from syclprims._runtime.sycl.interception.callers import Effect
from syclprims._runtime.sycl.interception.placeholders import (
    Placeholder,
    byte_range,
    is_raw,
    place_of,
)
from syclprims.selector import Unfused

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
    """The listener of one thread.

    Attributes:
        strict: Whether a call that is left to dpnp raises.
        unfused: If it is a list, such calls are added to it.
    """

    def __init__(self, strict: bool) -> None:
        self.tape, self.strict, self.is_deaf = Tape(), strict, False
        self.unfused: list[Unfused] | None = None
        self._thread = threading.get_ident()
        self._cuts: set[Hashable] = set()
        self._new_bytes = 0
        self._effect: Effect | None = None
        self._reported: FrameType | None = None

    def on_call(self, hook: hooks.Hook, args: Any, kwargs: Any, caller: FrameType) -> Any:
        refusal: Exception | None
        try:
            return self._record(hook.handler, args, kwargs, caller)
        except NoWork:
            refusal = None
        except (Unfusable, *_BAD_ARGUMENTS) as error:
            refusal = error.with_traceback(None)
        name = getattr(args[0] if args else None, "name_", hook.original.__name__)
        if isinstance(refusal, Unfusable):
            self._report(name, str(refusal))
        self.expose_raw_arrays(args, kwargs)
        with self._running(None):
            result = hook.original(*args, **kwargs)
        if isinstance(refusal, _BAD_ARGUMENTS):
            self._report(name, f"it doesn't fuse with these arguments ({refusal})")
        return result

    def on_operation(self, describe: Callable[..., Any], args: Any, kwargs: Any) -> list[Any]:
        """One of our own operations. If it doesn't fuse, it runs its own kernels."""
        if (handler := own_operations.get(describe)) and not self.is_deaf:
            with contextlib.suppress(Unfusable, *_BAD_ARGUMENTS):
                return [self._record(handler, args, kwargs, None)]
        self.expose_raw_arrays(args, kwargs)
        with self._running(Effect.READS if kwargs.get("out") is None else Effect.WRITES):
            return run(describe(*args, **kwargs))

    def expose_raw_arrays(self, args: Any, kwargs: Any) -> None:
        for value in filter(is_raw, (*args, *kwargs.values())):
            self.on_access(value, None, exposes=True)
            self.on_exposure(value)

    def _record(self, handler: Any, args: Any, kwargs: Any, caller: FrameType | None) -> Any:
        with _lock:
            length = len(self.tape.statements)
            if length >= _USUAL_BATCH or self._new_bytes > _MOST_NEW_BYTES:
                line = caller and (id(caller.f_code), caller.f_lasti)
                if line in self._cuts or not _USUAL_BATCH <= length < _LONGEST_BATCH:
                    self._cuts.add(line)
                    self._launch(may_defer=True)
            if len(hooks.listeners) > 1:
                self._settle_others(args, kwargs)
            try:
                return handler(self, *args, **kwargs)
            except Unsettled:
                self._launch()
            return handler(self, *args, **kwargs)

    def _settle_others(self, args: Any, kwargs: Any) -> None:
        """Lets the fused functions of other threads launch their work on these arrays."""
        for value in (*args, *kwargs.values()):
            for each in value if isinstance(value, list | tuple) else [value]:
                hooks.announce(each, but_to=self)

    @contextlib.contextmanager
    def _running(self, effect: Effect | None) -> Iterator[None]:
        """For a call that isn't recorded, and is not to be reported for the arrays that it takes."""
        before = self.is_deaf, self._effect
        self.is_deaf, self._effect = True, effect
        try:
            yield
        finally:
            self.is_deaf, self._effect = before

    def aside(self) -> contextlib.AbstractContextManager[None]:
        """For a handler's own use of dpnp, on arrays that the program doesn't have."""
        return self._running(Effect.LOOKS)

    def on_access(self, data: Any, frame: FrameType | None, exposes: bool) -> None:
        tape, is_own_thread = self.tape, threading.get_ident() == self._thread
        is_watched = is_own_thread and (self.strict or self.unfused is not None)
        if tape.is_empty and not (exposes or is_watched):
            return
        is_pending = isinstance(data, Placeholder)
        if is_pending and not (type(data) is Pending and data.tape is tape):
            return
        addresses = range(0) if is_pending else byte_range(BACKEND.memory_of(data))
        if not (is_pending or exposes or is_watched or tape.uses(addresses)):
            return

        call = callers.running_call(frame)
        effect = Effect.WRITES if exposes else call.effect if call else None
        effect = effect or (is_own_thread and self._effect) or Effect.WRITES
        if call and is_watched and not self.is_deaf:
            self._report_once(call)
        with _lock:
            queue = None if tape.is_empty else tape.queue
            if effect is Effect.WRITES:
                is_due = is_pending or tape.uses(addresses)
            else:
                is_due = is_pending or tape.writes(addresses)
            if queue and is_due:
                if not is_own_thread:  # dpnp orders the work of each thread apart
                    queue.wait()
                self._launch(data.view.buffer if is_pending else None, effect is not Effect.WRITES)
                # dpnp may already have listed the kernels that it is going to wait for.
                if call or exposes or not is_own_thread:
                    queue.drain()
            if tape.witness and not is_pending:
                tape.witness.before_read(BACKEND.memory_of(data))
                if effect is Effect.WRITES:
                    tape.witness.before_write(place_of(data), BACKEND.memory_of(data))

    def on_exposure(self, data: Any) -> None:
        memory = BACKEND.memory_of(data)
        self.tape.exposed[byte_range(memory)] = weakref.ref(data)

    def on_creation(self, data: Any, frame: FrameType) -> None:
        self._new_bytes += data.nbytes
        if self.tape.witness:
            self.tape.witness.after_creation(BACKEND.memory_of(data))
        is_watched = self.strict or self.unfused is not None
        if is_watched and not self.is_deaf and (call := callers.running_call(frame)):
            self._report_once(call)

    def _launch(self, wanted: int | None = None, may_defer: bool = False) -> None:
        self._new_bytes = 0
        self.tape.launch(wanted, may_defer)

    def finish(self) -> None:
        self._reported = None
        with _lock:
            self._launch()

    def _report_once(self, call: callers.Call) -> None:
        if call.effect is not Effect.LOOKS and call.frame is not self._reported:
            self._reported = call.frame
            self._report(call.name, "it is not one of the functions that fuse")

    def _report(self, name: str, reason: str) -> None:
        if self.strict:
            raise FusionError(str(Unfused(name, *callers.user_line(), reason)))
        if self.unfused is not None:
            self.unfused.append(Unfused(name, *callers.user_line(), reason))
