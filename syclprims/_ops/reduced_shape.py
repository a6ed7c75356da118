"""The shapes and strides of a reduction, in which a reduced axis is an output stride of 0."""

import math

from syclprims._ir import reducers
from syclprims._ir.loops import Axis, apart, axes_of
from syclprims._ir.specs import Shape, c_strides
from syclprims._ir.statements import Op, Statement
from syclprims._ir.views import View, counter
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

    def spread(self, output: View) -> View:
        """The result, as the target of a statement over `shape`."""
        strides = iter([output.strides[k] for k in self.kept] if self.keepdims else output.strides)
        # An axis of one element, or of an empty array, may have had a stride of 0.
        spread = [0 if k in self.reduced else next(strides) or 1 for k in range(len(self.shape))]
        return output.laid_out(self.shape, spread)

    @property
    def ordinals(self) -> View:
        """A counter that numbers each output's elements in C order."""
        strides = iter(c_strides([self.shape[k] or 1 for k in self.reduced]))
        spread = [next(strides) if k in self.reduced else 0 for k in range(len(self.shape))]
        return counter(self.shape, tuple(spread))

    def loops(self, *strides: Shape) -> tuple[list[Axis], list[Axis]]:
        """The kept and the reduced loops for operands with these strides."""
        return apart(axes_of(self.shape, *strides), self.reduced)

    def statement(self, op: Op, target: View, source: View) -> Statement:
        is_position = op.name in reducers.POSITION_MODES
        return Statement(
            op, self.spread(target), (source, self.ordinals) if is_position else (source,)
        )

    def require_elements(self, mode: str) -> None:
        if mode in (*reducers.ORDERED_MODES, "quantile") and not self.steps:
            raise ValueError(
                f"the {mode} of nothing is undefined: shape {self.shape} has no element "
                f"along axes {tuple(self.reduced)}"
            )
