"""Lowers a kernel that pools bags of a table's rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from syclprims._compiler.binding import Binder
from syclprims._compiler.bodies import Across, Gathered, Unbound, WholeRead
from syclprims._ir import dtypes, loops
from syclprims._ir.bag_problem import BAG, BAG_FINISH_PARAMETERS, POOL_PARAMETERS, BagProblem
from syclprims._ir.combinations import pooled
from syclprims._ir.dtypes import INT64
from syclprims._ir.expressions import (
    ACCUMULATOR,
    Apply,
    Expr,
    Member,
    Scalar,
    Stored,
    Variable,
    interned,
)
from syclprims._ir.functors import Functor, Functors
from syclprims._ir.lookups import Entry, entry_functors
from syclprims._ir.problems import Operand, Role, TableAxis
from syclprims._ir.reducers import ANY_STEP_BITS, Reduction, counted, reduction_for
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._ir.ufuncs import ufunc


def bag_problem(nodes: Sequence[Unbound], caps: DeviceCaps) -> BagProblem:
    (pool,), (table,) = ([x for x in nodes if type(x) is kind] for kind in (Across, Gathered))
    (_, mode, how), bags, entry_axes = pool.subject
    assert bags is not None
    element, *others = pool.children
    extras: dict[str, Any] = dict(zip(how.extras, others, strict=True))
    weight, offsets = extras.get("weight"), extras.get("offsets")
    weighted = dtypes.common(caps, element.dtype, weight.dtype) if weight else element.dtype
    reduction = reduction_for(mode, weighted, None, ANY_STEP_BITS, caps)
    binder = Binder(nodes, caps, {table: "table", pool: "bag"})
    count: tuple[DType, ...] = ()
    if how.padding is not None:
        binder.constant("padding_index", dtypes.scalar_slot(how.padding, INT64))
        count = (np.dtype(np.int32) if how.longest < 2**31 else INT64,)

    def row_element(node: Gathered, index: Expr) -> Any:
        """The kernel looks it up."""
        binder.operand(node, Role.TABLE, node.view)
        binder.entry(node, index)
        return interned(Stored, "element", node.dtype)

    def result(*_: object) -> Any:
        binder.operand(pool, Role.COUNTER, bags)
        return interned(_result, reduction, *count)

    binder.bind({Gathered: row_element, Across: result, WholeRead: lambda node: None})
    outputs, factors = binder.outputs(), (binder.values[element], weight and binder.values[weight])
    code = interned(
        _functors, binder.settings, reduction, binder.entries[table], outputs, *factors, *count
    )
    wholes = [(name, node.view) for name, node in extras.items() if node is not weight]
    binder.buffers += [Operand.of(name, Role.BUFFER, view) for name, view in wholes]
    axes, operands = binder.nest("target", "table", "bag")
    axes, entries = loops.apart(axes, entry_axes)
    one_bag = loops.with_stride(loops.unit_axis(len(operands)), BAG, 1)
    across = next((axis for axis in axes if axis.strides[BAG]), one_bag)
    row = loops.merged([axis for axis in axes if axis is not across], len(operands))
    return BagProblem(
        dtype=table.dtype,
        operands=tuple(operands),
        functors=code,
        nest=(*row, across),
        entries=tuple(entries) or (loops.unit_axis(len(operands)),),
        longest=how.longest,
        offsets=offsets and TableAxis(offsets.view.shape[-1], offsets.view.strides[-1]),
        may_fall=how.may_fall,
        **binder.fields,
    )


def _result(reduction: Reduction, count: DType | None = None) -> Expr:
    if count is None:
        return pooled(reduction)
    acc = Variable("acc", ACCUMULATOR)
    return pooled(reduction, Member(acc, "count", count), Member(acc, "inner", reduction.value))


def _functors(
    settings: Any,
    reduction: Reduction,
    entry: Entry,
    outputs: Expr,
    element: Expr,
    weight: Expr | None,
    count: DType | None = None,
) -> Functors:
    """With padding, `count` is the dtype in which the other entries are counted."""
    value, reducer = reduction.prepared(element), reduction.reducer
    if weight:
        value = Apply("times", value.type, value, reduction.prepared(weight))
    if count is None:
        lifted = reduction.lifted(value)
    else:
        row = Apply("convert_long", INT64, entry.rows[0])
        counts = ufunc("not_equal", row, Scalar("padding_index", INT64))
        lifted, reducer = Apply("lift_if", ACCUMULATOR, counts, value), counted(reduction, count)
    finish = Functor("finish", BAG_FINISH_PARAMETERS, outputs)
    prologue = Functor("map", POOL_PARAMETERS, lifted)
    return Functors(prologue, finish, reducer, entry_functors(entry), **dict(settings))
