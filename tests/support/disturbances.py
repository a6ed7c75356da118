"""Interrupts, debuggers and failures, at a chosen point of a call."""

import contextlib
import itertools
import os
import sys
from unittest import mock

import syclprims as sp
from syclprims._runtime.sycl.backend import DpctlQueue

_PACKAGE = os.path.dirname(sp.__file__)


@contextlib.contextmanager
def at_signal_point(number, action):
    """Calls `action` at one of the points in our code where Python could run a signal's handler.

    It gives a counter, whose next value is then how many points were passed.
    """
    counter = itertools.count()

    def profile(frame, event, _):
        is_ours = frame.f_code.co_filename.startswith(_PACKAGE)
        is_generator = frame.f_code.co_flags & 0x20  # one that is being closed would swallow it
        if is_ours and event in ("call", "c_return") and not is_generator:  # noqa: SIM102
            if next(counter) == number:
                action()

    sys.setprofile(profile)
    try:
        yield counter
    finally:
        sys.setprofile(None)


def interrupt():
    raise KeyboardInterrupt


@contextlib.contextmanager
def failing(method, error, when=lambda *arguments: True):
    """A method of the queues raises `error` for the arguments that `when` picks."""
    original = getattr(DpctlQueue, method)

    def fail(queue, *arguments):
        if when(*arguments):
            raise error("planted")
        return original(queue, *arguments)

    with mock.patch.object(DpctlQueue, method, fail):
        yield


def only_call(number):
    """For `failing`: the first call is 0."""
    counter = itertools.count()
    return lambda *arguments: next(counter) == number
