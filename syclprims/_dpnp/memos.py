"""Runs a handler once for each set of layouts and options, and keeps what it records as one step."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import dpnp
import numpy as np

from syclprims._ir.statements import Statement
from syclprims._ir.views import COUNTER, View
from syclprims._runtime.sycl.places import array_holding
from syclprims._runtime.sycl.private import data_of
from syclprims._tracing.layouts import Layout, remember
from syclprims._tracing.placeholders import Pending
from syclprims._tracing.recorder import Recorder
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.steps import Made, Step
from syclprims._tracing.tape import Call, Tape

# Two equal values of one of these types mean the same, which 0.0 and -0.0 don't.
_OPTION_TYPES = {int, bool, str, type, type(None)}
_MOST_ARRAYS = 16


class Reframing(NamedTuple):
    """A call that only makes a view, which starts `shift` bytes into its array number `source`."""

    source: int
    layout: Layout
    shift: int


def memoized(handler: Callable[..., Any]) -> Callable[..., Any]:
    """For a handler that depends on nothing but its arguments, and whose result has its arrays' queue.

    The result's `memo` is for the shortcuts. It has the calls that take only arrays.
    """
    memo: dict[Hashable, Step | Reframing | None] = {}
    of_arrays: dict[Hashable, Step | Reframing] = {}

    @functools.wraps(handler)
    def recall(tape: Tape, /, *args: Any, **kwargs: Any) -> Any:
        arrays: list[Pending] = []
        try:
            key = _key_of(tape, (*args, *kwargs.values()), arrays) + tuple(kwargs)
        except Unfusable:
            return handler(tape, *args, **kwargs)
        if (found := memo.get(key)) is None and key not in memo:
            is_placed = kwargs.get("device") is not None or not arrays
            found = None if is_placed else _traced(handler, tape, arrays, args, kwargs)
            remember(memo, key, found)
            if found and len(key) == len(arrays) and not getattr(found, "constants", ()):
                remember(of_arrays, key, found)
        if found is None:
            return handler(tape, *args, **kwargs)
        if isinstance(found, Reframing):
            return array_holding(arrays[found.source].view(found.layout, found.shift))
        return array_holding(tape.make(found, *tape.addresses_of(found, arrays)))

    vars(recall)["memo"] = of_arrays
    return recall


def _key_of(tape: Tape, values: Any, arrays: list[Pending]) -> tuple[Hashable, ...]:
    key: list[Hashable] = []
    for value in values:
        kind = type(value)
        if kind is dpnp.ndarray and len(arrays) < _MOST_ARRAYS:
            arrays.append(tape.pending_of(value))
            key.append(arrays[-1].layout)
        elif kind in _OPTION_TYPES or isinstance(value, np.dtype | np.integer):
            key.append((kind, value))
        elif kind is tuple or kind is list:
            key.append((kind, *_key_of(tape, value, arrays)))
        else:
            raise Unfusable("no memo has such an argument")
    return tuple(key)


def _traced(
    handler: Callable[..., Any], tape: Tape, arrays: list[Pending], args: Any, kwargs: Any
) -> Step | Reframing | None:
    """What it records on a tape of its own. None if it does anything but make an array or a view."""
    sketch = Tape(Recorder(strict=True))
    stand_ins = [sketch.stand_in(tape.storages[x.buffer].place, x) for x in arrays]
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

    wholes = {x.addresses[0]: x.step.made.whole for x in sketch.draft if type(x) is Call}
    made, count = Made(wholes.pop(result.buffer), result.layout, result.offset), 1 + len(arrays)
    first_temporary = count + len(sketch.scalars)
    numbers = {result.buffer: 0, COUNTER: COUNTER} | {k: k + 1 for k in range(len(arrays))}
    numbers |= {buffer: k for k, buffer in enumerate(wholes, first_temporary)}

    def formal(view: View) -> View:
        return View(numbers[view.buffer], *view[1:])

    statements = [each for each in sketch.draft if type(each) is Statement]
    if any(each.target.buffer < len(arrays) for each in statements):
        return None
    return Step(
        tape.queue.target,
        [each.with_views(formal).with_slots(count.__add__) for each in statements],
        first_temporary,
        made,
        scalars=(None,) * len(arrays),
        constants=sketch.scalars,
        temporaries=[View(numbers[k], *whole[1:]) for k, whole in wholes.items()],
    )
