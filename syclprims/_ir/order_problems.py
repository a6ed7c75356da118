"""Problems about the order of a row's elements. Their sources are read as bits."""

from dataclasses import dataclass

from syclprims._ir import loops
from syclprims._ir.axis_problems import AxisProblem
from syclprims._ir.loops import Axis, Nest


@dataclass(frozen=True, kw_only=True)
class SortProblem(AxisProblem):
    """A stable sort of each row, by the functor `key_of`.

    Attributes:
        of_order: Whether the target gets the elements' positions, and not their values.
    """

    family = "sort"
    is_exact = True

    of_order: bool

    @property
    def stray_accesses(self) -> int:
        """The move of an element."""
        return 1


@dataclass(frozen=True, kw_only=True)
class QuantileProblem(AxisProblem):
    """Interpolates between two neighbours in each row's sorted order, for each of `quantiles`.

    That axis moves only the target. The buffers `ranks` and `fractions` have, for each step of it,
    the rank of the lower neighbour and the way from there to the upper.
    """

    family = "quantile"
    is_exact = True

    quantiles: Axis

    @property
    def nests(self) -> dict[str, Nest]:
        return super().nests | {"quantiles": (self.quantiles,)}

    @property
    def defines(self) -> dict[str, object]:
        return {"HAS_NANS": self.dtype.kind == "f"}

    @property
    def is_empty(self) -> bool:
        return not (self.row_count and self.quantiles.extent)

    @property
    def flat_steps(self) -> int:
        return self.row_count * max(self.length, self.quantiles.extent)

    @property
    def result_count(self) -> int:
        return loops.count([*self.rows, self.quantiles])
