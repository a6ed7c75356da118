"""Puts bodies that can share a pass over memory into one kernel, and orders the kernels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from syclprims._compiler.bodies import (
    Across,
    Body,
    ExternBody,
    Store,
    Unbound,
    fits_a_kernel,
    has_whole_source,
    is_plain,
    is_plain_read,
    joined,
    reads_among,
)
from syclprims._compiler.reducing import MOST_REDUCTIONS, can_share_a_kernel
from syclprims._ir.overlaps import overlap
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.statements import Kind, reduced_axes
from syclprims._ir.views import View

# A body is tried against only this many of the latest kernels.
_MOST_CANDIDATES = 8


class Group:
    """The bodies of one kernel, in order, which have the same loops; or else one extern call.

    Attributes:
        reads: By buffer, each view that it reads, and whether that is a plain read.
        kinds: Those of its bodies that aren't maps.
        reductions: The axes that it reduces or pools. A valid group has one set of them at most.
    """

    def __init__(self, members: Iterable[Body | ExternBody]) -> None:
        self._members = list(members)
        self.bodies = [each for each in self._members if isinstance(each, Body)]
        self.extern = extern = None if self.bodies else self._members[0].extern  # type: ignore[union-attr]
        self.loops = () if extern else self.bodies[0].target.shape
        reads = [(x.view, is_plain_read(x)) for body in self.bodies for x in body.reads]
        self.reads: dict[int, list[tuple[View, bool]]] = defaultdict(list)
        for read in [(view, False) for view in extern.reads] if extern else reads:
            self.reads[read[0].buffer].append(read)
        self.writes: dict[int, list[View]] = defaultdict(list)
        for view in extern.writes if extern else [body.target for body in self.bodies]:
            self.writes[view.buffer].append(view)
        across = [body for body in self.bodies if body.kind is not Kind.MAP]
        self.kinds = [body.kind for body in across]
        self.reductions = sorted({reduced_axes(body.target) for body in across})

    def conflicts(self, other: "Group") -> Iterator[bool]:
        """For each element that one writes and the other uses: whether both do so at one step."""
        for first, second in ((self, other), (other, self)):
            for buffer in first.writes.keys() & (second.reads.keys() | second.writes.keys()):
                for target in first.writes[buffer]:
                    for view, is_plain_one in second.reads.get(buffer, ()):
                        if overlap(target, view):
                            yield is_plain_one and view == target
                    for view in second.writes.get(buffer, ()):
                        if overlap(target, view):
                            yield view == target

    def is_independent_of(self, other: "Group") -> bool:
        return next(self.conflicts(other), None) is None

    @property
    def times(self) -> set[int]:
        """Those of all the statements that it computes."""
        return {time for each in self._members for time in (each.time, *each.inlined)}

    @property
    def views(self) -> set[View]:
        return {view for body in self.bodies for view in _views_of(body)}

    def updates_in_place(self, nodes: list[Unbound]) -> bool:
        """Only a map may, as other kernels may visit an element twice."""
        views = [read.view for read in reads_among(nodes)]
        return any(overlap(view, to) for view in views for to in self.writes.get(view.buffer, ()))


class Grouping:
    """`groups` has a group for each kernel of a batch, in order."""

    def __init__(
        self, bodies: list[Body | ExternBody], results: set[int], caps: DeviceCaps
    ) -> None:
        self._results, self._caps = results, caps
        self._readers: dict[int, set[int]] = defaultdict(set)
        for body in bodies:
            for time in body.needs:
                self._readers[time].add(body.time)
        self.groups: list[Group] = []
        for body in bodies:
            if isinstance(body, ExternBody):
                self.groups.append(Group([body]))
            else:
                self._place(body)

    def nodes_of(self, group: Group) -> list[Unbound]:
        """A value is stored only if the program or another kernel will read it."""
        members = {body.time for body in group.bodies}

        def is_read_later(body: Body) -> bool:
            return body.time in self._results or not self._readers[body.time] <= members

        return joined(group.bodies, is_read_later)

    def _place(self, body: Body) -> None:
        groups, own, must_follow = self.groups, Group([body]), False
        for k in reversed(range(max(len(groups) - _MOST_CANDIDATES, 0), len(groups))):
            # Either the body moves up to the group, or the group moves down to the body.
            sinks = must_follow and all(map(groups[k].is_independent_of, groups[k + 1 :]))
            if (sinks or not must_follow) and not groups[k].extern:
                group = _with_epilogue(groups[k], body) or _with_sibling(groups[k], own, self._caps)
                if group and self._fits(group):
                    del groups[k]
                    groups.insert(len(groups) if sinks else k, group)
                    return
            must_follow = must_follow or not own.is_independent_of(groups[k])
        groups.append(own)

    def _fits(self, group: Group) -> bool:
        nodes = self.nodes_of(group)
        if Kind.POOL in group.kinds and sum([type(node) is Store for node in nodes]) > 1:
            return False
        return fits_a_kernel(nodes, len(group.loops))


def _with_sibling(group: Group, own: Group, caps: DeviceCaps) -> Group | None:
    """Adds a body that runs over the same loops, if one kernel would move fewer bytes than two."""
    (body,) = own.bodies
    if own.loops != group.loops or not any(overlap(a, b) for a in group.views for b in own.views):
        return None
    # A map would leave the reductions that read it to load it in other kernels.
    if len(group.kinds) == MOST_REDUCTIONS or not all(own.conflicts(group)):
        return None
    merged = Group([*group.bodies, body])
    if not merged.kinds:
        return merged
    nodes = joined(merged.bodies, lambda body: False)
    if merged.updates_in_place(nodes):
        return None
    if merged.kinds == [Kind.NORMALIZE]:
        norm = next(node for node in nodes if type(node) is Across)
        return merged if all(map(is_plain, nodes)) and has_whole_source(norm) else None
    if set(merged.kinds) != {Kind.REDUCE} or len(merged.reductions) > 1 or () in merged.reductions:
        return None
    if any(overlap(target, view) for target in _finished(group) for view in own.views):
        return None
    reduction = next(each for each in merged.bodies if each.kind is Kind.REDUCE)
    steps = body.target.size // reduction.target.footprint
    return merged if can_share_a_kernel(nodes, steps, caps) else None


def _views_of(body: Body) -> list[View]:
    return [body.target, *(read.view for read in body.reads)]


def _finished(group: Group) -> set[View]:
    """What is known only in its epilogue."""
    return {each.target for each in group.bodies if each.is_epilogue or each.kind is not Kind.MAP}


def _with_epilogue(group: Group, body: Body) -> Group | None:
    """Adds a map of the results of the group's reductions, bag or scan, such as their root."""
    if not group.kinds or Kind.NORMALIZE in group.kinds or body.kind is not Kind.MAP:
        return None
    (reduced,) = group.reductions
    kept = [axis for axis in range(len(group.loops)) if axis not in reduced]
    if body.target.shape != tuple([group.loops[axis] for axis in kept]):
        return None
    if not all(map(is_plain, body.nodes)):
        return None
    body = body.as_epilogue(lambda view: view.with_new_axes(reduced).broadcast_to(group.loops))
    at_hand, reads = _finished(group), {read.view for read in body.reads}
    others, written = reads - at_hand, [each.target for each in group.bodies]
    if others == reads or any(overlap(view, target) for view in others for target in written):
        return None
    used = others | group.views - at_hand.intersection([body.target])
    if any(overlap(body.target, view) for view in used):
        return None
    return Group([*group.bodies, body])
