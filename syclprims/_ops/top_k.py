"""top_k: the greatest or least elements along an axis, and where they are."""

from typing import SupportsIndex

from syclprims._dispatch.calls import Call, operation_with_pair
from syclprims._ir import dtypes
from syclprims._ir.axis_problems import TopKProblem
from syclprims._ir.dtypes import INT64
from syclprims._ir.jobs import Job, Out
from syclprims._ir.problems import Operand, Problem, Role
from syclprims._ir.ranking import ranking_functors
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.views import View
from syclprims._ops.checks import checked_axis, require_order
from syclprims._ops.options import as_int
from syclprims._ops.reduced_shape import ReducedShape
from syclprims._runtime.arrays import as_array
from syclprims._runtime.backend import Array
from syclprims._runtime.overlap import require_apart


@operation_with_pair
def top_k(
    x: Array,
    k: SupportsIndex,
    axis: SupportsIndex = -1,
    *,
    largest: bool = True,
    out: tuple[Array | None, Array | None] | None = None,
    kernel: str | None = None,
) -> Call:
    """The `k` greatest elements along `axis`, best first, and their indices.

    Of equal elements the one with the lower index comes first. NaN is greater than any number.

    Args:
        x: Real numbers, or bools.
        k: From 0 to the length of the axis.
        axis: The axis to choose along.
        largest: If false, the least are chosen, and the least comes first.
        out: A pair of arrays to write the values and the indices to. Either may be None.
        kernel: The name of a kernel to force.

    Returns:
        The values, and their int64 indices. Both have the shape of `x`, with `k` along `axis`.

    Examples:
        >>> values, indices = sp.top_k(dpnp.asarray([1, 2, 5, 4, 5]), 3)
        >>> print(values, indices)
        [5 5 4] [2 4 3]
    """
    if out is None:
        out = None, None
    elif not (isinstance(out, tuple | list) and len(out) == 2):
        raise TypeError(f"out is a {type(out).__name__}; it must be a pair, (values, indices)")
    else:
        require_apart([as_array(each, "out") for each in out if each is not None])
    options = (as_int(k, "k"), as_int(axis, "axis"), bool(largest))
    return Call(top_k_job, (as_array(x, "x"),), tuple(out), options, kernel)


def top_k_job(
    caps: DeviceCaps,
    x: View,
    out_values: Out,
    out_indices: Out,
    k: int,
    axis: int = -1,
    largest: bool = True,
) -> Job[Problem]:
    require_order(x.dtype, "top_k")
    axis = checked_axis(axis, x.ndim)
    if not 0 <= k <= x.shape[axis]:
        raise ValueError(f"k is {k}; it must be from 0 to {x.shape[axis]}, the length of the axis")
    shape = (*x.shape[:axis], k, *x.shape[axis + 1 :])
    values, indices = out_values.view(x.dtype, shape), out_indices.view(INT64, shape)
    bits = dtypes.bits(x.dtype.itemsize)
    problem = TopKProblem.over(
        *ReducedShape(x.shape, (axis,), True).loops(x.strides, indices.strides, values.strides),
        [
            Operand.of("source", Role.INPUT, x, bits),
            Operand.of("target", Role.OUTPUT, indices),
            Operand.of("values", Role.OUTPUT, values, bits),
        ],
        dtype=x.dtype,
        functors=ranking_functors(x.dtype, largest, gives_values=True),
        k=k,
    )
    return Job(problem, (values, indices))
