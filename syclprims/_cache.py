"""Caches that cost less than the standard library's, for the path of a call."""

import itertools
from collections.abc import Callable
from typing import Any, Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")

_tick = itertools.count().__next__


class BoundedCache(Generic[K, V]):
    """Forgets the entries that were used least recently, once their weights pass its capacity.

    It takes no lock, as a signal handler may use it while its own thread is doing so.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity, self._weight = capacity, 0
        self._entries: dict[K, list[Any]] = {}
        """The time of each one's last use, its weight and its value. A hit hashes the key once."""

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, key: K) -> V | None:
        entry = self._entries.get(key)
        if entry is None:
            return None
        entry[0] = _tick()
        return entry[2]  # type: ignore[no-any-return]

    def put(self, key: K, value: V, weight: int = 1) -> V:
        if self._weight + weight > self._capacity:
            self._trim()
        self._entries[key] = [_tick(), weight, value]
        self._weight += weight
        return value

    def values(self) -> list[V]:
        return [value for _, _, value in list(self._entries.values())]

    def clear(self) -> None:
        self._entries, self._weight = {}, 0

    def _trim(self) -> None:
        """Frees an eighth of the capacity, so that sorting is rare."""
        entries = self._entries
        by_age = sorted(entries.copy().items(), key=lambda item: item[1][0])
        total = sum([weight for _, (_, weight, _) in by_age])
        for key, (_, weight, _) in by_age:
            if 8 * total <= 7 * self._capacity:
                break
            entries.pop(key, None)
            total -= weight
        self._weight = total


class cached_property(Generic[V]):
    """`functools.cached_property` without its lock, which in Python 3.11 costs microseconds."""

    def __init__(self, compute: Callable[[Any], V]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> V:
        value = instance.__dict__[self._name] = self._compute(instance)
        return value
