"""The memory pool of one queue: blocks in size classes, each either lent or idle.

It takes no lock, and relies on no counter. A block joins or leaves the idle ones in a single dict
operation, so threads, finalizers and Ctrl-C may come between any two lines. The worst they can do
is to free a block that could have been reused.
"""

import weakref
from collections import OrderedDict
from functools import lru_cache, partial
from types import MethodType

from syclprims._runtime.sycl.blocks import ALIGNMENT, Block, Loan, Memory

_CLASSES_PER_OCTAVE_LOG2 = 3
_MOST_BLOCKS_TRIED = 4
# The sweeps that a block may stay idle for. One that has been reused is part of a loop, and new
# pages would take several times as long as that loop's next turn.
_SWEEPS_IF_USED_ONCE, _SWEEPS_IF_REUSED = 1, 30


@lru_cache(maxsize=4096)
def size_class(nbytes: int) -> int:
    """Rounds up to a multiple of the alignment, and then by less than an eighth."""
    step = max(ALIGNMENT, 1 << nbytes.bit_length() >> _CLASSES_PER_OCTAVE_LOG2 + 1)
    return -(-nbytes // step) * step or ALIGNMENT


class _LiveBlocks(dict[int, weakref.ref[Block]]):
    """A weak set. `weakref.WeakSet` has a callback in Python, which would swallow a Ctrl-C."""

    def add(self, block: Block) -> None:
        self[id(block)] = weakref.ref(block, partial(self.pop, id(block)))

    def blocks(self) -> list[Block]:
        """Oldest first."""
        return [block for entry in list(self.values()) if (block := entry()) is not None]


class _Bin:
    """The blocks of one size class and USM type that come back after a loan."""

    def __init__(self, nbytes: int) -> None:
        self.nbytes = nbytes
        self.members = _LiveBlocks()
        self.disowned = _LiveBlocks()
        """Those that were members, and are freed at the end of their loans."""
        self.idle: OrderedDict[Block, Loan] = OrderedDict()
        """With the loan that each came back from. The last is the likeliest to be in cache.

        A kernel of dpnp's, or an alias of the memory, may still own one."""
        self.take_back = self.idle.__setitem__
        """Bound to a block by `MethodType`, which is quicker to make than a `partial`."""
        self.allowance = 0
        """While no bin has lent more blocks than this, the pool's peak stands."""

    @property
    def lent(self) -> int:
        return len(self.members) - len(self.idle)


class Pool:
    def __init__(self) -> None:
        self._bins: dict[tuple[int, str], _Bin] = {}
        self._oversized = _LiveBlocks()
        self._idle_sweeps: dict[int, tuple[Loan, int]] = {}
        self.peak_bytes = 0

    def reuse(self, key: tuple[int, str]) -> Memory | None:
        """Lends an idle block of a size class and USM type, if there is one."""
        try:
            home = self._bins[key]
            for _ in range(_MOST_BLOCKS_TRIED):
                block, loan = home.idle.popitem()
                if block.owners.value == 1:
                    block.is_reused = True
                    if home.lent > home.allowance:
                        self._note_peak()
                    return block.lend(MethodType(home.take_back, block))
                home.idle[block] = loan
                home.idle.move_to_end(block, last=False)
        except KeyError:
            pass
        return None

    def adopt(self, block: Block, usm_type: str) -> Memory:
        """Lends a new block, which is kept for reuse afterwards."""
        key = block.nbytes, usm_type
        home = self._bins.get(key) or self._bins.setdefault(key, _Bin(block.nbytes))
        home.members.add(block)  # first, so that every block which comes back is counted
        self._note_peak()
        return block.lend(MethodType(home.take_back, block))

    def lend_once(self, block: Block) -> Memory:
        """Lends a new block, which is freed afterwards."""
        self._oversized.add(block)
        self._note_peak()
        return block.lend(None)

    def _note_peak(self) -> None:
        """It lowers no allowance unless it must, so that a loop's later turns don't come here."""
        homes, unpooled = list(self._bins.values()), self._unpooled_bytes
        self.peak_bytes = max(self.peak_bytes, unpooled + sum([x.nbytes * x.lent for x in homes]))
        allowed = unpooled + sum([x.nbytes * max(x.lent, x.allowance) for x in homes])
        for home in homes:
            home.allowance = max(home.lent, home.allowance * (allowed <= self.peak_bytes))

    @property
    def _unpooled_bytes(self) -> int:
        """Each new block asks for it, so the disowned, which may be many, are counted by bin."""
        disowned = [home.nbytes * len(home.disowned) for home in list(self._bins.values())]
        return sum(disowned) + sum([block.nbytes for block in self._oversized.blocks()])

    @property
    def pooled_bytes(self) -> int:
        """What would be idle if every array were dropped."""
        return sum([home.nbytes * len(home.members) for home in list(self._bins.values())])

    @property
    def cached_bytes(self) -> int:
        idle = [block for home in list(self._bins.values()) for block in list(home.idle)]
        return sum([block.nbytes for block in idle if block.owners.value == 1])

    @property
    def used_bytes(self) -> int:
        return max(self.pooled_bytes - self.cached_bytes, 0) + self._unpooled_bytes

    def is_empty(self) -> bool:
        return not (self._unpooled_bytes or self.pooled_bytes)

    def free_idle(self) -> None:
        for home in list(self._bins.values()):
            home.idle.clear()

    def free_stale(self) -> None:
        """Sweeps: frees the blocks that have stayed idle for long enough."""
        counts, self._idle_sweeps = self._idle_sweeps, {}
        for home in list(self._bins.values()):
            for block, loan in list(home.idle.items()):
                _, count = counts.get(id(loan), (loan, 0))
                if count >= (_SWEEPS_IF_REUSED if block.is_reused else _SWEEPS_IF_USED_ONCE):
                    home.idle.pop(block, None)
                else:
                    self._idle_sweeps[id(loan)] = loan, count + 1

    def disown_lent(self) -> None:
        """Lets every block that is now lent be freed at the end of its loan."""
        for home in list(self._bins.values()):
            for block in home.members.blocks():
                if block.cancel_return():
                    home.disowned.add(block)
                    home.members.pop(id(block), None)
