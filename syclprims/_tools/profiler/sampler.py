"""Finds the lines on which a thread spends its time between two calls of dpnp or syclprims."""

import os
import site
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter_ns
from types import FrameType

from syclprims._explanation import Line
from syclprims._runtime import background
from syclprims._runtime.lines import DPNP_FOLDER, OUR_FOLDER, is_library, program_line

_PERIOD_SECONDS = 0.002
_PACKAGES = [*site.getsitepackages(), site.getusersitepackages(), os.path.dirname(os.__file__)]
# On Windows the environment's own folder is among them, and a project may be in that.
_INSTALLED = ("<frozen ", *[each + os.sep for each in _PACKAGES if each != sys.prefix])


class Sampler:
    """It is for the thread that makes it.

    Args:
        idle_since: When that thread last left a call, or None while it is in one.
    """

    def __init__(self, idle_since: Callable[[], int | None]) -> None:
        self._idle_since, self._thread = idle_since, threading.get_ident()
        self.samples = Counter[tuple[Line, str]]()
        """The nanoseconds of each line and kind of time, since they were last taken."""

    def take(self) -> Counter[tuple[Line, str]]:
        samples, self.samples = self.samples, Counter()
        return samples.copy()

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()
        try:
            background.start(lambda: self._sample(stop), even_at_exit=True)
            yield
        finally:
            stop.set()

    def _sample(self, stop: threading.Event) -> None:
        """A call that holds the GIL delays a sample, which so counts for all the time before it."""
        last = 0
        while not stop.wait(_PERIOD_SECONDS):
            since, now = self._idle_since(), perf_counter_ns()
            is_idle = since is not None and now - since > _PERIOD_SECONDS * 1e9 / 2
            if is_idle and (place := _place_of(sys._current_frames().get(self._thread))):
                length = now - max(last, since or 0)
                # A late one comes just as the next call starts, which isn't what took the time.
                is_late = length > 2e9 * (_PERIOD_SECONDS + sys.getswitchinterval())
                self.samples[(place[0], "python") if is_late else place] += length
            last = now


def own_line() -> Line:
    place = _place_of(sys._getframe())
    return place[0] if place else program_line()


def _place_of(frame: FrameType | None) -> tuple[Line, str] | None:
    """The innermost line of no installed package, if there is one, and what it is running."""
    kind, installed = "python", None
    while frame:
        line = Line(frame.f_code.co_filename, frame.f_lineno or frame.f_code.co_firstlineno)
        if is_library(frame.f_code):
            if not installed and line.file.startswith((DPNP_FOLDER, OUR_FOLDER)):
                kind = "recording" if line.file.startswith(OUR_FOLDER) else "dpnp"
        elif not line.file.startswith(_INSTALLED):
            return line, kind
        else:
            installed = installed or line
        frame = frame.f_back
    return installed and (installed, kind)
