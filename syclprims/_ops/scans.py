"""cumsum: running sums along an axis."""

from typing import SupportsIndex

from numpy.typing import DTypeLike

from syclprims._dispatch.calls import Call, operation
from syclprims._ir.jobs import Job, Out
from syclprims._ir.reducers import reduction_for, step_bits
from syclprims._ir.specs import DeviceCaps, DType, c_strides
from syclprims._ir.statements import Kind, Op, Statement
from syclprims._ir.views import View
from syclprims._ops.checks import checked_axis
from syclprims._ops.options import as_dtype, optional_int
from syclprims._ops.reduced_shape import ReducedShape
from syclprims._runtime.arrays import as_array
from syclprims._runtime.backend import Array


@operation
def cumsum(
    x: Array,
    axis: SupportsIndex | None = None,
    dtype: DTypeLike | None = None,
    *,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """The running sum along `axis`, as `numpy.cumsum`.

    Float sums are compensated, so their error doesn't grow with length. If no element is negative,
    the result never falls.

    Args:
        x: The array to sum.
        axis: An int, or None to sum `x` as if flattened.
        dtype: What elements are cast to first, and so the result's dtype. By default it is that of
            `sp.sum`.
        out: An array of the result's shape and dtype to write to.
        kernel: The name of a kernel to force.

    Examples:
        >>> print(sp.cumsum(dpnp.asarray([[1, 2], [3, 4]])))
        [ 1  3  6 10]
    """
    # float64 compares equal to None, so None stays out of the key that plans are cached by.
    wanted = () if dtype is None else (as_dtype(dtype),)
    along = optional_int(axis, "axis")
    return Call(cumsum_job, (as_array(x, "x"),), (out,), (along, *wanted), kernel)


def cumsum_job(
    caps: DeviceCaps, x: View, out: Out, axis: int | None = None, dtype: DType | None = None
) -> Job[Statement]:
    if not x.ndim:  # NumPy sums it as one element
        x = x._replace(shape=(1,), strides=(1,))
    shapes = ReducedShape(x.shape, None if axis is None else (checked_axis(axis, x.ndim),), True)
    reduction = reduction_for("sum", x.dtype, dtype, step_bits(shapes.steps), caps)
    target = out.view(reduction.result, (x.size,) if axis is None else x.shape)
    flat = [stride * target.strides[0] for stride in c_strides(x.shape)]
    sums = target.laid_out(x.shape, flat) if axis is None else target
    op = Op(Kind.SCAN, "sum", () if dtype is None else (dtype,))
    return Job(Statement(op, sums, (x, shapes.ordinals)), (target,))
