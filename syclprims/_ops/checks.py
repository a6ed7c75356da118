"""Checks that several operations share."""

from numpy.exceptions import AxisError

from syclprims._ir.specs import DType, Shape
from syclprims._ir.views import View


def checked_axis(axis: int, ndim: int, name: str = "axis") -> int:
    if not -ndim <= axis < ndim:
        raise AxisError(axis, ndim, None if name == "axis" else name)
    return axis % ndim


def checked_axes(axes: tuple[int, ...], ndim: int, name: str) -> tuple[int, ...]:
    checked = tuple([checked_axis(axis, ndim, name) for axis in axes])
    if len(set(checked)) < len(checked):
        raise ValueError(f"{name} is {axes}, which repeats an axis; name each once")
    return checked


def require_order(dtype: DType, name: str) -> None:
    if dtype.kind == "c":
        raise TypeError(f"{name} needs an ordering, which complex numbers lack; pass real values")


def require_counts(counts: tuple[int, ...], name: str) -> None:
    if any(count < 0 for count in counts):
        raise ValueError(f"{name} is {counts}; no entry may be negative")


def broadcast_view(
    array: View, shape: Shape, name: str = "an array", meaning: str = "the common shape"
) -> View:
    """`array` as NumPy broadcasts it to `shape`, which `meaning` describes."""
    try:
        return array.broadcast_to(shape)
    except ValueError:
        raise ValueError(
            f"{name} has shape {array.shape}; it must broadcast to {meaning}, {shape}"
        ) from None
