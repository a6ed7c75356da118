"""tile, broadcast and permute."""

from typing import SupportsIndex

from syclprims._ops.call import Call, operation
from syclprims._ops.options import Ints, as_int, as_ints, optional_ints
from syclprims._problems.copies import broadcast_job, permute_job, tile_job
from syclprims._runtime.arrays import Array, usm_array


@operation
def tile(
    x: Array,
    reps: Ints,
    axis: SupportsIndex | None = None,
    *,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """Repeats the whole of `x`, as `numpy.tile` does.

    Args:
        x: The array to repeat.
        reps: How many times along each axis, aligned to the right.
        axis: If given, `reps` is one int and only this axis repeats: clDNN's form.
        out: An array of the result's shape and dtype to write to.
        kernel: The name of a kernel to force.

    Examples:
        >>> print(sp.tile(dpnp.asarray([1, 2]), (2, 3)))
        [[1 2 1 2 1 2]
         [1 2 1 2 1 2]]
    """
    options = (as_ints(reps, "reps"), None if axis is None else as_int(axis, "axis"))
    return Call(tile_job, (usm_array(x, "x"),), (out,), options, kernel)


@operation
def broadcast(
    x: Array,
    shape: Ints,
    axes: Ints | None = None,
    *,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """Writes `x` out as a real array of `shape`.

    An extent of `shape` may be any multiple of that of `x`: `out[i] = x[i % n]`. This is clDNN's
    rule, of which NumPy's is the case `n == 1`.

    Args:
        x: The array to spread.
        shape: Of the result.
        axes: The axes of the result that `x` lacks. By default, the leading ones.
        out: An array of the result's shape and dtype to write to.
        kernel: The name of a kernel to force.

    Examples:
        >>> print(sp.broadcast(dpnp.asarray([1, 2]), (2, 3), axes=[1]))
        [[1 1 1]
         [2 2 2]]
    """
    options = (as_ints(shape, "shape"), optional_ints(axes, "axes"))
    return Call(broadcast_job, (usm_array(x, "x"),), (out,), options, kernel)


@operation
def permute(
    x: Array, axes: Ints | None = None, *, out: Array | None = None, kernel: str | None = None
) -> Call:
    """A C-contiguous copy of `x` with its axes in another order.

    Args:
        x: The array to transpose.
        axes: For each axis of the result, the axis of `x` that it is. By default, reversed.
        out: An array of the result's shape and dtype to write to.
        kernel: The name of a kernel to force.

    Examples:
        >>> sp.permute(dpnp.zeros((8, 3, 32, 32), dtype="u1"), (0, 2, 3, 1)).shape
        (8, 32, 32, 3)
    """
    return Call(permute_job, (usm_array(x, "x"),), (out,), (optional_ints(axes, "axes"),), kernel)
