"""A plan: all that a backend needs to run one call, as plain data.

Slots number a call's buffers: its inputs, then its outputs, then its scratch.
"""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from operator import add
from typing import NamedTuple, TypeAlias

from syclprims._ir.specs import ArraySpec, Shape

MAX_WORK_ITEMS = 2**31 - 1
"""In one launch: SYCL's limit."""
MAX_ARGUMENT_BYTES = 2048
"""For all of a kernel's arguments, on Intel's GPUs."""

FAULT_SLOT = -1
"""The slot of an int32 that starts as 0, and that a kernel sets on meeting a bad index."""


@dataclass(frozen=True)
class Program:
    """One kernel of a self-contained OpenCL C source.

    A source that holds any of a user's text is not `trusted`. It is first compiled in a child
    process, as the compiler can end the process that it runs in.
    """

    source: str
    entry: str
    options: str = ""
    trusted: bool = True


class Launch(NamedTuple):
    """A stage that runs one of our kernels, which takes a pointer for each slot and then a struct.

    A pointer is the base of the array's allocation, and the struct says how far from it the operand
    starts. `gws` and `lws` are in OpenCL's order.

    Attributes:
        shifts: For each pointer, the bytes from the slot's first element to the operand's.
        fields: The end of the struct, which is the same in every call.
        takes_scalars: False for a step, such as a copy, whose functors aren't the call's.
        pieces: How many launches of this size it takes. The selector makes a stage of each.
    """

    program: Program
    slots: tuple[int, ...]
    shifts: tuple[int, ...]
    fields: bytes
    gws: Shape
    lws: Shape
    takes_scalars: bool
    pieces: int = 1

    def parameters(self, offsets: Sequence[int], scalars: bytes) -> bytes:
        """The struct, given each slot's offset in bytes and the call's scalars."""
        starts = array("q", map(add, map(offsets.__getitem__, self.slots), self.shifts))
        return starts.tobytes() + scalars * self.takes_scalars + self.fields


class UserLaunch(NamedTuple):
    """A stage that runs a user's own kernel. Each call gives its values and its work sizes.

    Attributes:
        pointers: For each global pointer, its position among the arguments and its slot. It points
            at the slot's first element.
    """

    program: Program
    pointers: tuple[tuple[int, int], ...]


class FaultCheck(NamedTuple):
    """A stage at which the host waits for the device, and stops if the fault flag is set."""


Stage: TypeAlias = Launch | UserLaunch | FaultCheck


class Plan(NamedTuple):
    """Stages to run in order. The outputs that a call doesn't pass are allocated, as is scratch."""

    outputs: tuple[ArraySpec, ...]
    scratch_bytes: tuple[int, ...]
    stages: tuple[Stage, ...]

    @property
    def launches(self) -> list[Launch]:
        """Those of our own kernels."""
        return [stage for stage in self.stages if isinstance(stage, Launch)]
