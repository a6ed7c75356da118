"""Interrupts, debuggers and failures, at a chosen point of a call."""

import contextlib
import dis
import inspect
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
        code = frame.f_code
        # A generator that is being closed would swallow an error.
        if not code.co_filename.startswith(_PACKAGE) or code.co_flags & inspect.CO_GENERATOR:
            return
        # Cython reports its own calls as our frame's, but handles no signal there.
        is_entry = event == "call" and code.co_code[frame.f_lasti] == dis.opmap["RESUME"]
        if (is_entry or event == "c_return") and next(counter) == number:
            action()

    sys.setprofile(profile)
    try:
        yield counter
    finally:
        sys.setprofile(None)


def at_every_signal_point(action):
    """`at_signal_point` for each point in turn, until 50 runs in a row end before theirs.

    A run that finds earlier launches done has more points, so one short run ends nothing.
    """
    last_reached, point = -1, 0

    def act():
        nonlocal last_reached
        last_reached = point
        action()

    while point <= last_reached + 50:
        yield at_signal_point(point, act)
        point += 1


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
