"""Checks that several operations share."""

import math

from numpy.exceptions import AxisError

from syclprims._ir.specs import MAX_RANK, ArraySpec, DType, Shape


def checked_axis(axis: int, ndim: int, name: str = "axis") -> int:
    if not -ndim <= axis < ndim:
        raise AxisError(axis, ndim, None if name == "axis" else name)
    return axis % ndim


def checked_axes(axes: tuple[int, ...], ndim: int, name: str) -> tuple[int, ...]:
    checked = tuple([checked_axis(axis, ndim, name) for axis in axes])
    if len(set(checked)) < len(checked):
        raise ValueError(f"{name} is {axes}, which repeats an axis; name each once")
    return checked


def require_counts(counts: tuple[int, ...], name: str) -> None:
    if any(count < 0 for count in counts):
        raise ValueError(f"{name} is {counts}; no entry may be negative")


def broadcast_strides(
    array: ArraySpec, shape: Shape, name: str = "an array", meaning: str = "the common shape"
) -> Shape:
    """The strides of `array` as NumPy broadcasts it to `shape`, which `meaning` describes."""
    added = len(shape) - array.ndim
    if added < 0 or any(n not in (1, m) for n, m in zip(array.shape, shape[added:], strict=True)):
        raise ValueError(f"{name} has shape {array.shape}; it must broadcast to {meaning}, {shape}")
    steps = zip(array.shape, array.strides, strict=True)
    return (0,) * added + tuple([0 if n == 1 else stride for n, stride in steps])


def result_spec(dtype: DType, shape: Shape, out: ArraySpec | None) -> ArraySpec:
    """The output: `out` if it fits, or a new C-contiguous array."""
    if out is None:
        if len(shape) > MAX_RANK:
            raise ValueError(f"the result would have {len(shape)} axes; the most is {MAX_RANK}")
        if math.prod(filter(None, shape)) * dtype.itemsize >= 2**63:
            raise MemoryError(f"a {dtype} result of shape {shape} is too large for any memory")
        return ArraySpec.contiguous(dtype, shape)
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}; it must have the result's, {shape}")
    if out.dtype != dtype:
        raise TypeError(f"out has dtype {out.dtype}; it must have the result's, {dtype}")
    return out
