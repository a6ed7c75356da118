"""gather_reduce: an embedding bag, which is a reduction of rows looked up in a table."""

import functools
from typing import Literal, NoReturn, SupportsIndex

import numpy as np

from syclprims._dispatch.call import Call, operation
from syclprims._ir import dtypes, loops
from syclprims._ir.bag_problem import BAG_COUNTER, POOL_PARAMETERS, BagProblem
from syclprims._ir.combinations import pooled
from syclprims._ir.dtypes import INT64
from syclprims._ir.expressions import (
    ACCUMULATOR,
    Apply,
    Constant,
    Load,
    Member,
    Outputs,
    Position,
    Scalar,
    Stored,
    Variable,
    Where,
    cast,
)
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor, Functors
from syclprims._ir.lookups import Entry, Lookup, Require, Row
from syclprims._ir.loops import Axis
from syclprims._ir.problems import FAULT, Job, MapProblem, Operand, Role, TableAxis
from syclprims._ir.reducers import ANY_STEP_BITS, Reduction, counted, reduction_for
from syclprims._ir.specs import ArraySpec, DeviceCaps, DType, Shape
from syclprims._ir.ufuncs import ufunc
from syclprims._ops.bad_indices import raise_bad_index, require_offsets
from syclprims._ops.checks import result_spec
from syclprims._ops.indexing import Indexing, IndexType, entry_functors
from syclprims._ops.indices import Indices, Mode, indices_on_device, offsets_on_device
from syclprims._ops.options import as_int, as_name
from syclprims._ops.scatter_jobs import Grouped
from syclprims._ops.segments import Segments
from syclprims._runtime.arrays import as_array
from syclprims._runtime.backend import Array

POOLINGS = ("sum", "mean", "max", "min")
_OFFSETS_SLOT, _WEIGHTS_SLOT, _ORDER_SLOT, _TARGET_SLOT = 2, 3, 4, 5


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
        order, starts, grouped = offsets._order, offsets._offsets, offsets._grouped
    elif offsets is not None:
        starts = offsets_on_device(offsets, table)

    def raise_fault() -> NoReturn:
        if not (offsets is None or isinstance(offsets, Segments)):
            require_offsets(offsets, rows.size)
        raise_bad_index(indices, table, 0)

    inputs = table, rows, starts, None if weights is None else as_array(weights, "weights"), order
    padding = None if padding_index is None else as_int(padding_index, "padding_index")
    options = (as_name(reduce, "reduce"), mode, padding, grouped)
    return Call(bag_job, inputs, (out,), options, kernel, b"", raise_fault)


