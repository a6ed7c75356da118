"""What the runtime keeps for each queue in use, and the thread that gives it back when idle."""

import atexit
import os
import threading
import time
import weakref
from contextlib import suppress
from queue import Empty, SimpleQueue

from syclprims._errors import DeviceError
from syclprims._runtime import launches
from syclprims._runtime.blocks import Memory
from syclprims._runtime.devices import Queue, target_of
from syclprims._runtime.pool import Pool

_POLL_SECONDS = 0.1
# An idle block is freed at the second sweep that finds it.
_SWEEP_SECONDS = 0.5


class Stream(launches.Submitter):
    """A queue with its memory pool and its launches in flight.

    It is forgotten once it is idle, so that the queue can be freed. A thread that still has it may
    go on using it: arguments are held by `launches`, and lent blocks by their arrays.
    """

    def __init__(self, queue: Queue) -> None:
        super().__init__(queue)
        self.target = target_of(queue.sycl_context, queue.sycl_device)
        self.caps = self.target.caps
        self.pool = Pool()
        self.fault_flags: list[tuple[Memory, memoryview]] = []
        """Cleared flags that no call is using."""

    def is_idle(self) -> bool:
        return not self._in_flight and self.pool.is_empty()


_streams: dict[Queue, Stream] = {}
_forked = False


def stream_of(queue: Queue) -> Stream:
    stream = _streams.get(queue)
    if stream is None:
        if _forked:
            raise DeviceError(
                "a forked process can't use its parent's device; "
                'start workers with multiprocessing.get_context("spawn")'
            )
        with _registering:
            _start_janitor()
            stream = _streams.setdefault(queue, Stream(queue))
        _wake_janitor.put(True)
    return stream


def all_streams() -> list[Stream]:
    return list(_streams.values())


_registering = threading.RLock()
_janitor: threading.Thread | None = None
_wake_janitor: SimpleQueue[bool] = SimpleQueue()
"""True says that there is a new stream, and False that the process is exiting."""


def _start_janitor() -> None:
    global _janitor
    # No thread may start once the interpreter is exiting.
    if _janitor is None and threading.main_thread().is_alive():
        thread = threading.Thread(target=_tidy_until_exit, name="syclprims", daemon=True)
        thread.start()
        _janitor = thread


def _tidy_until_exit() -> None:
    """Gives memory back while the program does something else. With no stream it only sleeps."""
    next_sweep = 0.0
    while True:
        with suppress(Empty):
            busy = _streams or launches.all_in_flight
            if not _wake_janitor.get(timeout=_POLL_SECONDS if busy else None):
                return
        launches.release_all_finished()
        if time.monotonic() >= next_sweep:
            _sweep_streams()
            next_sweep = time.monotonic() + _SWEEP_SECONDS


def _sweep_streams() -> None:
    for queue in list(_streams):
        stream = _streams[queue]
        stream.pool.free_stale()
        if stream.is_idle():
            # A call that is still compiling has the stream too, and is about to fill its pool.
            in_use = weakref.ref(_streams.pop(queue))
            del stream
            if (survivor := in_use()) is not None:
                _streams.setdefault(queue, survivor)


@atexit.register
def _finish_at_exit() -> None:
    if _janitor is not None:
        _wake_janitor.put(False)
        _janitor.join()
    launches.drain_all()


_inherited: list[object] = []


def _disown_streams() -> None:
    """In a forked child the driver's threads are gone, so any wait or release would hang."""
    global _forked, _janitor
    _forked = _forked or _janitor is not None
    _janitor = None
    _inherited.extend([*_streams.values(), *launches.all_in_flight.values()])
    _streams.clear()
    launches.all_in_flight.clear()


os.register_at_fork(after_in_child=_disown_streams)
