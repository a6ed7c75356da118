"""The shapes and strides of a reduction, in which a reduced axis is an output stride of 0."""

import math
from collections.abc import Sequence

from syclprims._ir import reducers
from syclprims._ir.loops import Axis, axes_of
from syclprims._ir.specs import ArraySpec, Shape, c_strides
from syclprims._ops.checks import checked_axes


class ReducedShape:
    """`shape` reduced over `axis`, which is a tuple, or None for all."""

    def __init__(self, shape: Shape, axis: Shape | None, keepdims: bool) -> None:
        self.shape = shape
        self.keepdims = keepdims
        ndim = len(shape)
        if not ndim and axis in ((0,), (-1,)):  # as NumPy allows
            axis = None
        self.reduced = sorted(range(ndim) if axis is None else checked_axes(axis, ndim, "axis"))
        self.kept = [k for k in range(ndim) if k not in self.reduced]
        self.steps = math.prod([shape[k] for k in self.reduced])
        self.result = tuple([shape[k] for k in self.kept])
        if keepdims:
            self.result = tuple([1 if k in self.reduced else n for k, n in enumerate(shape)])

    def _placed(self, axes: Sequence[int], strides: Sequence[int]) -> Shape:
        placed = [0] * len(self.shape)
        for index, axis in enumerate(axes):
            placed[axis] = strides[index]
        return tuple(placed)

    def of_first_element(self, strides: Shape) -> Shape:
        """`strides` with 0 on the reduced axes, so they stay on each output's first element."""
        return self._placed(self.kept, [strides[k] for k in self.kept])

    def output_strides(self, output: ArraySpec) -> Shape:
        if self.keepdims:
            return self.of_first_element(output.strides)
        return self._placed(self.kept, output.strides)

    def ordinal_strides(self) -> Shape:
        """Of a counter that numbers each output's elements in C order."""
        return self._placed(self.reduced, c_strides([self.shape[k] for k in self.reduced]))

    def loops(self, *strides: Shape) -> tuple[list[Axis], list[Axis]]:
        """The kept and the reduced loops for operands with these strides."""
        axes = axes_of(self.shape, *strides)[::-1]
        return [axes[k] for k in self.kept[::-1]], [axes[k] for k in self.reduced[::-1]]

    def require_elements(self, mode: str) -> None:
        if mode in reducers.ORDERED_MODES and not self.steps:
            raise ValueError(
                f"the {mode} of nothing is undefined: shape {self.shape} has no element "
                f"along axes {tuple(self.reduced)}"
            )
