"""Embedding bags: a reduction whose elements are looked up in a table."""

import numpy as np

from syclprims._core import dtypes, loops, reducers
from syclprims._core.loops import Axis
from syclprims._core.problems import BagProblem, Job, Lookup, MapProblem, Operand, Role
from syclprims._core.reducers import Reduction
from syclprims._core.sources import include
from syclprims._core.specs import ArraySpec, DeviceCaps, DType
from syclprims._problems.arguments import operand, result_spec
from syclprims._problems.indexing import FAULT, Indexing

POOLINGS = ("sum", "mean", "max")
_BAG = Operand("bag", Role.COUNTER)
_OFFSETS_SLOT, _WEIGHTS_SLOT, _TARGET_SLOT = 2, 3, 4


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
    indexing = Indexing(indices, (Lookup(x.shape[0], x.strides[0]),), mode)
    weighted = x.dtype if weights is None else _product_dtype(x.dtype, weights.dtype, caps)
    reduction = reducers.reduction_for(reduce, weighted, None, indices.size, caps)
    bags = (offsets or indices).shape[0]
    target = result_spec(reduction.result, (bags, *x.shape[1:]), out)
    indexing.require_rows(target.size)

    # Each operand, with its strides from bag to bag and from entry to entry.
    def steps(array: ArraySpec) -> tuple[int, int]:
        return 0 if offsets else array.strides[0], array.strides[-1]

    moving = [
        (operand("target", Role.OUTPUT, _TARGET_SLOT, target), target.strides[0], 0),
        (operand("table", Role.TABLE, 0, x), 0, 0),
        (indexing.operands[0], *steps(indices)),
        (_BAG, 1, 0),
    ]
    if weights:
        moving.append((operand("weight", Role.INPUT, _WEIGHTS_SLOT, weights), *steps(weights)))
    if offsets:
        moving.append(
            (operand("offsets", Role.TABLE, _OFFSETS_SLOT, offsets), offsets.strides[0], 0)
        )
    operands, bag_strides, entry_strides = zip(*moving, strict=True)
    still = [(0,) * (x.ndim - 1)] * (len(operands) - 2)
    row = loops.axes_of(x.shape[1:], target.strides[1:], x.strides[1:], *still)

    problem = BagProblem(
        family="bag",
        dtype=x.dtype,
        operands=operands,
        nest=(*loops.merged(row, len(operands)), Axis(bags, bag_strides)),
        entries=Axis(indices.shape[-1], entry_strides),
        offset_stride=offsets.strides[0] if offsets else None,
        settings=indexing.defines,
        reducer=reduction.reducer,
        hooks=_hooks(reduction, x.dtype, weights.dtype if weights else None),
        buffers=indexing.buffers,
        lookups=indexing.lookups,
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
    if dtypes.real_part(dtype) == dtypes.FLOAT64 and not caps.fp64:
        return np.dtype(np.complex64 if dtype.kind == "c" else np.float32)
    return dtype


def _hooks(reduction: Reduction, table: DType, weights: DType | None) -> str:
    def value_of(expression: str, dtype: DType) -> str:
        return reduction.cast(dtypes.decode(expression, dtype), dtype)

    value = value_of("element", table)
    if weights is not None:
        value = f"times({value}, {value_of('in.weight', weights)})"
    return f"""
INLINE acc_t map(table_t element, inputs_t in) {{ return lift({value}, 0); }}

INLINE outputs_t finish(acc_t acc, index_t size)
{{
    const {dtypes.value_ctype(reduction.count_dtype)} count = size;
    return (outputs_t){{{dtypes.encode(reduction.finish(), reduction.result)}}};
}}"""


def _offsets_check(offsets: ArraySpec, entries: int) -> MapProblem:
    return MapProblem.over(
        [Axis(offsets.size, (1, offsets.strides[0]))],
        [_BAG, operand("offsets", Role.TABLE, _OFFSETS_SLOT, offsets)],
        family="map",
        dtype=offsets.dtype,
        hooks=include("hooks/check_offsets.cl"),
        buffers=(FAULT,),
        lookups=(Lookup(entries, offsets.strides[0]),),
    )
