"""Problems: an operation as loops over operands, with the C that says what happens inside."""

import enum
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

from syclprims._core import loops
from syclprims._core.dtypes import Element
from syclprims._core.loops import Axis, Nest
from syclprims._core.specs import MAX_ALIGNMENT, ArraySpec, DType


class Role(enum.Enum):
    INPUT = "loaded for the hooks"
    TABLE = "indexed by the hooks themselves"
    OUTPUT = "stored from what the hooks return"
    COUNTER = "a position with no memory, such as argmax's"
    BUFFER = "a pointer with no strides"


@dataclass(frozen=True)
class Operand:
    """An array's part in a problem. It starts `shift` bytes past the first element of `slot`."""

    name: str
    role: Role
    slot: int = 0
    element: Element = Element("", 0)  # noqa: RUF009 (immutable)
    alignment: int = MAX_ALIGNMENT
    shift: int = 0

    def moved(self, elements: int) -> "Operand":
        step = elements * self.element.size
        return replace(self, shift=self.shift + step, alignment=math.gcd(self.alignment, step))


class Lookup(NamedTuple):
    """An axis of a table that an index selects from."""

    extent: int
    stride: int


class Reducer(NamedTuple):
    """C that defines `acc_t`, `identity` and `merge`.

    `size` is that of `acc_t`, and `plane` is a type as wide as its widest member.
    """

    code: str
    size: int
    plane: Element


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What all kinds of problem have.

    Attributes:
        family: "copy", "gather", "map", "reduce" or "bag".
        dtype: Of the main input.
        operands: Those with strides, in the order of each axis's strides.
        hooks: C that the kernel calls; each kernel's header says which functions.
        settings: Defines for the files that the kernel and the hooks include.
        scalars: How many scalars each call passes.
        constants: More scalar slots, which follow the call's.
        user_code: C that holds a user's text. It comes first, and so sees none of our names.
    """

    family: str
    dtype: DType
    operands: tuple[Operand, ...]
    hooks: str
    settings: str = ""
    buffers: tuple[Operand, ...] = ()
    lookups: tuple[Lookup, ...] = ()
    scalars: int = 0
    constants: bytes = b""
    user_code: str = ""

    @property
    def axes(self) -> Nest:
        """Every loop."""
        raise NotImplementedError

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to write."""
        raise NotImplementedError

    def having(self, *roles: Role) -> list[int]:
        """The numbers of the operands that have one of `roles`."""
        return [k for k, operand in enumerate(self.operands) if operand.role in roles]

    @property
    def lead(self) -> int:
        """The input with the most bytes to read, or else operand 0."""
        return _lead(self.operands, self.axes)

    @property
    def streamed_bytes(self) -> int:
        """The loop count times the widest element: a measure of the work."""
        return loops.count(self.axes) * max(operand.element.size for operand in self.operands)


def _lead(operands: Sequence[Operand], axes: Sequence[Axis]) -> int:
    inputs = [k for k, operand in enumerate(operands) if operand.role is Role.INPUT]
    return max(inputs, key=lambda k: loops.footprint(axes, k) * operands[k].element.size, default=0)


def _moved(operands: Sequence[Operand], starts: Sequence[int]) -> tuple[Operand, ...]:
    return tuple(operand.moved(start) for operand, start in zip(operands, starts, strict=True))


def _may_turn(operands: Sequence[Operand]) -> bool:
    """A counter has no address to move, so its axes keep their direction."""
    return all(operand.role is not Role.COUNTER for operand in operands)


