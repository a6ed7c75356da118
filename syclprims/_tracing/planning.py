"""Finds the plan of a tape that has statements to compile, by the cheapest of four ways.

1. The very same rows were planned before.
2. A template was traced from rows that differ only in their sizes and offsets.
3. Condensed, its batch is one that was planned before.
4. It is partitioned and built.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from syclprims._compiler.batch import Liveness
from syclprims._dispatch.batches import BuiltBatch, LinkedBatch, built_batch, linked_batch
from syclprims._dispatch.executable import Executable
from syclprims._dispatch.plan_cache import plans, remembered
from syclprims._dispatch.templates import Family, pattern_of
from syclprims._ir.bytecode import SCALARS
from syclprims._runtime.backend import Queue
from syclprims._runtime.monitors import Activity, probed
from syclprims._tracing.listings import Listing, calls_of, listed, signature
from syclprims._tracing.tape import Sealed, StepCall

# What a plan takes for each of its statements, roughly.
_BYTES_OF_A_STATEMENT = 1024


@probed(Activity.PLANNING)
def planned(
    queue: Queue, sealed: Sealed, held: Mapping[int, Liveness], carried: int, may_park: bool
) -> tuple[Listing, BuiltBatch]:
    """`held` is by the tape's buffers."""
    setting = queue.target, tuple(map(signature, sealed.storages)), carried, may_park, *held.items()
    rows = b"".join(sealed.rows)
    if found := plans.get(key := (rows, tuple(sealed.steps), setting)):
        return found  # type: ignore[no-any-return]

    def listing_of(calls: list[StepCall]) -> Listing:
        listing = listed(calls, sealed.storages, carried, may_park)
        liveness = {listing.latest[k]: held[k] for k in held if k in listing.latest}
        return listing.with_liveness(liveness).condensed(queue.caps)

    def linked_for(numbers: list[Any]) -> tuple[Listing, LinkedBatch]:
        listing = listing_of(_resized(calls, numbers))
        return listing, linked_batch(listing.batch, queue)[0]

    form, numbers = _form_of(calls := calls_of(sealed))
    pattern, inputs = pattern_of(numbers)
    family: Family | None = None
    if inputs:
        family_key = Family, form, pattern, setting
        family = plans.get(family_key) or remembered(family_key, Family(), len(calls))
    if family and (found := family.recall(inputs)):
        listing, linked = found
        built = BuiltBatch(Executable(queue, linked.built), linked, None)
    else:
        built = built_batch((listing := listing_of(calls)).batch, queue)
        if family:
            family.learn(pattern, inputs, linked_for, (listing, built.linked))
    weight = len(listing.batch.statements) + len(sealed.steps) + len(rows) // _BYTES_OF_A_STATEMENT
    return remembered(key, (listing, built), weight)  # type: ignore[no-any-return]


def _form_of(calls: Sequence[StepCall]) -> tuple[tuple[Any, ...], list[int]]:
    """All of them but their sizes and offsets, and then those."""
    form: list[Any] = []
    numbers: list[int] = []
    for step, addresses in calls:
        form.append(step.form)
        numbers += step.numbers
        for k in range(0, len(addresses), 2):
            form.append(addresses[k])
            (form if addresses[k] == SCALARS else numbers).append(addresses[k + 1])
    return tuple(form), numbers


def _resized(calls: Sequence[StepCall], numbers: Sequence[Any]) -> list[StepCall]:
    """The inverse of `_form_of`."""
    unused, resized = iter(numbers), []
    for step, addresses in calls:
        step, moved = step.resized(unused), list(addresses)
        for k in range(0, len(moved), 2):
            moved[k + 1] = moved[k + 1] if moved[k] == SCALARS else next(unused)
        resized.append(StepCall(step, moved))
    return resized
