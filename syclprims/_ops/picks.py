"""The three ways in which indices pick from an array. Gathers read there, and scatters write."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

from syclprims._ir.specs import Shape
from syclprims._ir.views import View
from syclprims._ops.checks import checked_axis
from syclprims._ops.indexing import Indexing


class Picks(NamedTuple):
    """What indices pick from `x`.

    Attributes:
        indexed: The axes of `x` that they select from.
        shape: That of all that they pick.
        components: One index for each of those axes, or else one for them all, in C order.
        unpaired: The axes of `shape` that the indices lack.
    """

    x: View
    indexed: range
    shape: Shape
    components: tuple[View, ...]
    unpaired: Iterable[int] = ()

    def indexing(self, mode: str) -> Indexing:
        extents = [self.x.shape[axis] for axis in self.indexed]
        is_flat = len(self.components) == 1
        return Indexing(self.components, [math.prod(extents)] if is_flat else extents, mode)

    @property
    def indices(self) -> list[View]:
        """The components, as sources of loops over `shape`."""
        return [x.with_new_axes(self.unpaired).broadcast_to(self.shape) for x in self.components]


Picker: TypeAlias = Callable[[View, View, int | None, int], Picks]
"""It takes the array, the indices, an axis and `batch_dims`."""


def slices(x: View, indices: View, axis: int | None, batch_dims: int) -> Picks:
    """As `numpy.take` does."""
    if axis is None or (not x.ndim and axis in (0, -1)):
        _require_batches(x, indices, batch_dims, batch_dims, 0)
        return Picks(x, range(x.ndim), indices.shape, (indices,))
    axis = checked_axis(axis, x.ndim)
    batch = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    _require_batches(x, indices, batch, batch_dims, min(axis, indices.ndim))
    shape = x.shape[:axis] + indices.shape[batch:] + x.shape[axis + 1 :]
    unpaired = [*range(batch, axis), *range(axis + indices.ndim - batch, len(shape))]
    return Picks(x, range(axis, axis + 1), shape, (indices,), unpaired)


def elements(x: View, indices: View, axis: int | None, batch_dims: int) -> Picks:
    """As `torch.gather` does."""
    if axis is None:
        if indices.ndim != 1:
            raise ValueError(f"indices has shape {indices.shape}; with axis=None it must be 1-D")
        return slices(x, indices, None, 0)
    axis = checked_axis(axis, x.ndim)
    others = [k for k in range(x.ndim) if k != axis]
    if indices.ndim != x.ndim or any(indices.shape[k] > x.shape[k] for k in others):
        raise ValueError(
            f"indices has shape {indices.shape}; it must have as many axes as x, of shape "
            f"{x.shape}, and be no larger except on axis {axis}"
        )
    return Picks(x, range(axis, axis + 1), indices.shape, (indices,))


def coordinates(x: View, indices: View, axis: int | None, batch_dims: int) -> Picks:
    """As ONNX's GatherND does."""
    if not (x.ndim and indices.ndim):
        raise ValueError(f"x has shape {x.shape} and indices {indices.shape}; each needs an axis")
    _require_batches(x, indices, batch_dims, batch_dims, min(x.ndim, indices.ndim) - 1)
    *tuples, depth = indices.shape
    if not 1 <= depth <= x.ndim - batch_dims:
        raise ValueError(
            f"indices has shape {indices.shape}; its last axis holds coordinates in x, of shape "
            f"{x.shape}, and must have an extent from 1 to {x.ndim - batch_dims}"
        )
    indexed, axes = range(batch_dims, batch_dims + depth), range(len(tuples))
    shape = (*tuples, *x.shape[indexed.stop :])
    components = [indices.along(-1, k, 1).with_axes(axes) for k in range(depth)]
    return Picks(x, indexed, shape, tuple(components), range(len(tuples), len(shape)))


def _require_batches(x: View, indices: View, batch: int, given: int, most: int) -> None:
    if not 0 <= batch <= most:
        raise ValueError(f"batch_dims is {given}; here it must be from 0 to {most}")
    if x.shape[:batch] != indices.shape[:batch]:
        raise ValueError(
            f"batch_dims is {given}, so x, of shape {x.shape}, and indices, of shape "
            f"{indices.shape}, must agree on their first {batch} axes"
        )
