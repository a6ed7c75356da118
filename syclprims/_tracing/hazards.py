"""Launches what is recorded before anything that isn't recorded could tell the difference."""

from collections.abc import Callable, Iterable, Iterator
from threading import get_ident
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import dpnp
import numpy as np

from syclprims._runtime.monitors import current_monitor, monitors
from syclprims._runtime.sycl import waits
from syclprims._runtime.sycl.backend import BACKEND
from syclprims._runtime.sycl.places import byte_range
from syclprims._tracing.buffers import conflicting, note_young
from syclprims._tracing.placeholders import Pending, Placeholder, current_data, is_raw
from syclprims._tracing.recovery import launch
from syclprims._tracing.refusals import Needs
from syclprims._tracing.state import observers, open_tapes, thread, unhooked, watching

if TYPE_CHECKING:
    from syclprims._tracing.recorder import Recorder

T = TypeVar("T")
Outputs: TypeAlias = Callable[[Any, Any], Iterable[object]]
"""Picks, from a call's `args` and `kwargs`, those that it may write to."""

_NEEDED = "a call that isn't recorded needs its arrays"
_MAY_USE_ANY = "a call that isn't recorded may use any array"
_WAITS = "it waits for the device"

_SCALARS = {bool, int, float, complex, type(None)}
_ON_THE_HOST = (str, bytes, range, type, np.dtype, np.ndarray, np.generic)
_WAYS_TO_MEMORY = ("__iter__", "__getitem__", "__dlpack__", "__sycl_usm_array_interface__")


def settle(array: Any, may_write: bool) -> tuple[Any, list[Any]]:
    """The usm_ndarray of an array of either class, up to date; and the queues that got work."""
    launched = []
    while isinstance(data := current_data(array), Placeholder):
        if type(data) is Pending and (tape := data.tape):
            launch(tape, _NEEDED, Needs.NONE, data)
            launched.append(tape.queue)
        if data.outcome is None:
            data.resolve()
            launched.append(data.place.queue)
    while open_tapes and (tape := conflicting(byte_range(BACKEND.memory_of(data)), may_write)):
        launch(tape, _NEEDED, Needs.ALL if may_write and tape.is_only_deferred else Needs.NONE)
        launched.append(tape.queue)
    if observers and (observer := observers.get(get_ident())):
        observer.before_use(data, may_write)
    if watching and (recorder := thread.recorder) and not recorder.is_viewing:
        for watch in recorder.watches:
            watch.before_use(data)
    return data, launched


def undeclared_use(array: Any) -> Any:
    """`settle`, for a use that no call announced. It may be a write."""
    reads, data = thread.in_call, current_data(array)
    is_read = reads and is_raw(data) and byte_range(BACKEND.memory_of(data)).start in reads
    data, launched = settle(array, may_write=not is_read)
    if reads is not None:  # dpnp may already have listed the kernels that it will wait for
        for queue in launched:
            queue.drain()
    return data


def note_creation(data: Any) -> None:
    note_young([BACKEND.memory_of(data)])
    if observer := observers.get(get_ident()):
        observer.after_creation(data)


def launch_all(why: str) -> None:
    """Leaves only what is deferred, which no raw memory can reach."""
    for tape in [*open_tapes]:
        if tape.failure or not tape.is_only_deferred:
            launch(tape, why, Needs.NONE)


def launch_results(recorder: "Recorder", why: str | None) -> None:
    """All that a program would take to be done after a wait. Its intermediates may stay put off."""
    if recorder.postponed:
        recorder.resolve_all()
    if (tape := recorder.tape) and not tape.failure and (tape.unread or not tape.is_only_deferred):
        launch(tape, why, Needs.UNREAD)


def unrecorded(function: Callable[..., T], args: Any, kwargs: Any, outputs: Outputs | None) -> T:
    """Makes a call that reads its arguments and writes its `outputs`. None may write anything."""
    if watching and (recorder := thread.recorder) and not recorder.is_viewing:
        recorder.doubt(f"it calls `{function.__name__}`, which isn't recorded")
    result: T = unhooked(_settled_call, function, args, kwargs, outputs)
    return result


def viewing(function: Callable[..., T], *args: Any) -> T:
    """Makes a call in a fused function that needs its arrays' memory, but none of their values."""
    recorder = thread.recorder
    assert recorder
    was_viewing = recorder.is_viewing
    try:
        recorder.is_viewing = True
        return function(*args)
    finally:
        recorder.is_viewing = was_viewing


def _settled_call(function: Callable[..., T], args: Any, kwargs: Any, outputs: Outputs | None) -> T:
    if outputs is None:
        launch_all(_MAY_USE_ANY)
    elif open_tapes or observers:
        written = {*_settle_each(outputs(args, kwargs), may_write=True)}
        thread.in_call = {*_settle_each((*args, *kwargs.values()), may_write=False)} - written
    return function(*args, **kwargs)


def no_outputs(args: Any, kwargs: Any) -> tuple[()]:
    return ()


def _settle_each(values: Iterable[Any], may_write: bool) -> Iterator[int]:
    """Gives the address of the allocation of each array, at any depth."""
    for value in values:
        if isinstance(value, dpnp.ndarray) or is_raw(value):
            yield byte_range(BACKEND.memory_of(settle(value, may_write)[0])).start
        elif isinstance(value, list | tuple):
            if not _SCALARS.issuperset(map(type, value)):
                yield from _settle_each(value, may_write)
        elif isinstance(value, slice):
            yield from _settle_each((value.start, value.stop, value.step), False)
        elif type(value) in _SCALARS or isinstance(value, _ON_THE_HOST):
            continue
        elif any(hasattr(value, name) for name in _WAYS_TO_MEMORY):
            launch_all(_MAY_USE_ANY)


def _before_ordering(is_wait: bool) -> None:
    """Within a call, a wait is dpnp's as it reads a value, or a signal handler's.

    That leaves other threads' tapes alone, or their batches would end at random and never repeat.
    """
    why = _WAITS if is_wait else "it queues work of its own"
    if thread.in_call is None:
        if recorder := thread.recorder:
            recorder.doubt(_WAITS)
            launch_results(recorder, why)
        if open_tapes:
            launch_all(why)
        if monitors and not is_wait and (monitor := current_monitor()):
            monitor.before_raw_work()
    elif open_tapes and is_wait:
        for tape in [*open_tapes]:
            if tape.owner.thread == get_ident() and not (tape.failure or tape.is_only_deferred):
                launch(tape, why, Needs.NONE)


def _before_raw_use(data: Any) -> None:
    if open_tapes or observers:
        undeclared_use(data)


waits.before_ordering.append(_before_ordering)
waits.before_raw_use.append(_before_raw_use)
