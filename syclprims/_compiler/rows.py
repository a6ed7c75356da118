"""Lowers the kernels that work along rows: norms, reductions that a map then uses, and scans."""

import math
from collections.abc import Sequence
from typing import Any

from syclprims._compiler.binding import Binder
from syclprims._compiler.bodies import Across, LateRead, Unbound, widest_read
from syclprims._compiler.reducing import count_of
from syclprims._ir import dtypes, loops
from syclprims._ir.axis_problems import RowwiseProblem, ScanProblem
from syclprims._ir.dtypes import INT64
from syclprims._ir.expressions import Constant, Expr, Outputs, cast, interned
from syclprims._ir.functors import ELEMENT_PARAMETERS, FINISH_PARAMETERS, Functor, Functors
from syclprims._ir.normalizing import (
    EPS_NAMES,
    RowFormula,
    eps_at_each_scale,
    normalized,
    row_reduction,
)
from syclprims._ir.passes import Passes
from syclprims._ir.reducers import Reduction, reduction_for, step_bits
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.statements import Kind


def _binder(nodes: Sequence[Unbound], caps: DeviceCaps) -> tuple[Binder, Across, int, Any]:
    """Also the first Across, the length of its rows, and the read that kernels are laid out for."""
    first = next(node for node in nodes if type(node) is Across)
    is_norm = first.subject[0].kind is not Kind.REDUCE
    source = widest_read(first.children[0].nodes() if is_norm else nodes)
    binder = Binder(nodes, caps, {source: "source"})
    return binder, first, math.prod([binder.loops[axis] for axis in first.axes]), source


def rowwise_problem(nodes: Sequence[Unbound], caps: DeviceCaps) -> RowwiseProblem:
    """The nodes must be plain, with one norm or else reductions of floats that store whole rows."""
    binder, first, length, source = _binder(nodes, caps)
    real, formulas = dtypes.computed_in(first.dtype), list[RowFormula]()
    binder.constant("row_length", dtypes.scalar_slot(length, real))

    def across(node: Across, x: Expr, *others: Expr) -> Any:
        kind, name, detail = node.subject[0]
        if kind is Kind.REDUCE:
            count = count_of(node, length, real, binder)
            formulas.append(interned(row_reduction, name, caps, x, count))
        else:
            eps, *roles = detail
            for key, value in zip(EPS_NAMES, eps_at_each_scale(eps, real), strict=True):
                binder.constant(key, value)
            weight, bias = map(dict(zip(roles, others, strict=True)).get, ("weight", "bias"))
            formulas.append(interned(normalized, name, caps, node.dtype, x, weight, bias))
        return interned(cast, formulas[-1].value, node.dtype)

    binder.bind({Across: across, LateRead: binder.load})
    outputs = binder.outputs()
    formula = max(formulas, key=lambda each: each.rescaling is not None)
    passes = interned(Passes, outputs, formula.summary, formula.rescaling, binder.settings)
    axes, operands = binder.nest("source", "target")
    rows, along = loops.apart(axes, first.axes)
    along.sort(key=lambda axis: abs(axis.strides[0]))
    fields = {"dtype": source.dtype, "functors": passes.functors, "passes": passes}
    return RowwiseProblem.over(rows, along, operands, **fields, **binder.fields)


def scan_problem(nodes: Sequence[Unbound], caps: DeviceCaps) -> ScanProblem:
    binder, scan, length, source = _binder(nodes, caps)
    (term,), (dtype,) = scan.children, scan.subject[0].detail or (None,)
    reduction = reduction_for(scan.subject[0].name, term.dtype, dtype, step_bits(length), caps)
    binder.bind({Across: lambda *_: interned(_running_sum, reduction)})
    outputs = binder.outputs()
    code = interned(_scan_functors, binder.settings, reduction, binder.values[term], outputs)
    axes, operands = binder.nest("source", "target")
    rows, along = loops.apart(axes, scan.axes)
    fields = {"dtype": source.dtype, "functors": code}
    return ScanProblem.over(rows, along, operands, **fields, **binder.fields)


def _running_sum(reduction: Reduction) -> Expr:
    return reduction.finished(Constant(1, INT64))


def _scan_functors(settings: Any, reduction: Reduction, term: Expr, outputs: Outputs) -> Functors:
    prologue = Functor("map", ELEMENT_PARAMETERS, reduction.lifted(reduction.prepared(term)))
    finish = Functor("finish", FINISH_PARAMETERS, outputs)
    return Functors(prologue, finish, reduction.reducer, **dict(settings))
