"""The gathers: a strided copy whose source position has one more term for each index."""

from typing import SupportsIndex

from syclprims._dispatch.calls import Call, operation
from syclprims._ir.jobs import Job, Out
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.statements import Kind, Op, ScalarArgument, Statement, table_over
from syclprims._ir.views import View
from syclprims._ops import picks
from syclprims._ops.bad_indices import raise_bad_index
from syclprims._ops.indices import (
    ZERO_BY_DEFAULT,
    Indexed,
    Indices,
    Mode,
    fill_scalars,
    indices_on_device,
)
from syclprims._ops.options import as_int, as_name, optional_int
from syclprims._runtime.arrays import as_array
from syclprims._runtime.backend import Array


def _call(
    picker: picks.Picker,
    x: Array,
    indices: Indices,
    indexed: Indexed,
    batch_dims: int,
    mode: Mode,
    fill_value: complex,
    out: Array | None,
    kernel: str | None,
) -> Call:
    source, axis = as_array(x, "x"), None if isinstance(indexed, slice) else indexed
    inputs = source, indices_on_device(indices, source, as_name(mode, "mode"), indexed)
    options, fill = (picker, axis, batch_dims, mode), fill_scalars(mode, fill_value, source)
    return Call(
        gather_job,
        inputs,
        (out,),
        options,
        kernel,
        fill,
        lambda: raise_bad_index(indices, source, indexed),
    )


def gather_job(
    caps: DeviceCaps,
    x: View,
    indices: View,
    out: Out,
    picker: picks.Picker,
    axis: int | None,
    batch_dims: int,
    mode: str,
) -> Job[Statement]:
    picked = picker(x, indices, axis, batch_dims)
    indexing, target = picked.indexing(mode), out.view(x.dtype, picked.shape)
    indexing.require_rows(target.size)
    checks, inline = indexing.checks(out, target.size)
    fill = [ScalarArgument(0, x.dtype)] * (mode == "fill")
    table = table_over(picked.shape, x, picked.indexed)
    op = Op(Kind.GATHER, indexing.kernel_mode(inline))
    return Job(Statement(op, target, (table, *picked.indices, *fill)), (target,), checks, inline)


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
    along, batch = optional_int(axis, "axis"), as_int(batch_dims, "batch_dims")
    return _call(picks.slices, x, indices, along, batch, mode, fill_value, out, kernel)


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
    along = optional_int(axis, "axis")
    return _call(picks.elements, x, indices, along, 0, mode, fill_value, out, kernel)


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
    batch = as_int(batch_dims, "batch_dims")
    indexed = slice(batch, None)
    return _call(picks.coordinates, x, indices, indexed, batch, mode, fill_value, out, kernel)