@dataclass(frozen=True, kw_only=True)
class MapProblem(Problem):
    """One step of `nest` for each output element. Operand 0 sets the order of the walk.

    In a copy or a gather, operand 0 is the target and operand 1 the source.
    `plain_arithmetic` says that the hook has no call and no loop.
    """

    nest: Nest
    plain_arithmetic: bool = False

    @classmethod
    def over(cls, axes: Iterable[Axis], operands: Sequence[Operand], **fields: Any) -> "MapProblem":
        """The problem in canonical form."""
        starts = [0] * len(operands)
        forward = 0 if _may_turn(operands) else None
        nest = loops.canonical(axes, starts, lambda axis: abs(axis.strides[0]), forward)
        return cls(nest=nest, operands=_moved(operands, starts), **fields)

    @property
    def axes(self) -> Nest:
        return self.nest

    @property
    def is_empty(self) -> bool:
        return loops.count(self.nest) == 0


@dataclass(frozen=True, kw_only=True)
class ReduceProblem(Problem):
    """For each step of `kept`, folds all of `reduced`. Inputs come first among the operands.

    `hooks` defines `map`, and `finish` defines the function of that name.
    """

    kept: Nest
    reduced: Nest
    reducer: Reducer
    finish: str
    may_split: bool = True

    @classmethod
    def over(
        cls,
        kept: Sequence[Axis],
        reduced: Sequence[Axis],
        operands: Sequence[Operand],
        **fields: Any,
    ) -> "ReduceProblem":
        """The problem in canonical form."""
        starts = [0] * len(operands)
        forward = _lead(operands, [*kept, *reduced]) if _may_turn(operands) else None
        inputs = [k for k, operand in enumerate(operands) if operand.role is Role.INPUT]

        def order(axis: Axis) -> tuple[float, int]:
            return _coarseness(axis, inputs), abs(axis.strides[-1])

        return cls(
            kept=loops.canonical(kept, starts, order, forward),
            reduced=loops.canonical(reduced, starts, order, forward),
            operands=_moved(operands, starts),
            **fields,
        )

    @property
    def axes(self) -> Nest:
        return (*self.kept, *self.reduced)

    @property
    def is_empty(self) -> bool:
        return loops.count(self.kept) == 0

    @property
    def folds_bytes(self) -> bool:
        """Whether lib/bytes.cl can take the input four elements at a time."""
        return "MAP_BYTES" in self.settings

    @property
    def reduces_innermost(self) -> bool:
        """Whether the inputs' finest axis is a reduced one."""
        inputs = self.having(Role.INPUT)
        return _coarseness(self.reduced[0], inputs) <= _coarseness(self.kept[0], inputs)


def _coarseness(axis: Axis, inputs: Iterable[int]) -> float:
    """The widest step that an input takes along `axis`. An axis that moves none goes last."""
    return max((abs(axis.strides[k]) for k in inputs), default=0) or math.inf


@dataclass(frozen=True, kw_only=True)
class BagProblem(Problem):
    """Pools table rows. Operand 0 is the target and operand 1 the table.

    Attributes:
        nest: A row's axes, at least one, and then the bags.
        entries: The loop over one bag's indices, or over all of them if there are offsets.
        offset_stride: None if there are no offsets.
    """

    nest: Nest
    entries: Axis
    reducer: Reducer
    offset_stride: int | None

    @property
    def axes(self) -> Nest:
        return (*self.nest, self.entries)

    @property
    def is_empty(self) -> bool:
        return loops.count(self.nest) == 0

    @property
    def streamed_bytes(self) -> int:
        pooled = self.nest if self.offset_stride is None else self.nest[:-1]
        return loops.count(pooled) * self.entries.extent * self.operands[1].element.size


AnyProblem: TypeAlias = MapProblem | ReduceProblem | BagProblem


@dataclass(frozen=True)
class Job:
    """One call. Its slots are `inputs` arrays, then `outputs`, then any scratch.

    `checks` run first and may set the fault flag. If `checks_inline`, so may `problem`, which saves
    reading the indices twice but leaves garbage in the outputs after a fault.
    """

    problem: AnyProblem
    inputs: int
    outputs: tuple[ArraySpec, ...]
    checks: tuple[MapProblem, ...] = ()
    checks_inline: bool = False
