"""Problems that work along an axis. The elements that differ only on it are a row, however they
lie in memory."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from syclprims._cache import cached_property
from syclprims._ir import loops
from syclprims._ir.loops import Axis, Nest
from syclprims._ir.passes import Passes
from syclprims._ir.problems import CombiningProblem, Operand, Problem, layout_class

SOURCE, TARGET = 0, 1
"""The first two operands of each: the main input, and the main output."""


@dataclass(frozen=True, kw_only=True)
class AxisProblem(Problem):
    """For each step of `rows`, walks all of `along`."""

    rows: Nest
    along: Nest

    @classmethod
    def over(
        cls, rows: Sequence[Axis], along: Sequence[Axis], operands: Sequence[Operand], **fields: Any
    ) -> Self:
        """The problem in canonical form. `along` keeps its order and its direction."""
        starts = [0] * len(operands)
        return cls(
            rows=loops.canonical(rows, starts, _source_step, SOURCE),
            along=loops.merged(along, len(operands)),
            operands=tuple(map(Operand.advanced, operands, starts)),
            **fields,
        )

    @property
    def nests(self) -> dict[str, Nest]:
        return {"rows": self.rows, "along": self.along}

    @cached_property
    def lead(self) -> int:
        return SOURCE

    @property
    def is_empty(self) -> bool:
        return not (self.row_count and self.length)

    @cached_property
    def row_count(self) -> int:
        return loops.count(self.rows)

    @cached_property
    def length(self) -> int:
        """Of a row."""
        return loops.count(self.along)

    @cached_property
    def inner_rows(self) -> int:
        """How many rows are interleaved in the source: 1 if `along` is its finest axis."""
        step = _source_step(self.along[0])
        return loops.count(axis for axis in self.rows if _source_step(axis) < step)

    @property
    def walk(self) -> Nest:
        return self.along + self.rows if self.inner_rows == 1 else self.axes

    @property
    def finest(self) -> Axis:
        """The loop along which the source's neighbours lie."""
        return self.walk[0]

    def _classes(self) -> tuple[str, str]:
        inner, stride = self.inner_rows == 1, self.finest.strides[SOURCE]
        return layout_class(stride), "all" if self.row_count == 1 else "inner" if inner else "outer"


def _source_step(axis: Axis) -> float:
    """An axis that doesn't move the source sorts last."""
    return abs(axis.strides[SOURCE]) or math.inf


@dataclass(frozen=True, kw_only=True)
class RowwiseProblem(AxisProblem):
    """Reduces each row to a few statistics, and then maps the row with them, as a softmax does."""

    family = "rowwise"

    passes: Passes

    @property
    def defines(self) -> dict[str, object]:
        return self.passes.defines


@dataclass(frozen=True, kw_only=True)
class ScanProblem(AxisProblem, CombiningProblem):
    """Each element of the target is the reduction of its row up to there."""

    family = "scan"


@dataclass(frozen=True, kw_only=True)
class TopKProblem(AxisProblem):
    """Finds the `k` elements of each row that have the greatest keys, best first.

    The target gets their positions. Along a row, only the source moves by the row's `length`; the
    outputs take `k` steps.

    Attributes:
        block_log2: If not None, the last operand has `k` numbers for each row. They are those of
            the blocks, of `2**block_log2` elements, that hold the winners.
    """

    family = "top_k"
    is_exact = True

    k: int
    block_log2: int | None = None

    @property
    def nests(self) -> dict[str, Nest]:
        return super().nests | {"k": (self.along[0]._replace(extent=self.k),)}

    @cached_property
    def axes(self) -> Nest:
        return self.rows + self.along

    def elements_used(self, operand: int) -> int:
        return self.row_count * (self.length if operand == SOURCE else self.k)

    @property
    def is_empty(self) -> bool:
        return not (self.row_count and self.k)

    @cached_property
    def candidates(self) -> int:
        """The elements to look at in each row: all, or the blocks and what no block covers."""
        if self.block_log2 is None:
            return self.length
        return (self.k << self.block_log2) + self.length % (1 << self.block_log2)
