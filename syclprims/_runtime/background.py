"""Starts the threads that work for us beside the program's own."""

import _thread
import threading
from collections.abc import Callable


def start(work: Callable[[], object], *, even_at_exit: bool = False) -> threading.Event:
    """The event is set when the work has ended, or was skipped as the interpreter is exiting.

    It is a daemon that `threading.enumerate()` leaves out, as some programs join all of those.
    """

    def run() -> None:
        try:
            work()
        finally:
            ended.set()

    ended = threading.Event()
    if even_at_exit or threading.main_thread().is_alive():
        _thread.start_new_thread(run, ())
    else:
        ended.set()
    return ended
