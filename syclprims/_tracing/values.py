"""Tells whether two arrays of a tape are sure to hold the same values, as `x > 0` twice does."""

from collections.abc import Sequence
from typing import NamedTuple

from syclprims._ir.bytecode import SCALARS
from syclprims._ir.dtypes import SCALAR_BYTES
from syclprims._tracing.layouts import ArrayLayout
from syclprims._tracing.placeholders import Pending
from syclprims._tracing.steps import Step, read_row
from syclprims._tracing.tape import Tape

_MOST_STEPS_BACK = 4


class Reading(NamedTuple):
    """What is at an address of the tape with this `token`, once it has `time` rows."""

    token: object
    layout: ArrayLayout
    time: int
    buffer: int
    offset: int


def reading_of(tape: Tape, pending: Pending) -> Reading:
    return Reading(tape.token, pending.layout, len(tape.rows), pending.buffer, pending.offset)


def are_equal(tape: Tape, first: Reading, second: Reading) -> bool:
    if first is second:
        return True
    is_alike = first.token is second.token is tape.token and first.layout is second.layout
    return is_alike and _are_equal(tape, first[2:], second[2:], _MOST_STEPS_BACK)


def _are_equal(tape: Tape, first: tuple[int, ...], second: tuple[int, ...], depth: int) -> bool:
    """Each is a time, a buffer and an offset."""
    (early, buffer, offset), (late, other, other_offset) = sorted([first, second])
    if buffer == SCALARS:
        return bool(
            tape.scalars[offset // SCALAR_BYTES] == tape.scalars[other_offset // SCALAR_BYTES]
        )
    if offset != other_offset:
        return False
    # What is recorded for a replay must not depend on how its arrays were made.
    horizon = max([watch.first_row(tape) for watch in tape.owner.watches], default=0)
    late, step, addresses = _last_write(tape, other, early if buffer == other else horizon, late)
    if step is None:
        return buffer == other
    if not (depth and step.made and step.statements):
        return False
    early, earlier_step, earlier = _last_write(tape, buffer, horizon, early)
    if step is not earlier_step:
        return False
    for k in range(2, len(addresses), 2):
        sources = (early, *earlier[k : k + 2]), (late, *addresses[k : k + 2])
        if not _are_equal(tape, *sources, depth - 1):
            return False
    return True


def _last_write(
    tape: Tape, buffer: int, start: int, stop: int
) -> tuple[int, Step | None, Sequence[int]]:
    """The time, the step and the addresses of the last of some rows to write a buffer."""
    for time in range(stop - 1, start - 1, -1):
        step, addresses = read_row(tape.steps, tape.rows[time])
        for number in step.written:
            if addresses[2 * number] == buffer:
                return time, step, addresses
    return 0, None, ()
