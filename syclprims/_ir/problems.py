"""Problems: an operation as loops over operands, with the functors that run inside the loops.

Each kind of problem is a class. The selector, the tuner and the code generator use only what
`Problem` declares, so a new kind needs no change in them.
"""

import enum
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from syclprims._cache import cached_property
from syclprims._ir import dtypes, loops
from syclprims._ir.dtypes import Element
from syclprims._ir.functors import Functors, Reducer
from syclprims._ir.loops import Axis, Nest
from syclprims._ir.plan import FAULT_SLOT
from syclprims._ir.specs import MAX_ALIGNMENT, DType
from syclprims._ir.symbols import atomic, gcd
from syclprims._ir.views import View


class Role(enum.IntEnum):
    INPUT = enum.auto()
    """The kernel loads its elements for the functors."""
    TABLE = enum.auto()
    """It moves with the nest, and a lookup adds an offset."""
    OUTPUT = enum.auto()
    """The kernel stores what the functors return."""
    LATE_INPUT = enum.auto()
    """It moves with the outputs, and the epilogue reads it."""
    BUFFER = enum.auto()
    """A pointer with no strides."""
    COUNTER = enum.auto()
    """A position with no memory, such as the one that argmax reports."""


class Operand(NamedTuple):
    """An array's part in a problem. It starts `shift` bytes past the first element of `slot`."""

    name: str
    role: Role
    slot: int = 0
    element: Element = Element("", 0)
    alignment: int = MAX_ALIGNMENT
    shift: int = 0

    @classmethod
    def of(cls, name: str, role: Role, view: View, element: Element | None = None) -> "Operand":
        """`view` as an operand. It holds the view's dtype unless `element` says otherwise."""
        if view.alignment < view.dtype.itemsize and view.size:
            raise ValueError(
                f"a {view.dtype} array starts at an address that is not a multiple of "
                f"{view.dtype.itemsize}; pass an aligned array"
            )
        first = cls(name, role, view.buffer, element or dtypes.stored(view.dtype), view.alignment)
        return first.advanced(view.offset) if view.offset else first

    def advanced(self, elements: int) -> "Operand":
        if not elements:
            return self
        step = elements * self.element.size
        return self._replace(shift=self.shift + step, alignment=gcd(self.alignment, step))


FAULT = Operand("fault", Role.BUFFER, FAULT_SLOT, Element("int", 4))
"""The flag that a kernel sets when it meets a bad index."""


class TableAxis(NamedTuple):
    """An axis of a table that an index selects from."""

    extent: int
    stride: int


class Key(NamedTuple):
    """What kernels declare their support by.

    Attributes:
        layout: How the main input moves along the innermost axis: "contiguous", "splat" (not at
            all), "transposed" (it is contiguous along another) or "strided".
        axis: Where the indexed or reduced axes lie: "inner", "outer", "all" or "none".
    """

    family: str
    dtype: str
    layout: str
    axis: str


least, greatest = atomic(min), atomic(max)


def layout_class(stride: int) -> str:
    return "splat" if stride == 0 else "contiguous" if stride == 1 else "strided"


