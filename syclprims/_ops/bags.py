"""gather_reduce: an embedding bag, which is a reduction of rows looked up in a table."""

import functools
from typing import Literal, NoReturn, SupportsIndex

from syclprims._dispatch.calls import Call, operation
from syclprims._ir import dtypes
from syclprims._ir.bag_problem import BAG_COUNTER
from syclprims._ir.dtypes import INT64
from syclprims._ir.expressions import Constant, Load, Outputs, Position, Scalar, Where, cast
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor, Functors
from syclprims._ir.jobs import Job, Out
from syclprims._ir.lookups import Entry, Lookup, Require, Row
from syclprims._ir.loops import Axis
from syclprims._ir.problems import FAULT, MapProblem, Operand, Role, TableAxis
from syclprims._ir.reducers import ANY_STEP_BITS, reduction_for
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._ir.statements import Kind, Op, Pooling, Statement, table_over
from syclprims._ir.ufuncs import ufunc
from syclprims._ir.views import View, counter
from syclprims._ops.bad_indices import raise_bad_index, require_offsets
from syclprims._ops.indexing import Indexing
from syclprims._ops.indices import Indices, Mode, indices_on_device, offsets_on_device
from syclprims._ops.options import as_int, as_name
from syclprims._ops.reduced_shape import ReducedShape
from syclprims._ops.scatter_jobs import Grouped
from syclprims._ops.segments import Segments
from syclprims._runtime.arrays import as_array
from syclprims._runtime.backend import Array

POOLINGS = ("sum", "mean", "max", "min")


