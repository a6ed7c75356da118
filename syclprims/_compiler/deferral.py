"""Leaves a large broadcast result uncomputed when a batch runs before the function has returned.

In `d = x[:, None] - y; nearest = (d * d).sum(-1).argsort()`, the program still holds `d` when dpnp
needs the sums. It will most likely drop `d` unread, so only its statement is kept.

That statement reads copies of the program's arrays, as raw memory may be written after any wait.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from syclprims._compiler.batch import Buffer, Liveness
from syclprims._compiler.rewrites import EXPANSION, snapshot
from syclprims._ir.statements import AnyStatement, Extern, Statement
from syclprims._ir.views import COUNTER, View

_LEAST_DEFERRED_BYTES = 128 << 10
# Every later batch plans them again. The largest are chosen, and then the latest.
_MOST_DEFERRED = 16


class Deferred(NamedTuple):
    """Statements that start the next batch, with their buffers and scalars counted afresh.

    Attributes:
        buffers: The old number and the new layout of each.
        scalars: The old slot of each.
    """

    statements: tuple[AnyStatement, ...]
    buffers: tuple[tuple[int, View], ...]
    scalars: tuple[int, ...]


def defer(statements: list[AnyStatement], buffers: list[Buffer], carried: set[int]) -> Deferred:
    """Marks the deferred buffers as dead, and those that they are made from as wanted.

    It adds the copies to `statements`. `carried` are the buffers that an earlier batch deferred.
    """
    expanding = _expanding(statements, buffers, carried)
    live = [number for number in reversed(expanding) if buffers[number].liveness is Liveness.LIVE]
    needed = set(sorted(live, key=lambda k: -buffers[k].layout.size)[:_MOST_DEFERRED])
    chosen: list[AnyStatement] = []
    copies: dict[View, View] = {}

    def private(view: View) -> View:
        if view.buffer == COUNTER or not buffers[view.buffer].is_external:
            return view
        if view not in copies:  # it can come last, as `with_snapshots` has dealt with later writes
            copies[view], copying = snapshot(view, buffers)
            statements.append(copying)
        return copies[view]

    for statement in reversed(expanding.values()):
        if statement.target.buffer in needed:
            if statement.target.buffer not in carried:
                statement = statement.with_views(private)
            chosen.append(statement)
            needed.update(view.buffer for view in statement.reads)
    for number in needed - {COUNTER}:
        if not buffers[number].is_external:
            liveness = Liveness.DEAD if number in expanding else Liveness.WANTED
            buffers[number] = buffers[number]._replace(liveness=liveness)
    return renumbered(chosen[::-1], buffers)


def _expanding(
    statements: list[AnyStatement], buffers: list[Buffer], carried: set[int]
) -> dict[int, Statement]:
    """The buffers that one statement makes from far smaller ones.

    What is built on a carried statement isn't among them. In a loop, that would grow at each turn.
    """
    writes = Counter(view.buffer for statement in statements for view in statement.writes)
    made_from: dict[int, int] = {COUNTER: 0}
    found = {}
    for statement in statements:
        if isinstance(statement, Extern):
            continue
        target, reads = statement.target, statement.reads
        layout, liveness, *_ = buffers[target.buffer]
        size = max([made_from.get(view.buffer, view.footprint) for view in reads], default=0)
        if (
            liveness in (Liveness.LIVE, Liveness.DEAD)
            and writes[target.buffer] == 1
            and EXPANSION * size <= target.footprint == layout.size
            and layout.nbytes >= _LEAST_DEFERRED_BYTES
            and (target.buffer in carried or carried.isdisjoint(view.buffer for view in reads))
        ):
            made_from[target.buffer], found[target.buffer] = size, statement
    return found


def renumbered(
    statements: list[AnyStatement], buffers: list[Buffer], others: Iterable[int] = ()
) -> Deferred:
    """`others` are buffers to take along although no statement has them."""
    numbers = {old: new for new, old in enumerate(others)}
    slots: dict[int, int] = {}

    def moved(view: View) -> View:
        if view.buffer == COUNTER:
            return view
        return view._replace(buffer=numbers.setdefault(view.buffer, len(numbers)))

    def next_slot(slot: int) -> int:
        return slots.setdefault(slot, len(slots))

    new = [statement.with_views(moved).with_slots(next_slot) for statement in statements]
    layouts = [(old, moved(buffers[old].layout)) for old in list(numbers)]
    return Deferred(tuple(new), tuple(layouts), tuple(slots))
