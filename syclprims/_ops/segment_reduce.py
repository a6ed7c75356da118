"""segment_reduce: a scatter into nothing, or with prepared segments a problem of bags."""

import functools
import math
from typing import Any, Literal, SupportsIndex

from syclprims._dispatch.calls import Call, operation
from syclprims._ir.combinations import REDUCTIONS, for_segments
from syclprims._ir.jobs import Job
from syclprims._ir.problems import Problem
from syclprims._ir.reducers import step_bits
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.views import View
from syclprims._ops import picks
from syclprims._ops.contract import contract
from syclprims._ops.indices import Indices, ScatterMode, on_host
from syclprims._ops.options import as_name
from syclprims._ops.scatter_jobs import scattering
from syclprims._ops.segments import Segments, as_count, ids_on_device, number_in, raise_bad_id
from syclprims._runtime.arrays import as_array, is_array
from syclprims._runtime.backend import Array


@operation
def segment_reduce(
    x: Array,
    segments: Indices | Segments,
    count: SupportsIndex | None = None,
    *,
    reduce: Literal["sum", "prod", "mean", "max", "min"] = "sum",
    mode: ScatterMode = "raise",
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """Reduces the rows of `x` that have the same id.

    The same call on the same device always gives the same bits.

    Args:
        x: The rows to reduce.
        segments: An id for each row, in any order; or `Segments` made of them. Ids with several
            axes pair with the first axes of `x`.
        count: The number of segments. By default it is the greatest id plus one, which waits for
            the device.
        reduce: How rows are combined. An empty segment gives 0, or 1 for "prod".
        mode: What an id outside `[-count, count)` does, as for `scatter`.
        out: An array of the result's shape and dtype to write to.
        kernel: The name of a kernel to force.

    Returns:
        One row for each segment, of the dtype that `contract` gives.

    Examples:
        >>> print(sp.segment_reduce(dpnp.asarray([1, 2, 4]), [0, 3, 3]))
        [1 0 0 6]
    """
    rows, how = as_array(x, "x"), (as_name(reduce, "reduce"), as_name(mode, "mode"))
    if isinstance(segments, Segments):
        if count is not None and as_count(count) != len(segments):
            raise ValueError(
                f"count is {count}, but there are {len(segments)} segments; leave it out"
            )
        parts = rows, *segments._parts
        return Call(segment_job, parts, (out,), (len(segments), *how, segments._grouped), kernel)
    count = _greatest(segments) + 1 if count is None else as_count(count)
    inputs = rows, ids_on_device(segments, rows, count, mode), None, None
    fault = functools.partial(raise_bad_id, segments, count)
    return Call(segment_job, inputs, (out,), (count, *how, None), kernel, raise_fault=fault)


def _greatest(ids: Indices) -> int:
    """At least -1."""
    array = as_array(ids, "segments") if is_array(ids) else on_host(ids, "indices")
    if array.dtype.kind not in "iufO":
        raise TypeError(f"segments has dtype {array.dtype}; it must be integer or float")
    if not array.size:
        return -1
    greatest = number_in(contract(array, "max")) if is_array(ids) else array.max()  # type: ignore[union-attr]
    if not isinstance(greatest, int) and not math.isfinite(greatest):
        raise ValueError(f"the greatest id is {greatest}, so there is no count; pass one")
    return max(int(greatest), -1)


def segment_job(caps: DeviceCaps, x: View, *rest: Any) -> Job[Problem]:
    """If the ids are `grouped`, the three `parts` are a Segments'. If not, they come first."""
    *parts, out, count, reduce, mode, grouped = rest
    if reduce not in REDUCTIONS:
        raise ValueError(f"reduce is {reduce!r}; it must be one of {', '.join(REDUCTIONS)}")
    ids = grouped.ids if grouped else parts[0]
    if x.shape[: ids.ndim] != ids.shape:
        raise ValueError(f"x has shape {x.shape}; it must start with that of the ids, {ids.shape}")
    how = for_segments(reduce, x.dtype, step_bits(ids.size), caps)
    target = out.view(how.result, (count, *x.shape[ids.ndim :]))
    return scattering(how, picks.slices(target, ids, 0, 0), mode, x, None, out, grouped, parts)
