"""Which statement wrote what another reads. A statement's time is its place in the list."""

import bisect
from collections import defaultdict
from collections.abc import Iterator

from syclprims._compiler.batch import Buffer, Liveness
from syclprims._ir.overlaps import Placement, bounds, overlap, place
from syclprims._ir.statements import COPY, AnyStatement, Extern, Kind, Statement
from syclprims._ir.views import View

_MOST_LATER_WRITES = 32


def _spans(outer: View, inner: View) -> bool:
    (low, high), (inner_low, inner_high) = bounds(outer), bounds(inner)
    return low <= inner_low and inner_high <= high


class Dataflow:
    """`results` are the extern calls, and the statements whose writes can be seen afterwards."""

    def __init__(self, statements: list[AnyStatement], buffers: list[Buffer]) -> None:
        self.statements, self._buffers = statements, buffers
        self._writes: dict[int, list[int]] = defaultdict(list)
        self._targets: dict[tuple[int, int], View] = {}
        for time, statement in enumerate(statements):
            for target in statement.writes:
                self._writes[target.buffer].append(time)
                self._targets[time, target.buffer] = target
        self.results = {
            time
            for time, each in enumerate(statements)
            if isinstance(each, Extern) or self._is_seen(time, each.target)
        }

    def _is_seen(self, time: int, target: View) -> bool:
        """It looks only at the next few writes, so that a stack of many arrays stays linear."""
        times = self._writes[target.buffer]
        start = bisect.bisect_right(times, time)
        return self._buffers[target.buffer].liveness is not Liveness.DEAD and not any(
            self._covers(later, target)
            for later in times[start : start + _MOST_LATER_WRITES]
            if _spans(self._targets[later, target.buffer], target)
        )

    def is_copy(self, time: int) -> bool:
        return isinstance(statement := self.statements[time], Statement) and statement.op == COPY

    def writes_between(self, view: View, after: int, before: int) -> Iterator[int]:
        """The statements that write an element of `view`, latest first."""
        times = self._writes[view.buffer]
        between = times[bisect.bisect_right(times, after) : bisect.bisect_left(times, before)]
        return (x for x in reversed(between) if overlap(view, self._targets[x, view.buffer]))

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
        if (latest := next(self.writes_between(view, -1, time), None)) is None:
            return None
        statement = self.statements[latest]
        is_pointwise = isinstance(statement, Statement) and statement.op.kind < Kind.REDUCE
        return latest if is_pointwise and self._covers(latest, view) else None

    def _covers(self, time: int, view: View) -> bool:
        """An extern call counts as doing so, since it also reads what it may leave alone."""
        target, buffer = self._targets[time, view.buffer], self._buffers[view.buffer]
        if target == view or isinstance(self.statements[time], Extern):
            return True
        if not buffer.is_external and target.footprint == buffer.layout.size:
            return True
        return isinstance(place(view, target), Placement)
