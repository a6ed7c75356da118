"""A kernel's body: the expression for one step of its loops, while it still names views."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from syclprims._ir import dtypes, loops
from syclprims._ir.expressions import Expr
from syclprims._ir.plan import MAX_ARGUMENT_BYTES
from syclprims._ir.specs import DType, Shape
from syclprims._ir.statements import Extern, Kind, Op, Statement
from syclprims._ir.views import COUNTER, View

_MOST_NODES = 224
"""A longer kernel is slow to compile, and spills registers."""
# For the kernel's own fields, and the partials of a split reduction.
_RESERVED_ARGUMENT_BYTES = 256
# The kernels of a norm, a scan or a bag add operands and constants of their own, up to this many.
_RESERVED_OPERANDS = 5
SURE_TO_FIT = 8
"""A statement with no more axes than this, and no more sources, fits a kernel."""


class Unbound(Expr):
    """A node that binding.py has yet to turn into one with C. Each kind has its own `subject`."""

    subject: Any
    dtype: DType = dtypes.BOOL  # a plain attribute is quicker than the property

    def __init__(self, dtype: DType, subject: Hashable, *children: Expr) -> None:
        self.type, self.dtype, self.subject, self.children = dtype, dtype, subject, children


class Elementwise(Unbound):
    subject: Op


class Passed(Unbound):
    """The scalar argument in the slot `subject`."""


class Inside(Unbound):
    """Whether one loop is within a range. `subject` has the axis, the start and the length."""


class Across(Unbound):
    """A reduction, a bag, a scan or a norm. `subject` has its Op, any counter, and its `axes`."""

    subject: tuple[Op, View | None, Shape]

    @property
    def axes(self) -> Shape:
        """The loops that it works along."""
        return self.subject[2]


class Access(Unbound):
    """It reads or writes a view, which is the first part of `subject`."""

    def __init__(self, dtype: DType, subject: Any, *children: Expr) -> None:
        self.type, self.dtype, self.subject, self.children = dtype, dtype, subject, children
        self.view: View = subject[0]


class Read(Access):
    """This step's element. If the view is only a box of the loops, `subject` has its corner too.

    A child is the test of whether the step is in that box.
    """


class LateRead(Read):
    """One that an epilogue makes, once for each output."""


class Gathered(Access):
    """The element that the first children index. `subject` has the bounds mode and their number.

    A further child is the fill value, which is otherwise 0.
    """


class Filled(Unbound):
    """Its second child if the first, a Gathered, is in bounds. If not, its third or else 0."""


class WholeRead(Access):
    """An array that the kernel itself subscripts."""


class Store(Access):
    """Writes its child."""


N = TypeVar("N", bound=Unbound)


class Graph(dict[Any, Any]):
    """Has each distinct node once, after its children."""

    def add(self, kind: type[N], dtype: DType, subject: Hashable, *children: Expr) -> N:
        key = kind, dtype, subject, children
        node: N = self.get(key) or self.setdefault(key, kind(dtype, subject, *children))
        return node

    def add_like(self, node: N, new: Mapping[Expr, Expr]) -> N:
        """A copy of a node of another graph, whose children have become `new` ones."""
        return self.add(type(node), node.dtype, node.subject, *map(new.__getitem__, node.children))


class Body(NamedTuple):
    """A statement that is stored, with all that is recomputed for it.

    Attributes:
        value: The node whose result goes to the statement's target.
        needs: The stored statements whose values it loads.
        inlined: Those that it recomputes.
        is_epilogue: Whether it runs on the results of its kernel's reduction, bag or scan.
    """

    time: int
    target: View
    nodes: tuple[Unbound, ...]
    value: Unbound
    needs: frozenset[int] = frozenset()
    inlined: frozenset[int] = frozenset()
    is_epilogue: bool = False

    @property
    def reads(self) -> list[Access]:
        return reads_among(self.nodes)

    @property
    def kind(self) -> Kind:
        return self.value.subject[0].kind if type(self.value) is Across else Kind.MAP

    def as_epilogue(self, change: Callable[[View], View]) -> "Body":
        """For a body whose reads are all plain. `change` puts a view on the kernel's loops."""
        graph, new = Graph(), dict[Expr, Any]()
        for node in self.nodes:
            if isinstance(node, Read):
                new[node] = graph.add(LateRead, node.dtype, (change(node.view), None))
            else:
                new[node] = graph.add_like(node, new)
        nodes, value = tuple(graph.values()), new[self.value]
        return self._replace(target=change(self.target), nodes=nodes, value=value, is_epilogue=True)


class ExternBody(NamedTuple):
    time: int
    extern: Extern
    needs: frozenset[int]
    inlined: frozenset[int] = frozenset()


def reads_among(nodes: Iterable[Unbound]) -> list[Access]:
    """Those that read memory."""
    accesses = [x for x in nodes if isinstance(x, Access) and type(x) is not Store]
    return [each for each in accesses if each.view.buffer != COUNTER]


def is_plain_read(node: Expr) -> bool:
    """Whether it reads from memory, at each step, that step's element of its view."""
    return isinstance(node, Read) and not node.children and node.view.buffer != COUNTER


def is_plain(node: Expr) -> bool:
    """Whether it needs no position of its own, which the kernels of norms and bags can't give."""
    return is_plain_read(node) or type(node) in (Elementwise, Filled, Passed, Across, Store)


def widest_read(nodes: Iterable[Expr]) -> Read | None:
    reads = [node for node in nodes if type(node) is Read and is_plain_read(node)]
    return max(reads, key=lambda read: read.view.footprint, default=None)


def has_whole_source(across: Expr) -> bool:
    """The kernels of a norm or a scan are laid out for one input, which should have no repeats."""
    source = widest_read(across.children[0].nodes())
    return source is not None and 0 not in source.view.strides


def joined(bodies: Iterable[Body], stored: Callable[[Body], bool]) -> list[Unbound]:
    """One kernel for `bodies`. A read of what an earlier one computes takes that value instead."""
    graph, values, outputs = Graph(), dict[View, Expr](), []
    for body in bodies:
        new: dict[Expr, Expr] = {}
        for node in body.nodes:
            at_hand = isinstance(node, Read) and not node.children and values.get(node.view)
            new[node] = at_hand or graph.add_like(node, new)
        values[body.target] = new[body.value]
        outputs += [body.target] * stored(body)
    for target in outputs:
        graph.add(Store, target.dtype, (target,), values[target])
    return list(graph.values())


def fits_a_kernel(nodes: Collection[Unbound], rank: int) -> bool:
    """Whether its code and its arguments are within the limits, for loops of this rank."""
    operands: set[Hashable] = set()
    slots = reserved = 0
    for node in nodes:
        if type(node) is Inside:  # the tests of one axis share a counter
            operands.add(node.subject[0])
        elif type(node) is Read and node.children:  # guarded reads that move alike share an operand
            operands.add((node.view.buffer, node.view.strides))
        elif isinstance(node, Access):
            operands.add(node)
        if type(node) is Gathered:
            slots += 2 * (1 + node.view.ndim - rank)
        elif type(node) is Across:
            slots += 1
            reserved = _RESERVED_OPERANDS * (node.subject[0].kind is not Kind.REDUCE)
        elif type(node) is Passed or not is_plain(node):
            slots += 1
    fits = _fits_arguments(len(operands) + reserved, slots + reserved, rank)
    return fits and len(nodes) <= _MOST_NODES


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
