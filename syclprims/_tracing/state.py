"""What `fuse` shares between threads, and what it keeps for each.

There is no lock, as a signal's handler may wait for another thread wherever it lands.
"""

import threading
from collections.abc import Callable, Collection
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from syclprims._runtime.systems import system

if TYPE_CHECKING:
    from syclprims._tracing.recorder import Recorder
    from syclprims._tracing.runs import Run
    from syclprims._tracing.tape import Tape

T = TypeVar("T")

NO_TAPE = SimpleNamespace(token=object())
"""No array has its token."""


class _Thread(threading.local):
    """Each field is changed by one assignment within a `try`, where no signal can land.

    Attributes:
        recorder: That of the fused call that it is in, if any.
        in_call: None while the program itself runs. While dpnp or a handler does, and so nothing is
            recorded, it has the addresses of the allocations that the call is known only to read.
        tape: Its recorder's while the program itself runs, for the shortcuts.
    """

    recorder: "Recorder | None" = None
    in_call: Collection[int] | None = None
    tape: Any = NO_TAPE


class Observer(Protocol):
    """Follows which memory one thread's fused call uses."""

    def before_use(self, data: Any, may_write: bool) -> None:
        """Comes before a usm_ndarray is used, once it is up to date."""

    def after_creation(self, data: Any) -> None:
        """Comes as dpnp makes an array, which may be only a view."""

    def after_batch(self, run: "Run") -> None: ...


thread = _Thread()

open_tapes: dict["Tape", None] = {}
"""Those with work that isn't all queued. After an interrupt or a failure, one outlives its call."""

observers: dict[int, Observer] = {}
"""By thread."""

watching: set["Recorder"] = set()
"""Those that have a watch, and so must be told of each use of memory that isn't recorded."""

system.in_forked_child(open_tapes.clear)


def unhooked(function: Callable[..., T], *args: Any) -> T:
    """Calls it with the hooks of this thread doing nothing."""
    outer = thread.in_call
    try:
        thread.in_call, thread.tape = (), NO_TAPE
        return function(*args)
    finally:
        thread.in_call = outer
        if outer is None and (recorder := thread.recorder):
            thread.tape = recorder.tape or NO_TAPE
