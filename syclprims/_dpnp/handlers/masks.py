"""Records `x[mask]` without counting the mask, so that `z[inside] = z[inside] ** 2` is a `where`.

Elementwise functions of such selections work on the whole arrays. If the program needs a selection
for anything but an assignment under the same mask, or a sum or a mean, it is made after all.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import dpnp

from syclprims._dpnp.handlers import operands
from syclprims._dpnp.pure_handlers import PureHandler
from syclprims._ir.statements import COPY
from syclprims._ops.selections import compacted
from syclprims._runtime.lines import on_behalf_of, program_line
from syclprims._runtime.sycl.places import place_of
from syclprims._runtime.sycl.private import data_of
from syclprims._tracing.hazards import no_outputs, unrecorded
from syclprims._tracing.placeholders import Pending, Postponed, current_data
from syclprims._tracing.refusals import Unresolved
from syclprims._tracing.state import thread
from syclprims._tracing.tape import Tape
from syclprims._tracing.values import Reading, are_equal, reading_of

# Each holds a copy of a whole array, however little it selects.
_MOST_POSTPONED = 16


class Mask(NamedTuple):
    """A copy of a mask, and what its values are on the tape."""

    array: dpnp.ndarray
    value: Reading


class MaskedValues(NamedTuple):
    """`values[mask]`. `values` has the mask's shape, and the program can't reach it."""

    values: dpnp.ndarray
    mask: Mask


class Masked(Postponed):
    """Stands for a selection. Another thread may make it at any time, so read `selection` once."""

    __slots__ = ("line", "outcome", "selection")

    def __init__(self, selection: MaskedValues) -> None:
        self.outcome, self.line = None, program_line()
        self.selection: MaskedValues | None = selection

    dtype = property(lambda self: self._described.dtype)
    place = property(lambda self: place_of(self._described))

    @property
    def _described(self) -> Any:
        return current_data(selection.values) if (selection := self.selection) else self.outcome

    def __getattr__(self, name: str) -> Any:
        """Its shape isn't known until the mask has been counted."""
        if name not in ("shape", "strides"):
            raise AttributeError(name)
        self.resolve()
        return getattr(self.outcome, name)

    def resolve(self) -> None:
        if selection := self.selection:
            values, mask = selection
            data = current_data(on_behalf_of(self.line, compacted_now, mask.array, values))
            self.outcome, self.selection = data if self.outcome is None else self.outcome, None


def compacted_now(*arrays: dpnp.ndarray) -> Any:
    """`compacted`, which can't be recorded."""
    if thread.recorder:
        thread.recorder.doubt("it waits for the size of a selection")
    return unrecorded(compacted, arrays, {}, no_outputs)


def select(tape: Tape, array: dpnp.ndarray, mask: dpnp.ndarray) -> dpnp.ndarray:
    """It copies both, as the program may write to them. Copies that aren't needed fuse away."""
    if len(tape.owner.postponed) >= _MOST_POSTPONED and (
        waiting := tape.owner.unresolved()[: -_MOST_POSTPONED + 1]
    ):
        raise Unresolved(waiting[0])
    chosen = Mask(_copy(tape, mask, array), reading_of(tape, tape.pending_of(mask)))
    return selected(tape, _copy(tape, array, mask), chosen)


@PureHandler
def _copy(tape: Tape, array: dpnp.ndarray, other: dpnp.ndarray) -> dpnp.ndarray:
    """In the memory that a result of both would have."""
    view, *_ = views = tape.view(array), tape.view(other)
    result = operands.new_result(tape, view.dtype, view.shape, views)
    return tape.array(operands.record_map(tape, COPY, result, [view]))


def selected(tape: Tape, values: dpnp.ndarray, mask: Mask) -> dpnp.ndarray:
    return tape.owner.postpone(Masked(MaskedValues(values, mask)))


def selection_of(value: object) -> MaskedValues | None:
    data = data_of(value) if isinstance(value, dpnp.ndarray) else None
    return data.selection if type(data) is Masked else None


def unmasked(tape: Tape, arguments: Sequence[Any], out: Any) -> tuple[list[Any], Any, Mask] | None:
    """The whole arrays and their one mask, if each array with an axis is a selection by it.

    If not, any selections among them are made, and so become arrays like any other.
    """
    given = *arguments, out
    selections = [*map(selection_of, given)]
    if not any(selections):
        return None
    mask, wholes = next(filter(None, selections)).mask, []
    can_fuse = out is None or _is_recorded_on(tape, selections[-1])
    for each, selection in zip(given, selections, strict=True):
        if selection:
            can_fuse = can_fuse and are_equal(tape, mask.value, selection.mask.value)
        elif isinstance(each, dpnp.ndarray) and each.ndim:
            can_fuse = False
        wholes.append(selection.values if selection else each)
    if can_fuse:
        return wholes[:-1], wholes[-1], mask
    for each in itertools.compress(given, selections):
        if isinstance(data := current_data(each), Masked):
            data.resolve()
    return None


def _is_recorded_on(tape: Tape, selection: MaskedValues | None) -> bool:
    """Whoever makes such a selection seals the tape first, so no write to it can be missed."""
    data = selection and current_data(selection.values)
    return type(data) is Pending and data.tape is tape


def values_under(tape: Tape, value: object, key: object) -> dpnp.ndarray | None:
    """The whole array behind `value`, if that is a selection by the mask `key`."""
    if not (selection := selection_of(value)) or not isinstance(key, dpnp.ndarray):
        return None
    is_same = are_equal(tape, reading_of(tape, tape.pending_of(key)), selection.mask.value)
    return selection.values if is_same else None
