"""Waits for what another thread does."""

import time


def eventually(condition):
    """The deadline only keeps a failure from hanging."""
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()
