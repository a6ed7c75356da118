"""Records `x[mask]` without counting the mask, so that `z[inside] = z[inside] ** 2` is a `where`.

Elementwise functions of such selections work on the whole arrays. If the program needs a selection
for anything but an assignment under the same mask, or a sum or a mean, dpnp makes it after all.
"""

import operator
import weakref
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import dpnp

from syclprims._compiler.statements import COPY
from syclprims._dpnp.handlers import operands
from syclprims._runtime.sycl.placeholders import Placeholder, array_holding, current_data, place_of
from syclprims._tracing.hazards import no_outputs, unrecorded
from syclprims._tracing.recorder import Recorder, program_line
from syclprims._tracing.tape import Tape


class Mask(NamedTuple):
    """A copy of a mask, what its values are on the tape, and the line that selected by it."""

    array: dpnp.ndarray
    value: Hashable
    line: tuple[str, int]


class Masked(Placeholder):
    """Stands for `values[mask]`. `values` has the mask's shape, and only this refers to it."""

    __slots__ = ("_recorder", "mask", "values")

    def __init__(self, recorder: Recorder, values: dpnp.ndarray, mask: Mask) -> None:
        self._recorder, self.values, self.mask = recorder, values, mask
        self.place, self.dtype, self.outcome = place_of(current_data(values)), values.dtype, None

    def __getattr__(self, name: str) -> Any:
        """Its shape isn't known until dpnp has counted the mask."""
        if name not in ("shape", "strides"):
            raise AttributeError(name)
        self.resolve()
        return getattr(self.outcome, name)

    def resolve(self) -> None:
        values, mask = self.values, self.mask
        if self.outcome is None:
            chosen = unrecorded(operator.getitem, (values, mask.array), {}, no_outputs)
            data = current_data(chosen)
            self.outcome = data if self.outcome is None else self.outcome  # as in another thread
            self.values, self.mask = None, mask._replace(array=None)
            reason = "the shape of its result depends on the data"
            self._recorder.report("__getitem__", reason, mask.line)


def select(tape: Tape, array: dpnp.ndarray, mask: dpnp.ndarray) -> dpnp.ndarray:
    """It copies both, as the program may write to them. Copies that aren't needed fuse away."""
    views = tape.view(array), tape.view(mask)
    values, kept = (
        operands.record_map(tape, COPY, operands.new_result(tape, x.dtype, x.shape, views), [x])
        for x in views
    )
    chosen = Mask(tape.array(kept), tape.value_of(views[1]), program_line())
    return selected(tape, tape.array(values), chosen)


def selected(tape: Tape, values: dpnp.ndarray, mask: Mask) -> dpnp.ndarray:
    selection = Masked(tape.owner, values, mask)
    tape.owner.selections.append(weakref.ref(selection))
    return array_holding(selection)


def masked(value: object) -> Masked | None:
    data = current_data(value) if isinstance(value, dpnp.ndarray) else None
    return data if isinstance(data, Masked) else None


def shared_by(*arguments: Any) -> Mask | None:
    """The one mask of the arguments, if each array with an axis is a selection by it.

    If not, any selections among them are made, and so become arrays like any other.
    """
    arrays = [each for each in arguments if isinstance(each, dpnp.ndarray)]
    found = [each for each in map(masked, arrays) if each]
    others = [each for each in arrays if not masked(each)]
    is_output_masked = arguments[-1] is None or masked(arguments[-1])
    has_one_mask = len({each.mask.value for each in found}) == 1
    if has_one_mask and is_output_masked and not any(each.ndim for each in others):
        return found[0].mask
    for selection in found:
        selection.resolve()
    return None


def unmasked(arguments: Sequence[Any], out: Any) -> tuple[list[Any], Any]:
    whole = [x.values if (x := masked(each)) else each for each in (*arguments, out)]
    return whole[:-1], whole[-1]


def values_under(tape: Tape, value: object, key: object) -> dpnp.ndarray | None:
    """The whole array behind `value`, if that is a selection by the mask `key`."""
    if not (selection := masked(value)) or not isinstance(key, dpnp.ndarray):
        return None
    is_same = tape.value_of(tape.view(key)) == selection.mask.value
    return selection.values if is_same else None
