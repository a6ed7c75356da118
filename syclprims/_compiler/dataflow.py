"""Which statement wrote what another reads. A statement's time is its place in the list."""

import bisect
from collections import defaultdict
from collections.abc import Iterator

from syclprims._compiler.statements import Buffer, Kind, Liveness, Statement
from syclprims._compiler.views import Placement, View, bounds, overlap, place

_MOST_LATER_WRITES = 32


def _spans(outer: View, inner: View) -> bool:
    (low, high), (inner_low, inner_high) = bounds(outer), bounds(inner)
    return low <= inner_low and inner_high <= high


class Dataflow:
    """`results` are the statements whose writes can be seen after the batch."""

    def __init__(self, statements: list[Statement], buffers: list[Buffer]) -> None:
        self.statements, self.buffers = statements, buffers
        self._writes: dict[int, list[int]] = defaultdict(list)
        for time, statement in enumerate(statements):
            self._writes[statement.target.buffer].append(time)
        self.results = {
            time
            for time, (_, target, _) in enumerate(statements)
            if buffers[target.buffer].liveness is not Liveness.DEAD
            and not self._is_overwritten(time)
        }

    def _is_overwritten(self, time: int) -> bool:
        """It looks only at the next few writes, so that a stack of many arrays stays linear."""
        target = self.statements[time].target
        times = self._writes[target.buffer]
        start = bisect.bisect_right(times, time)
        return any(
            self._covers(later, target)
            for later in times[start : start + _MOST_LATER_WRITES]
            if _spans(self.statements[later].target, target)
        )

    def writes_between(self, view: View, after: int, before: int) -> Iterator[int]:
        """The statements that write an element of `view`, latest first."""
        times = self._writes[view.buffer]
        between = times[bisect.bisect_right(times, after) : bisect.bisect_left(times, before)]
        return (time for time in reversed(between) if overlap(view, self.statements[time].target))

    def writers(self, view: View, time: int) -> list[int]:
        """The statements whose values a read of `view` at `time` may see, latest first."""
        found = []
        for earlier in self.writes_between(view, -1, time):
            found.append(earlier)
            if self._covers(earlier, view):
                break
        return found

    def producer(self, view: View, time: int) -> int | None:
        """The statement that could be computed in place of the read, if there is one."""
        latest = next(self.writes_between(view, -1, time), None)
        if latest is None or self.statements[latest].op.kind is Kind.REDUCE:
            return None
        return latest if self._covers(latest, view) else None

    def _covers(self, time: int, view: View) -> bool:
        target = self.statements[time].target
        layout, liveness, *_ = self.buffers[target.buffer]
        if target == view or (
            liveness is not Liveness.EXTERNAL and target.footprint == layout.size
        ):
            return True
        return isinstance(place(view, target), Placement)
