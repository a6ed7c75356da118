"""A plan: all that a backend needs to run one call, as plain data.

Slots number a call's buffers from 0 up, and its scratch from FIRST_SCRATCH down.
"""

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import add
from typing import Any, NamedTuple, TypeAlias

from syclprims._ir.specs import Shape
from syclprims._ir.views import View

MAX_WORK_ITEMS = 2**31 - 1
"""In one launch: SYCL's limit."""
MAX_ARGUMENT_BYTES = 2048
"""For all of a kernel's arguments, on Intel's GPUs."""

FAULT_SLOT = -1
"""The slot of an int32 that starts as 0, and that a kernel sets on meeting a bad index."""
FIRST_SCRATCH = -2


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
        scalars: Which of the call's scalars it takes.
        pieces: How many launches of this size it takes. The selector makes a stage of each.
        moved_bytes: Those of its whole problem, if it is that one's first launch.
    """

    program: Program
    slots: tuple[int, ...]
    shifts: tuple[int, ...]
    fields: bytes
    gws: Shape
    lws: Shape
    scalars: tuple[int, ...]
    pieces: int = 1
    moved_bytes: int = 0

    def parameters(self, offsets: Sequence[int] | None, scalars: Sequence[bytes]) -> bytes:
        """The struct, given each slot's offset in bytes, if any has one, and the call's scalars."""
        starts = offsets and map(add, map(offsets.__getitem__, self.slots), self.shifts)
        values = map(scalars.__getitem__, self.scalars)
        return b"".join([array("q", starts or self.shifts), *values, self.fields])


class UserLaunch(NamedTuple):
    """A stage that runs a user's own kernel. Its one scalar has the call's values and work sizes.

    Attributes:
        positions: Where each global pointer is among the arguments. It points `shifts` bytes past
            the first element of its slot.
        alignment: The most that one of them needs.
    """

    program: Program
    slots: tuple[int, ...]
    shifts: tuple[int, ...]
    positions: tuple[int, ...]
    alignment: int
    scalars: tuple[int, ...] = (0,)


class LibraryCall(NamedTuple):
    """A stage that the array library runs: a matrix product, say.

    Attributes:
        submit: It takes the queue, an array for each of `layouts`, and a ticket.
    """

    submit: Callable[[Any, list[Any], Iterable[bool]], None]
    slots: tuple[int, ...]
    shifts: tuple[int, ...]
    layouts: tuple[View, ...]
    scalars: tuple[int, ...] = ()


class TableLaunch(NamedTuple):
    """A stage that runs the interpreter. Its first two scalars are the steps and their calls."""

    slots: tuple[int, ...]
    shifts: tuple[int, ...]
    scalars: tuple[int, ...]
    scratch_bytes: int


class FaultCheck(NamedTuple):
    """A stage at which the host waits for the device, and stops if the fault flag is set."""


Stage: TypeAlias = Launch | UserLaunch | LibraryCall | TableLaunch | FaultCheck


class Plan(NamedTuple):
    """Stages to run in order. The outputs that a call doesn't pass are allocated, as is scratch."""

    outputs: tuple[View, ...]
    scratch_bytes: tuple[int, ...]
    stages: tuple[Stage, ...]

    @property
    def slots(self) -> list[int]:
        """Those that its stages use."""
        return [slot for x in self.stages if not isinstance(x, FaultCheck) for slot in x.slots]

    @property
    def launches(self) -> list[Launch]:
        """Those of our own kernels."""
        return [stage for stage in self.stages if isinstance(stage, Launch)]