def bag_job(
    caps: DeviceCaps,
    x: ArraySpec,
    indices: ArraySpec,
    offsets: ArraySpec | None,
    weights: ArraySpec | None,
    order: ArraySpec | None,
    out: ArraySpec | None,
    reduce: str = "sum",
    mode: str = "raise",
    padding: int | None = None,
    grouped: Grouped | None = None,
) -> Job:
    _require_arguments(x, indices, offsets, weights, reduce)
    if grouped and grouped.shape != indices.shape:
        raise ValueError(
            f"indices has shape {indices.shape}; it must be that of the ids, {grouped.shape}"
        )
    if padding is not None and not -x.shape[0] <= padding < x.shape[0]:
        raise IndexError(
            f"padding_index is {padding}, which is out of bounds for {x.shape[0]} rows"
        )
    indexing = Indexing(indices, (TableAxis(x.shape[0], x.strides[0]),), mode)
    weighted = x.dtype if weights is None else dtypes.common(caps, x.dtype, weights.dtype)
    reduction = reduction_for(reduce, weighted, None, ANY_STEP_BITS, caps)
    bags, entries = (
        grouped.segments if grouped else (offsets or indices).shape[0],
        indices.shape[-1],
    )
    target = result_spec(reduction.result, (bags, *x.shape[1:]), out)
    indexing.require_rows(target.size)

    # Each operand, with its strides on the axes of the target, and from entry to entry.
    def steps(array: ArraySpec) -> tuple[Shape, int]:
        extra = zip(array.shape[indices.ndim :], array.strides[indices.ndim :], strict=True)
        strides = (0 if offsets else array.strides[0], *(step * (n > 1) for n, step in extra))
        return strides + (0,) * (x.ndim - len(strides)), array.strides[indices.ndim - 1]

    moving = [
        (Operand.of("target", Role.OUTPUT, _TARGET_SLOT, target), target.strides, 0),
        (Operand.of("table", Role.TABLE, 0, x), (0, *x.strides[1:]), 0),
        (BAG_COUNTER, (1, *[0] * (x.ndim - 1)), 0),
        (indexing.operands[0], *steps(indices)),
    ]
    if weights:
        moving.append((Operand.of("weight", Role.INPUT, _WEIGHTS_SLOT, weights), *steps(weights)))
    operands, strides, entry_strides = zip(*moving, strict=True)
    *row, across_bags = loops.axes_of(target.shape, *strides)
    given = ("offsets", _OFFSETS_SLOT, offsets), ("order", _ORDER_SLOT, order)
    buffers = [Operand.of(name, Role.BUFFER, slot, each) for name, slot, each in given if each]
    count_dtype = () if padding is None else (np.dtype(np.int32) if entries < 2**31 else INT64,)

    problem = BagProblem(
        dtype=x.dtype,
        operands=operands,
        nest=(*loops.merged(row, len(operands)), across_bags),
        entries=(Axis(entries, entry_strides),),
        longest=min(grouped.longest, entries) if grouped else entries,
        offsets=TableAxis(offsets.size, offsets.strides[0]) if offsets else None,
        may_fall=bool(offsets and not grouped and mode != "raise"),
        functors=_functors(
            reduction, indexing.type, x.dtype, (weights.dtype,) if weights else (), count_dtype
        ),
        buffers=(*indexing.buffers, *buffers),
        table_axes=indexing.table_axes,
        constants=b"" if padding is None else dtypes.scalar_slot(padding % x.shape[0], INT64),
    )
    checks, inline = indexing.checks(out, target.size)
    if offsets and offsets.size and mode == "raise" and not grouped:
        checks = (*checks, _offsets_check(offsets, indices.size))
    return Job(problem, _TARGET_SLOT, (target,), tuple(checks), inline)


def _require_arguments(
    x: ArraySpec,
    indices: ArraySpec,
    offsets: ArraySpec | None,
    weights: ArraySpec | None,
    reduce: str,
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


@functools.lru_cache(maxsize=256)
def _functors(
    reduction: Reduction,
    index_type: IndexType,
    table: DType,
    weights: tuple[DType, ...],
    count: tuple[DType, ...],
) -> Functors:
    """`weights` has their dtype, and `count` that in which unpadded entries are counted, if any."""
    value = reduction.prepared(Stored("element", table))
    for dtype in weights:
        value = Apply("times", value.type, value, reduction.prepared(Load("weight", dtype)))
    (row,) = index_type.rows()
    lookups = entry_functors(Entry([row]))
    if not count:
        prologue = Functor("map", POOL_PARAMETERS, reduction.lifted(value))
        return Functors(prologue, pooled(reduction), reduction.reducer, lookups)

    number = Apply("convert_long", INT64, row)
    counts = ufunc("not_equal", number, Scalar("padding_index", INT64))
    acc = Variable("acc", ACCUMULATOR)
    return Functors(
        Functor("map", POOL_PARAMETERS, Apply("lift_if", ACCUMULATOR, counts, value)),
        pooled(reduction, Member(acc, "count", *count), Member(acc, "inner", reduction.value)),
        counted(reduction, *count),
        lookups,
        constants=("padding_index",),
    )


def _offsets_check(offsets: ArraySpec, entries: int) -> MapProblem:
    return MapProblem.over(
        [Axis(offsets.size, (1, offsets.strides[0], 0))],
        [
            BAG_COUNTER,
            Operand.of("start", Role.INPUT, _OFFSETS_SLOT, offsets),
            Operand.of("offsets", Role.TABLE, _OFFSETS_SLOT, offsets),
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
