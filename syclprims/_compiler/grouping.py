"""Puts bodies that can share a pass over memory into one kernel, and orders the kernels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from syclprims._compiler.bodies import (
    INSIDE,
    LOAD,
    Body,
    Instruction,
    fits_a_kernel,
    joined,
    reads_memory,
)
from syclprims._compiler.reducing import can_share_a_kernel
from syclprims._compiler.statements import Kind, reduced_axes
from syclprims._compiler.views import View, overlap
from syclprims._ir.specs import DeviceCaps, Shape

# A body is tried against only this many of the latest kernels.
_MOST_CANDIDATES = 8


class Group:
    """The bodies of one kernel, in order. They have the same loops."""

    def __init__(self, bodies: Iterable[Body]) -> None:
        self.bodies = list(bodies)
        self.loops: Shape = self.bodies[0].target.shape
        self.reads: dict[int, list[Instruction]] = defaultdict(list)
        self.writes: dict[int, list[View]] = defaultdict(list)
        for body in self.bodies:
            self.writes[body.target.buffer].append(body.target)
            for read in body.reads:
                self.reads[read.subject.view.buffer].append(read)
        reductions = {reduced_axes(body.target) for body in self.bodies if body.reduces}
        self.reductions = sorted(reductions)
        """The axes that it reduces. A valid group has one set of them at most."""

    def conflicts(self, other: "Group") -> Iterator[bool]:
        """For each element that one writes and the other uses: whether both do so at one step."""
        for first, second in ((self, other), (other, self)):
            for buffer in first.writes.keys() & (second.reads.keys() | second.writes.keys()):
                for target in first.writes[buffer]:
                    for read in second.reads.get(buffer, ()):
                        if overlap(target, read.subject.view):
                            yield read.is_plain_load and read.subject.view == target
                    for view in second.writes.get(buffer, ()):
                        if overlap(target, view):
                            yield view == target

    def is_independent_of(self, other: "Group") -> bool:
        return next(self.conflicts(other), None) is None

    def shares_memory_with(self, other: "Group") -> bool:
        """Whether one kernel would move fewer bytes than two."""
        views, others = ({v for body in g.bodies for v in _views_of(body)} for g in (self, other))
        return any(overlap(view, another) for view in views for another in others)

    def updates_in_place(self, instructions: list[Instruction]) -> bool:
        """Such a kernel can't reduce, as those kernels may visit an element twice."""
        views = [each.subject.view for each in instructions if reads_memory(each)]
        return any(overlap(view, to) for view in views for to in self.writes.get(view.buffer, ()))


def groups_of(
    bodies: list[Body], results: set[int], readers: dict[int, set[int]], caps: DeviceCaps
) -> list[Group]:
    groups: list[Group] = []
    for body in bodies:
        own = Group([body])
        window = range(max(len(groups) - _MOST_CANDIDATES, 0), len(groups))
        must_follow = False
        for k in reversed(window):
            # Either the body moves up to the group, or the group moves down to the body.
            sinks = must_follow and all(map(groups[k].is_independent_of, groups[k + 1 :]))
            if sinks or not must_follow:
                group = _with_epilogue(groups[k], body) or _with_sibling(groups[k], own, caps)
                if group and _fits(group, results, readers):
                    del groups[k]
                    groups.insert(len(groups) if sinks else k, group)
                    break
            must_follow = must_follow or not own.is_independent_of(groups[k])
        else:
            groups.append(own)
    return groups


def readers_of(bodies: Iterable[Body]) -> dict[int, set[int]]:
    readers = defaultdict(set)
    for body in bodies:
        for time in body.needs:
            readers[time].add(body.time)
    return readers


def kernel_of(group: Group, results: set[int], readers: dict[int, set[int]]) -> list[Instruction]:
    """A value is stored only if the program or another kernel will read it."""
    members = {body.time for body in group.bodies}

    def is_read_later(body: Body) -> bool:
        return body.time in results or not readers[body.time] <= members

    return joined(group.bodies, is_read_later)


def _fits(group: Group, results: set[int], readers: dict[int, set[int]]) -> bool:
    return fits_a_kernel(kernel_of(group, results, readers), len(group.loops))


def _with_sibling(group: Group, own: Group, caps: DeviceCaps) -> Group | None:
    """Adds a body that runs over the same loops."""
    (body,) = own.bodies
    if own.loops != group.loops or not own.shares_memory_with(group):
        return None
    if not all(own.conflicts(group)):
        return None
    merged = Group([*group.bodies, body])
    if not merged.reductions:
        return merged
    unfinished = [each.target for each in group.bodies if each.is_per_row]
    if any(overlap(target, view) for target in unfinished for view in _views_of(body)):
        return None
    instructions = joined(merged.bodies, lambda body: False)
    if len(merged.reductions) > 1 or merged.updates_in_place(instructions):
        return None
    steps = (
        body.target.size // next(each for each in merged.bodies if each.reduces).target.footprint
    )
    return merged if can_share_a_kernel(instructions, steps, caps) else None


def _views_of(body: Body) -> list[View]:
    return [body.target, *(read.subject.view for read in body.reads)]


def _with_epilogue(group: Group, body: Body) -> Group | None:
    """Adds a body that only works on the results of the group's reductions, such as their root."""
    if not group.reductions or body.reduces:
        return None
    (reduced,) = group.reductions
    kept = [axis for axis in range(len(group.loops)) if axis not in reduced]
    if body.target.shape != tuple([group.loops[axis] for axis in kept]):
        return None
    for each in body.instructions:
        if each.op is INSIDE or each.op.kind is Kind.GATHER:
            return None
    axes = [kept.index(axis) if axis in kept else None for axis in range(len(group.loops))]
    body = body.with_views(lambda view: view.with_axes(axes).broadcast_to(group.loops))
    at_hand = {each.target for each in group.bodies if each.is_per_row}
    loads = {each.subject.view for each in body.instructions if each.op is LOAD}
    if not (loads and loads <= at_hand):
        return None
    used = {view for each in group.bodies for view in _views_of(each)}
    if any(overlap(body.target, view) for view in used - at_hand.intersection([body.target])):
        return None
    return Group([*group.bodies, body._replace(is_per_row=True)])
