"""Finds a new array that the program has dropped, so that the next result can take its buffer.

A long loop then has a few buffers, which stay in the cache, and makes no object for a result but
its dpnp array. A count of references tells, as it does for NumPy's temporaries.

Each step here is a slice, which can't raise if a signal's handler or another thread has emptied the
list meanwhile. At worst a result is listed twice or not at all, and is then never reused.
"""

from collections.abc import Sequence
from sys import getrefcount
from typing import Any

_MOST_RECENT = 6


def first_with(results: Sequence[Any], references: int) -> Any:
    for result in results:
        if getrefcount(result) == references:
            return result
    return None


DROPPED = next(count for count in range(9) if first_with([object()], count))
"""What `first_with` counts for a result that only its list has. It depends on the Python."""


class Spares:
    """The results of one size class. Only the `recent` ones are tried for every call."""

    def __init__(self) -> None:
        self.recent: list[Any] = []
        self._older: list[Any] = []

    def turn(self) -> None:
        """If the recent ones are all held, those that have waited longest take their place."""
        if len(self.recent) >= _MOST_RECENT:
            self._older += self.recent
            self.recent[:] = self._older[: _MOST_RECENT - 1]
            del self._older[: _MOST_RECENT - 1]

    def clear(self) -> None:
        self.recent.clear()
        self._older.clear()