@dataclass(frozen=True, kw_only=True)
class Problem:
    """What all kinds of problem have.

    Attributes:
        family: The name of the kind, by which kernels say what they solve.
        is_exact: Whether every kernel must give the same bits.
        dtype: That of the main input.
        operands: Those with strides, in the order of each axis's strides.
        scalars: Which of the call's scalars is each of `functors.scalars`, if not all in order.
        constants: A scalar slot for each of `functors.constants`.
    """

    family: ClassVar[str]
    is_exact: ClassVar[bool] = False

    dtype: DType
    operands: tuple[Operand, ...]
    functors: Functors
    buffers: tuple[Operand, ...] = ()
    table_axes: tuple[TableAxis, ...] = ()
    scalars: tuple[int, ...] = ()
    constants: bytes = b""

    @property
    def nests(self) -> dict[str, Nest]:
        """The loops, by their names in a tuning file. The first nest runs over the outputs."""
        raise NotImplementedError

    def _classes(self) -> tuple[str, str]:
        """The `layout` and `axis` of the key."""
        raise NotImplementedError

    @cached_property
    def key(self) -> Key:
        return Key(self.family, dtypes.name_of(self.dtype), *self._classes())

    @cached_property
    def axes(self) -> Nest:
        """Every loop."""
        return sum(self.nests.values(), ())

    @property
    def is_empty(self) -> bool:
        """Whether there is nothing to write."""
        return loops.count(next(iter(self.nests.values()))) == 0

    @property
    def flat_steps(self) -> int:
        """The most that a kernel's flat index may have to count."""
        return loops.count(axis for axis in self.axes if axis.extent)

    @cached_property
    def total_steps(self) -> int:
        """How many elements the functors are called for."""
        return loops.count(self.axes)

    @cached_property
    def work_bytes(self) -> int:
        """The steps times the widest element: a measure of the work."""
        return self.total_steps * max([operand.element.size for operand in self.operands])

    @property
    def moved_bytes(self) -> int:
        """The least that it reads and writes. A stencil's views of one array count once."""
        sizes: dict[tuple[int, bool], int] = {}
        for k, (_, role, slot, element, _, _) in enumerate(self.operands):
            if role is not Role.COUNTER:
                key, nbytes = (slot, role is Role.OUTPUT), self.elements_used(k) * element.size
                sizes[key] = greatest(sizes[key], nbytes) if key in sizes else nbytes
        return sum(sizes.values())

    def elements_used(self, operand: int) -> int:
        """Of a table, it is no more than there are steps."""
        count = loops.footprint(self.axes, operand)
        if self.operands[operand].role is not Role.TABLE:
            return count
        return least(self.total_steps, count * math.prod([x.extent for x in self.table_axes]))

    @property
    def walk(self) -> Nest:
        """The loops that the steps run over, starting with the one that neighbours in memory do."""
        return self.axes

    @property
    def looked_up_span(self) -> int:
        """How far a lookup can move a table, in elements."""
        return sum([extent * (abs(stride) or 1) for extent, stride in self.table_axes])

    @property
    def stray_accesses(self) -> int:
        """Those of one step that no strides describe, such as a snippet's to its raw arrays."""
        return len(self.buffers) if self.functors.user_code else 0

    @property
    def defines(self) -> dict[str, object]:
        """Settings that any kernel of the problem needs."""
        return {}

    @cached_property
    def lead(self) -> int:
        """The main input: the one with the most bytes, or else the first operand with memory."""
        return lead_of(self.operands, self.axes)

    def having(self, *roles: Role) -> list[int]:
        """The numbers of the operands that have one of `roles`."""
        return [k for k, operand in enumerate(self.operands) if operand.role in roles]


def lead_of(operands: Sequence[Operand], axes: Sequence[Axis]) -> int:
    inputs = [k for k, operand in enumerate(operands) if operand.role is Role.INPUT]
    if not inputs:
        return next((k for k, each in enumerate(operands) if each.role is not Role.COUNTER), 0)
    if len(inputs) == 1:
        return inputs[0]
    return max(inputs, key=lambda k: loops.footprint(axes, k) * operands[k].element.size)


def _may_reverse(operands: Sequence[Operand]) -> bool:
    """A counter has no address to move, so its axes must keep their direction."""
    return Role.COUNTER not in [operand.role for operand in operands]


@dataclass(frozen=True, kw_only=True)
class MapProblem(Problem):
    """One step of `nest` for each output element. Operand 0 sets the order of the walk."""

    family = "map"

    nest: Nest

    @classmethod
    def over(cls, axes: Iterable[Axis], operands: Sequence[Operand], **fields: Any) -> Self:
        """The problem in canonical form."""
        starts = [0] * len(operands)
        forward = 0 if _may_reverse(operands) else None
        nest = loops.canonical(axes, starts, lambda axis: abs(axis.strides[0]), forward)
        return cls(nest=nest, operands=tuple(map(Operand.advanced, operands, starts)), **fields)

    @property
    def nests(self) -> dict[str, Nest]:
        return {"loops": self.nest}

    @cached_property
    def transposed_axis(self) -> int | None:
        """The axis, other than the innermost, along which the main input is contiguous."""
        lead = self.lead
        if abs(self.nest[0].strides[lead]) <= 1:
            return None
        return next((k for k, axis in enumerate(self.nest) if axis.strides[lead] == 1), None)

    def _classes(self) -> tuple[str, str]:
        stride = self.nest[0].strides[self.lead]
        return "transposed" if self.transposed_axis else layout_class(stride), "none"


