"""How a GPU group shares out rows, as include/row_threads.cl describes."""

from typing import NamedTuple

from syclprims._ir import loops
from syclprims._ir.axis_problems import SOURCE, TARGET, AxisProblem
from syclprims._ir.loops import ceil_div
from syclprims._ir.problems import Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access
from syclprims._variants.launching import RANKS
from syclprims._variants.params import Divisor, Value


def vector_width(problem: AxisProblem, most: int) -> int:
    """The widest vector, of at most `most` elements, in which the source can be read."""
    nest, others = problem.along, problem.rows
    if problem.inner_rows > 1:
        nest, others = others, nest
    width = min(most, access.widest_vector(problem, SOURCE))
    while width > 1 and (
        nest[0].extent % width or not access.is_vectorizable(problem, SOURCE, width, nest, others)
    ):
        width //= 2
    return width


def peels_alike(problem: AxisProblem, operand: int) -> bool:
    """Whether each of its rows starts as far from an aligned vector as the source's does."""
    source, other = problem.operands[SOURCE], problem.operands[operand]
    width = access.VECTOR_BYTES // source.element.size
    return (
        other.element.size == source.element.size
        and other.alignment >= access.VECTOR_BYTES
        and problem.along[0].strides[operand] == 1
        and not any((x.strides[SOURCE] - x.strides[operand]) % width for x in problem.rows)
    )


class RowThreads(NamedTuple):
    """`threads` work-items, `pitch` apart, share a row. Each holds `held` vectors of `width`."""

    problem: AxisProblem
    width: int
    held: int
    threads: int
    pitch: int
    group: int
    peels: bool = False
    """Whether the kernel aligns the vectors of each row of the source and the target itself."""

    @property
    def is_across_rows(self) -> bool:
        return self.problem.inner_rows > 1

    @property
    def vector_rows(self) -> int:
        return self.width if self.is_across_rows else 1

    @property
    def held_steps(self) -> int:
        """Of a row, by all its threads."""
        return self.threads * self.held * self.width // self.vector_rows

    @property
    def group_rows(self) -> int:
        return self.group // (self.threads * self.pitch) * self.pitch * self.vector_rows

    @property
    def row_groups(self) -> int:
        return ceil_div(self.problem.row_count, self.group_rows)

    def would_scatter(self, adjacent_vectors: int) -> bool:
        """Whether stores of so many adjacent vectors at a time would write many sectors in part."""
        size = self.problem.operands[TARGET].element.size * self.width
        is_whole = size <= access.VECTOR_BYTES and (
            self.width == 1 or self.access[TARGET] == "VECTOR"
        )
        return not is_whole or size * adjacent_vectors < access.SECTOR_BYTES

    def can_stage(self, caps: DeviceCaps) -> bool:
        """Whether what a group has of its rows at one time is a dense block of the one output."""
        problem, inner = self.problem, self.pitch * self.vector_rows
        rank = next(
            k for k in range(len(problem.rows) + 1) if loops.count(problem.rows[:k]) >= inner
        )
        order = (*problem.rows[:rank], *problem.along, *problem.rows[rank:])
        order = loops.merged(order, len(problem.operands))
        return (
            loops.count(problem.rows[:rank]) == inner
            and loops.contiguous_rank(order, TARGET) == len(order)
            and (self.held_steps >= problem.length or self.group_rows == inner)
            and len(problem.having(Role.OUTPUT)) == 1
            and self.group * self.held * self.width * problem.operands[TARGET].element.size
            <= caps.local_bytes // 2
        )

    @property
    def access(self) -> list[str]:
        rows, along = self.problem.rows, self.problem.along
        if self.peels:
            kinds = enumerate(access.scalar_access(along[0]))
            return ["VECTOR" if peels_alike(self.problem, k) else kind for k, kind in kinds]
        nests = (rows, along) if self.is_across_rows else (along, rows)
        return access.vector_access(self.problem, self.width, *nests)

    @property
    def fields(self) -> dict[str, Value]:
        problem, operands = self.problem, len(self.problem.operands)
        return {
            "rows": loops.padded(problem.rows, RANKS, operands),
            "along": loops.padded(problem.along, RANKS, operands),
            "row_count": problem.row_count,
            "length": problem.length,
            "pitch": Divisor(self.pitch),
            "group_rows": self.group_rows,
        }

    @property
    def defines(self) -> dict[str, object]:
        return {
            "THREADS_LOG2": self.threads.bit_length() - 1,
            "HELD": self.held,
            "ACROSS_ROWS": self.is_across_rows,
        }
