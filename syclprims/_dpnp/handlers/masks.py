"""Records `x[mask]` without counting the mask, so that `z[inside] = z[inside] ** 2` is a `where`.

Elementwise functions of such selections work on the whole arrays. If the program needs a selection
for anything but an assignment under the same mask, or a sum or a mean, dpnp makes it after all.
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import dpnp

from syclprims._compiler.statements import COPY
from syclprims._dpnp.handlers import operands
from syclprims._ir.specs import c_strides
from syclprims._runtime.sycl.interception import callers
from syclprims._runtime.sycl.interception.placeholders import Selection, array_holding, place_of
from syclprims._runtime.sycl.private import data_of, set_data
from syclprims._tracing.recorder import Recorder


class Mask(NamedTuple):
    """A copy of a mask, what its values are on the tape, and the line that selected by it."""

    array: dpnp.ndarray
    value: Hashable
    line: tuple[str, int]


class Masked(Selection):
    """`values` has the mask's shape, and only this selection refers to it."""

    __slots__ = ("mask", "recorder", "values")

    def __init__(self, recorder: Recorder, values: dpnp.ndarray, mask: Mask) -> None:
        self.recorder, self.values, self.mask = recorder, values, mask
        self.place, self.dtype = place_of(data_of(values)), values.dtype

    def resolve(self, array: dpnp.ndarray) -> Any:
        chosen = self.recorder.unrecorded(None, self.values.__getitem__, self.mask.array)
        set_data(array, data_of(chosen))
        reason = "the shape of its result depends on the data"
        self.recorder.report("__getitem__", reason, self.mask.line)
        return data_of(chosen)


def select(recorder: Recorder, array: dpnp.ndarray, mask: dpnp.ndarray) -> dpnp.ndarray:
    """It copies both, as the program may write to them. Copies that aren't needed fuse away."""
    tape = recorder.tape
    views = tape.view(array), tape.view(mask)
    place = operands.place_for(tape, views)
    values, kept = (
        operands.record_map(tape, COPY, tape.new(place, x.dtype, x.shape, c_strides(x.shape)), [x])
        for x in views
    )
    chosen = Mask(tape.array(kept), tape.value_of(views[1]), callers.user_line())
    return selected(recorder, tape.array(values), chosen)


def selected(recorder: Recorder, values: dpnp.ndarray, mask: Mask) -> dpnp.ndarray:
    recorder.selections.append(array_holding(Masked(recorder, values, mask)))
    return recorder.selections[-1]


def masked(value: object) -> Masked | None:
    data = data_of(value) if isinstance(value, dpnp.ndarray) else None
    return data if isinstance(data, Masked) else None


def shared_by(recorder: Recorder, *arguments: Any) -> Mask | None:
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
    for array in arrays:
        if selection := masked(array):
            selection.resolve(array)
    return None


def unmasked(arguments: Sequence[Any], out: Any) -> tuple[list[Any], Any]:
    whole = [x.values if (x := masked(each)) else each for each in (*arguments, out)]
    return whole[:-1], whole[-1]


def values_under(recorder: Recorder, value: object, key: object) -> dpnp.ndarray | None:
    """The whole array behind `value`, if that is a selection by the mask `key`."""
    if not (selection := masked(value)) or not isinstance(key, dpnp.ndarray):
        return None
    is_same = recorder.tape.value_of(recorder.tape.view(key)) == selection.mask.value
    return selection.values if is_same else None
