"""Joins reductions along some axes with the map that uses their results, as in a softmax.

The kernel then holds each row in registers or in the cache, and reads it from memory once.
"""

from collections.abc import Sequence

from syclprims._compiler.bodies import LOAD, Instruction, fits_a_kernel
from syclprims._compiler.grouping import Group, kernel_of
from syclprims._compiler.lowering import Kernel, rows_kernel
from syclprims._compiler.statements import Buffer, Kind
from syclprims._compiler.views import COUNTER
from syclprims._ir.axis_problems import RowwiseProblem
from syclprims._ir.specs import DeviceCaps
from syclprims.selector import best_for

_MODES = ("sum", "max", "min")
# The selector's other choices end in a reduction and a map again.
_HOLDING_KERNELS = ("rowwise_rows_cpu", "rowwise_columns_cpu", "rowwise_held_gpu")
# More would not leave a GPU's work-item the registers for one vector of a row.
_MOST_HELD_VALUES = 3
_MOST_STATISTICS = 4


def with_rows_joined(
    groups: list[Group],
    results: set[int],
    readers: dict[int, set[int]],
    buffers: Sequence[Buffer],
    caps: DeviceCaps,
) -> list[Group | Kernel]:
    """`groups`, with a kernel in the place of each set of them that makes one."""
    done: list[Group] = []
    kernels: dict[Group, Kernel] = {}
    for group in groups:
        parts = [] if group.reductions else _reductions_for(group, done, kernels)
        if parts:
            whole = Group([body for part in (*parts, group) for body in part.bodies])
            if kernel := _as_one_kernel(whole, results, readers, buffers, caps):
                done = [earlier for earlier in done if earlier not in parts]
                group, kernels[whole] = whole, kernel
        done.append(group)
    return [kernels.get(group, group) for group in done]


def _reductions_for(last: Group, earlier: list[Group], taken: dict[Group, Kernel]) -> list[Group]:
    """The reductions over the same loops that `last` depends on, and that can move down to it."""
    parts: list[Group] = []
    passed: list[Group] = []
    needs = {time for body in last.bodies for time in body.needs}
    for group in reversed(earlier):
        if not needs:
            break
        times = {body.time for body in group.bodies}
        if (
            needs & times
            and group.reductions == (parts[0] if parts else group).reductions != []
            and group.loops == last.loops
            and group not in taken
            and all(map(group.is_independent_of, passed))
            and all(all(group.conflicts(later)) for later in (*parts, last))
        ):
            parts.insert(0, group)
            needs.update(time for body in group.bodies for time in body.needs)
        else:
            passed.append(group)
        needs -= times
    return parts


def _as_one_kernel(
    whole: Group,
    results: set[int],
    readers: dict[int, set[int]],
    buffers: Sequence[Buffer],
    caps: DeviceCaps,
) -> Kernel | None:
    instructions = kernel_of(whole, results, readers)
    if (
        whole.updates_in_place(instructions)
        or not _suits(instructions)
        or not fits_a_kernel(instructions, len(whole.loops))
    ):
        return None
    kernel = rows_kernel(instructions, whole.loops, whole.reductions[0], buffers, caps)
    assert isinstance(kernel.problem, RowwiseProblem)
    if kernel.problem.passes.held_values > _MOST_HELD_VALUES:
        return None
    return kernel if best_for(kernel.problem, caps).name in _HOLDING_KERNELS else None


def _suits(instructions: list[Instruction]) -> bool:
    """Whether it has only plain loads, statistics of one precision, and whole rows to store."""
    precisions, statistics, has_rows = set(), 0, False
    for op, dtype, arguments, subject in instructions:
        if op.kind in (Kind.GATHER, Kind.INSIDE) or (op is LOAD and subject.view.buffer == COUNTER):
            return False
        if op.kind is Kind.STORE and 0 in subject.view.strides:
            return False
        if op.kind is Kind.REDUCE:
            if (
                op.name not in _MODES
                or dtype.kind != "f"
                or instructions[arguments[0]].dtype != dtype
            ):
                return False
            precisions.add(max(dtype.itemsize, 4))
            statistics += 1
        has_rows = has_rows or (op is LOAD and 0 not in subject.view.strides)
    return has_rows and len(precisions) == 1 and statistics <= _MOST_STATISTICS
