"""Finds a new array that the program has dropped, so that the next result can take its buffer.

A long loop then has a few buffers, which stay in the cache, and makes no object for a result but
its dpnp array. A count of references tells, as it does for NumPy's temporaries.

Each step here is a slice, which can't raise if a signal's handler or another thread has emptied the
list meanwhile. At worst a result is listed twice or not at all, and is then never reused.
"""

from collections.abc import Sequence
from itertools import compress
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
_MAPPED = next(map(getrefcount, [object()]))


class Spares:
    """The results of one size class. Only the `recent` ones are tried for every call.

    The others are searched whenever they are twice as many as were held at the last search. So
    time is linear in the calls, and memory in the most results that are held at once.
    """

    def __init__(self) -> None:
        self.recent: list[Any] = []
        self._older: list[Any] = []
        self._dropped: list[Any] = []
        self._held_count = 0

    def turn(self) -> None:
        """If the recent ones are all held, some that have been dropped take their place."""
        if len(self.recent) < _MOST_RECENT and not self._older:
            return
        self._older += self.recent
        self.recent.clear()
        if not self._dropped and len(older := self._older) >= 2 * self._held_count:
            counts = [*map(getrefcount, older)]
            self._dropped = [*compress(older, map(_MAPPED.__eq__, counts))]
            self._older = [*compress(older, map(_MAPPED.__ne__, counts))]
            self._held_count = len(self._older)
        self.recent += self._dropped[:_MOST_RECENT]
        del self._dropped[:_MOST_RECENT]

    def clear(self) -> None:
        for results in (self.recent, self._older, self._dropped):
            results.clear()
