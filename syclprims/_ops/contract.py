"""contract: a reduction in one of sixteen modes."""

import functools

from numpy.typing import DTypeLike

from syclprims._dispatch.call import Call, operation
from syclprims._ir import dtypes
from syclprims._ir.expressions import Load, Outputs, Position, Scalar
from syclprims._ir.functors import ELEMENT_PARAMETERS, FINISH_PARAMETERS, Functor, Functors
from syclprims._ir.problems import Job, Operand, ReduceProblem, Role
from syclprims._ir.reducers import POSITION_MODES, Reduction, reduction_for, step_bits
from syclprims._ir.specs import ArraySpec, DeviceCaps, DType, Shape
from syclprims._ops.checks import result_spec
from syclprims._ops.options import Ints, as_dtype, as_name, optional_ints
from syclprims._ops.reduced_shape import ReducedShape
from syclprims._runtime.arrays import as_array
from syclprims._runtime.backend import Array


def contract_call(
    x: Array,
    mode: str,
    axis: Ints | None,
    keepdims: bool,
    dtype: DTypeLike | None,
    out: Array | None,
    kernel: str | None,
    ddof: float = 0,
) -> Call:
    # float64 compares equal to None, so None stays out of the key that plans are cached by.
    wanted = () if dtype is None else (as_dtype(dtype),)
    options = (as_name(mode, "mode"), optional_ints(axis, "axis"), bool(keepdims), ddof, *wanted)
    return Call(contract_job, (as_array(x, "x"),), (out,), options, kernel)


@operation
def contract(
    x: Array,
    mode: str,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """Reduces `x` over some axes.

    Result dtypes, NaN, ties and empty input follow NumPy. float16 accumulates in float32, float
    sums are compensated along any axis, and the same call on the same device gives the same bits.

    Args:
        x: The array to reduce.
        mode: "sum", "prod", "all", "any", "max", "min", "mean", "argmax", "argmin", "var", "std",
            "l1" (the sum of magnitudes), "sum_square" (of their squares), "l2" (its root),
            "log_sum" or "log_sum_exp". Over several axes, "argmax" and "argmin" count in C order.
        axis: An int, a sequence of them, or None for all.
        keepdims: Whether reduced axes stay, with an extent of 1.
        dtype: What elements are cast to first, and so the result's dtype.
        out: An array of the result's shape and dtype to write to.
        kernel: The name of a kernel to force.

    Examples:
        >>> x = dpnp.arange(6).reshape(2, 3)
        >>> print(sp.contract(x, "sum", 1), sp.contract(x, "max"))
        [ 3 12] 5
    """
    return contract_call(x, mode, axis, keepdims, dtype, out, kernel)


def contract_job(
    caps: DeviceCaps,
    x: ArraySpec,
    out: ArraySpec | None,
    mode: str,
    axis: Shape | None = None,
    keepdims: bool = False,
    ddof: float = 0,
    dtype: DType | None = None,
) -> Job:
    shapes = ReducedShape(x.shape, axis, keepdims)
    reduction = reduction_for(mode, x.dtype, dtype, step_bits(shapes.steps), caps)
    shapes.require_elements(mode)
    target = result_spec(reduction.result, shapes.result, out)

    operands, strides = [Operand.of("source", Role.INPUT, 0, x)], [x.strides]
    if mode in POSITION_MODES:
        operands.append(Operand("ordinal", Role.COUNTER))
        strides.append(shapes.ordinal_strides())
    problem = ReduceProblem.over(
        *shapes.loops(*strides, shapes.output_strides(target)),
        [*operands, Operand.of("target", Role.OUTPUT, 1, target)],
        dtype=x.dtype,
        functors=_functors(reduction, x.dtype),
        constants=dtypes.scalar_slot(max(shapes.steps - ddof, 0), reduction.count_dtype),
        byte_reducer=reduction.byte_reducer(x.dtype),
    )
    return Job(problem, 1, (target,))


@functools.lru_cache(maxsize=512)
def _functors(reduction: Reduction, dtype: DType) -> Functors:
    value = reduction.prepared(Load("source", dtype))
    ordinal = Position("ordinal") if reduction.mode in POSITION_MODES else None
    result = reduction.contracted(Scalar("element_count", reduction.count_dtype))
    return Functors(
        map=Functor("map", ELEMENT_PARAMETERS, reduction.lifted(value, ordinal)),
        finish=Functor("finish", FINISH_PARAMETERS, Outputs({"target": result})),
        reducer=reduction.reducer,
        constants=("element_count",),
    )
