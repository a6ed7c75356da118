"""Leaves large results uncomputed when a batch runs before the function has returned.

In `d = x[:, None] - y; nearest = (d * d).sum(-1).argsort()`, the program still holds `d` when dpnp
needs the sums. It will most likely drop `d` unread, so only its statement is kept. Such a broadcast
result is *carried* into the next batch. The many locals of a long formula, which have been read and
are merely still named, are *parked* in a batch of their own, which may never run.

These statements read copies of the program's arrays, as raw memory may be written after any wait.
"""

from collections import Counter
from collections.abc import Container, Iterable
from functools import partial
from typing import NamedTuple

from syclprims._compiler.batch import Buffer, Liveness
from syclprims._compiler.rewrites import EXPANSION, snapshot
from syclprims._ir.statements import AnyStatement, Kind, Statement
from syclprims._ir.views import COUNTER, View

MOST_STORED = 8
"""So many named results are cheap to write out. The latest are the likeliest to be read again."""
_LEAST_DEFERRED_BYTES, _HUGE_BYTES = 128 << 10, 512 << 20
# Every later batch plans them again. The largest are chosen, and then the latest.
_MOST_CARRIED = 16
# For each parked result. With more, they are the locals of a loop's last turn.
_MOST_PARKED_STATEMENTS = 16
# A broadcast result has copies of all these, or a write to one would force it into memory.
_REACHABLE = {Liveness.EXTERNAL, Liveness.LIVE, Liveness.WANTED}


class Deferred(NamedTuple):
    """Statements that start another batch, with their buffers and scalars counted afresh.

    Attributes:
        buffers: The old number and the new layout of each.
        scalars: The old slot of each.
    """

    statements: tuple[AnyStatement, ...] = ()
    buffers: tuple[tuple[int, View], ...] = ()
    scalars: tuple[int, ...] = ()


def carry(statements: list[AnyStatement], buffers: list[Buffer], carried: set[int]) -> Deferred:
    """Defers broadcast results. `carried` are the buffers that an earlier batch deferred."""
    expanding = _expanding(statements, buffers, carried)
    live = [number for number in reversed(expanding) if buffers[number].liveness is Liveness.LIVE]
    chosen = sorted(live, key=lambda k: -buffers[k].layout.size)[:_MOST_CARRIED]
    return _deferred(_making(set(chosen), expanding), statements, buffers, carried, _REACHABLE)


def park(statements: list[AnyStatement], buffers: list[Buffer], carried: set[int]) -> Deferred:
    """Defers named results, if there are many and that saves most of their memory."""
    live = [k for k, each in enumerate(buffers) if each.liveness is Liveness.LIVE]
    if len(live) <= 2 * MOST_STORED:
        return Deferred()
    repeatable = _repeatable(statements, buffers)
    read = {view.buffer for statement in statements for view in statement.reads} - carried
    named = [k for k in repeatable if k in read and buffers[k].liveness is Liveness.LIVE]
    parked = set(named[:-MOST_STORED])
    unstored = parked | {k for k in repeatable if buffers[k].liveness is Liveness.DEAD}
    chosen = _making(parked, {k: each for k, each in repeatable.items() if k in unstored})
    inputs = {view for each in chosen for view in each.reads if view.buffer not in unstored}
    saved = sum([buffers[k].layout.nbytes for k in parked])
    kept = sum([view.footprint * view.dtype.itemsize for view in inputs])
    if len(chosen) > _MOST_PARKED_STATEMENTS * len(parked) or 2 * kept > saved:
        return Deferred()
    return _deferred(chosen, statements, buffers, carried, {Liveness.EXTERNAL})


def _making(needed: set[int], writers: dict[int, Statement]) -> list[Statement]:
    """Those of `writers` that the buffers depend on, in order."""
    needed, chosen = needed.copy(), []
    for buffer, statement in reversed(writers.items()):
        if buffer in needed:
            chosen.append(statement)
            needed.update(view.buffer for view in statement.reads)
    return chosen[::-1]


def _deferred(
    chosen: list[Statement],
    statements: list[AnyStatement],
    buffers: list[Buffer],
    carried: set[int],
    copied: Container[Liveness],
) -> Deferred:
    """Marks their targets as dead, and the other buffers that they read as wanted.

    It adds the copies of those that are `copied` to `statements`. They can come last, as nothing
    writes their sources later.
    """
    copies: dict[View, View] = {}
    targets = {each.target.buffer for each in chosen}

    def private(view: View, is_carried: bool) -> View:
        """What a carried statement reads of old memory is such a copy already."""
        if view.buffer == COUNTER or view.buffer in targets:
            return view
        buffer = buffers[view.buffer]
        if buffer.liveness not in copied or (is_carried and buffer.is_external):
            return view
        if view not in copies:
            copies[view], copying = snapshot(view, buffers)
            statements.append(copying)
        return copies[view]

    chosen = [x.with_views(partial(private, is_carried=x.target.buffer in carried)) for x in chosen]
    for number in {view.buffer for each in chosen for view in each.reads} - {COUNTER} | targets:
        if not buffers[number].is_external:
            liveness = Liveness.DEAD if number in targets else Liveness.WANTED
            buffers[number] = buffers[number]._replace(liveness=liveness)
    return renumbered(chosen, buffers)


def _sole_writers(statements: list[AnyStatement], buffers: list[Buffer]) -> dict[int, Statement]:
    """By time, those that make all of a large buffer which isn't wanted."""
    writes = Counter(view.buffer for statement in statements for view in statement.writes)
    return {
        time: each
        for time, each in enumerate(statements)
        if isinstance(each, Statement)
        and (buffer := buffers[each.target.buffer]).liveness in (Liveness.LIVE, Liveness.DEAD)
        and buffer.layout.nbytes >= _LEAST_DEFERRED_BYTES
        and writes[each.target.buffer] == 1
        and each.target.footprint == buffer.layout.size
    }


def _expanding(
    statements: list[AnyStatement], buffers: list[Buffer], carried: set[int]
) -> dict[int, Statement]:
    """The buffers that one statement makes from far smaller ones.

    `with_snapshots` has dealt with later writes to those. What is built on a carried statement
    isn't among them, since in a loop that would grow at each turn; unless it is huge.
    """
    made_from: dict[int, int] = {COUNTER: 0}
    found = {}
    if any(each.liveness is Liveness.LIVE for each in buffers):
        for statement in _sole_writers(statements, buffers).values():
            target, reads = statement.target, statement.reads
            size = max([made_from.get(view.buffer, view.footprint) for view in reads], default=0)
            may_grow = target.nbytes >= _HUGE_BYTES and len(carried) < _MOST_CARRIED
            if EXPANSION * size <= target.footprint and (
                may_grow or target.buffer in carried or carried.isdisjoint(x.buffer for x in reads)
            ):
                made_from[target.buffer], found[target.buffer] = size, statement
    return found


def _repeatable(statements: list[AnyStatement], buffers: list[Buffer]) -> dict[int, Statement]:
    """The buffers that one map or gather makes, from what nothing writes afterwards."""
    last_write = {view.buffer: time for time, x in enumerate(statements) for view in x.writes}
    return {
        each.target.buffer: each
        for time, each in _sole_writers(statements, buffers).items()
        if each.op.kind < Kind.REDUCE
        and all(last_write.get(view.buffer, -1) < time for view in each.reads)
    }


def renumbered(
    statements: Iterable[AnyStatement], buffers: list[Buffer], others: Iterable[int] = ()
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
