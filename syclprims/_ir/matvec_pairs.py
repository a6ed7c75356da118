"""Two products with vectors that share a matrix: one along its rows, and one down its columns."""

import functools
from dataclasses import dataclass

from syclprims._ir.expressions import Load
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor, Functors
from syclprims._ir.loops import Axis, Nest
from syclprims._ir.problems import Operand, Problem, Role
from syclprims._ir.specs import DType
from syclprims._ir.views import View


@dataclass(frozen=True, kw_only=True)
class MatvecPairProblem(Problem):
    """`by_rows = matrix @ x` and `by_columns = y @ matrix`, of float32 or of float64.

    The matrix's rows are contiguous, as is `x`. `y` may be the very view `by_rows`.
    """

    family = "matvec_pair"

    matrix: View
    y: View
    by_rows: View
    by_columns: View

    @classmethod
    def of(
        cls, matrix: View, x: View, y: View, by_rows: View, by_columns: View
    ) -> "MatvecPairProblem":
        views = {"x": x, "y": y, "target": by_rows, "totals": by_columns}
        return cls(
            dtype=matrix.dtype,
            operands=(Operand.of("source", Role.INPUT, matrix),),
            functors=_functors(matrix.dtype),
            buffers=tuple([Operand.of(name, Role.BUFFER, view) for name, view in views.items()]),
            matrix=matrix,
            y=y,
            by_rows=by_rows,
            by_columns=by_columns,
        )

    @property
    def nests(self) -> dict[str, Nest]:
        axes = zip(self.matrix.shape, self.matrix.strides, strict=True)
        return {"loops": tuple([Axis(extent, (stride,)) for extent, stride in axes][::-1])}

    def _classes(self) -> tuple[str, str]:
        return "contiguous", "all"


@functools.cache
def _functors(dtype: DType) -> Functors:
    return Functors(Functor("map", ELEMENT_PARAMETERS, Load("source", dtype)))
