"""Launches kernels in order with dpnp's work, and keeps their arguments alive until they end."""

import itertools
import operator
import threading
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import compress, filterfalse, repeat, starmap, tee
from operator import itemgetter
from time import perf_counter_ns
from typing import Any, TypeAlias

import dpctl
from dpctl.utils import SequentialOrderManager

from syclprims._errors import DeviceError
from syclprims._runtime.backend import Link
from syclprims._runtime.sycl.private import error_of_waiting, events_of, order_managers
from syclprims._runtime.sycl.waits import submit_unannounced

InFlight: TypeAlias = dict[dpctl.SyclEvent, object]
"""The arguments of each launch that may be unfinished, as `submit_async` holds no reference."""

# Each unfinished launch is a dependency of the next, so submitting slows as they pile up.
MAX_IN_FLIGHT = 16
_MOST_POLLS = 100
_COMPLETE = dpctl.event_status_type.complete

all_in_flight: dict["weakref.ref[Submitter]", InFlight] = {}
"""That of every submitter, even after the submitter is gone."""

# The CPU's driver can deadlock when several threads wait in it, each for a queue of its own.
_CPU_WAIT_LOCK = threading.RLock()


class Submitter:
    """Launches on one queue, from any thread."""

    def __init__(self, queue: dpctl.SyclQueue) -> None:
        self.sycl_queue = queue
        self.in_flight = all_in_flight[weakref.ref(self)] = InFlight()
        self._wait_lock = _CPU_WAIT_LOCK if queue.sycl_device.is_cpu else None

    def submit(
        self,
        kernel: Any,
        arguments: list[Any],
        gws: list[int],
        lws: list[int] | None,
        ticket: Iterable[bool] = (True,),
        link: Link | None = None,
    ) -> None:
        """Queues a kernel after all that dpnp has queued.

        Unless it continues a chain, it first waits if too many launches are unfinished. The caller
        must not change `arguments` afterwards.
        """
        in_flight, queue = self.in_flight, self.sycl_queue
        chain, is_last = link or ([], True)
        if not chain:
            self.make_room()
        if is_last or not chain:
            order = events_of(SequentialOrderManager[queue])
        total, group = _in_sycl_order(gws, lws)
        calls = (
            (queue, kernel, arguments, total, group, chain[-1:] or order.get_submitted_events()),
        )
        # A kernel that is submitted must also be ordered and held, even at a Ctrl-C. Python handles
        # signals only between bytecodes, so the steps are lazy iterators that one built-in call
        # runs. A function that returns None passes every event through `filterfalse`.
        # None of them releases the GIL, so no other thread comes between them either.
        submitted = starmap(submit_unannounced, compress(calls, ticket))
        events = filterfalse(order.add_to_submitted_events if is_last else chain.append, submitted)
        try:
            next(map(in_flight.setdefault, events, calls), None)
        except dpctl.SyclKernelSubmitError as error:
            raise DeviceError(
                f"{queue.sycl_device.name} refused to launch {kernel.get_function_name()} "
                f"with gws={gws} and lws={lws}"
            ) from error

    def submit_routine(self, routine: Any, arrays: list[Any], ticket: Iterable[bool]) -> None:
        """The same for one of dpnp's, whose first event is that of a task that holds its arrays."""
        self.make_room()
        order = events_of(SequentialOrderManager[self.sycl_queue])
        call = self.sycl_queue, *arrays, order.get_submitted_events()
        held = map(self.in_flight.setdefault, _ordered(order, routine, call, ticket), (call,))
        try:
            next(held, None)
        except RuntimeError as error:
            raise DeviceError(f"{self.sycl_queue.sycl_device.name} refused a product") from error

    def make_room(self) -> None:
        """Waits if too many launches are unfinished."""
        if len(self.in_flight) >= MAX_IN_FLIGHT:
            self.drain(sparing=MAX_IN_FLIGHT // 2)

    def release_finished(self) -> None:
        """Drops the arguments of finished launches, which may return blocks to the pool."""
        _release_finished(self.in_flight)

    def poll(self) -> None:
        """`drain`, after a spin: a short launch takes less time than a sleeping thread to wake."""
        for event in list(self.in_flight)[-1:]:
            any(map(_is_complete, repeat(event, _MOST_POLLS)))
        self.drain()

    def drain(self, sparing: int = 0) -> None:
        """Waits for our own launches, but for the newest `sparing`, and drops their arguments."""
        _retire(self.in_flight, self._wait_lock, sparing)

    def time_newest(self, count: int) -> list[tuple[int, int | None]]:
        """Waits for the newest launches in turn, and gives the nanoseconds that each wait took.

        Each comes with what the device says that the launch took, if the queue has profiling on.
        """
        events, times = list(self.in_flight)[-count:], []
        is_profiled, start = self.sycl_queue.has_enable_profiling, perf_counter_ns()
        for event in events:
            _wait_for(event, self._wait_lock)
            waited, start = (now := perf_counter_ns()) - start, now
            own = event.profiling_info_end - event.profiling_info_start if is_profiled else None
            times.append((waited, own))
        self.drain()
        return [(0, None)] * (count - len(events)) + times

    def wait(self) -> None:
        """For dpnp's work too. Events come first, as `SyclQueue.wait` aborts on a lost device."""
        self.drain()
        for event in SequentialOrderManager[self.sycl_queue].submitted_events:
            _wait_for(event, self._wait_lock)
        self.sycl_queue.wait()


class Burst:
    """Stands for a queue, and holds its launches back until `flush` queues them all in one step.

    No signal's handler and no other thread can come between them, so none sees a batch half done.
    """

    def __init__(self, submitter: Submitter) -> None:
        self._submitter, self._queue = submitter, submitter.sycl_queue
        self._calls: list[tuple[Any, ...]] = []
        self._routines: dict[int, Any] = {}
        self._after: list[dpctl.SyclEvent] = []
        """What the next launch waits for. Every call has this one list."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._submitter, name)

    def submit(self, kernel: Any, arguments: list[Any], gws: list[int], lws: Any, _: Any) -> None:
        self._calls.append((self._queue, kernel, arguments, *_in_sycl_order(gws, lws), self._after))

    def submit_routine(self, routine: Any, arrays: list[Any], _: Any) -> None:
        self._routines[len(self._calls)] = routine
        self._calls.append((self._queue, *arrays, self._after))

    def flush(self) -> None:
        calls, routines, after = self._calls, self._routines, self._after
        self._calls, self._routines, self._after = [], {}, []
        self._submitter.make_room()
        order, start = events_of(SequentialOrderManager[self._queue]), 0
        runs: list[Iterable[Any]] = []
        for place, routine in routines.items():
            runs += (
                starmap(submit_unannounced, calls[start:place]),
                _ordered(order, routine, calls[place]),
            )
            start = place + 1
        runs.append(starmap(submit_unannounced, calls[start:]))
        after += order.get_submitted_events()
        # As in `submit`, one built-in call runs all of this. Even after a refusal, it must end.
        events, again = tee(itertools.chain.from_iterable(runs))
        held = map(self._submitter.in_flight.setdefault, again, repeat(calls))
        followed = map(partial(after.__setitem__, slice(None)), zip(events))
        launching = zip(followed, held, strict=False)
        ending = map(order.add_to_submitted_events, after)
        try:
            deque(itertools.chain(launching, ending), 0)
        except (dpctl.SyclKernelSubmitError, RuntimeError) as error:
            deque(ending, 0)
            raise DeviceError(f"{self._queue.sycl_device.name} refused a launch") from error


def _in_sycl_order(gws: list[int], lws: list[int] | None) -> tuple[list[int], list[int] | None]:
    """It is the reverse of OpenCL's."""
    return (gws, lws) if len(gws) == 1 else (gws[::-1], lws and lws[::-1])


def _ordered(
    order: Any, routine: Any, call: Any, ticket: Iterable[bool] = (True,)
) -> Iterator[Any]:
    """Lazily calls one of dpnp's routines, orders other work after it, and gives its event."""
    pairs, again = tee(map(itemgetter(0, 1), starmap(routine, compress((call,), ticket))))
    added = starmap(order.add_to_both_events, pairs)
    return map(itemgetter(1), map(itemgetter(1), zip(added, again, strict=False)))


def _is_complete(event: dpctl.SyclEvent) -> bool:
    """A launch that a reset has cut short never is."""
    try:
        return bool(event.execution_status == _COMPLETE)
    except ValueError:  # OpenCL gives it an error for a status, which dpctl has no name for
        return False


def _wait_for(event: dpctl.SyclEvent, lock: Any) -> None:
    if _is_complete(event):
        return
    # One built-in call, so that no signal's handler runs while the lock is held.
    list(map(operator.call, (lock.acquire, event.wait, lock.release) if lock else (event.wait,)))
    if not _is_complete(event) and (error := error_of_waiting(event)):
        raise DeviceError(
            f"the device was reset or lost, and left a kernel unfinished ({error}). Its arrays "
            "can't be trusted, so start the program again. The system resets a GPU when one "
            "launch runs for seconds"
        )


def _release_finished(in_flight: InFlight) -> None:
    for event in list(in_flight):
        if _is_complete(event):
            in_flight.pop(event, None)


def _retire(in_flight: InFlight, cpu_lock: Any, sparing: int = 0) -> None:
    """Waits for all but the newest `sparing`.

    On a CPU the thread that waits is one of those that run the kernel, but only the kernel that it
    waits for. So it takes them in order. On a GPU it goes backwards, and sleeps only once.
    """
    events = list(in_flight)[: -sparing or None]
    for event in events if cpu_lock else reversed(events):
        _wait_for(event, cpu_lock)
        in_flight.pop(event, None)


def release_all_finished() -> None:
    for submitter, in_flight in all_in_flight.copy().items():
        _release_finished(in_flight)
        if submitter() is None and not in_flight:
            del all_in_flight[submitter]


def wait_for_every_queue() -> None:
    """For all that dpnp or we have queued. It launches nothing that `fuse` has only recorded."""
    for queue, order in order_managers():
        for event in events_of(order).get_submitted_events():
            _wait_for(event, _CPU_WAIT_LOCK if queue.sycl_device.is_cpu else None)


def drain_all() -> None:
    for in_flight in list(all_in_flight.values()):
        _retire(in_flight, None)
