"""gather, gather_elements, gather_nd and gather_reduce."""

from collections.abc import Callable, Hashable
from typing import Literal, NoReturn, SupportsIndex, TypeAlias

from syclprims._core.problems import Job
from syclprims._ops.bad_indices import raise_bad_index, require_offsets
from syclprims._ops.call import Call, operation
from syclprims._ops.indices import (
    ZERO_BY_DEFAULT,
    Indices,
    fill_scalars,
    indices_on_device,
    offsets_on_device,
)
from syclprims._ops.options import as_int, as_name
from syclprims._problems.bags import bag_job
from syclprims._problems.gathers import gather_elements_job, gather_job, gather_nd_job
from syclprims._runtime.arrays import Array, usm_array

Mode: TypeAlias = Literal["raise", "fill", "wrap", "clip"]


def _along_axis(
    job_of: Callable[..., Job],
    x: Array,
    indices: Indices,
    axis: SupportsIndex | None,
    options: tuple[Hashable, ...],
    mode: Mode,
    fill_value: complex,
    out: Array | None,
    kernel: str | None,
) -> Call:
    source, along = usm_array(x, "x"), None if axis is None else as_int(axis, "axis")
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
    source, batch = usm_array(x, "x"), as_int(batch_dims, "batch_dims")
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


@operation
def gather_reduce(
    x: Array,
    indices: Indices,
    offsets: Indices | None = None,
    *,
    reduce: Literal["sum", "mean", "max"] = "sum",
    weights: Array | None = None,
    mode: Mode = "raise",
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """An embedding bag: pools rows of `x` without writing them out.

    Args:
        x: The table, whose first axis is indexed.
        indices: 2-D, one bag a row; or 1-D, cut into bags by `offsets`.
        offsets: Where each bag starts in `indices`; the last runs to the end. Under
            `mode="raise"` they must start at 0 and never fall. Other modes clamp them.
        reduce: How rows are pooled. An empty bag gives zeros.
        weights: One factor for each index, applied to its row before pooling.
        mode: As for `gather`. Under "fill", a bad index stands for a row of zeros.
        out: An array of the result's shape and dtype to write to.
        kernel: The name of a kernel to force.

    Returns:
        One row for each bag, of the dtype that `contract` gives for the weighted rows.

    Examples:
        >>> table = dpnp.arange(6).reshape(3, 2)
        >>> print(sp.gather_reduce(table, [0, 2, 1], offsets=[0, 2]))
        [[4 6]
         [2 3]]
    """
    table = usm_array(x, "x")
    rows = indices_on_device(indices, table, as_name(mode, "mode"), 0)

    def raise_fault() -> NoReturn:
        if offsets is not None:
            require_offsets(offsets, rows.size)
        raise_bad_index(indices, table, 0)

    inputs = (
        table,
        rows,
        None if offsets is None else offsets_on_device(offsets, table),
        None if weights is None else usm_array(weights, "weights"),
    )
    options = (as_name(reduce, "reduce"), mode)
    return Call(bag_job, inputs, (out,), options, kernel, b"", raise_fault)
