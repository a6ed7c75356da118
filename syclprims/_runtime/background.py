"""Starts the threads that work for us beside the program's own."""

import _thread
import threading
from collections.abc import Callable


def start(work: Callable[[], object]) -> threading.Event:
    """The event is set once the work has ended. While the interpreter exits, nothing starts.

    It is a daemon that `threading.enumerate()` leaves out, as some programs join all of those.
    """

    def run() -> None:
        try:
            work()
        finally:
            ended.set()

    ended = threading.Event()
    if threading.main_thread().is_alive():
        _thread.start_new_thread(run, ())
    else:
        ended.set()
    return ended
