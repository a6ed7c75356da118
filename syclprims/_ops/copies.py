"""tile, broadcast and permute: each is one strided copy."""

from typing import SupportsIndex

from syclprims._dispatch.calls import Call, operation
from syclprims._ir.jobs import Job, Out
from syclprims._ir.specs import DeviceCaps, Shape
from syclprims._ir.statements import Statement, tiling
from syclprims._ir.views import View
from syclprims._ops.checks import checked_axes, checked_axis, require_counts
from syclprims._ops.options import Ints, as_int, as_ints, optional_ints
from syclprims._runtime.arrays import as_array
from syclprims._runtime.backend import Array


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
    return Call(tile_job, (as_array(x, "x"),), (out,), options, kernel)


def tile_job(
    caps: DeviceCaps, x: View, out: Out, reps: Shape, axis: int | None = None
) -> Job[Statement]:
    require_counts(reps, "reps")
    if axis is not None:
        if len(reps) != 1:
            raise ValueError(f"reps is {reps}; with axis, it must be one int")
        reps += (1,) * (x.ndim - 1 - checked_axis(axis, x.ndim))
    ndim = max(x.ndim, len(reps))
    source = x.with_new_axes(range(ndim - x.ndim))
    reps = (1,) * (ndim - len(reps)) + reps
    return _repeat(source, tuple(n * k for n, k in zip(source.shape, reps, strict=True)), out)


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
    return Call(broadcast_job, (as_array(x, "x"),), (out,), options, kernel)


def broadcast_job(
    caps: DeviceCaps, x: View, out: Out, shape: Shape, axes: Shape | None = None
) -> Job[Statement]:
    require_counts(shape, "shape")
    lacking = len(shape) - x.ndim
    if lacking < 0:
        raise ValueError(
            f"shape is {shape}; it needs at least as many axes as x, of shape {x.shape}"
        )
    new_axes = range(lacking) if axes is None else checked_axes(axes, len(shape), "axes")
    if len(new_axes) != lacking:
        raise ValueError(
            f"axes is {axes}; it must list the {lacking} axes of shape {shape} "
            f"that x, of shape {x.shape}, lacks"
        )
    source = x.with_new_axes(new_axes)
    for axis, (have, want) in enumerate(zip(source.shape, shape, strict=True)):
        if want % have if have else want:
            raise ValueError(
                f"x, of shape {x.shape}, can't be broadcast to shape {shape}: "
                f"on axis {axis}, {want} must be a multiple of {have}"
            )
    return _repeat(source, shape, out)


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
    return Call(permute_job, (as_array(x, "x"),), (out,), (optional_ints(axes, "axes"),), kernel)


def permute_job(caps: DeviceCaps, x: View, out: Out, axes: Shape | None = None) -> Job[Statement]:
    order = range(x.ndim)[::-1] if axes is None else checked_axes(axes, x.ndim, "axes")
    if len(order) != x.ndim:
        raise ValueError(f"axes is {axes}; it must name each of x's {x.ndim} axes")
    source = x.with_axes(order)
    return _repeat(source, source.shape, out)


def _repeat(source: View, shape: Shape, out: Out) -> Job[Statement]:
    """Fills `shape` with `source`, whose extents divide it."""
    target = out.view(source.dtype, shape)
    return Job(tiling(target, source), (target,))
