"""The scatters: each puts updates where the gather of the same name would have read."""

import functools
import math
import numbers
from typing import Any, Literal, SupportsIndex, TypeAlias

import numpy as np

from syclprims._dispatch.calls import Call, operation
from syclprims._ir.combinations import REDUCTIONS, for_scatter
from syclprims._ir.jobs import Job
from syclprims._ir.problems import Problem
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.views import View
from syclprims._ops import picks
from syclprims._ops.bad_indices import raise_bad_index
from syclprims._ops.indices import Indexed, Indices, ScatterMode, indices_on_device, upload_beside
from syclprims._ops.options import as_name, optional_int
from syclprims._ops.scatter_jobs import scattering
from syclprims._ops.segments import Segments
from syclprims._runtime.arrays import as_array
from syclprims._runtime.backend import Array, DeviceArray
from syclprims._runtime.overlap import view_key

Reduce: TypeAlias = Literal["sum", "prod", "mean", "max", "min"] | None


@operation
def scatter(
    x: Array,
    indices: Indices | Segments,
    updates: Array | complex,
    axis: SupportsIndex | None = 0,
    *,
    reduce: Reduce = None,
    include_self: bool = True,
    mode: ScatterMode = "raise",
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """`x` with `updates` put into its slices at `indices`, as `numpy.add.at` or `index_add` does.

    The same call on the same device always gives the same bits.

    Args:
        x: The array to start from. It is left alone, unless it is also `out`.
        indices: As for `gather`; or `Segments` whose count is the length of the axis.
        updates: An array that broadcasts to the shape of `gather(x, indices, axis)`, or a number.
        axis: The axis of `x` that `indices` select from, or None for `x` as if flattened.
        reduce: How the updates that land in one place are combined. With None, the last wins.
            "mean" needs floats.
        include_self: Whether the old value counts where an update lands.
        mode: What an index outside `[-n, n)` does. "drop" ignores it, and the others are as for
            `gather`. `Segments` have applied their own mode.
        out: An array of the shape and dtype of `x` to write to. With `out=x` the scatter is in
            place, and its time follows the updates and not the size of `x`.
        kernel: The name of a kernel to force.

    Examples:
        >>> x = dpnp.zeros(3, dtype="i4")
        >>> print(sp.scatter(x, [2, 0, 2], dpnp.asarray([1, 5, 3])))
        [5 0 3]
        >>> print(sp.scatter(x, [2, 0, 2], 1, reduce="sum"))
        [1 0 2]
    """
    along = optional_int(axis, "axis")
    return _call(picks.slices, x, indices, updates, along, reduce, include_self, mode, out, kernel)


@operation
def scatter_elements(
    x: Array,
    indices: Indices,
    updates: Array | complex,
    axis: SupportsIndex | None = 0,
    *,
    reduce: Reduce = None,
    include_self: bool = True,
    mode: ScatterMode = "raise",
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """Puts one update into `x` for each index: ONNX's ScatterElements, and `torch.scatter`.

    With `axis=1`, `updates[i, j]` goes to `[i, indices[i, j]]`. `indices` is as for
    `gather_elements`, and `updates` broadcasts to its shape. The rest is as for `scatter`.

    Examples:
        >>> print(sp.scatter_elements(dpnp.zeros((2, 3), dtype="i4"), [[2], [0]], 1, axis=1))
        [[0 0 1]
         [1 0 0]]
    """
    along, picker = optional_int(axis, "axis"), picks.elements
    return _call(picker, x, indices, updates, along, reduce, include_self, mode, out, kernel)


@operation
def scatter_nd(
    x: Array,
    indices: Indices,
    updates: Array | complex,
    *,
    reduce: Reduce = None,
    include_self: bool = True,
    mode: ScatterMode = "raise",
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """Puts `updates` into the slices of `x` at tuples of coordinates: ONNX's ScatterND.

    The last axis of `indices` holds coordinates on the first axes of `x`, and `mode` applies to
    each. The rest is as for `scatter`.

    Examples:
        >>> print(sp.scatter_nd(dpnp.zeros((2, 2), dtype="i4"), [[0, 1], [1, 0]], 7))
        [[0 7]
         [7 0]]
    """
    picker, indexed = picks.coordinates, slice(0, None)
    return _call(picker, x, indices, updates, indexed, reduce, include_self, mode, out, kernel)


def _call(
    picker: picks.Picker,
    x: Array,
    indices: Indices | Segments,
    updates: Array | complex,
    indexed: Indexed,
    reduce: Reduce,
    include_self: bool,
    mode: ScatterMode,
    out: Array | None,
    kernel: str | None,
) -> Call:
    old = as_array(x, "x")
    in_place = out is x or (out is not None and view_key(as_array(out, "out")) == view_key(old))
    values = (
        _uploaded(updates, old)
        if isinstance(updates, numbers.Number | np.bool_)
        else as_array(updates, "updates")
    )
    name = None if reduce is None else as_name(reduce, "reduce")
    axis = None if isinstance(indexed, slice) else indexed
    options = picker, axis, name, bool(include_self), as_name(mode, "mode"), in_place
    if not isinstance(indices, Segments):
        inputs = old, values, indices_on_device(indices, old, mode, indexed), None, None
        fault = functools.partial(raise_bad_index, indices, old, indexed)
        return Call(
            scatter_job, inputs, (out,), (*options, None), kernel, (), fault, elementwise=(0,)
        )
    if picker is not picks.slices:
        raise TypeError("indices is a Segments, which only scatter takes; pass the ids")
    parts, grouping = (old, values, *indices._parts), (*options, indices._grouped)
    return Call(scatter_job, parts, (out,), grouping, kernel, elementwise=(0,))


def _uploaded(number: object, x: DeviceArray) -> DeviceArray:
    value = number.item() if isinstance(number, np.generic) else number
    if not isinstance(value, int | float | complex) or not np.can_cast(
        np.result_type(x.dtype, value), x.dtype, "same_kind"
    ):
        raise TypeError(
            f"updates is {number!r}; it must be a number of the kind that {x.dtype} holds"
        )
    try:
        with np.errstate(over="raise"):
            return upload_beside(x, np.array(value, x.dtype))
    except (OverflowError, FloatingPointError):
        raise ValueError(f"updates is {number!r}, which {x.dtype} can't hold") from None


def scatter_job(caps: DeviceCaps, x: View, updates: View, *rest: Any) -> Job[Problem]:
    """If the indices are `grouped`, the three `parts` are a Segments'. If not, they come first."""
    *parts, out, picker, axis, reduce, include_self, mode, in_place, grouped = rest
    if reduce is not None and reduce not in REDUCTIONS:
        raise ValueError(
            f"reduce is {reduce!r}; it must be None, or one of {', '.join(REDUCTIONS)}"
        )
    if reduce == "mean" and x.dtype.kind not in "fc":
        raise TypeError(f"x has dtype {x.dtype}, which can't hold a mean; pass floats")
    if not np.can_cast(updates.dtype, x.dtype, "same_kind"):
        raise TypeError(
            f"updates has dtype {updates.dtype}, which is of another kind than the {x.dtype} of x; "
            "cast it with astype"
        )
    target = out.view(x.dtype, x.shape)
    picked = picker(target, grouped.ids if grouped else parts[0], axis, 0)
    rows = math.prod([x.shape[k] for k in picked.indexed])
    if grouped and grouped.segments != rows:
        raise ValueError(
            f"there are {grouped.segments} segments; there must be {rows}, as x has rows"
        )
    how = for_scatter(reduce, include_self, x.dtype, updates.dtype, caps)
    return scattering(how, picked, mode, updates, target if in_place else x, out, grouped, parts)
