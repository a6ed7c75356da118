"""The gathers: a strided copy whose source position has one more term for each index."""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import SupportsIndex

from syclprims._dispatch.calls import Call, operation
from syclprims._ir import loops
from syclprims._ir.jobs import Job, Out
from syclprims._ir.problems import TableAxis
from syclprims._ir.specs import DeviceCaps, Shape
from syclprims._ir.statements import Kind, Op, ScalarArgument, Statement, table_over
from syclprims._ir.views import View
from syclprims._ops.bad_indices import raise_bad_index
from syclprims._ops.checks import checked_axis
from syclprims._ops.indexing import Indexing
from syclprims._ops.indices import ZERO_BY_DEFAULT, Indices, Mode, fill_scalars, indices_on_device
from syclprims._ops.options import as_int, as_name
from syclprims._runtime.arrays import as_array
from syclprims._runtime.backend import Array


def _along_axis(
    job_of: Callable[..., Job[Statement]],
    x: Array,
    indices: Indices,
    axis: SupportsIndex | None,
    options: tuple[Hashable, ...],
    mode: Mode,
    fill_value: complex,
    out: Array | None,
    kernel: str | None,
) -> Call:
    source, along = as_array(x, "x"), None if axis is None else as_int(axis, "axis")
    return Call(
        job_of,
        (source, indices_on_device(indices, source, as_name(mode, "mode"), along)),
        (out,),
        (along, *options, mode),
        kernel,
        fill_scalars(mode, fill_value, source),
        lambda: raise_bad_index(indices, source, along),
    )


