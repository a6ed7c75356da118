"""Scatters, and the grouping of their indices that turns one into a problem of bags."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from syclprims._cache import cached_property
from syclprims._ir import loops
from syclprims._ir.bag_problem import BAG_COUNTER, TABLE, TARGET, BagProblem
from syclprims._ir.combinations import Combination
from syclprims._ir.functors import Functors
from syclprims._ir.loops import Axis, Nest
from syclprims._ir.problems import (
    CombiningProblem,
    CopyProblem,
    Operand,
    Problem,
    Role,
    TableAxis,
    layout_class,
    least,
)
from syclprims._ir.specs import DType

OLD = 2
"""The operand that follows the target and the table, if a scatter has earlier values."""
# With more rows than this for each entry, most bags would be empty.
_MOST_ROWS_FOR_AN_ENTRY = 2


def is_sparse(rows: int, entries: int) -> bool:
    return rows > _MOST_ROWS_FOR_AN_ENTRY * entries


def ordinal_dtype(rows: int, entries: int) -> DType:
    """What a grouping counts in."""
    return np.dtype(np.uint32 if max(rows, entries) < 2**31 else np.uint64)


@dataclass(frozen=True, kw_only=True)
class GroupingProblem(Problem):
    """A stable sort of the steps of `nest` by their keys.

    A key is the counter `base`, operand 0, plus `row_keys` times the row that the indices look up.
    It is `key_count` if they find nothing.

    Attributes:
        order: Gets the steps in sorted order.
        keys: Gets their keys.
        offsets: If given, it gets the place of the first key that is at least k, for each k from 0
            to `key_count`.
    """

    family = "grouping"
    is_exact = True

    nest: Nest
    key_count: int
    order: Operand
    keys: Operand
    offsets: Operand | None
    row_keys: int = 1

    @property
    def nests(self) -> dict[str, Nest]:
        return {"loops": self.nest}

    @property
    def is_empty(self) -> bool:
        return not (loops.count(self.nest) or self.offsets)

    @property
    def flat_steps(self) -> int:
        return max(loops.count(self.nest), self.key_count)

    @property
    def stray_accesses(self) -> int:
        """The move of an entry."""
        return 1

    def _classes(self) -> tuple[str, str]:
        return layout_class(self.nest[0].strides[self.lead]), "all"


@dataclass(frozen=True, kw_only=True)
class ScatterProblem(CombiningProblem):
    """For each step of `lines`, combines the update of each entry into the row that it selects.

    The operands are the target, the `table` of updates, perhaps the `old` values, and the indices.
    These look up the row's number among `rows`.

    Attributes:
        rows: The loops over the target's indexed axes.
        entries: The loops that move the indices and not the target. Later steps win ties.
        lines: The loops that move both the target and the updates, the finest first.
        copy: Copies the old values to the target. It is None if they are there, or there are none.
        covers: Whether `rows` and `lines` reach all of the target.
    """

    family = "scatter"

    rows: Nest
    entries: Nest
    lines: Nest
    combination: Combination
    copy: CopyProblem | None = None
    covers: bool = True

    @property
    def nests(self) -> dict[str, Nest]:
        return {"rows": self.rows, "entries": self.entries, "lines": self.lines}

    @property
    def is_empty(self) -> bool:
        return self.copy.is_empty if self.copy else not (self.row_count and self.line_count)

    @cached_property
    def row_count(self) -> int:
        return loops.count(self.rows)

    @cached_property
    def entry_count(self) -> int:
        return loops.count(self.entries)

    @cached_property
    def line_count(self) -> int:
        return loops.count(self.lines)

    @property
    def defines(self) -> dict[str, object]:
        how = self.combination
        return {"READS_OLD": how.has_old, "NEEDS_SIZE": how.needs_size, "TAKES_LAST": not how.mode}

    @property
    def flat_steps(self) -> int:
        return self.line_count * max(self.row_count, self.entry_count)

    @cached_property
    def total_steps(self) -> int:
        return self.line_count * self.entry_count

    def elements_used(self, operand: int) -> int:
        """In place, it touches no more rows than it has entries."""
        count = loops.footprint(self.axes, operand)
        return least(count, self.total_steps) if self.is_in_place else count

    @property
    def walk(self) -> Nest:
        return self.lines + self.entries if self.has_columns else self.entries + self.lines

    @property
    def stray_accesses(self) -> int:
        """The update of a row."""
        return 1

    @property
    def has_old(self) -> bool:
        return self.combination.has_old

    @property
    def is_in_place(self) -> bool:
        return self.has_old and self.copy is None

    def moves_indices(self, axis: Axis) -> bool:
        return any(axis.strides[k] for k in self.having(Role.INPUT))

    @cached_property
    def slice_size(self) -> int:
        """How many lines share their indices."""
        return loops.count(axis for axis in self.lines if not self.moves_indices(axis))

    @cached_property
    def has_columns(self) -> bool:
        """Whether neighbours in memory are on different lines, as in a scatter of rows."""
        line = self.lines[0]
        return line.extent > 1 and (
            abs(line.strides[TABLE]) < abs(self.entries[0].strides[TABLE])
            if line.strides[TABLE] and self.entries[0].strides[TABLE]
            else abs(line.strides[TARGET]) < abs(self.rows[0].strides[TARGET])
        )

    @property
    def has_own_columns(self) -> bool:
        """Whether each column has its own indices."""
        return self.has_columns and self.moves_indices(self.lines[0])

    def _classes(self) -> tuple[str, str]:
        axis = "all" if self.line_count == 1 else "outer" if self.has_columns else "inner"
        return layout_class(self.walk[0].strides[TABLE]), axis

    def after_copy(self) -> tuple[list[Problem], Self]:
        """The copy, if one is needed, and then the same scatter in place."""
        if self.copy is None:
            return [], self

        def as_target(nest: Nest) -> Nest:
            return tuple([loops.with_stride(axis, OLD, axis.strides[TARGET]) for axis in nest])

        operands = list(self.operands)
        operands[OLD] = operands[TARGET]._replace(name="old", role=Role.TABLE)
        return [self.copy], replace(
            self,
            operands=tuple(operands),
            rows=as_target(self.rows),
            lines=as_target(self.lines),
            copy=None,
        )

    def _grouped_loops(self) -> tuple[list[Axis], list[Axis]]:
        """Lines with indices of their own join both the entries and the rows. Returns those."""
        own = [axis for axis in self.lines if self.moves_indices(axis)]
        inner, outer = own[: self.has_own_columns], own[self.has_own_columns :]
        return [*inner, *self.entries, *outer], [*inner, *self.rows, *outer]

    def grouping(self, order: Operand, keys: Operand, offsets: Operand | None) -> GroupingProblem:
        indices = self.having(Role.INPUT)
        entries, rows = self._grouped_loops()
        dense, inner = loops.dense_strides(rows), self.has_own_columns
        bases = [*dense[:inner], *[0] * len(self.entries), *dense[inner + len(self.rows) :]]
        nest = [
            Axis(extent, (base, *(strides[k] for k in indices)))
            for (extent, strides), base in zip(entries, bases, strict=True)
        ]
        return GroupingProblem(
            dtype=self.dtype,
            operands=(Operand("base", Role.COUNTER), *(self.operands[k] for k in indices)),
            functors=only_lookup(self.functors),
            buffers=self.buffers,
            table_axes=self.table_axes,
            nest=loops.merged(nest, 1 + len(indices)),
            key_count=loops.count(rows),
            order=order,
            keys=keys,
            offsets=offsets,
            row_keys=dense[inner],
        )

    def as_bags(self, buffers: Sequence[Operand], by_runs: bool, longest: int) -> BagProblem:
        """`buffers` are those of BagProblem. Only a scatter in place can go `by_runs`."""
        entries, rows = self._grouped_loops()
        entry_count, row_count = loops.count(entries), loops.count(rows)
        operands = (*self.operands[:OLD], BAG_COUNTER, *self.operands[OLD : OLD + self.has_old])

        def moving(axis: Axis, target: bool, table: bool, bag: int = 0) -> Axis:
            to, of, *others = axis.strides
            old = [stride * target for stride in others[: self.has_old]]
            return Axis(axis.extent, (to * target, of * table, bag, *old))

        row = [moving(axis, True, True) for axis in self.lines if not self.moves_indices(axis)]
        if by_runs:
            bags = [moving(self.rows[0]._replace(extent=entry_count), False, False, 1)]
        else:
            steps = zip(rows, loops.dense_strides(rows), strict=True)
            bags = [moving(axis, True, False, step) for axis, step in steps]
        # The bags come next to the axes that are their neighbours in memory.
        finest = abs(self.entries[0].strides[TABLE]) or abs(self.rows[0].strides[TARGET])
        inside = sum([abs(axis.strides[TABLE] or axis.strides[TARGET]) < finest for axis in row])
        runs = [moving(axis, True, False) for axis in rows]
        return BagProblem(
            dtype=self.dtype,
            operands=operands,
            functors=self.combination.functors,
            buffers=tuple(buffers),
            nest=loops.merged([*row[:inside], *bags, *row[inside:]], len(operands)),
            entries=loops.merged([moving(axis, False, True) for axis in entries], len(operands)),
            longest=min(longest, self.entry_count),
            offsets=TableAxis(entry_count if by_runs else row_count + 1, 1),
            runs=loops.merged(runs, len(operands)) if by_runs else (),
            takes_last=self.combination.mode is None,
            in_place=self.is_in_place,
        )


@functools.lru_cache(maxsize=256)
def only_lookup(functors: Functors) -> Functors:
    return Functors(functors.extras[0], extras=functors.extras[1:])