@dataclass(frozen=True, kw_only=True)
class CopyProblem(MapProblem):
    """A map that moves bits from `source`, operand 1, to `target`, operand 0."""

    family = "copy"
    is_exact = True


@dataclass(frozen=True, kw_only=True)
class GatherProblem(CopyProblem):
    """A copy whose source is a table. The other operands are indices, one for each table axis."""

    family = "gather"

    @cached_property
    def transposed_axis(self) -> int | None:
        return None

    def _classes(self) -> tuple[str, str]:
        innermost = self.nest[0]
        if any(innermost.strides[k] for k in self.having(Role.INPUT)):
            return layout_class(self.table_axes[-1].stride), "inner"
        return layout_class(innermost.strides[1]), "outer"


@dataclass(frozen=True, kw_only=True)
class CombiningProblem(Problem):
    """A problem whose functors have a reducer."""

    @property
    def reducer(self) -> Reducer:
        assert self.functors.reducer is not None
        return self.functors.reducer


@dataclass(frozen=True, kw_only=True)
class ReduceProblem(CombiningProblem):
    """For each step of `kept`, reduces all of `reduced`. Inputs come first among the operands.

    Attributes:
        byte_reducer: The function of reduce/bytes.cl that can take the input four at a time.
        reads_partials: Whether this is a later stage of a split reduction.
    """

    family = "reduce"

    kept: Nest
    reduced: Nest
    byte_reducer: str | None = None
    reads_partials: bool = False

    @classmethod
    def over(
        cls,
        kept: Sequence[Axis],
        reduced: Sequence[Axis],
        operands: Sequence[Operand],
        **fields: Any,
    ) -> Self:
        """The problem in canonical form."""
        starts = [0] * len(operands)
        forward = lead_of(operands, [*kept, *reduced]) if _may_reverse(operands) else None
        inputs = _read(operands)

        def order(axis: Axis) -> tuple[float, int]:
            return _widest_step(axis, inputs), abs(axis.strides[-1])

        return cls(
            kept=loops.canonical(kept, starts, order, forward),
            reduced=loops.canonical(reduced, starts, order, forward),
            operands=tuple(map(Operand.advanced, operands, starts)),
            **fields,
        )

    @property
    def nests(self) -> dict[str, Nest]:
        return {"kept": self.kept, "reduced": self.reduced}

    @property
    def defines(self) -> dict[str, object]:
        return {"READS_PARTIALS": ""} if self.reads_partials else {}

    @cached_property
    def outputs(self) -> int:
        return loops.count(self.kept)

    @cached_property
    def steps(self) -> int:
        """For each output."""
        return loops.count(self.reduced)

    @cached_property
    def widest_element(self) -> int:
        """The size of the widest input that fills vectors, or member of the accumulator."""
        finest = self.walk[0]
        sizes = [self.operands[k].element.size for k in _read(self.operands) if finest.strides[k]]
        return max(self.reducer.member.size, 1, *sizes)

    @cached_property
    def reduces_innermost(self) -> bool:
        """Whether the inputs' finest axis is a reduced one."""
        inputs, tables = _read(self.operands), self.having(Role.TABLE)
        # In `x[i].sum(0)` the indices tie with the table's rows, which are most of what is read.
        reduced, kept = (
            (_widest_step(axis, inputs), _widest_step(axis, tables))
            for axis in (self.reduced[0], self.kept[0])
        )
        return reduced <= kept

    @property
    def walk(self) -> Nest:
        return self.reduced + self.kept if self.reduces_innermost else self.axes

    def _classes(self) -> tuple[str, str]:
        inner, stride = self.reduces_innermost, self.walk[0].strides[self.lead]
        axis = "all" if self.outputs == 1 else "inner" if inner else "outer"
        return layout_class(stride), axis


def _read(operands: Sequence[Operand]) -> list[int]:
    return [k for k, operand in enumerate(operands) if operand.role in (Role.INPUT, Role.TABLE)]


def _widest_step(axis: Axis, inputs: Iterable[int]) -> float:
    """The widest step that an input takes along `axis`. An axis that moves none sorts last."""
    widest = 0
    for k in inputs:
        widest = max(widest, abs(axis.strides[k]))
    return widest or math.inf
