"""contract: a reduction in one of sixteen modes."""

from numpy.typing import DTypeLike

from syclprims._dispatch.calls import Call, operation
from syclprims._ir.jobs import Job, Out
from syclprims._ir.reducers import reduction_for, step_bits
from syclprims._ir.specs import DeviceCaps, DType, Shape
from syclprims._ir.statements import Kind, Op, Statement
from syclprims._ir.views import View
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
    x: View,
    out: Out,
    mode: str,
    axis: Shape | None = None,
    keepdims: bool = False,
    ddof: float = 0,
    dtype: DType | None = None,
) -> Job[Statement]:
    shapes = ReducedShape(x.shape, axis, keepdims)
    reduction = reduction_for(mode, x.dtype, dtype, step_bits(shapes.steps), caps)
    shapes.require_elements(mode)
    target = out.view(reduction.result, shapes.result)

    detail = (ddof,) * bool(ddof) if dtype is None else (ddof, dtype)
    return Job(shapes.statement(Op(Kind.REDUCE, mode, detail), target, x), (target,))
