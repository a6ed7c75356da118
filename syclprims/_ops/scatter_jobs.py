"""What the scatters and segment_reduce share: from the places of the updates to a problem."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from syclprims._ir import loops
from syclprims._ir.bag_problem import TABLE, TARGET
from syclprims._ir.combinations import Combination
from syclprims._ir.copies import copy_problem
from syclprims._ir.expressions import interned
from syclprims._ir.functors import Functor, Functors
from syclprims._ir.jobs import Job, Out
from syclprims._ir.problems import Operand, Problem, Role
from syclprims._ir.scatter_problems import ScatterProblem, is_sparse
from syclprims._ir.specs import Shape
from syclprims._ir.statements import table_over
from syclprims._ir.views import View, counter
from syclprims._ops.checks import broadcast_view
from syclprims._ops.picks import Picks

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

    @property
    def ids(self) -> View:
        """A stand-in with their shape."""
        return counter(self.shape, (0,) * len(self.shape))


def bounds_mode(mode: str) -> str:
    if mode not in SCATTER_MODES:
        raise ValueError(f"mode is {mode!r}; it must be one of {', '.join(SCATTER_MODES)}")
    return "fill" if mode == "drop" else mode


def scattering(
    how: Combination,
    picks: Picks,
    mode: str,
    updates: View,
    old: View | None,
    out: Out,
    grouped: Grouped | None,
    parts: Sequence[View | None],
) -> Job[Problem]:
    """Writes to `picks.x`, which is `old` itself if the scatter is in place.

    If the indices are `grouped`, `parts` are their order, their offsets and the sorted ids. CSR has
    only the offsets.
    """
    target, indexed, shape = picks[:3]
    indexing = None if grouped else picks.indexing(bounds_mode(mode))
    operands = [Operand.of("target", Role.OUTPUT, target), Operand.of("table", Role.TABLE, updates)]
    operands += [Operand.of("old", Role.TABLE, old)] if old else []
    operands += indexing.operands if indexing else []

    to, *earlier = (table_over(shape, each, indexed).strides for each in (target, old) if each)
    values = broadcast_view(updates, shape, "updates", "the shape that a gather would give")
    of, *by = (
        x.strides + (0,) * len(indexed) for x in [values, *(picks.indices if indexing else ())]
    )
    axes = loops.axes_of(shape + target.shape[indexed.start : indexed.stop], to, of, *earlier, *by)
    picked = range(indexed.start, len(shape) - target.ndim + indexed.stop)
    lines, entries = loops.apart(axes[len(indexed) :], picked)
    lines.reverse()  # of lines with equal strides, the outer comes first
    lines.sort(key=lambda axis: abs(axis.strides[TABLE] or axis.strides[TARGET]))
    problem = ScatterProblem(
        dtype=target.dtype,
        operands=tuple(operands),
        functors=how.functors,
        rows=loops.merged(axes[: len(indexed)], len(operands)),
        entries=loops.merged(entries, len(operands)),
        lines=loops.merged(lines, len(operands)),
        combination=how,
        copy=copy_problem(target, old) if old and old is not target else None,
        covers=loops.count(lines + axes[: len(indexed)]) == target.size,
    )
    if grouped:
        named = zip(("order", "offsets", "keys"), parts, strict=True)
        buffers = [Operand.of(name, Role.BUFFER, part) for name, part in named if part]
        by_runs = old is target and all(parts) and is_sparse(problem.row_count, problem.entry_count)
        return Job(problem.as_bags(buffers, by_runs, grouped.longest), (target,))
    assert indexing is not None
    functors = interned(_with_extras, how.functors, indexing.row_functors)
    indexing.require_rows(landing := problem.entry_count * problem.line_count)
    checks = indexing.checks(out, landing * target.size)
    return Job(replace(problem, functors=functors, **indexing.fields), (target,), *checks)


def _with_extras(functors: Functors, extras: tuple[Functor, ...]) -> Functors:
    return replace(functors, extras=extras)
