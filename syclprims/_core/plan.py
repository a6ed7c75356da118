"""A plan: all that a host needs to run an operation, as plain data."""

import struct
from collections.abc import Sequence
from dataclasses import dataclass

from syclprims._core.specs import ArraySpec

MAX_WORK_ITEMS = 2**31 - 1
"""In one launch: SYCL's limit."""

FAULT_SLOT = -1
"""The slot of an int32 that starts as 0, and that a kernel sets on meeting a bad index."""


@dataclass(frozen=True)
class Program:
    """One kernel of a self-contained OpenCL C source.

    A source that holds any of a user's text is not `trusted`, and is first compiled in a child
    process, as the compiler can end the process that it runs in.
    """

    source: str
    entry: str
    options: str = ""
    trusted: bool = True


@dataclass(frozen=True)
class Launch:
    """A kernel that takes one pointer for each of `slots`, then one struct.

    Slots number a call's arrays: inputs, then outputs, then scratch. A pointer is the base of the
    array's allocation, and the struct says how far from it the operand starts. `gws` and `lws` are
    in OpenCL's order.
    """

    program: Program
    slots: tuple[int, ...]
    shifts: tuple[int, ...]
    sizes: bytes
    gws: tuple[int, ...]
    lws: tuple[int, ...]

    def parameters(self, offsets: Sequence[int], scalars: bytes) -> bytes:
        """The struct, given each slot's offset in bytes and the call's scalars."""
        starts = [
            offsets[slot] + shift for slot, shift in zip(self.slots, self.shifts, strict=True)
        ]
        return struct.pack(f"{len(starts)}q", *starts) + scalars + self.sizes


@dataclass(frozen=True)
class Plan:
    """Launches to run in order.

    If `checked` is not 0, the host waits after that many launches, and stops on a fault.
    """

    outputs: tuple[ArraySpec, ...]
    scratch_bytes: tuple[int, ...]
    launches: tuple[Launch, ...]
    checked: int = 0
