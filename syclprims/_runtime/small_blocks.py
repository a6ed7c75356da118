"""Reuses small blocks, as allocating and freeing one costs a third of a small call."""

import sys
from collections import deque
from typing import Any

# More than the launches in flight can hold, so that the oldest is usually free.
_RING = 32
# A block for the ring costs several plain ones, which is wasted on a caller who keeps every result.
_MISSES_FOR_EACH_NEW_BLOCK = 4


class _Owner:
    """Memory made from this has no native owner, so all that can reach it holds it or this."""

    def __init__(self, block: Any) -> None:
        self._block = block
        self.__sycl_usm_array_interface__ = block.__sycl_usm_array_interface__


def _references(entry: tuple[Any, _Owner]) -> int:
    return sys.getrefcount(entry[0]) + sys.getrefcount(entry[1])


class Ring:
    """Blocks of one size and class of memory, lent in turn."""

    def __init__(self) -> None:
        self._entries: deque[tuple[Any, _Owner]] = deque(maxlen=_RING)
        self._unused_references = 0
        self._misses = 0

    def take(self) -> Any | None:
        """The block that was lent longest ago, unless something still refers to it."""
        try:
            entry = self._entries.popleft()
        except IndexError:
            return None
        memory = entry[0] if _references(entry) == self._unused_references else None
        self._entries.append(entry)
        return memory

    def adopt(self, block: Any) -> Any:
        """Memory over a new `block`, which now and then joins the ring."""
        self._misses += 1
        if self._misses % _MISSES_FOR_EACH_NEW_BLOCK:
            return block
        owner = _Owner(block)
        entry = (type(block)(owner), owner)
        del owner
        self._unused_references = _references(entry)
        memory = entry[0]
        self._entries.append(entry)
        return memory
