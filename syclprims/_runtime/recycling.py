"""Reuses large blocks that were freed a moment ago, as the system zeroes each new page."""

import threading
import time
from collections import deque
from typing import Any, NamedTuple

from syclprims._runtime.background import start_in_background

_IDLE_SECONDS = 0.5
# What may stay idle when a new block is needed, so that recycling hardly raises the peak.
_SPARE_BYTES = 64 << 20
_SLACK = 1.125


class _Idle(NamedTuple):
    block: Any
    since: float


class _Lease:
    """Owns a block on behalf of the arrays in it.

    Memory made from a lease has no native owner, so every alias, DLPack capsule and unfinished dpnp
    kernel holds the lease itself. When it dies, nothing can reach the block.
    """

    def __init__(self, recycler: "Recycler", block: Any, nbytes: int) -> None:
        self._recycler, self._block = recycler, block
        self.__sycl_usm_array_interface__ = block.__sycl_usm_array_interface__ | {
            "shape": (nbytes,)
        }

    def __del__(self) -> None:
        # It runs on any thread and at any point, so it takes no lock.
        self._recycler.returned.append(self._block)


class Recycler:
    """The idle blocks of one queue."""

    def __init__(self) -> None:
        self.returned: deque[Any] = deque()
        self._idle: list[_Idle] = []
        self._lent = 0
        self._sweeping = False
        self._lock = threading.RLock()

    def take(self, kind: Any, nbytes: int) -> Any | None:
        """An idle block of this class of memory and about this size, if there is one."""
        with self._lock:
            self._collect()
            for index in reversed(range(len(self._idle))):  # the latest is likeliest to be in cache
                block = self._idle[index].block
                if type(block) is kind and nbytes <= block.nbytes <= nbytes * _SLACK:
                    return self._idle.pop(index).block
            while sum(idle.block.nbytes for idle in self._idle) > _SPARE_BYTES:
                del self._idle[0]
        return None

    def lend(self, block: Any, nbytes: int) -> Any:
        """Memory over the first `nbytes` of `block`, which comes back when that is dropped."""
        with self._lock:
            self._lent += 1
            if not self._sweeping:
                self._sweeping = True
                start_in_background(self._sweep)
        return type(block)(_Lease(self, block, nbytes))

    def _collect(self) -> None:
        while self.returned:
            self._idle.append(_Idle(self.returned.popleft(), time.monotonic()))
            self._lent -= 1

    def _sweep(self) -> None:
        while True:
            time.sleep(_IDLE_SECONDS / 2)
            with self._lock:
                self._collect()
                oldest = time.monotonic() - _IDLE_SECONDS
                self._idle = [idle for idle in self._idle if idle.since > oldest]
                if not (self._lent or self._idle):
                    self._sweeping = False
                    return