@operation
def gather(
    x: Array,
    indices: Indices,
    axis: SupportsIndex | None = 0,
    *,
    batch_dims: SupportsIndex = 0,
    mode: Mode = "raise",
    fill_value: complex = ZERO_BY_DEFAULT,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """Takes the slices of `x` at `indices` along `axis`, as `numpy.take` does.

    Args:
        x: The array to take from.
        indices: Integers, or floats that are truncated toward zero; on the device or the host.
        axis: The axis of `x` that `indices` replace, or None to take from `x` as if flattened.
        batch_dims: How many leading axes of `x` and `indices` pair up. At most `axis`.
        mode: What an index outside `[-n, n)` does. "raise" gives an `IndexError`, and is the one
            mode that waits for the device. "fill" gives `fill_value`. "wrap" takes it modulo `n`.
            "clip" clamps it to `[0, n - 1]`, and clamps every negative index to 0.
        fill_value: For `mode="fill"`. Other modes ignore it, with a warning.
        out: An array of the result's shape and dtype to write to.
        kernel: The name of a kernel to force.

    Returns:
        An array of shape `x.shape[:axis] + indices.shape[batch_dims:] + x.shape[axis + 1:]`.

    Examples:
        >>> table = dpnp.arange(6).reshape(3, 2)
        >>> print(sp.gather(table, [2, 0]))
        [[4 5]
         [0 1]]
        >>> print(sp.gather(table, [1, 7], axis=1, mode="fill", fill_value=-1)[0])
        [ 1 -1]
    """
    options = (as_int(batch_dims, "batch_dims"),)
    return _along_axis(gather_job, x, indices, axis, options, mode, fill_value, out, kernel)


def gather_job(
    caps: DeviceCaps,
    x: View,
    indices: View,
    out: Out,
    axis: int | None = 0,
    batch_dims: int = 0,
    mode: str = "raise",
) -> Job[Statement]:
    if axis is None:
        _require_batches(x, indices, batch_dims, batch_dims, 0)
        return _gather_flat(x, indices, out, mode)
    if not x.ndim:  # NumPy takes from it as from one element
        x = x._replace(shape=(1,), strides=(1,))
    axis = checked_axis(axis, x.ndim)
    batch = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    _require_batches(x, indices, batch, batch_dims, min(axis, indices.ndim))
    shape = x.shape[:axis] + indices.shape[batch:] + x.shape[axis + 1 :]
    unpaired = [*range(batch, axis), *range(axis + indices.ndim - batch, len(shape))]
    return _gather(x, range(axis, axis + 1), indices, unpaired, shape, mode, out)


@operation
def gather_elements(
    x: Array,
    indices: Indices,
    axis: SupportsIndex | None = 0,
    *,
    mode: Mode = "raise",
    fill_value: complex = ZERO_BY_DEFAULT,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """Picks one element of `x` for each index: ONNX's GatherElements, and `torch.gather`.

    With `axis=1`, `out[i, j] = x[i, indices[i, j]]`. `indices` has as many axes as `x`, and is no
    larger except along `axis`. The other arguments are as for `gather`.

    Returns:
        An array of the shape of `indices`.

    Examples:
        >>> print(sp.gather_elements(dpnp.asarray([[1, 2], [3, 4]]), [[1], [0]], axis=1))
        [[2]
         [3]]
    """
    return _along_axis(gather_elements_job, x, indices, axis, (), mode, fill_value, out, kernel)


def gather_elements_job(
    caps: DeviceCaps,
    x: View,
    indices: View,
    out: Out,
    axis: int | None = 0,
    mode: str = "raise",
) -> Job[Statement]:
    axis = require_elementwise_indices(x, indices, axis)
    if axis is None:
        return _gather_flat(x, indices, out, mode)
    used = (*indices.shape[:axis], x.shape[axis], *indices.shape[axis + 1 :])
    table = x.laid_out(used, x.strides)
    return _gather(table, range(axis, axis + 1), indices, (), indices.shape, mode, out)


@operation
def gather_nd(
    x: Array,
    indices: Indices,
    *,
    batch_dims: SupportsIndex = 0,
    mode: Mode = "raise",
    fill_value: complex = ZERO_BY_DEFAULT,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """Takes the slices of `x` at tuples of coordinates: ONNX's GatherND.

    The last axis of `indices` holds coordinates on the axes of `x` that follow the `batch_dims`
    paired ones. `mode` applies to each coordinate. The other arguments are as for `gather`.

    Returns:
        An array of shape `indices.shape[:-1] + x.shape[batch_dims + indices.shape[-1]:]`.

    Examples:
        >>> print(sp.gather_nd(dpnp.asarray([[1, 2], [3, 4]]), [[0, 1], [1, 0]]))
        [2 3]
    """
    source, batch = as_array(x, "x"), as_int(batch_dims, "batch_dims")
    coordinates = indices_on_device(indices, source, as_name(mode, "mode"), slice(batch, None))
    return Call(
        gather_nd_job,
        (source, coordinates),
        (out,),
        (batch, mode),
        kernel,
        fill_scalars(mode, fill_value, source),
        lambda: raise_bad_index(indices, source, slice(batch, None)),
    )


def gather_nd_job(
    caps: DeviceCaps,
    x: View,
    indices: View,
    out: Out,
    batch_dims: int = 0,
    mode: str = "raise",
) -> Job[Statement]:
    first, depth = require_coordinates(x, indices, batch_dims)
    indexed = range(batch_dims, batch_dims + depth)
    shape = first.shape + x.shape[indexed.stop :]
    unpaired = range(first.ndim, len(shape))
    return _gather(x, indexed, first, unpaired, shape, mode, out, indices.strides[-1])


def require_elementwise_indices(x: View, indices: View, axis: int | None) -> int | None:
    """Returns the axis, counted from the start."""
    if axis is None:
        if indices.ndim != 1:
            raise ValueError(f"indices has shape {indices.shape}; with axis=None it must be 1-D")
        return None
    axis = checked_axis(axis, x.ndim)
    if indices.ndim != x.ndim or any(
        indices.shape[k] > x.shape[k] for k in range(x.ndim) if k != axis
    ):
        raise ValueError(
            f"indices has shape {indices.shape}; it must have as many axes as x, of shape "
            f"{x.shape}, and be no larger except on axis {axis}"
        )
    return axis


def require_coordinates(x: View, indices: View, batch_dims: int) -> tuple[View, int]:
    """Returns the first coordinate of each tuple, and the length of a tuple."""
    if not (x.ndim and indices.ndim):
        raise ValueError(f"x has shape {x.shape} and indices {indices.shape}; each needs an axis")
    _require_batches(x, indices, batch_dims, batch_dims, min(x.ndim, indices.ndim) - 1)
    depth = indices.shape[-1]
    if not 1 <= depth <= x.ndim - batch_dims:
        raise ValueError(
            f"indices has shape {indices.shape}; its last axis holds coordinates in x, of shape "
            f"{x.shape}, and must have an extent from 1 to {x.ndim - batch_dims}"
        )
    return indices._replace(shape=indices.shape[:-1], strides=indices.strides[:-1]), depth


def _require_batches(x: View, indices: View, batch: int, given: int, most: int) -> None:
    if not 0 <= batch <= most:
        raise ValueError(f"batch_dims is {given}; here it must be from 0 to {most}")
    if x.shape[:batch] != indices.shape[:batch]:
        raise ValueError(
            f"batch_dims is {given}, so x, of shape {x.shape}, and indices, of shape "
            f"{indices.shape}, must agree on their first {batch} axes"
        )


def _gather_flat(x: View, indices: View, out: Out, mode: str) -> Job[Statement]:
    """Takes from `x` as if it were flattened, which needs no copy whatever its strides."""
    nest = loops.merged(loops.axes_of(x.shape, x.strides), 1)[::-1]
    table = x.laid_out([axis.extent for axis in nest], [axis.strides[0] for axis in nest])
    return _gather(table, range(table.ndim), indices, (), indices.shape, mode, out)


def _gather(
    x: View,
    indexed: range,
    indices: View,
    unpaired: Iterable[int],
    shape: Shape,
    mode: str,
    out: Out,
    component_stride: int | None = None,
) -> Job[Statement]:
    """`indices` lack the `unpaired` axes of the result. A `component_stride` gives tuples."""
    extents = [x.shape[axis] for axis in indexed]
    extents = [math.prod(extents)] if component_stride is None else extents
    indexing = Indexing(
        indices, tuple([TableAxis(n, 0) for n in extents]), mode, component_stride or 0
    )
    target = out.view(x.dtype, shape)
    indexing.require_rows(target.size)
    checks, inline = indexing.checks(out, target.size)
    rows = [each.with_new_axes(unpaired).broadcast_to(shape) for each in indexing.components]
    fill = [ScalarArgument(0, x.dtype)] * (mode == "fill")
    op, table = Op(Kind.GATHER, indexing.kernel_mode(inline)), table_over(shape, x, indexed)
    return Job(Statement(op, target, (table, *rows, *fill)), (target,), checks, inline)
