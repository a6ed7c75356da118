"""What the runtime keeps for each queue in use, and the thread that gives it back when idle."""

import atexit
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from dpctl import SyclQueue

from syclprims._runtime import background
from syclprims._runtime.sycl import launches, startup, waits
from syclprims._runtime.sycl.devices import target_of
from syclprims._runtime.sycl.pool import Pool
from syclprims._runtime.systems import system

_POLL_SECONDS = 0.1
_SWEEP_SECONDS = 0.5


class QueueState(launches.Submitter):
    """A queue with its memory pool and its launches in flight.

    It is forgotten once it is idle, so that the queue can be freed. A thread that still has it may
    go on using it: arguments are held by `launches`, and lent blocks by their arrays.
    """

    def __init__(self, queue: SyclQueue) -> None:
        super().__init__(queue)
        self.target = target_of(queue.sycl_context, queue.sycl_device)
        self.caps = self.target.caps
        self.pool = Pool()
        self.pool.peak_bytes = _peaks.get(hash(queue), 0)

    def is_idle(self) -> bool:
        return not self.in_flight and self.pool.is_empty()


active: dict[SyclQueue, Any] = {}
"""The state of each queue in use."""
_peaks: dict[int, int] = {}
"""By hash, those of the queues that were forgotten."""


def activate(queue: SyclQueue, make: Callable[[SyclQueue], QueueState]) -> Any:
    global _janitor_ended
    startup.require_own_device()
    startup.initialise_once()
    with _registering:
        _janitor_ended = _janitor_ended or background.start(_tidy_until_exit)
        state = active.setdefault(queue, make(queue))
    _wake_janitor.put(True)
    return state


def _wait_for_ours_first(queue: SyclQueue) -> None:
    """dpctl's wait says nothing of a GPU's reset, or ends the process. Ours raises.

    On a CPU, dpctl's would leave the waiting thread's core idle until the last launch.
    """
    if state := active.get(queue):
        state.drain()


waits.before_wait.append(_wait_for_ours_first)

_registering = threading.RLock()
_janitor_ended: threading.Event | None = None
_wake_janitor: SimpleQueue[bool] = SimpleQueue()
"""True says that there is a new queue, and False that the process is exiting."""


def _tidy_until_exit() -> None:
    """Gives memory back while the program does something else. With no queue it only sleeps."""
    next_sweep = 0.0
    while True:
        with suppress(Empty):
            busy = active or launches.all_in_flight
            if not _wake_janitor.get(timeout=_POLL_SECONDS if busy else None):
                return
        launches.release_all_finished()
        if time.monotonic() >= next_sweep:
            _sweep_pools()
            next_sweep = time.monotonic() + _SWEEP_SECONDS


def _sweep_pools() -> None:
    for queue in list(active):
        active[queue].pool.free_stale()
        if active[queue].is_idle():
            _forget(queue)


def _forget(queue: SyclQueue) -> None:
    """Unless a call is still using its state, or has used it since it was found idle."""
    with _registering:
        make, pool = type(active[queue]), active[queue].pool
        if pool.peak_bytes:
            _peaks[hash(queue)] = pool.peak_bytes
        in_use = weakref.ref(active.pop(queue))
        if (state := in_use()) is None and not pool.is_empty():
            state = make(queue)
            state.pool = pool
        if state is not None:
            active[queue] = state


@atexit.register
def _finish_at_exit() -> None:
    if _janitor_ended:
        _wake_janitor.put(False)
        _janitor_ended.wait()
    launches.drain_all()


_inherited: list[object] = []


def _disown_queues() -> None:
    """In a forked child the driver's threads are gone, so any wait or release would hang."""
    global _janitor_ended
    _janitor_ended = None
    _inherited.extend([*active.values(), *launches.all_in_flight.values()])
    active.clear()
    launches.all_in_flight.clear()


system.in_forked_child(_disown_queues)
