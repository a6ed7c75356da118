"""Submits kernels to a queue in order with dpnp's work, and keeps their arguments alive."""

import atexit
import os
import threading
import time
from collections import defaultdict, deque
from typing import Any, TypeAlias

import dpctl
from dpctl.utils import SequentialOrderManager

from syclprims._errors import DeviceError
from syclprims._runtime.background import start_in_background
from syclprims._runtime.devices import Queue, caps_of
from syclprims._runtime.private import events_of
from syclprims._runtime.recycling import Recycler
from syclprims._runtime.small_blocks import Ring

Event: TypeAlias = dpctl.SyclEvent

# Each unfinished launch is a dependency of the next, so submitting slows as they pile up.
MAX_IN_FLIGHT = 16
# The share of the device's memory that launches may allocate ahead of running.
_RUN_AHEAD_SHARE = 8
_REAP_SECONDS = 0.05
_COMPLETE = dpctl.event_status_type.complete


class Stream:
    """Our side of one queue. `submit_async` holds no reference to memory, so this does."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.caps = caps_of(queue.sycl_device)
        self.memory_bytes: int = queue.sycl_device.global_mem_size
        self.recycler = Recycler()
        self.rings: defaultdict[tuple[type, int], Ring] = defaultdict(Ring)
        self._in_flight: deque[tuple[Event, object]] = deque()
        self._run_ahead_bytes = 0
        self._reaping = False
        # Reentrant, as dropping an array can run a user's finalizer.
        self._lock = threading.RLock()
        SequentialOrderManager[queue]  # its first use from several threads at once deadlocks

    def submit(
        self, kernel: Any, arguments: list[Any], gws: list[int], lws: list[int] | None
    ) -> Event:
        """Launches after all that dpnp has queued. `gws` and `lws` are in SYCL's, reversed, order.

        `arguments` is kept until the kernel ends, and the caller must not change it.
        """
        in_flight = self._in_flight
        order = events_of(SequentialOrderManager[self.queue])
        with self._lock:
            if len(in_flight) >= MAX_IN_FLIGHT:
                self._retire(MAX_IN_FLIGHT // 2)
            earlier = order.get_submitted_events()
            try:
                event = self.queue.submit_async(kernel, arguments, gws, lws, earlier)
            except dpctl.SyclKernelSubmitError as error:
                raise DeviceError(
                    f"{self.queue.sycl_device.name} refused to launch {kernel.get_function_name()} "
                    f"with gws={gws[::-1]} and lws={lws and lws[::-1]}"
                ) from error
            in_flight.append((event, (kernel, arguments)))
            order.add_to_submitted_events(event)
            if not self._reaping:
                self._reaping = True
                start_in_background(self._reap)
        return event

    def make_room(self, nbytes: int) -> None:
        """Frees what finished launches held, and waits if too much is allocated ahead of them."""
        with self._lock:
            if (
                self._drop_finished()
                and self._run_ahead_bytes > self.memory_bytes // _RUN_AHEAD_SHARE
            ):
                self.drain()
            self._run_ahead_bytes += nbytes

    def drain(self) -> None:
        """Waits for our own launches."""
        with self._lock:
            self._retire(len(self._in_flight))
            self._run_ahead_bytes = 0

    def _reap(self) -> None:
        """Polls until nothing is in flight, so that an idle program gets its memory back."""
        while True:
            time.sleep(_REAP_SECONDS)
            with self._lock:
                if not self._drop_finished():
                    self._reaping = False
                    return

    def _retire(self, count: int) -> None:
        if count:
            self._in_flight[count - 1][0].wait()  # it waited for all before it
            [self._in_flight.popleft() for _ in range(count)]  # dropped once the deque is in order

    def _drop_finished(self) -> int:
        """Returns how many launches are left."""
        in_flight = self._in_flight
        while in_flight and in_flight[0][0].execution_status == _COMPLETE:
            in_flight.popleft()
        if not in_flight:
            self._run_ahead_bytes = 0
        return len(in_flight)


_streams: dict[Queue, Stream] = {}
_streams_lock = threading.Lock()
_forked = False


def stream_of(queue: Queue) -> Stream:
    stream = _streams.get(queue)
    if stream is None:
        if _forked:
            raise DeviceError(
                "a forked process can't use its parent's device; "
                'start workers with multiprocessing.get_context("spawn")'
            )
        with _streams_lock:
            stream = _streams.get(queue) or _streams.setdefault(queue, Stream(queue))
    return stream


@atexit.register
def _drain_all() -> None:
    for stream in list(_streams.values()):
        stream.drain()


_inherited: list[Stream] = []


def _disown_streams() -> None:
    """In a forked child the driver's threads are gone, so any wait or release would hang."""
    global _forked
    _forked = _forked or bool(_streams)
    _inherited.extend(_streams.values())
    _streams.clear()


os.register_at_fork(after_in_child=_disown_streams)
