"""The gathers: a strided copy whose source position has one more term for each index."""

from dataclasses import replace

from syclprims._core import dtypes, loops
from syclprims._core.problems import Job, Lookup, MapProblem, Role
from syclprims._core.sources import include
from syclprims._core.specs import ArraySpec, DeviceCaps, Shape
from syclprims._problems.arguments import checked_axis, operand, result_spec
from syclprims._problems.indexing import Indexing

# Lookup 0 turns an index into a count in C order. The others are the axes that it counts through.
_UNRAVEL = """
#include "lib/lookup.cl"

INLINE outputs_t map(context_t c, inputs_t in, position_t at)
{
    const entry_t entry = look_up(c, in);
    long flat = entry.offset, offset = 0;
    UNROLLED for (int k = 1; k < LOOKUPS; k++) {
        const lookup_t axis = c.bindings.lookup[k];
        long outer = mul_hi((ulong)flat, axis.reciprocal); // at most 1 short
        outer += flat - outer * axis.extent >= axis.extent;
        offset += (flat - outer * axis.extent) * axis.stride;
        flat = outer;
    }
    return (outputs_t){entry.found ? c.source[offset] : fill_value(c)};
}"""


def gather_job(
    caps: DeviceCaps,
    x: ArraySpec,
    indices: ArraySpec,
    out: ArraySpec | None,
    axis: int | None = 0,
    batch_dims: int = 0,
    mode: str = "raise",
) -> Job:
    if axis is None:
        _require_batches(x, indices, batch_dims, batch_dims, 0)
        return _gather_flat(x, indices, out, mode)
    if not x.ndim:  # NumPy takes from it as from one element
        x = replace(x, shape=(1,), strides=(1,))
    axis = checked_axis(axis, x.ndim)
    batch = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    _require_batches(x, indices, batch, batch_dims, min(axis, indices.ndim))
    picked, after = indices.ndim - batch, x.ndim - axis - 1
    return _gather(
        x,
        Indexing(indices, (Lookup(x.shape[axis], x.strides[axis]),), mode),
        out,
        shape=x.shape[:axis] + indices.shape[batch:] + x.shape[axis + 1 :],
        source_strides=x.strides[:axis] + (0,) * picked + x.strides[axis + 1 :],
        index_strides=(
            indices.strides[:batch] + (0,) * (axis - batch) + indices.strides[batch:] + (0,) * after
        ),
    )


def gather_elements_job(
    caps: DeviceCaps,
    x: ArraySpec,
    indices: ArraySpec,
    out: ArraySpec | None,
    axis: int | None = 0,
    mode: str = "raise",
) -> Job:
    if axis is None:
        if indices.ndim != 1:
            raise ValueError(f"indices has shape {indices.shape}; with axis=None it must be 1-D")
        return _gather_flat(x, indices, out, mode)
    axis = checked_axis(axis, x.ndim)
    if indices.ndim != x.ndim or any(
        indices.shape[k] > x.shape[k] for k in range(x.ndim) if k != axis
    ):
        raise ValueError(
            f"indices has shape {indices.shape}; it must have as many axes as x, of shape "
            f"{x.shape}, and be no larger except on axis {axis}"
        )
    return _gather(
        x,
        Indexing(indices, (Lookup(x.shape[axis], x.strides[axis]),), mode),
        out,
        shape=indices.shape,
        source_strides=(*x.strides[:axis], 0, *x.strides[axis + 1 :]),
        index_strides=indices.strides,
    )


def gather_nd_job(
    caps: DeviceCaps,
    x: ArraySpec,
    indices: ArraySpec,
    out: ArraySpec | None,
    batch_dims: int = 0,
    mode: str = "raise",
) -> Job:
    if not (x.ndim and indices.ndim):
        raise ValueError(f"x has shape {x.shape} and indices {indices.shape}; each needs an axis")
    _require_batches(x, indices, batch_dims, batch_dims, min(x.ndim, indices.ndim) - 1)
    depth = indices.shape[-1]
    if not 1 <= depth <= x.ndim - batch_dims:
        raise ValueError(
            f"indices has shape {indices.shape}; its last axis holds coordinates in x, of shape "
            f"{x.shape}, and must have an extent from 1 to {x.ndim - batch_dims}"
        )
    rest = batch_dims + depth
    first = replace(indices, shape=indices.shape[:-1], strides=indices.strides[:-1])
    lookups = tuple(Lookup(x.shape[k], x.strides[k]) for k in range(batch_dims, rest))
    return _gather(
        x,
        Indexing(first, lookups, mode, indices.strides[-1]),
        out,
        shape=first.shape + x.shape[rest:],
        source_strides=x.strides[:batch_dims] + (0,) * (first.ndim - batch_dims) + x.strides[rest:],
        index_strides=first.strides + (0,) * (x.ndim - rest),
    )


def _gather_flat(x: ArraySpec, indices: ArraySpec, out: ArraySpec | None, mode: str) -> Job:
    """Takes from `x` as if it were flattened, which needs no copy whatever its strides."""
    nest = loops.merged(loops.axes_of(x.shape, x.strides), 1)
    axes = tuple(Lookup(extent, stride) for extent, (stride,) in nest)
    job = _gather(
        x,
        Indexing(indices, axes if len(axes) == 1 else (Lookup(x.size, 1),), mode),
        out,
        shape=indices.shape,
        source_strides=(0,) * indices.ndim,
        index_strides=indices.strides,
    )
    if len(axes) == 1:
        return job
    lookups = job.problem.lookups + axes
    return replace(job, problem=replace(job.problem, family="map", hooks=_UNRAVEL, lookups=lookups))


def _require_batches(x: ArraySpec, indices: ArraySpec, batch: int, given: int, most: int) -> None:
    if not 0 <= batch <= most:
        raise ValueError(f"batch_dims is {given}; here it must be from 0 to {most}")
    if x.shape[:batch] != indices.shape[:batch]:
        raise ValueError(
            f"batch_dims is {given}, so x, of shape {x.shape}, and indices, of shape "
            f"{indices.shape}, must agree on their first {batch} axes"
        )


def _gather(
    x: ArraySpec,
    indexing: Indexing,
    out: ArraySpec | None,
    *,
    shape: Shape,
    source_strides: Shape,
    index_strides: Shape,
) -> Job:
    target = result_spec(x.dtype, shape, out)
    indexing.require_rows(target.size)
    bits = dtypes.word(x.dtype.itemsize)
    problem = MapProblem.over(
        loops.axes_of(
            shape, target.strides, source_strides, *[index_strides] * len(indexing.lookups)
        ),
        [
            operand("target", Role.OUTPUT, 2, target, bits),
            operand("source", Role.TABLE, 0, x, bits),
            *indexing.operands,
        ],
        family="gather",
        dtype=x.dtype,
        settings=indexing.defines,
        hooks=include("hooks/gather.cl"),
        buffers=indexing.buffers,
        lookups=indexing.lookups,
        scalars=int(indexing.mode == "fill"),
    )
    checks, inline = indexing.checks(out, target.size)
    return Job(problem, 2, (target,), tuple(checks), inline)
