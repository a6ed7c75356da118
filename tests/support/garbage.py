"""A block that comes back from the pool would hold last time's right answer, and hide a fault."""

import functools

from syclprims._runtime.sycl.blocks import Block

# As a float it is huge or NaN, and as an integer or a bool it is far from 0.
_GARBAGE = 0x7F


def lend_only_garbage():
    lend = Block.lend

    @functools.wraps(lend)
    def lend_garbage(block, on_return):
        memory = lend(block, on_return)
        type(memory).memset.__wrapped__(memory, _GARBAGE)  # the wrapper would launch any tape
        return memory

    Block.lend = lend_garbage
