"""Binds a kernel's nodes to operands, which leaves expressions with no extent or stride in them."""

import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from syclprims._compiler.bodies import (
    Elementwise,
    Filled,
    Gathered,
    Inside,
    LateRead,
    Passed,
    Read,
    Store,
    Unbound,
)
from syclprims._ir import dtypes, elementwise, loops, symbols
from syclprims._ir.dtypes import BOOL, INT64
from syclprims._ir.expressions import (
    Constant,
    Expr,
    LateLoad,
    Load,
    Member,
    Opaque,
    Outputs,
    Position,
    Scalar,
    Where,
    cast,
    decoded,
    interned,
)
from syclprims._ir.lookups import Entry, Lookup, Row, unravel
from syclprims._ir.overlaps import bounds
from syclprims._ir.problems import FAULT, Operand, Role, TableAxis
from syclprims._ir.specs import DeviceCaps, DType, Shape
from syclprims._ir.ufuncs import ufunc
from syclprims._ir.views import COUNTER, View, dot

_INT32, _UINT32 = np.dtype(np.int32), np.dtype(np.uint32)
_SHORT_LIMIT = 2**31
_HEAVY_COST, _HEAVY_READS = 64, 7


class Binder:
    """Gathers the operands, scalars and constants of one kernel, as it binds its nodes.

    Args:
        names: For the nodes whose operands the kernel knows by name. The first store is "target".
    """

    def __init__(
        self, nodes: Sequence[Unbound], caps: DeviceCaps, names: Mapping[Any, str] = {}
    ) -> None:
        self.nodes, self.caps = nodes, caps
        self.stores = [node for node in nodes if type(node) is Store]
        self.loops: Shape = self.stores[0].view.shape
        self._names: dict[Hashable, str] = {self.stores[0]: "target", **names}
        self._operands: dict[Hashable, tuple[Operand, Shape]] = {}
        self._scalars: dict[str, int] = {}
        self._constants: dict[str, bytes] = {}
        self._constant_names: dict[Hashable, str] = {}
        self._table_axes: list[TableAxis] = []
        self._first_axes: dict[Expr, int] = {}
        self.entries: dict[Expr, Entry] = {}
        self.buffers: list[Operand] = []
        self.values: dict[Expr, Any] = {}

    def bind(self, special: Mapping[type, Callable[..., Expr | None]] = {}) -> None:
        """Fills `values`. For a kind of node, `special` takes one and its children's values."""
        values = self.values
        for node in self.nodes:
            children = map(values.__getitem__, node.children)
            values[node] = special.get(type(node), self._bound)(node, *children)

    def _bound(self, node: Unbound, *children: Expr) -> Expr:
        dtype, value = node.dtype, children[0] if children else None
        if type(node) is Elementwise:
            is_gpu = self.caps.is_gpu
            value = interned(elementwise.expression, node.subject, dtype, is_gpu, *children)
        elif type(node) is Passed:
            value = interned(Scalar, self.scalar(node), dtype)
        elif isinstance(node, Read):
            value = self._read(node, *children)
        elif type(node) is Inside:
            axis, start, length = node.subject
            span = self.constant(node, range_slot(start, length))
            value = interned(_inside, self.axis_counter(axis), span)
        elif type(node) is Gathered:
            table, entry = self.operand(node, Role.TABLE, node.view), self.entry(node, *children)
            value = interned(_looked_up, table, dtype, entry, *children[node.subject[2] :])
        elif type(node) is Filled:
            value = interned(_filled, self.entries[node.children[0]], *children[1:])
        assert value is not None
        return value

    def _read(self, node: Read, *guard: Expr) -> Any:
        view, corner = node.subject
        start = view.offset - (dot(corner, view.strides) if corner else 0)
        if view.buffer == COUNTER:
            first = self.constant(node, dtypes.scalar_slot(start, INT64))
            is_short = max(map(abs, bounds(view))) < _SHORT_LIMIT
            return interned(_counted, self.operand(node, Role.COUNTER, view), first, is_short)
        if corner:  # guarded reads that move alike differ only in a constant
            table = self.operand((view.buffer, view.strides), Role.TABLE, view._replace(offset=0))
            shift = self.constant(node, dtypes.scalar_slot(start, INT64))
            return interned(_GuardedLoad, table, view.dtype, shift, *guard)
        if type(node) is LateRead:
            return interned(LateLoad, self.operand(node, Role.LATE_INPUT, view), view.dtype)
        return self.load(node)

    def load(self, node: Read) -> Any:
        return interned(Load, self.operand(node, Role.INPUT, node.view), node.dtype)

    def entry(self, node: Gathered, *children: Expr) -> Entry:
        """Where its indices lead in its table."""
        (view, mode, count), rank = node.subject, len(self.loops)
        axes = list(map(TableAxis, view.shape[rank:], view.strides[rank:]))
        if count != len(axes):  # one index for all of them
            merged = loops.merged(loops.axes_of(view.shape[rank:], view.strides[rank:]), 1)
            axes = [TableAxis(extent, stride) for extent, (stride,) in merged]
        if count < len(axes):  # it is checked against the size, and then unravelled
            axes.insert(0, TableAxis(loops.count(merged), 0))
        if (first := self._first_axes.get(node)) is None:
            first = self._first_axes[node] = len(self._table_axes)
            self._table_axes += axes
            self.buffers += [FAULT] * (mode == "raise")
        numbers, are_short = range(first, first + len(axes)), max(axes).extent < _SHORT_LIMIT
        self.entries[node] = interned(_entry, numbers, mode, are_short, *children[:count])
        return self.entries[node]

    def operand(self, key: Hashable, role: Role, view: View, moves_bits: bool = False) -> str:
        """The name of the one operand for `key`."""
        if key not in self._operands:
            name = self._names.get(key) or f"operand{len(self._operands)}"
            element = dtypes.bits(view.dtype.itemsize) if moves_bits else None
            is_counter = role is Role.COUNTER
            operand = Operand(name, role) if is_counter else Operand.of(name, role, view, element)
            self._operands[key] = operand, view.strides[: len(self.loops)]
        return self._operands[key][0].name

    def axis_counter(self, axis: int) -> str:
        strides = tuple([int(k == axis) for k in range(len(self.loops))])
        return self.operand(axis, Role.COUNTER, View(COUNTER, INT64, self.loops, strides))

    def scalar(self, node: Passed) -> str:
        name = self._names.setdefault(node, f"scalar{len(self._scalars)}")
        self._scalars[name] = node.subject
        return name

    def constant(self, key: Hashable, value: bytes) -> str:
        """The name of the one constant for `key`, which may be that name."""
        name = key if isinstance(key, str) else f"constant{len(self._constants)}"
        name = self._constant_names.setdefault(key, name)
        self._constants[name] = value
        return name

    def outputs(self, stores: Sequence[Store] | None = None) -> Any:
        """What a functor returns for these stores, or for all."""
        stores = self.stores if stores is None else stores
        names = tuple([self.operand(each, Role.OUTPUT, each.view) for each in stores])
        return interned(_outputs, names, *[self.values[each] for each in stores])

    def nest(self, *order: Role | str) -> tuple[list[loops.Axis], list[Operand]]:
        """The loops, innermost first, and the operands: those of these roles or names first."""
        pairs = [*self._operands.values()]
        first = [pair for key in order for pair in pairs if key in pair[0][:2]]
        operands, strides = zip(*dict(first + pairs).items(), strict=True)
        return loops.axes_of(self.loops, *strides), list(operands)

    @property
    def settings(self) -> tuple[tuple[str, Any], ...]:
        """Fields of its Functors, in a form that can be hashed."""
        costs = [elementwise.cost(x.subject, x.dtype) for x in self.nodes if type(x) is Elementwise]
        reads = [*map(type, self.nodes)].count(Read)
        return (
            ("scalars", tuple(self._scalars)),
            ("constants", tuple(self._constants)),
            ("is_heavy", sum(costs) >= _HEAVY_COST or reads >= _HEAVY_READS),
            ("arithmetic", sum(costs)),
            ("rounds_products", bool(costs)),
        )

    @property
    def fields(self) -> dict[str, Any]:
        """Those of its Problem."""
        return {
            "buffers": tuple(self.buffers),
            "table_axes": tuple(self._table_axes),
            "scalars": tuple(self._scalars.values()),
            "constants": functools.reduce(operator.add, self._constants.values(), b""),
        }


