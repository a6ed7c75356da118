"""The plan of a user's launch: the stages that prepare its memory, the launch, and copies back."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from syclprims._ir.copies import copy_problem, zero_problem
from syclprims._ir.plan import Plan, Program, Stage, UserLaunch
from syclprims._ir.problems import Problem
from syclprims._ir.specs import ArraySpec, DeviceCaps
from syclprims._variants.variant import Arena
from syclprims.selector import stages_of


@dataclass
class PointedMemory:
    """The contiguous memory behind one or more of a kernel's pointers.

    Attributes:
        slot: That of the call's array, or None for the kernel's own scratch.
        spec: That array, with its axes in the order that the kernel sees.
        staged: Whether the kernel gets a temporary in place of the array.
        copied_back: Whether that temporary, which starts as the array, also ends up in it.
        positions: Those of the pointers among the kernel's arguments.
    """

    slot: int | None
    spec: ArraySpec
    staged: bool = False
    copied_back: bool = False
    zeroed: bool = False
    positions: list[int] = field(default_factory=list)


def plan_launch(
    program: Program | None,
    buffers: Iterable[PointedMemory],
    slots: int,
    outputs: tuple[ArraySpec, ...],
    caps: DeviceCaps,
) -> Plan:
    """The last of the call's `slots` arrays are `outputs`. With no `program` it only copies."""
    scratch = Arena(slots)
    before: list[Stage | Problem] = []
    after: list[Problem] = []
    pointers = []
    for buffer in buffers:
        slot, dense = buffer.slot, buffer.spec
        if slot is None or buffer.staged:
            dense = ArraySpec.contiguous(dense.dtype, dense.shape)
            slot = scratch.add(dense.nbytes)
        if buffer.zeroed:
            before.append(zero_problem(dense, slot))
        if buffer.staged and buffer.slot is not None:
            if not buffer.zeroed:
                before.append(copy_problem(buffer.spec, buffer.slot, dense, slot))
            if buffer.copied_back:
                after.append(copy_problem(dense, slot, buffer.spec, buffer.slot))
        pointers += [(position, slot) for position in buffer.positions]
    if program:
        before.append(UserLaunch(program, tuple(pointers)))
    stages = stages_of([*before, *after], caps, scratch)
    return Plan(outputs, tuple(scratch.sizes), tuple(stages))
