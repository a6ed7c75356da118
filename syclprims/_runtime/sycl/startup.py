"""Makes dpnp safe to start from several threads, and refuses a device that was forked.

Importing syclprims must not load dpnp, and importing dpnp must not open a device. So each step
waits until the program takes it.
"""

import sys
import threading
from typing import Any

from syclprims._errors import DeviceError
from syclprims._runtime.code_swap import swap_code
from syclprims._runtime.imports import after_import
from syclprims._runtime.systems import system

_PRIVATE = "syclprims._runtime.sycl.private"

is_forked = False
"""Whether a process that had used its device forked this one. The driver's threads are gone."""


def require_own_device() -> None:
    if is_forked:
        raise DeviceError(
            "a forked process can't use its parent's device; "
            'start workers with multiprocessing.get_context("spawn")'
        )


def prepare_dpnp() -> None:
    """Now if it is loaded, and otherwise as soon as it is."""
    system.in_forked_child(_note_fork)
    after_import("dpnp", _prepare)


def _note_fork() -> None:
    global is_forked
    is_forked = _PRIVATE in sys.modules and bool(sys.modules[_PRIVATE].order_managers())


def _prepare() -> None:
    if _PRIVATE in sys.modules:  # it is we who are loading dpnp, and our first queue sees to it
        return
    try:
        from syclprims._runtime.sycl import private, waits  # noqa: F401 (before any wait is bound)
    except ImportError:  # another release of dpnp, which works alone. Our first call will say so
        return

    def initialising(choose_queue: Any) -> Any:
        def first_call(*args: Any, **kwargs: Any) -> Any:
            queue = choose_queue(*args, **kwargs)  # it has the error, if there is no device
            initialise_once()
            private.choose_queue.__code__ = choose_queue.__code__
            return queue

        return first_call

    swap_code(private.choose_queue, initialising)


_initialising, _is_initialised = threading.RLock(), False


def initialise_once() -> None:
    """Any other thread waits here, and not inside dpnp with the GIL."""
    global _is_initialised
    from syclprims._runtime.sycl.private import initialise_extensions

    with _initialising:
        if not _is_initialised:
            initialise_extensions()
            _is_initialised = True
