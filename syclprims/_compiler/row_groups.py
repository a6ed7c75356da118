"""Joins reductions along some axes with the map that uses their results, as in a softmax.

The kernel then holds each row in registers or in the cache, and reads it from memory once.
"""

from collections.abc import Container

from syclprims._compiler.bodies import Across, Store, Unbound, fits_a_kernel, is_plain, widest_read
from syclprims._compiler.grouping import Group, Grouping
from syclprims._compiler.rows import rowwise_problem
from syclprims._ir.normalizing import ROW_PASSES
from syclprims._ir.problems import Problem
from syclprims._ir.reducers import SQUARING_MODES
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.statements import Kind
from syclprims.selector import best_for

# The selector's other choices end in a reduction and a map again.
_HOLDING_KERNELS = ("rowwise_rows_cpu", "rowwise_columns_cpu", "rowwise_held_gpu")
_MOST_PASSES = 4
_MOST_PASSED = 8


def with_rows_joined(grouping: Grouping, caps: DeviceCaps) -> list[tuple[Group, Problem | None]]:
    """Its groups. Each set of them that makes one kernel is joined, and comes with its problem."""
    done: list[Group] = []
    problems: dict[Group, Problem] = {}
    for group in grouping.groups:
        for end in [] if group.kinds else _places_for(group, done, caps):
            if parts := _reductions_for(group, done[:end], problems):
                whole = Group([body for part in (*parts, group) for body in part.bodies])
                if problem := _as_one_kernel(whole, grouping.nodes_of(whole), caps):
                    done[:end] = [*(each for each in done[:end] if each not in parts), whole]
                    problems[whole] = problem
                    break
        else:
            done.append(group)
    return [(group, problems.get(group)) for group in done]


def _places_for(last: Group, earlier: list[Group], caps: DeviceCaps) -> list[int]:
    """Its own, and on a GPU the first that it can move up to, past other readers of statistics."""
    end = len(earlier)
    highest = max(0, end - _MOST_PASSED) if caps.is_gpu else end
    while end > highest and last.is_independent_of(earlier[end - 1]):
        end -= 1
    return sorted({len(earlier), end}, reverse=True)


def _reductions_for(last: Group, earlier: list[Group], taken: Container[Group]) -> list[Group]:
    """The reductions over the same loops that `last` depends on, and that can move down to it."""
    parts: list[Group] = []
    passed: list[Group] = []
    needs = {time for body in last.bodies for time in body.needs}
    for group in reversed(earlier):
        if not needs:
            break
        times = {body.time for body in group.bodies}
        if (
            needs & times
            and set(group.kinds) == {Kind.REDUCE}
            and group.reductions == (parts[0] if parts else group).reductions
            and group.loops == last.loops
            and group not in taken
            and all(map(group.is_independent_of, passed))
            and all(all(group.conflicts(later)) for later in (*parts, last))
        ):
            parts.insert(0, group)
            needs.update(time for body in group.bodies for time in body.needs)
        else:
            passed.append(group)
        needs -= times
    return parts


def _as_one_kernel(whole: Group, nodes: list[Unbound], caps: DeviceCaps) -> Problem | None:
    # A statistic is stored at every step of its row. That is cheap only on a GPU.
    statistics = [node for node in nodes if type(node) is Store and 0 in node.view.strides]
    nodes = [node for node in nodes if node not in statistics]
    if (statistics and not caps.is_gpu) or Store not in map(type, nodes):
        return None
    nodes += statistics  # the first store is the target
    if whole.updates_in_place(nodes) or not _suits(nodes):
        return None
    if not fits_a_kernel(nodes, len(whole.loops)):
        return None
    problem = rowwise_problem(nodes, caps)
    holds = problem.passes.holds_all and best_for(problem, caps).name in _HOLDING_KERNELS
    return problem if holds else None


def _suits(nodes: list[Unbound]) -> bool:
    """Whether it has only plain reads, and statistics of one precision."""
    reductions, source = [node for node in nodes if type(node) is Across], widest_read(nodes)
    ops = [node.subject[0] for node in reductions]
    return (
        all(map(is_plain, nodes))
        and source is not None
        and 0 not in source.view.strides
        and all(x.dtype.kind == "f" and x.dtype == x.children[0].dtype for x in reductions)
        and len({max(node.dtype.itemsize, 4) for node in reductions}) == 1
        and sum([ROW_PASSES.get(op.name, _MOST_PASSES + 1) for op in ops]) <= _MOST_PASSES
        and sum([op.name in SQUARING_MODES for op in ops]) <= 1  # a row has one scale
    )
