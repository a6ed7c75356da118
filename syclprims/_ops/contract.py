"""contract."""

from numpy.typing import DTypeLike

from syclprims._ops.call import Call, operation
from syclprims._ops.options import Ints, as_dtype, as_name, optional_ints
from syclprims._problems.contract import contract_job
from syclprims._runtime.arrays import Array, usm_array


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
    # float64 compares equal to None, so None stays out of the key that plans are kept by.
    wanted = () if dtype is None else (as_dtype(dtype),)
    options = (as_name(mode, "mode"), optional_ints(axis, "axis"), bool(keepdims), ddof, *wanted)
    return Call(contract_job, (usm_array(x, "x"),), (out,), options, kernel)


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
