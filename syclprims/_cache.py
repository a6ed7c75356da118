"""Caches that cost less than the standard library's, for the path of a call."""

import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")


class BoundedCache(dict[K, V]):
    """Forgets its oldest entry when full. Read it with `get`, and write it with `put`."""

    def __init__(self, capacity: int) -> None:
        super().__init__()
        self._capacity = capacity
        self._lock = threading.Lock()

    def put(self, key: K, value: V) -> V:
        with self._lock:
            if len(self) >= self._capacity:
                del self[next(iter(self))]
            self[key] = value
        return value

    def clear(self) -> None:
        with self._lock:
            super().clear()


class cached_property(Generic[V]):
    """`functools.cached_property` without its lock, which in Python 3.11 costs microseconds."""

    def __init__(self, compute: Callable[[Any], V]) -> None:
        self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> V:
        value = instance.__dict__[self._name] = self._compute(instance)
        return value
