"""Interrupts, debuggers and failures, at a chosen point of a call."""

import collections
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
def _visiting_signal_points(visit):
    """Calls `visit(frame)` at each point in our code where Python could run a signal's handler."""

    def profile(frame, event, _):
        code = frame.f_code
        # A generator that is being closed would swallow an error.
        if not code.co_filename.startswith(_PACKAGE) or code.co_flags & inspect.CO_GENERATOR:
            return
        # Cython reports its own calls as our frame's, but handles no signal there.
        is_entry = event == "call" and code.co_code[frame.f_lasti] == dis.opmap["RESUME"]
        if is_entry or event == "c_return":
            visit(frame)

    sys.setprofile(profile)
    try:
        yield
    finally:
        sys.setprofile(None)


@contextlib.contextmanager
def at_signal_point(number, action):
    """It gives a counter, whose next value is then how many points were passed."""
    counter = itertools.count()
    with _visiting_signal_points(lambda _: next(counter) == number and action()):
        yield counter


def at_every_signal_point(action):
    """Contexts that each call `action` at the first untried point, until 50 in a row find none.

    A point is a pass over an instruction. Its number in the run wouldn't do: a run that needs a new
    block has hundreds more than the next, so a sweep by number would skip as many.
    Each context gives a list, which has the point once it is reached.
    """
    tried, runs_in_vain = set(), 0

    @contextlib.contextmanager
    def at_an_untried_point():
        passes, reached = collections.Counter(), []

        def visit(frame):
            nonlocal runs_in_vain
            passes[instruction := (id(frame.f_code), frame.f_lasti)] += 1
            if not reached and (point := (instruction, passes[instruction])) not in tried:
                tried.add(point)
                reached.append(point)
                runs_in_vain = 0
                action()

        with _visiting_signal_points(visit):
            yield reached

    while runs_in_vain < 50:
        runs_in_vain += 1
        yield at_an_untried_point()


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
