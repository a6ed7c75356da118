"""The plan of a user's launch: the stages that prepare its memory, the launch, and copies back."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from syclprims._custom.pointers import Pointer
from syclprims._ir.copies import copy_problem, zero_problem
from syclprims._ir.plan import FIRST_SCRATCH, Plan, Program, Stage, UserLaunch
from syclprims._ir.problems import Problem
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.views import View
from syclprims._variants.variant import Arena
from syclprims.selector import stages_of


@dataclass
class PointedMemory:
    """The contiguous memory behind one or more of a kernel's pointers.

    Attributes:
        view: The call's array, with its axes in the order that the kernel sees. Its buffer is
            FIRST_SCRATCH if it is the kernel's own scratch.
        staged: Whether the kernel gets a temporary in place of the array.
        copied_back: Whether that temporary, which starts as the array, also ends up in it.
        pointers: Those that lead to it.
    """

    view: View
    staged: bool = False
    copied_back: bool = False
    zeroed: bool = False
    pointers: list[Pointer] = field(default_factory=list)


def plan_launch(
    program: Program | None,
    memories: Iterable[PointedMemory],
    outputs: tuple[View, ...],
    caps: DeviceCaps,
) -> Plan:
    """With no `program` it only copies."""
    scratch, before, after = Arena(), list[Stage | Problem](), list[Problem]()
    slots: dict[int, int] = {}
    alignment = 1
    for memory in memories:
        view = dense = memory.view
        if view.buffer == FIRST_SCRATCH or memory.staged:
            dense = View.contiguous(scratch.add(view.nbytes), view.dtype, view.shape)
        if memory.zeroed:
            before.append(zero_problem(dense))
        elif memory.staged:
            before.append(copy_problem(dense, view))
        if memory.staged and memory.copied_back:
            after.append(copy_problem(view, dense))
        for pointer in memory.pointers:
            slots[pointer.position] = dense.buffer
            alignment = max(alignment, pointer.parameter.alignment)
    if program:
        before.append(
            UserLaunch(program, tuple(slots.values()), (0,) * len(slots), tuple(slots), alignment)
        )
    stages = stages_of([*before, *after], caps, scratch)
    return Plan(outputs, tuple(scratch.sizes), tuple(stages))
