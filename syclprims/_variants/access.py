"""What a kernel can be promised about its operands' strides and alignment."""

from collections.abc import Sequence

from syclprims._ir import loops
from syclprims._ir.loops import Axis
from syclprims._ir.problems import MapProblem, Problem, Role
from syclprims._ir.specs import MAX_ALIGNMENT

VECTOR_BYTES = 16
"""The widest load or store that a GPU work-item makes in one instruction."""
SECTOR_BYTES = 32
"""The least that a GPU fetches from memory."""
MOST_ACCUMULATOR_BYTES = 32
"""For one vector of a GPU work-item. More would spill registers."""

_ACCESS_BY_STRIDE = {0: "BROADCAST", 1: "UNIT"}


def scalar_access(axis: Axis) -> list[str]:
    """The ACCESS of include/nest.cl for a kernel that runs along `axis` one element at a time."""
    return [_ACCESS_BY_STRIDE.get(stride, "STRIDED") for stride in axis.strides]


def is_vectorizable(
    problem: Problem, operand: int, width: int, nest: Sequence[Axis], others: Sequence[Axis] = ()
) -> bool:
    """Whether every `width` steps of the flattened `nest` are one aligned vector of an operand.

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
        jumps += [axis.stride for axis in problem.table_axes]
    return all(jump % width == 0 for jump in jumps)


def vector_access(
    problem: Problem, width: int, nest: Sequence[Axis], others: Sequence[Axis] = ()
) -> list[str]:
    """The ACCESS of include/nest.cl for a kernel that runs along `nest` in vectors of `width`."""
    return [
        "VECTOR" if width > 1 and is_vectorizable(problem, k, width, nest, others) else access
        for k, access in enumerate(scalar_access(nest[0]))
    ]


def takes_words(problem: Problem, operand: int, axis: Axis) -> bool:
    """Whether an input is narrow, and can be read along `axis` in words that are shifted."""
    subject = problem.operands[operand]
    return subject.role is Role.INPUT and subject.element.size < 4 and axis.strides[operand] == 1


def unaligned_access(problem: Problem, width: int, axis: Axis) -> list[str]:
    """The ACCESS of include/nest.cl for vectors that start anywhere, and stay within their run."""
    return [
        "WORDS" if width >= 4 and takes_words(problem, k, axis) else access
        for k, access in enumerate(scalar_access(axis))
    ]


def run_access(
    problem: Problem, width: int, nest: Sequence[Axis], others: Sequence[Axis] = ()
) -> list[str]:
    """`vector_access` for a kernel in which no vector leaves its run."""
    aligned = vector_access(problem, width, nest, others)
    pairs = zip(aligned, unaligned_access(problem, width, nest[0]), strict=True)
    return [first if first == "VECTOR" else second for first, second in pairs]


def bounds(problem: MapProblem, operand: int) -> dict[str, int]:
    """The `lowest` and `highest` offsets of an operand that lookups add to, if there are any."""
    steps = [(axis.extent, axis.strides[operand]) for axis in problem.nest]
    lowest, highest = loops.span(0, *zip(*steps, *problem.table_axes, strict=True))
    return {"lowest": lowest, "highest": highest}


def widest_vector(problem: Problem, operand: int, roles: Sequence[Role] = tuple(Role)) -> int:
    """The width that makes one load of `operand`, or less if one of `roles` would need over two."""
    sizes = [other.element.size for other in problem.operands if other.role in roles]
    most = min(
        VECTOR_BYTES // max(problem.operands[operand].element.size, 1),
        MAX_ALIGNMENT // max([1, *sizes]),
    )
    return loops.floor_power_of_two(most)
