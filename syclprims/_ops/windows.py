"""sliding_windows: a view in which each element is the corner of a window."""

from syclprims._dispatch.tracers import recordable
from syclprims._ir.specs import MAX_RANK
from syclprims._ops.checks import checked_axis, require_counts
from syclprims._ops.options import Ints, as_ints, optional_ints
from syclprims._runtime.arrays import as_array, backend_of
from syclprims._runtime.backend import Array, NewArray


@recordable
def sliding_windows(x: Array, shape: Ints, axis: Ints | None = None) -> NewArray:
    """A read-only view of every window of `x`, as NumPy's `sliding_window_view`. It copies nothing.

    Args:
        x: The array to look into.
        shape: The window's extent on each of the axes. These become the last axes of the result.
        axis: The axes that the window slides along, by default all. One may come twice.

    Examples:
        >>> print(sp.sliding_windows(dpnp.arange(5), 3).max(axis=-1))
        [2 3 4]
    """
    source, window = as_array(x, "x"), as_ints(shape, "shape")
    require_counts(window, "shape")
    given = optional_ints(axis, "axis")
    axes = range(source.ndim) if given is None else [checked_axis(k, source.ndim) for k in given]
    if len(axes) != len(window):
        raise ValueError(f"shape is {window}; it must have an extent for each of {len(axes)} axes")
    if source.ndim + len(window) > MAX_RANK:
        raise ValueError(
            f"the result would have {source.ndim + len(window)} axes; the most is {MAX_RANK}"
        )
    corners = list(source.shape)
    for k, extent in zip(axes, window, strict=True):
        if extent > corners[k]:
            raise ValueError(f"shape is {window}, which is larger than x, of shape {source.shape}")
        corners[k] -= extent - 1
    strides = *source.strides, *[source.strides[k] for k in axes]
    backend = backend_of([source])
    return backend.wrap(backend.read_only_view(source, (*corners, *window), strides))