def range_slot(start: int, length: int) -> bytes:
    return symbols.pack("II8x", start, length)


def interior_of(nodes: Sequence[Unbound], shape: Shape) -> dict[int, range]:
    """For each guarded axis, the longest range of steps over which no guard changes."""
    ends: dict[int, set[int]] = {}
    for axis, start, length in [node.subject for node in nodes if type(node) is Inside]:
        ends.setdefault(axis, {0, shape[axis]}).update([start, start + length])
    return {
        axis: max(itertools.starmap(range, itertools.pairwise(sorted(points))), key=len)
        for axis, points in ends.items()
    }


class _GuardedLoad(Expr):
    """An operand's element if `guard` holds. If not, its address may be outside the array."""

    def __init__(self, operand: str, dtype: DType, shift: str, guard: Expr) -> None:
        super().__init__(dtype, guard, Scalar(shift, INT64))
        self._operand = operand

    def render(self, *children: str) -> str:
        guard, shift = children
        element = f"(c.{self._operand} + {shift})[at.of[AT_{self._operand}]]"
        return f"{guard} ? {decoded(element, self.type)} : 0"


def _counted(counter: str, start: str, is_short: bool) -> Expr:
    """Converting 64-bit integers is slow, both on a GPU and with AVX2."""
    width = _INT32 if is_short else INT64
    position, first = cast(Position(counter), width), cast(Scalar(start, INT64), width)
    return cast(ufunc("add", position, first), INT64)


def _inside(counter: str, range_name: str) -> Expr:
    span = Scalar(range_name, Opaque("uint2"))
    step = ufunc("subtract", cast(Position(counter), _UINT32), Member(span, "x", _UINT32))
    return ufunc("less", step, Member(span, "y", _UINT32))


def _entry(axes: range, mode: str, are_short: bool, *indices: Expr) -> Entry:
    rows = [Row(index, axis, mode, are_short) for axis, index in zip(axes, indices, strict=False)]
    return Entry([*rows, *unravel(rows[0], axes[len(rows) :])])


def _looked_up(table: str, dtype: DType, entry: Entry, fill: Expr | None = None) -> Expr:
    fills = entry.rows[0].mode == "fill"
    return Lookup(table, dtype, entry, fill or (Constant(0, dtype) if fills else None))


def _filled(entry: Entry, value: Expr, fill: Expr | None = None) -> Expr:
    return Where(Member(entry, "found", BOOL), value, fill or Constant(0, value.dtype))


def _outputs(names: tuple[str, ...], *values: Expr) -> Outputs:
    return Outputs(dict(zip(names, values, strict=True)))
