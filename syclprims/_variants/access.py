"""What can be promised to a kernel about its operands' strides and alignment."""

from collections.abc import Sequence

from syclprims._core import loops
from syclprims._core.loops import Axis
from syclprims._core.problems import Problem, Role
from syclprims._core.specs import MAX_ALIGNMENT

PACK_BYTES = 16
"""The widest load or store that a GPU work-item makes in one instruction."""
MOST_ACCUMULATOR_BYTES = 32
"""For one pack of a GPU work-item. More would spill registers."""


def stride_classes(axis: Axis) -> list[str]:
    """The ACCESS of lib/nest.cl for a kernel that runs along `axis` one element at a time."""
    return [{0: "SAME", 1: "UNIT"}.get(stride, "STRIDED") for stride in axis.strides]


def is_packed(
    problem: Problem, operand: int, width: int, nest: Sequence[Axis], others: Sequence[Axis] = ()
) -> bool:
    """Whether each whole pack of the flattened `nest` is one aligned word of an operand.

    `others` are any further loops that move the operand.
    """
    subject = problem.operands[operand]
    if subject.role is Role.COUNTER or subject.alignment % (subject.element.size * width):
        return False
    run, outer = 1, list(nest)
    while outer and outer[0].strides[operand] == run:
        run *= outer.pop(0).extent
    if run == 1 or (run % width and loops.count(outer) > 1):
        return False
    jumps = [axis.strides[operand] for axis in (*outer, *others) if axis.extent > 1]
    if subject.role is Role.TABLE:
        jumps += [lookup.stride for lookup in problem.lookups]
    return all(jump % width == 0 for jump in jumps)


def pack_classes(
    problem: Problem, width: int, nest: Sequence[Axis], others: Sequence[Axis] = ()
) -> list[str]:
    """The ACCESS of lib/nest.cl for a kernel that runs along `nest` in packs of `width`."""
    return [
        "PACKED" if width > 1 and is_packed(problem, operand, width, nest, others) else access
        for operand, access in enumerate(stride_classes(nest[0]))
    ]


def widest_pack(problem: Problem, operand: int, packed: Sequence[Role] = tuple(Role)) -> int:
    """As many elements as make a word of `operand`, if no other pack then exceeds two words."""
    sizes = [other.element.size for other in problem.operands if other.role in packed]
    most = min(
        PACK_BYTES // max(problem.operands[operand].element.size, 1),
        MAX_ALIGNMENT // max(1, *sizes),
    )
    return loops.floor_power_of_two(most)
