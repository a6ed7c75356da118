"""Tells a monitor, such as a profile, what its thread is doing.

A function that is marked `probed` runs its own code, and so costs nothing more, until there is a
monitor. Its code is then swapped for one that tells the monitor.
"""

import enum
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from threading import get_ident
from types import CodeType
from typing import Any, NamedTuple, TypeAlias, TypeVar

from syclprims._explanation import Line
from syclprims._ir.plan import Program
from syclprims._runtime.code_swap import redirected

K = TypeVar("K")
F = TypeVar("F", bound=Callable[..., Any])
Shares: TypeAlias = Mapping[Line, int]
"""The lines that went into a kernel, in order, each with a measure of its part of the work."""


class Activity(enum.Enum):
    FUSED_CALL = enum.auto()
    """The program's own code runs within it."""
    EAGER_CALL = enum.auto()
    DPNP_CALL = enum.auto()
    """Its subject is the function's name."""
    HOST_READ = enum.auto()
    WAIT = enum.auto()
    HANDLER = enum.auto()
    CUT = enum.auto()
    """Its subject says why a tape is launched, and is None at the end of a fused call."""
    PLANNING = enum.auto()
    BUILDING = enum.auto()
    """Its subject is the Program, if that is known."""


class StageFacts(NamedTuple):
    """`program` is None for a call of the array library's. No `shares` means the line at hand."""

    program: Program | None
    gws: Sequence[int] = ()
    lws: Sequence[int] = ()
    moved_bytes: int = 0
    shares: Shares | None = None


class Monitor:
    """It must make each call that it is handed, once."""

    def during(self, activity: Activity, subject: Any, call: Callable[[], Any]) -> Any:
        return call()

    def launching(self, queue: Any, stages: Sequence[StageFacts], call: Callable[[], None]) -> None:
        """`call` queues the stages."""
        call()

    def after_row(self, line: Line) -> None:
        """A call has been recorded."""

    def before_raw_work(self) -> None:
        """Something is about to be queued that no hook sees, such as work on a usm_ndarray."""

    def count(self, calls: Mapping[Line, int]) -> None:
        """Those that were recorded for a batch, or that a replay stands for."""


monitors: dict[int, Monitor] = {}
"""By thread. Only the innermost is told anything."""

_probes: dict[Any, tuple[CodeType, CodeType]] = {}


def current_monitor() -> Monitor | None:
    return monitors.get(get_ident())


def divided(amount: int, weights: Mapping[K, int]) -> dict[K, int]:
    """Whole parts in proportion, which add up to it unless no weight is above 0."""
    total, ends = sum(weights.values()) or 1, accumulate(weights.values(), initial=0)
    bounds = pairwise([amount * end // total for end in ends])
    return {key: high - low for key, (low, high) in zip(weights, bounds, strict=True)}


def probed(activity: Activity, subject: Callable[..., Any] | None = None) -> Callable[[F], F]:
    """For a function with no closure. `subject` takes its arguments."""

    def telling(original: Callable[..., Any]) -> Callable[..., Any]:
        def probe(*args: Any, **kwargs: Any) -> Any:
            if not (monitor := monitors.get(get_ident())):
                return original(*args, **kwargs)
            call = functools.partial(original, *args, **kwargs)
            return monitor.during(activity, subject and subject(*args, **kwargs), call)

        return probe

    def mark(function: F) -> F:
        _probes[function] = function.__code__, redirected(function, telling)
        _switch_probes()
        return function

    return mark


def _switch_probes() -> None:
    for function, codes in _probes.copy().items():
        if function.__code__ is not (wanted := codes[bool(monitors)]):
            function.__code__ = wanted


@contextmanager
def monitored_by(monitor: Monitor) -> Iterator[None]:
    ident, outer = get_ident(), current_monitor()
    try:
        monitors[ident] = monitor
        _switch_probes()
        yield
    finally:
        if outer:
            monitors[ident] = outer
        else:
            monitors.pop(ident, None)
        _switch_probes()
