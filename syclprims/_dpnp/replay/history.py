"""What the calls of one fused function have shown about replaying it."""

from collections.abc import Iterable, Mapping
from typing import Any

# A miss costs 1 of these, and a replay earns `_OF_A_REPLAY`.
_MOST_CREDIT, _OF_A_REFUSAL, _OF_A_REPLAY = 96, 32, 4
# It is enough for a key to be recorded twice, after a float has been seen to vary.
_CREDIT_AFTER_A_PAUSE = 5
_CALLS_IN_A_PAUSE = 1024


class History:
    """Nothing here can make a result wrong, so threads share it without a lock.

    Attributes:
        pause: How many calls to record with no lookup, as lookups have been in vain.
        names: The attributes that its code is known to use.
        varying: The positions or keywords of the float arguments that are left out of its keys.
    """

    def __init__(self) -> None:
        self.pause, self._credit = 0, _MOST_CREDIT
        self.names: Any = None
        self.varying: frozenset[Any] = frozenset()
        self._pinned: frozenset[Any] = frozenset()
        self._floats: Mapping[Any, Any] = {}

    def after_replay(self) -> None:
        if self._credit < _MOST_CREDIT:
            self._credit += _OF_A_REPLAY

    def after_miss(self, value_count: int, cost: int = 1) -> None:
        """A walk over more values earns a longer pause."""
        self._credit -= cost
        if self._credit <= 0:
            self.pause, self._credit = _CALLS_IN_A_PAUSE + 4 * value_count, _CREDIT_AFTER_A_PAUSE

    def after_refusal(self, value_count: int) -> None:
        self.after_miss(value_count, _OF_A_REFUSAL)

    def compare(self, floats: Mapping[Any, Any]) -> None:
        """For the float arguments of a call whose key is new."""
        changed = {k for k, value in floats.items() if self._floats.get(k, value) != value}
        self.varying, self._floats = (self.varying | changed) - self._pinned, floats

    def pin(self, places: Iterable[Any]) -> None:
        """Their values matter, so they stay in its keys."""
        self._pinned = self._pinned.union(places)
        self.varying -= self._pinned
