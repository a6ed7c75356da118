"""Launches kernels in order with dpnp's work, and keeps their arguments alive until they end."""

from collections.abc import Iterable
from itertools import filterfalse, starmap
from typing import Any, TypeAlias

import dpctl
from dpctl.utils import SequentialOrderManager

from syclprims._errors import DeviceError
from syclprims._runtime.devices import Queue
from syclprims._runtime.private import events_of

Event: TypeAlias = dpctl.SyclEvent

held: dict[Event, object] = {}
"""The arguments of every launch that may be unfinished, as `submit_async` holds no reference."""

_COMPLETE = dpctl.event_status_type.complete


def launch(
    queue: Queue, kernel: Any, arguments: list[Any], gws: list[int], lws: list[int] | None
) -> Event:
    """Queues a kernel after all that dpnp has queued. `gws` and `lws` are in SYCL's order.

    The caller must not change `arguments` afterwards.
    """
    order = events_of(SequentialOrderManager[queue])
    calls = ((kernel, arguments, gws, lws, order.get_submitted_events()),)
    events: list[Event] = []
    # A kernel that is submitted must also be ordered and held, even at a Ctrl-C. Python handles
    # signals only between bytecodes, so the steps are lazy iterators that one built-in call runs.
    # A function that returns None passes every event through `filterfalse`.
    submitted = starmap(queue.submit_async, calls)
    ordered = filterfalse(events.append, filterfalse(order.add_to_submitted_events, submitted))
    try:
        held.update(zip(ordered, ((kernel, arguments),)))  # noqa: B905 (a keyword slows each call)
    except dpctl.SyclKernelSubmitError as error:
        raise DeviceError(
            f"{queue.sycl_device.name} refused to launch {kernel.get_function_name()} "
            f"with gws={gws[::-1]} and lws={lws and lws[::-1]}"
        ) from error
    return events[0]


def finished(events: Iterable[Event]) -> list[Event]:
    return [event for event in list(events) if event.execution_status == _COMPLETE]


def wait_for(events: Iterable[Event]) -> list[Event]:
    """Waits for the newest first, so that the thread sleeps only once."""
    waited = list(events)
    for event in reversed(waited):
        event.wait()
    return waited


def release(finished_events: Iterable[Event]) -> None:
    for event in finished_events:
        held.pop(event, None)