@operation
def gather_reduce(
    x: Array,
    indices: Indices,
    offsets: Indices | Segments | None = None,
    *,
    reduce: Literal["sum", "mean", "max", "min"] = "sum",
    weights: Array | None = None,
    padding_index: SupportsIndex | None = None,
    mode: Mode = "raise",
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """An embedding bag: pools rows of `x` without writing them out.

    Args:
        x: The table, whose first axis is indexed.
        indices: 2-D, one bag a row; or 1-D, cut into bags by `offsets`.
        offsets: Where each bag starts in `indices`; the last runs to the end. Under
            `mode="raise"` they must start at 0 and never fall. Other modes clamp them. `Segments`
            say instead which bag each index is in.
        reduce: How rows are pooled. An empty bag gives zeros.
        weights: One factor for each index, applied to its row before pooling. Further axes pair
            with the next axes of `x`, as `(edges, heads)` does for `(nodes, heads, d)`.
        padding_index: A row of `x` that counts toward nothing, not even the size of a mean.
        mode: As for `gather`. Under "fill", a bad index stands for a row of zeros.
        out: An array of the result's shape and dtype to write to.
        kernel: The name of a kernel to force.

    Returns:
        One row for each bag, of the dtype that `contract` gives for the weighted rows.

    Examples:
        >>> table = dpnp.arange(6).reshape(3, 2)
        >>> print(sp.gather_reduce(table, [0, 2, 1], offsets=[0, 2]))
        [[4 6]
         [2 3]]
    """
    table = as_array(x, "x")
    rows = indices_on_device(indices, table, as_name(mode, "mode"), 0)
    order = starts = grouped = None
    if isinstance(offsets, Segments):
        (order, starts, _), grouped = offsets._parts, offsets._grouped
    elif offsets is not None:
        starts = offsets_on_device(offsets, table)

    def raise_fault() -> NoReturn:
        if not (offsets is None or isinstance(offsets, Segments)):
            require_offsets(offsets, rows.size)
        raise_bad_index(indices, table, 0)

    inputs = table, rows, starts, None if weights is None else as_array(weights, "weights"), order
    padding = None if padding_index is None else as_int(padding_index, "padding_index")
    options = (as_name(reduce, "reduce"), mode, padding, grouped)
    return Call(bag_job, inputs, (out,), options, kernel, (), raise_fault)


def bag_job(
    caps: DeviceCaps,
    x: View,
    indices: View,
    offsets: View | None,
    weights: View | None,
    order: View | None,
    out: Out,
    reduce: str = "sum",
    mode: str = "raise",
    padding: int | None = None,
    grouped: Grouped | None = None,
) -> Job[Statement]:
    _require_arguments(x, indices, offsets, weights, reduce)
    if grouped and grouped.shape != indices.shape:
        raise ValueError(
            f"indices has shape {indices.shape}; it must be that of the ids, {grouped.shape}"
        )
    if padding is not None and not -x.shape[0] <= padding < x.shape[0]:
        raise IndexError(
            f"padding_index is {padding}, which is out of bounds for {x.shape[0]} rows"
        )
    indexing = Indexing([indices], x.shape[:1], mode)
    weighted = x.dtype if weights is None else dtypes.common(caps, x.dtype, weights.dtype)
    reduction = reduction_for(reduce, weighted, None, ANY_STEP_BITS, caps)
    bags = grouped.segments if grouped else (offsets or indices).shape[0]
    entries = indices.shape[-1]
    target = out.view(reduction.result, (bags, *x.shape[1:]))
    indexing.require_rows(target.size)

    checks, inline = indexing.checks(out, target.size)
    if offsets and offsets.size and mode == "raise" and not grouped:
        checks = (*checks, _offsets_check(offsets, indices.size))

    # The loops are the target's, and then one over a bag's entries, or over all if they are ragged.
    shape = (*target.shape, entries)

    def for_each_entry(array: View) -> View:
        further = [*range(indices.ndim, array.ndim), *[None] * x.ndim][: x.ndim - 1]
        axes = [None if offsets else 0, *further, indices.ndim - 1]
        return array.with_axes(axes).broadcast_to(shape)

    extras = {"weight": for_each_entry(weights)} if weights else {}
    for name, array in {"offsets": offsets, "order": order}.items():
        extras |= {name: table_over(shape, array, range(1))} if array else {}
    how = Pooling(
        indexing.kernel_mode(inline),
        tuple(extras),
        None if padding is None else padding % x.shape[0],
        longest=min(grouped.longest, entries) if grouped else entries,
        may_fall=bool(offsets and not grouped and mode != "raise"),
    )
    table = table_over(shape, x.with_new_axes([x.ndim]), range(1))
    numbers = counter(shape, (1, *[0] * x.ndim))
    sources = table, for_each_entry(indices), *extras.values(), numbers
    pooled = ReducedShape(shape, (-1,), keepdims=False).spread(target)
    return Job(Statement(Op(Kind.POOL, reduce, how), pooled, sources), (target,), checks, inline)


def _require_arguments(
    x: View, indices: View, offsets: View | None, weights: View | None, reduce: str
) -> None:
    if reduce not in POOLINGS:
        raise ValueError(f"reduce is {reduce!r}; it must be one of {', '.join(POOLINGS)}")
    if not x.ndim:
        raise ValueError("x has shape (); it must have an axis of rows")
    if indices.ndim != (1 if offsets else 2):
        raise ValueError(
            f"indices has shape {indices.shape}; it must be 2-D, one bag a row, "
            "or 1-D together with offsets"
        )
    if offsets and offsets.ndim != 1:
        raise ValueError(f"offsets has shape {offsets.shape}; it must be 1-D")
    if offsets and offsets.dtype.kind not in "iu":
        raise TypeError(f"offsets has dtype {offsets.dtype}; it must be an integer dtype")
    if weights:
        further = weights.shape[indices.ndim :]
        pairs = len(further) < x.ndim and all(
            n in (1, m) for n, m in zip(further, x.shape[1:], strict=False)
        )
        if weights.shape[: indices.ndim] != indices.shape or not pairs:
            raise ValueError(
                f"weights has shape {weights.shape}; it must be that of indices, {indices.shape}, "
                f"and may go on as a row of x starts, {x.shape[1:]}"
            )


def _offsets_check(offsets: View, entries: int) -> MapProblem:
    return MapProblem.over(
        [Axis(offsets.size, (1, offsets.strides[0], 0))],
        [
            BAG_COUNTER,
            Operand.of("start", Role.INPUT, offsets),
            Operand.of("offsets", Role.TABLE, offsets),
        ],
        dtype=offsets.dtype,
        functors=_offsets_check_functors(offsets.dtype),
        buffers=(FAULT,),
        table_axes=(TableAxis(offsets.size, offsets.strides[0]),),
        constants=dtypes.scalar_slot(entries, INT64),
    )


@functools.cache
def _offsets_check_functors(dtype: DType) -> Functors:
    """Offsets must start at 0, never fall, and stay within the entries."""
    bag, start = Position("bag"), cast(Load("start", dtype), INT64)
    before = Entry([Row(ufunc("subtract", bag, Constant(1, INT64)), 0, "clip")])
    rises = ufunc("greater_equal", start, cast(Lookup("offsets", dtype, before), INT64))
    checks = [
        Require(Where(bag, rises, ufunc("logical_not", start))),
        Require(ufunc("less_equal", start, Scalar("entry_count", INT64))),
    ]
    functor = Functor("map", ELEMENT_PARAMETERS, Outputs({}, checks))
    return Functors(functor, constants=("entry_count",))
