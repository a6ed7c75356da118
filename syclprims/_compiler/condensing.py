"""Leaves in a batch only what its plan depends on, so that the plan serves as offsets move.

Each region of an old array that is apart from the others becomes a buffer of its own, which starts
where the region does. In `a[i] += a[k]` the two rows then have the same views for every `i` and
`k`, until they touch. No plan is ever patched: whatever it may rely on is still in its key.
"""

import bisect
from collections import defaultdict
from typing import Any, NamedTuple

from syclprims._compiler import diversion
from syclprims._compiler.batch import Batch, Buffer, Liveness
from syclprims._ir.overlaps import bounds
from syclprims._ir.specs import MAX_ALIGNMENT, DeviceCaps
from syclprims._ir.statements import AnyStatement, Extern
from syclprims._ir.views import COUNTER, View


class Condensed(NamedTuple):
    """A batch, with where its buffers and scalars are in the one that it was made from.

    Attributes:
        origins: For each buffer, the old one and the bytes from its element 0 to the new one's.
        scalars: The old slot of each, or else its value.
        spans: For each statement, the times of the old ones that it stands for.
    """

    batch: Batch
    origins: tuple[tuple[int, int], ...]
    scalars: tuple[int | bytes, ...]
    spans: list[range]


class _Region(NamedTuple):
    """It reaches from the offset `low`, and its element 0 is the old buffer's `start`."""

    low: int
    start: int
    alignment: int


def condensed(batch: Batch, caps: DeviceCaps) -> Condensed:
    old_statements, old_buffers, *_ = batch
    runs = diversion.diverted_runs(batch, caps)
    regions = _regions(batch, runs)
    numbers: dict[tuple[int, int], int] = {}
    buffers: list[Buffer] = []
    origins: list[tuple[int, int]] = []
    slots: dict[int, int] = {}

    def rebased(view: View) -> View:
        found = regions.get(view.buffer)
        return View(*view[:4], view.offset - found[0].start) if found else view

    def moved(view: View) -> View:
        old, dtype, shape, strides, offset, alignment = view
        if old == COUNTER:
            return view
        low = start = 0
        if found := regions.get(old):
            k = bisect.bisect(found, (bounds(view)[0] + 1,)) - 1 if len(found) > 1 else 0
            low, start, alignment = found[k]
        if (number := numbers.get((old, low))) is None:
            number = numbers[old, low] = len(buffers)
            origins.append((old, start * dtype.itemsize))
            layout, liveness, is_large = old_buffers[old]
            buffers.append(Buffer(View(number, *layout[1:5], alignment), liveness, is_large))
        return View(number, dtype, shape, strides, offset - start, alignment)

    def next_slot(slot: int) -> int:
        return slots.setdefault(slot, len(slots))

    def at_its_start(view: View) -> View:
        start = regions[view.buffer][0].start if view.buffer in regions else 0
        return moved(View(*view[:4], start, old_buffers[view.buffer].layout.alignment))

    statements: list[AnyStatement] = []
    spans: list[range] = []
    calls: dict[int, bytes] = {}
    private, time = diversion.private_buffers(batch, runs) if runs else set(), 0
    for run in [*runs, range(len(old_statements), 0)]:
        for k in range(time, run.start):
            statements.append(old_statements[k].with_views(moved).with_slots(next_slot))
            spans.append(range(k, k + 1))
        if run:
            small: list[Any] = [old_statements[k].with_views(rebased) for k in run]
            extern, code = diversion.as_extern(small, private, (~len(calls), ~len(calls) - 1))
            calls.update(zip(extern.scalars, code, strict=False))
            statements.append(extern.with_views(at_its_start).with_slots(next_slot))
            spans.append(run)
        time = run.stop
    for buffer in old_buffers:
        if buffer.liveness in (Liveness.LIVE, Liveness.WANTED):
            moved(buffer.layout)
    scalars = tuple([calls.get(slot, slot) for slot in slots])
    return Condensed(
        batch._replace(statements=tuple(statements), buffers=tuple(buffers)),
        tuple(origins),
        scalars,
        spans,
    )


def _regions(batch: Batch, runs: list[range]) -> dict[int, list[_Region]]:
    """Those of each old buffer that a compiled statement uses. One that an extern uses is whole."""
    statements, buffers, *_ = batch
    diverted = {time for run in runs for time in run}
    whole = {buffer for run in runs for buffer in diversion.buffers_in(statements, run)}
    spans = defaultdict[int, set[tuple[int, int]]](set)
    for time, statement in enumerate(statements):
        if time in diverted:
            continue
        if isinstance(statement, Extern):
            views = [view for view in statement.arrays if view]
            whole.update([view.buffer for view in views])
        else:
            views = [statement.target, *statement.reads]
        for view in views:
            if view.buffer != COUNTER and buffers[view.buffer].is_external:
                spans[view.buffer].add(bounds(view))

    regions = {}
    for buffer, found in spans.items():
        joined: list[list[int]] = []
        for low, high in sorted(found):
            if joined and (low <= joined[-1][1] + 1 or buffer in whole):
                joined[-1][1] = max(joined[-1][1], high)
            else:
                joined.append([low, high])
        regions[buffer] = [_region(buffers[buffer].layout, *span) for span in joined]
    return regions


def _region(layout: View, low: int, high: int) -> _Region:
    """It keeps its buffer's alignment, unless it is too short for that to matter."""
    size = layout.dtype.itemsize
    if (high - low + 1) * size < MAX_ALIGNMENT:
        return _Region(low, low, size)
    return _Region(low, low - low % (layout.alignment // size), layout.alignment)
