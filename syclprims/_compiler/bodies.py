"""The body of a kernel: instructions for one step of its loops, each computed once."""

from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, NamedTuple

from syclprims._compiler.statements import Kind, Op, Statement
from syclprims._compiler.views import COUNTER, View
from syclprims._ir import dtypes, loops
from syclprims._ir.plan import MAX_ARGUMENT_BYTES
from syclprims._ir.specs import DType, Shape

_MOST_INSTRUCTIONS = 224
"""A longer kernel is slow to compile, and spills registers."""
# For the kernel's own fields, and the partials of a split reduction.
_RESERVED_ARGUMENT_BYTES = 256

SURE_TO_FIT = 8
"""A statement with no more axes than this, and no more sources, fits a kernel."""

LOAD, NUMBER, INSIDE, STORE = map(Op, (Kind.LOAD, Kind.NUMBER, Kind.INSIDE, Kind.STORE))


class Access(NamedTuple):
    """Memory that an instruction reads or writes.

    If the view is only a box of the kernel's loops, `corner` says where the box starts.
    """

    view: View
    corner: Shape | None = None


class Instruction(NamedTuple):
    """`arguments` are earlier instructions. `subject` depends on the kind of `op`.

    For a LOAD, a STORE or a GATHER it is an Access, and for a NUMBER a slot. INSIDE tests one loop
    against a range, and has the axis, the start and the length. A LOAD of a box takes that test as
    its argument.
    """

    op: Op
    dtype: DType
    arguments: tuple[int, ...] = ()
    subject: Any = None

    @property
    def is_plain_load(self) -> bool:
        """Whether it reads, at each step, that step's element of its view."""
        return self.op is LOAD and not self.arguments


class Instructions(dict[Instruction, int]):
    """Numbers each distinct instruction in order."""

    def add(self, instruction: Instruction) -> int:
        return self.setdefault(instruction, len(self))


class Body(NamedTuple):
    """A statement that is stored, with all that is recomputed for it.

    Attributes:
        value: The instruction whose result goes to `target`.
        needs: The stored statements whose values it loads.
        is_per_row: Whether it has one value for all steps of the reduced loops.
    """

    time: int
    target: View
    instructions: tuple[Instruction, ...]
    value: int
    needs: frozenset[int]
    is_per_row: bool

    @property
    def reads(self) -> list[Instruction]:
        return [each for each in self.instructions if reads_memory(each)]

    @property
    def reduces(self) -> bool:
        return self.instructions[self.value].op.kind is Kind.REDUCE

    def with_views(self, change: Callable[[View], View]) -> "Body":
        """For a body that has only plain loads."""
        instructions = [
            each._replace(subject=Access(change(each.subject.view))) if each.op is LOAD else each
            for each in self.instructions
        ]
        return self._replace(target=change(self.target), instructions=tuple(instructions))


def reads_memory(instruction: Instruction) -> bool:
    is_read = instruction.op.kind in (Kind.LOAD, Kind.GATHER)
    return is_read and instruction.subject.view.buffer != COUNTER


def _is_plain_input(instruction: Instruction) -> bool:
    return instruction.is_plain_load and reads_memory(instruction)


def joined(bodies: Iterable[Body], stored: Callable[[Body], bool]) -> list[Instruction]:
    """One kernel for `bodies`. A load of what an earlier one computes takes that value instead."""
    kernel = Instructions()
    values: dict[View, int] = {}
    outputs = []
    for body in bodies:
        numbers: list[int] = []
        for each in body.instructions:
            if each.is_plain_load and each.subject.view in values:
                numbers.append(values[each.subject.view])
            else:
                arguments = tuple([numbers[k] for k in each.arguments])
                numbers.append(kernel.add(each._replace(arguments=arguments)))
        values[body.target] = numbers[body.value]
        outputs += [body.target] * stored(body)
    for target in outputs:
        kernel.add(Instruction(STORE, target.dtype, (values[target],), Access(target)))
    return list(kernel)


def fits_a_kernel(instructions: Collection[Instruction], rank: int) -> bool:
    """Whether its code and its arguments are within the limits, for loops of this rank."""
    operands: set[Hashable] = set()
    slots = 0
    for instruction in instructions:
        op, _, arguments, subject = instruction
        if op is INSIDE:  # the tests of one axis share a counter
            operands.add(subject[0])
        elif op is LOAD and arguments:  # and guarded loads that move alike share an operand
            operands.add((subject.view.buffer, subject.view.strides))
        elif isinstance(subject, Access):
            operands.add(instruction)
        if op.kind is Kind.GATHER:
            slots += 2 * len(arguments)
        elif op is NUMBER or op is INSIDE or (op is LOAD and not _is_plain_input(instruction)):
            slots += 1
    return _fits_arguments(len(operands), slots, rank) and len(instructions) <= _MOST_INSTRUCTIONS


def fits_alone(statement: Statement) -> bool:
    """Whether a kernel that has only this statement could take its arguments."""
    views, rank = (statement.target, *statement.reads), statement.target.ndim
    axes = loops.axes_of(statement.target.shape, *[view.strides[:rank] for view in views])
    return _fits_arguments(len(views), 2 * len(views), len(loops.merged(axes, len(views))))


def _fits_arguments(operands: int, slots: int, rank: int) -> bool:
    """An operand has a pointer, an offset and a stride on each axis, and nests are padded."""
    axes = 5 if rank <= 4 else 10 if rank <= 8 else rank + 16
    size = 8 * (operands * (2 + axes) + 3 * axes) + dtypes.SCALAR_BYTES * slots
    return size + _RESERVED_ARGUMENT_BYTES <= MAX_ARGUMENT_BYTES
