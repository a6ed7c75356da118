"""gather_reduce: an embedding bag, which is a reduction of rows looked up in a table."""

import functools
from typing import Literal, NoReturn

import numpy as np

from syclprims._dispatch.call import Call, operation
from syclprims._ir import dtypes, loops
from syclprims._ir.dtypes import INT64
from syclprims._ir.expressions import (
    Apply,
    Constant,
    Load,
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
from syclprims._ir.problems import FAULT, BagProblem, Job, MapProblem, Operand, Role, TableAxis
from syclprims._ir.reducers import Reduction, reduction_for
from syclprims._ir.specs import ArraySpec, DeviceCaps, DType
from syclprims._ir.ufuncs import ufunc
from syclprims._ops.bad_indices import raise_bad_index, require_offsets
from syclprims._ops.checks import result_spec
from syclprims._ops.indexing import Indexing, IndexType, entry_functors
from syclprims._ops.indices import Indices, Mode, indices_on_device, offsets_on_device
from syclprims._ops.options import as_name
from syclprims._runtime.arrays import as_array
from syclprims._runtime.backend import Array

POOLINGS = ("sum", "mean", "max")
_ANY_STEP_BITS = 63
_BAG = Operand("bag", Role.COUNTER)
_OFFSETS_SLOT, _WEIGHTS_SLOT, _TARGET_SLOT = 2, 3, 4


@operation
def gather_reduce(
    x: Array,
    indices: Indices,
    offsets: Indices | None = None,
    *,
    reduce: Literal["sum", "mean", "max"] = "sum",
    weights: Array | None = None,
    mode: Mode = "raise",
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """An embedding bag: pools rows of `x` without writing them out.

    Args:
        x: The table, whose first axis is indexed.
        indices: 2-D, one bag a row; or 1-D, cut into bags by `offsets`.
        offsets: Where each bag starts in `indices`; the last runs to the end. Under
            `mode="raise"` they must start at 0 and never fall. Other modes clamp them.
        reduce: How rows are pooled. An empty bag gives zeros.
        weights: One factor for each index, applied to its row before pooling.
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

    def raise_fault() -> NoReturn:
        if offsets is not None:
            require_offsets(offsets, rows.size)
        raise_bad_index(indices, table, 0)

    inputs = (
        table,
        rows,
        None if offsets is None else offsets_on_device(offsets, table),
        None if weights is None else as_array(weights, "weights"),
    )
    options = (as_name(reduce, "reduce"), mode)
    return Call(bag_job, inputs, (out,), options, kernel, b"", raise_fault)


def bag_job(
    caps: DeviceCaps,
    x: ArraySpec,
    indices: ArraySpec,
    offsets: ArraySpec | None,
    weights: ArraySpec | None,
    out: ArraySpec | None,
    reduce: str = "sum",
    mode: str = "raise",
) -> Job:
    _require_arguments(x, indices, offsets, weights, reduce)
    indexing = Indexing(indices, (TableAxis(x.shape[0], x.strides[0]),), mode)
    weighted = x.dtype if weights is None else _product_dtype(x.dtype, weights.dtype, caps)
    reduction = reduction_for(reduce, weighted, None, _ANY_STEP_BITS, caps)
    bags = (offsets or indices).shape[0]
    target = result_spec(reduction.result, (bags, *x.shape[1:]), out)
    indexing.require_rows(target.size)

    # Each operand, with its strides from bag to bag and from entry to entry.
    def steps(array: ArraySpec) -> tuple[int, int]:
        return 0 if offsets else array.strides[0], array.strides[-1]

    moving = [
        (Operand.of("target", Role.OUTPUT, _TARGET_SLOT, target), target.strides[0], 0),
        (Operand.of("table", Role.TABLE, 0, x), 0, 0),
        (indexing.operands[0], *steps(indices)),
        (_BAG, 1, 0),
    ]
    if weights:
        moving.append((Operand.of("weight", Role.INPUT, _WEIGHTS_SLOT, weights), *steps(weights)))
    if offsets:
        moving.append(
            (Operand.of("offsets", Role.TABLE, _OFFSETS_SLOT, offsets), offsets.strides[0], 0)
        )
    operands, bag_strides, entry_strides = zip(*moving, strict=True)
    unmoved = [(0,) * (x.ndim - 1)] * (len(operands) - 2)
    row = loops.axes_of(x.shape[1:], target.strides[1:], x.strides[1:], *unmoved)

    problem = BagProblem(
        dtype=x.dtype,
        operands=operands,
        nest=(*loops.merged(row, len(operands)), Axis(bags, bag_strides)),
        entries=Axis(indices.shape[-1], entry_strides),
        offset_stride=offsets.strides[0] if offsets else None,
        functors=_functors(reduction, indexing.type, x.dtype, (weights.dtype,) if weights else ()),
        buffers=indexing.buffers,
        table_axes=indexing.table_axes,
    )
    checks, inline = indexing.checks(out, target.size)
    if offsets and offsets.size and mode == "raise":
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
    if weights and weights.shape != indices.shape:
        raise ValueError(
            f"weights has shape {weights.shape}; it must be that of indices, {indices.shape}"
        )


def _product_dtype(table: DType, weights: DType, caps: DeviceCaps) -> DType:
    dtype = np.result_type(table, weights)
    if dtypes.needs_fp64(dtype) and not caps.fp64:
        return np.dtype(np.complex64 if dtype.kind == "c" else np.float32)
    return dtype


@functools.lru_cache(maxsize=256)
def _functors(
    reduction: Reduction, index_type: IndexType, table: DType, weights: tuple[DType, ...]
) -> Functors:
    """`weights` has their dtype, or is empty."""
    value = reduction.prepared(Stored("element", table))
    for dtype in weights:
        value = Apply("times", value.type, value, reduction.prepared(Load("weight", dtype)))
    result = reduction.finished(cast(Variable("size", INT64), reduction.count_dtype))
    return Functors(
        map=Functor("map", "table_t element, inputs_t in", reduction.lifted(value)),
        finish=Functor("finish", "acc_t acc, index_t size", Outputs({"target": result})),
        reducer=reduction.reducer,
        extras=entry_functors(Entry(index_type.rows())),
    )


def _offsets_check(offsets: ArraySpec, entries: int) -> MapProblem:
    return MapProblem.over(
        [Axis(offsets.size, (1, offsets.strides[0], 0))],
        [
            _BAG,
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
