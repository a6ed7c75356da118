"""Threads that give memory back while the user's program does something else."""

import threading
from collections.abc import Callable


def start_in_background(chore: Callable[[], None]) -> None:
    if threading.main_thread().is_alive():  # no thread may start once the interpreter is exiting
        threading.Thread(target=chore, name="syclprims", daemon=True).start()
