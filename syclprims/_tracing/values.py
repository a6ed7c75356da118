"""Tells whether two arrays of a tape are sure to hold the same values, as `x > 0` twice does."""

from typing import NamedTuple

from syclprims._ir.bytecode import SCALARS
from syclprims._ir.dtypes import SCALAR_BYTES
from syclprims._tracing.layouts import Layout
from syclprims._tracing.placeholders import Pending
from syclprims._tracing.steps import Step, read_row
from syclprims._tracing.tape import Tape

_MOST_STEPS_BACK = 4


class Value(NamedTuple):
    """What is at an address of the tape with this `token`, once it has `time` rows."""

    token: object
    layout: Layout
    time: int
    address: tuple[int, int]


def value_of(tape: Tape, pending: Pending) -> Value:
    return Value(tape.token, pending.layout, len(tape.rows), (pending.buffer, pending.offset))


def are_equal(tape: Tape, first: Value, second: Value) -> bool:
    if first is second:
        return True
    is_alike = first.token is second.token is tape.token and first.layout is second.layout
    return is_alike and _are_equal(tape, first[2:], second[2:], _MOST_STEPS_BACK)


def _are_equal(tape: Tape, first: tuple, second: tuple, depth: int) -> bool:  # type: ignore[type-arg]
    """Each is a time and an address."""
    (early, (buffer, offset)), (late, (other, other_offset)) = sorted([first, second])
    if SCALARS in (buffer, other):
        return tape.scalars[offset // SCALAR_BYTES] == tape.scalars[other_offset // SCALAR_BYTES]
    if offset != other_offset:
        return False
    if (writer := _last_write(tape, other, range(early if buffer == other else 0, late))) is None:
        return buffer == other
    time, step, addresses = writer
    if not (depth and step.made and step.statements):
        return False
    other_time, other_step, others = _last_write(tape, buffer, range(early)) or (0, None, [])
    return step is other_step and all(
        _are_equal(tape, (time, own), (other_time, theirs), depth - 1)
        for own, theirs in zip(addresses[1:], others[1:], strict=True)
    )


def _last_write(
    tape: Tape, buffer: int, times: range
) -> tuple[int, Step, list[tuple[int, int]]] | None:
    for time in reversed(times):
        step, addresses = read_row(tape.steps.by_number, tape.rows[time])
        for number in step.written:
            if addresses[number][0] == buffer:
                return time, step, addresses
    return None
