"""Tile, broadcast and permute: one strided copy, in which a repeat is a source stride of 0."""

from collections.abc import Sequence

from syclprims._core import dtypes
from syclprims._core.loops import Axis
from syclprims._core.problems import Job, MapProblem, Role
from syclprims._core.sources import include
from syclprims._core.specs import ArraySpec, DeviceCaps, Shape
from syclprims._problems.arguments import (
    checked_axes,
    checked_axis,
    operand,
    require_counts,
    result_spec,
)


def tile_job(
    caps: DeviceCaps, x: ArraySpec, out: ArraySpec | None, reps: Shape, axis: int | None = None
) -> Job:
    require_counts(reps, "reps")
    if axis is not None:
        if len(reps) != 1:
            raise ValueError(f"reps is {reps}; with axis, it must be one int")
        reps += (1,) * (x.ndim - 1 - checked_axis(axis, x.ndim))
    ndim = max(x.ndim, len(reps))
    source = _with_new_axes(x, range(ndim - x.ndim))
    reps = (1,) * (ndim - len(reps)) + reps
    return _repeat(source, tuple(n * k for n, k in zip(source.shape, reps, strict=True)), out)


def broadcast_job(
    caps: DeviceCaps, x: ArraySpec, out: ArraySpec | None, shape: Shape, axes: Shape | None = None
) -> Job:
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
    source = _with_new_axes(x, new_axes)
    for axis, (have, want) in enumerate(zip(source.shape, shape, strict=True)):
        if want % have if have else want:
            raise ValueError(
                f"x, of shape {x.shape}, can't be broadcast to shape {shape}: "
                f"on axis {axis}, {want} must be a multiple of {have}"
            )
    return _repeat(source, shape, out)


def permute_job(
    caps: DeviceCaps, x: ArraySpec, out: ArraySpec | None, axes: Shape | None = None
) -> Job:
    order = range(x.ndim)[::-1] if axes is None else checked_axes(axes, x.ndim, "axes")
    if len(order) != x.ndim:
        raise ValueError(f"axes is {axes}; it must name each of x's {x.ndim} axes")
    shape, strides = tuple(x.shape[k] for k in order), tuple(x.strides[k] for k in order)
    return _repeat(ArraySpec(x.dtype, shape, strides, x.alignment), shape, out)


def copy_job(caps: DeviceCaps, x: ArraySpec, out: ArraySpec | None) -> Job:
    return _repeat(x, x.shape, out)


def _with_new_axes(x: ArraySpec, axes: Sequence[int]) -> ArraySpec:
    shape, strides = list(x.shape), list(x.strides)
    for axis in sorted(axes):
        shape.insert(axis, 1)
        strides.insert(axis, 0)
    return ArraySpec(x.dtype, tuple(shape), tuple(strides), x.alignment)


def _repeat(source: ArraySpec, shape: Shape, out: ArraySpec | None) -> Job:
    """Fills `shape` with `source`, whose extents divide it."""
    target = result_spec(source.dtype, shape, out)
    axes = []
    for have, want, step, stride in zip(
        source.shape, shape, target.strides, source.strides, strict=True
    ):
        axes += [Axis(have, (step, stride)), Axis(have and want // have, (step * have, 0))]
    bits = dtypes.word(source.dtype.itemsize)
    operands = (
        operand("target", Role.OUTPUT, 1, target, bits),
        operand("source", Role.INPUT, 0, source, bits),
    )
    problem = MapProblem.over(
        axes, operands, family="copy", dtype=source.dtype, hooks=include("hooks/copy.cl")
    )
    return Job(problem, 1, (target,))
