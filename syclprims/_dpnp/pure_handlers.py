"""Runs a handler once for each set of layouts and options, and keeps its work as one step."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import dpnp
import numpy as np

from syclprims._ir.statements import Statement
from syclprims._ir.views import COUNTER, View
from syclprims._runtime.sycl.places import array_holding
from syclprims._runtime.sycl.private import data_of
from syclprims._tracing.layouts import ArrayLayout
from syclprims._tracing.memos import Memo, Resize, derived, learned
from syclprims._tracing.placeholders import Pending
from syclprims._tracing.recorder import STRICT, Recorder
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.state import thread
from syclprims._tracing.steps import Made, Step, new_step
from syclprims._tracing.tape import StepCall, Tape

# Two equal values of one of these types mean the same, which 0.0 and -0.0 don't.
_OPTION_TYPES = {int, bool, str, type}
_MOST_ARRAYS = 16


class Reframing(NamedTuple):
    """A call that only makes a view, which starts `shift` bytes into its array number `source`."""

    source: int
    layout: ArrayLayout
    shift: int


class PureHandler:
    """One that depends on nothing but its arguments, and whose result has its arrays' queue."""

    def __init__(self, handler: Callable[..., Any]) -> None:
        self.__wrapped__ = handler
        self.memo: Memo = {}

    def __call__(self, tape: Tape, /, *args: Any, **kwargs: Any) -> Any:
        items: list[Any] = []
        arrays: list[Pending] = []
        try:
            has_key = _add_to_key((*args, *kwargs.values()), items, arrays, tape.pending_of)
        except Unfusable:
            has_key = False
        if not (has_key and arrays and kwargs.get("device") is None):
            return self.__wrapped__(tape, *args, **kwargs)
        if (found := self.memo.get(key := (*items, *kwargs))) is None and key not in self.memo:
            make = functools.partial(_sketched, self.__wrapped__, tape, arrays, args, kwargs)
            found = learned(self.memo, key, make)
        if found is None:
            return self.__wrapped__(tape, *args, **kwargs)
        if isinstance(found, Reframing):
            return array_holding(arrays[found.source].view(found.layout, found.shift))
        return array_holding(tape.make(found, *tape.addresses_of(found, arrays)))

    def shortcut(self, args: Any, kwargs: Any) -> Any:
        """The result of a call whose step and arrays are known, which counts at once; or None."""
        tape = thread.tape
        addresses: list[int] = []
        items: list[Any] = []
        arrays: list[Pending] = []
        if not _add_to_key((*args, *kwargs.values()) if kwargs else args, items, arrays, data_of):
            return None
        if not (found := self.memo.get(key := (*items, *kwargs)) or derived(self.memo, key)):
            return None
        for each in arrays:
            if each.token is not tape.token:
                return None
            addresses += each.buffer, each.offset
        if type(found) is Reframing:
            source, layout, shift = found
            return array_holding(arrays[source].view(layout, shift))
        if found.constants:
            addresses = tape.addresses_of(found, arrays)
        result = tape.result_of(found)
        is_taken = tape.append(found, found.pack(result.buffer, 0, *addresses))
        return array_holding(result) if is_taken else None


def _add_to_key(
    values: Any, items: list[Any], arrays: list[Pending], pending_of: Callable[[Any], Any]
) -> bool:
    """False if one of the values can't be a part of a key."""
    for value in values:
        if value is None:
            items.append(None)
        elif (kind := type(value)) is dpnp.ndarray:
            if type(data := pending_of(value)) is not Pending or len(arrays) == _MOST_ARRAYS:
                return False
            arrays.append(data)
            items.append(data.layout)
        elif kind is tuple or kind is list:
            items.append((kind, len(value)))
            if not _add_to_key(value, items, arrays, pending_of):
                return False
        elif kind in _OPTION_TYPES or isinstance(value, np.dtype | np.integer):
            items.append((kind, value))
        else:
            return False
    return True


def _sketched(
    handler: Callable[..., Any],
    tape: Tape,
    arrays: list[Pending],
    args: Any,
    kwargs: Any,
    resize: Resize,
) -> Step | Reframing | None:
    """What it records on a tape of its own. None unless it only makes an array or a view."""
    sketch = Tape(Recorder(STRICT))
    stand_ins = [sketch.stand_in(tape.storages[x.buffer].place, resize(x.layout)) for x in arrays]
    unused = iter(stand_ins)

    def replaced(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(replaced, value))
        return next(unused) if type(value) is dpnp.ndarray else value

    try:
        returned = handler(sketch, *replaced(args), **{k: replaced(x) for k, x in kwargs.items()})
    except Unfusable:
        return None
    result = data_of(returned) if type(returned) is dpnp.ndarray else None
    if type(result) is not Pending or result.base is None:  # dpnp too returns what it was given
        return None
    if result.buffer < len(arrays):
        return None if sketch.draft else Reframing(result.buffer, result.layout, result.offset)

    wholes: dict[int, Any] = {
        x.addresses[0]: x.step.made for x in sketch.draft if type(x) is StepCall
    }
    statements = [each for each in sketch.draft if type(each) is Statement]
    read = {x.buffer for each in statements for x in each.sources if isinstance(x, View)}
    if (read | {result.buffer}) - {*range(len(arrays)), COUNTER, *wholes}:  # it uploaded a list
        return None
    made, count = Made(wholes.pop(result.buffer), result.layout, result.offset), 1 + len(arrays)
    first_temporary = count + len(sketch.scalars)
    numbers = {result.buffer: 0, COUNTER: COUNTER} | {k: k + 1 for k in range(len(arrays))}
    numbers |= {buffer: k for k, buffer in enumerate(wholes, first_temporary)}

    def formal(view: View) -> View:
        return View(numbers[view.buffer], *view[1:])

    if any(each.target.buffer < len(arrays) for each in statements):
        return None
    return new_step(
        tape.queue.target,
        [each.with_views(formal).with_slots(count.__add__) for each in statements],
        first_temporary,
        made,
        scalars=(None,) * len(arrays),
        constants=sketch.scalars,
        temporaries=[View(numbers[k], *whole[1:]) for k, whole in wholes.items()],
    )
