"""Turns a kernel's nodes into a problem, for which the selector picks a tuned kernel."""

from collections.abc import Sequence
from typing import Any

from syclprims._compiler.binding import Binder, interior_of, range_slot
from syclprims._compiler.bodies import (
    Across,
    Gathered,
    Inside,
    Passed,
    Read,
    Store,
    Unbound,
    is_plain_read,
    reads_among,
)
from syclprims._compiler.expansion import Expansion
from syclprims._compiler.pooling import bag_problem
from syclprims._compiler.reducing import reduction_problem
from syclprims._compiler.rows import rowwise_problem, scan_problem
from syclprims._ir.copies import MOVED_BITS, ZERO_BITS, copy_problem
from syclprims._ir.dtypes import BOOL
from syclprims._ir.expressions import Constant, Expr, Outputs, Scalar, interned
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor, Functors
from syclprims._ir.lookups import Entry, Lookup, entry_functors
from syclprims._ir.problems import GatherProblem, MapProblem, Problem, Role
from syclprims._ir.sources import defines
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.statements import Kind, Statement

_LOWERINGS = {
    Kind.REDUCE: reduction_problem,
    Kind.POOL: bag_problem,
    Kind.SCAN: scan_problem,
    Kind.NORMALIZE: rowwise_problem,
}


def lowered_alone(statement: Statement, caps: DeviceCaps) -> Problem:
    """An eager call's one statement, which has nothing to fuse with."""
    body, target = Expansion(statement).body, statement.target
    return lowered([*body.nodes, Store(target.dtype, (target,), body.value)], caps)


def lowered(nodes: Sequence[Unbound], caps: DeviceCaps) -> Problem:
    for node in nodes:
        if type(node) is Across:
            return _LOWERINGS[node.subject[0].kind](nodes, caps)
    *others, store = nodes
    assert isinstance(store, Store)
    (value,) = store.children
    if len(others) == 1 and isinstance(value, Read) and is_plain_read(value):
        return copy_problem(store.view, value.view)
    if isinstance(value, Gathered) and others == [*value.children, value]:
        indices = value.children[: value.subject[2]]
        if all(map(is_plain_read, indices)):
            return _gather_problem(nodes, value, caps)
    return _map_problem(nodes, caps)


def _map_problem(nodes: Sequence[Unbound], caps: DeviceCaps) -> Problem:
    """With guards, it also has the `map_interior` that map/interior.cl describes."""
    binder = Binder(nodes, caps)
    binder.bind()
    outputs, inner_outputs, counters = binder.outputs(), None, []
    if interior := interior_of(nodes, binder.loops):

        def holds(node: Inside) -> Any:
            axis, start, length = node.subject
            return interned(Constant, start <= interior[axis].start < start + length, BOOL)

        binder.bind({Inside: holds})
        inner_outputs = binder.outputs()
        for axis, steps in interior.items():
            counters.append(binder.axis_counter(axis))
            binder.constant(f"{counters[-1]}_interior", range_slot(steps.start, len(steps)))
    code = interned(_map_functors, binder.settings, outputs, inner_outputs, *counters)
    dtype = binder.stores[0].dtype
    return MapProblem.over(*binder.nest(Role.OUTPUT), dtype=dtype, functors=code, **binder.fields)


def _map_functors(settings: Any, outputs: Expr, inner: Expr | None, *counters: str) -> Functors:
    extras = []
    if inner:
        inner = inner.replacing({})  # a copy, which can have a header of its own
        inner.header = defines({"EACH_GUARDED_AXIS(DO)": " ".join(map("DO({})".format, counters))})
        extras.append(Functor("map_interior", ELEMENT_PARAMETERS, inner))
    whole = Functor("map", ELEMENT_PARAMETERS, outputs)
    return Functors(whole, extras=tuple(extras), has_interior=bool(inner), **dict(settings))


def _gather_problem(nodes: Sequence[Unbound], lookup: Gathered, caps: DeviceCaps) -> Problem:
    """A gather with nothing fused to it only moves bits, and has kernels of its own."""
    fills = [node for node in nodes if type(node) is Passed]
    binder = Binder(nodes, caps, {lookup: "source", **dict.fromkeys(fills, "fill_value")})
    (store,), indices = binder.stores, [x for x in reads_among(nodes) if isinstance(x, Read)]
    binder.operand(store, Role.OUTPUT, store.view, moves_bits=True)
    binder.operand(lookup, Role.TABLE, lookup.view, moves_bits=True)
    entry = binder.entry(lookup, *map(binder.load, indices))
    code = interned(_gather_functors, entry, *map(binder.scalar, fills))
    # Those kernels assume an index for each axis of the table, and that the indices move alike.
    suits = len(indices) == len(entry.rows) and len({x.view.strides for x in indices}) == 1
    kind = GatherProblem if suits else MapProblem
    return kind.over(*binder.nest(), dtype=store.dtype, functors=code, **binder.fields)


def _gather_functors(entry: Entry, *scalars: str) -> Functors:
    fill = Scalar(scalars[0], MOVED_BITS) if scalars else None
    outputs = Outputs({"target": Lookup("source", MOVED_BITS, entry, fill)})
    extras = (*entry_functors(entry), Functor("fill_value", "context_t c", fill or ZERO_BITS))
    return Functors(Functor("map", ELEMENT_PARAMETERS, outputs), extras=extras, scalars=scalars)
