"""Scatters that group their entries by a stable sort, and then reduce each group as a bag."""

import functools

from syclprims._ir import dtypes
from syclprims._ir.problems import Operand, Problem, Role
from syclprims._ir.scatter_problems import GroupingProblem, ScatterProblem, is_sparse, ordinal_dtype
from syclprims._ir.specs import DeviceCaps
from syclprims._variants.sort import passes
from syclprims._variants.sort.grouping import grouped
from syclprims._variants.variant import GENERAL, Arena, Knobs, Steps, Variant

# A copy moves a row in far less time than an empty bag takes, unless rows are long.
_LONG_ROW_BYTES = 256


def _goes_by_runs(problem: ScatterProblem) -> bool:
    if not problem.has_old or not is_sparse(problem.row_count, problem.entry_count):
        return False
    return problem.is_in_place or problem.slice_size * problem.dtype.itemsize < _LONG_ROW_BYTES


def _plan(
    sort: passes.Sort, problem: Problem, caps: DeviceCaps, knobs: Knobs, scratch: Arena
) -> Steps:
    if isinstance(problem, GroupingProblem):
        return grouped(sort, problem, caps, scratch)
    assert isinstance(problem, ScatterProblem)
    copies: list[Problem] = []
    has_updates, by_runs = problem.entry_count and problem.line_count, _goes_by_runs(problem)
    if by_runs or not problem.covers or not has_updates:
        copies, problem = problem.after_copy()
    if problem.has_old and not has_updates:
        return copies

    batches = problem.line_count // problem.slice_size
    entries, rows = problem.entry_count * batches, problem.row_count * batches
    word = dtypes.stored(ordinal_dtype(rows, entries))

    def buffer(name: str, length: int) -> Operand:
        return Operand(name, Role.BUFFER, scratch.add(length * word.size), word)

    order, keys = buffer("order", entries), buffer("keys", entries)
    offsets = None if by_runs else buffer("offsets", rows + 1)
    return [
        *copies,
        *grouped(sort, problem.grouping(order, keys, offsets), caps, scratch),
        problem.as_bags([order, keys, *filter(None, [offsets])], by_runs, problem.entry_count),
    ]


VARIANTS: tuple[Variant[Problem], ...] = (
    Variant(
        name="scatter_sorted_gpu",
        families=("scatter", "grouping"),
        device="gpu",
        unsupported=passes.needs_a_band,
        plan=functools.partial(_plan, passes.in_tiles),
    ),
    Variant(
        name="scatter_general",
        families=("scatter", "grouping"),
        rank=lambda *_: GENERAL,
        plan=functools.partial(_plan, passes.in_serial_parts),
    ),
)
