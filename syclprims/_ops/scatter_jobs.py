"""What the scatters and segment_reduce share: from the shape of the updates to a problem."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from syclprims._ir import loops
from syclprims._ir.bag_problem import TABLE, TARGET
from syclprims._ir.combinations import Combination
from syclprims._ir.copies import copy_problem
from syclprims._ir.functors import Functors
from syclprims._ir.jobs import Job, Out
from syclprims._ir.loops import Axis
from syclprims._ir.problems import Operand, Problem, Role, TableAxis
from syclprims._ir.scatter_problems import ScatterProblem, is_sparse
from syclprims._ir.specs import Shape, c_strides
from syclprims._ir.views import View
from syclprims._ops.checks import broadcast_view
from syclprims._ops.indexing import Indexing, IndexType, row_functors

SCATTER_MODES = ("raise", "drop", "wrap", "clip")


class Grouped(NamedTuple):
    """What planning knows of a `Segments`.

    Attributes:
        shape: That of its ids.
        longest: No segment has more entries.
    """

    shape: Shape
    segments: int
    longest: int


class Destinations(NamedTuple):
    """Where the updates go.

    Attributes:
        indexed: The axes of the target that indices select from.
        shape: That of the updates, once broadcast.
        paired: For each of their axes, the target's axis that moves with it, or None.
        index_strides: On each of their axes.
    """

    indexed: Sequence[int]
    shape: Shape
    paired: Sequence[int | None]
    index_strides: Shape = ()

    @classmethod
    def of_slices(
        cls, target: Shape, indexed: range, picks: Shape, strides: Shape
    ) -> "Destinations":
        """Indices of shape `picks` take the place of the `indexed` axes."""
        before, after = range(indexed.start), range(indexed.stop, len(target))
        return cls(
            indexed,
            target[: indexed.start] + picks + target[indexed.stop :],
            [*before, *[None] * len(picks), *after],
            (0,) * len(before) + strides + (0,) * len(after),
        )


def row_indexing(indices: View, extents: Shape, mode: str, component_stride: int = 0) -> Indexing:
    """Indices that look up a row's number among axes of these extents."""
    if mode not in SCATTER_MODES:
        raise ValueError(f"mode is {mode!r}; it must be one of {', '.join(SCATTER_MODES)}")
    table_axes = tuple(map(TableAxis, extents, c_strides(extents)))
    return Indexing(indices, table_axes, "fill" if mode == "drop" else mode, component_stride)


def _problem(
    combination: Combination,
    placement: Destinations,
    updates: View,
    old: View | None,
    target: View,
    in_place: bool,
    indices: Sequence[Operand] = (),
) -> ScatterProblem:
    """A problem without indices is only good for making bags."""
    operands = [
        Operand.of("target", Role.OUTPUT, target),
        Operand.of("table", Role.TABLE, updates),
    ]
    if old:
        operands.append(Operand.of("old", Role.TABLE, target if in_place else old))

    def loop(extent: int, axis: int | None, update_stride: int = 0, index_stride: int = 0) -> Axis:
        to, *earlier = (0 if axis is None else each.strides[axis] for each in (target, old) if each)
        return Axis(extent, (to, update_stride, *earlier, *[index_stride] * len(indices)))

    shape, paired = placement.shape, placement.paired
    strides = broadcast_view(
        updates, shape, "updates", "the shape that a gather would give"
    ).strides
    moves = list(
        zip(paired, map(loop, shape, paired, strides, placement.index_strides), strict=True)
    )
    lines = [axis for pair, axis in moves if pair is not None]
    lines.sort(key=lambda axis: abs(axis.strides[TABLE] or axis.strides[TARGET]))
    rows = [loop(target.shape[k], k) for k in placement.indexed]
    count = len(operands) + len(indices)
    return ScatterProblem(
        dtype=target.dtype,
        operands=(*operands, *indices),
        functors=combination.functors,
        rows=loops.merged(rows[::-1], count),
        entries=loops.merged([axis for pair, axis in moves[::-1] if pair is None], count),
        lines=loops.merged(lines, count),
        combination=combination,
        copy=copy_problem(target, old) if old and not in_place else None,
        covers=loops.count(lines) * loops.count(rows) == target.size,
    )


def indexed_job(
    combination: Combination,
    placement: Destinations,
    indexing: Indexing,
    updates: View,
    old: View | None,
    target: View,
    out: Out,
    in_place: bool,
) -> Job[Problem]:
    problem = replace(
        _problem(combination, placement, updates, old, target, in_place, indexing.operands),
        functors=_with_lookup(combination.functors, indexing.type),
        buffers=indexing.buffers,
        table_axes=indexing.table_axes,
    )
    landing = problem.entry_count * problem.line_count
    indexing.require_rows(landing)
    checks, inline = indexing.checks(out, landing * target.size)
    return Job(problem, (target,), checks, inline)


def grouped_job(
    combination: Combination,
    placement: Destinations,
    grouped: Grouped,
    parts: tuple[View | None, ...],
    updates: View,
    old: View | None,
    target: View,
    in_place: bool,
) -> Job[Problem]:
    """`parts` are the order, the offsets and the sorted ids. CSR has only the offsets."""
    named = zip(("order", "offsets", "keys"), parts, strict=True)
    buffers = [Operand.of(name, Role.BUFFER, part) for name, part in named if part]
    problem = _problem(combination, placement, updates, old, target, in_place)
    by_runs = in_place and all(parts) and is_sparse(problem.row_count, problem.entry_count)
    return Job(problem.as_bags(buffers, by_runs, grouped.longest), (target,))


@functools.lru_cache(maxsize=256)
def _with_lookup(functors: Functors, index_type: IndexType) -> Functors:
    return replace(functors, extras=row_functors(index_type))
