"""Follows a float argument that changes from call to call, so that one replay serves all values.

The function gets a stand-in, which `flows.py` has shown to meet only operators and elementwise
functions. A comparison with a number is checked again by each replay. Any other use that needs
the value itself gets it, and pins the argument: it is then a part of the key again.
"""

import functools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import dpnp
import numpy as np

from syclprims._ir.bytecode import SCALARS
from syclprims._ir.dtypes import SCALAR_BYTES
from syclprims._tracing.refusals import Declined
from syclprims._tracing.state import thread
from syclprims._tracing.steps import read_row
from syclprims._tracing.watches import UNPACKABLE, Computed, Watch

FLOATS = (float, np.float64)
_NUMBERS = (*FLOATS, bool, int)
_COMPARISONS = (operator.eq, operator.ge, operator.gt, operator.le, operator.lt, operator.ne)
_MOST_NUMBERS = 1024


class Formulas:
    """How each number comes from earlier ones. The first are the arguments.

    Attributes:
        steps: For each later one: its type; and a function and its operands, or else its value.
    """

    def __init__(self) -> None:
        self.steps: list[tuple[type, Any, Any]] = []

    def numbers(self, arguments: Sequence[Any]) -> list[Any] | None:
        """None if the function's own arithmetic would raise, or give another type."""
        numbers = [*arguments]
        try:
            for kind, function, operands in self.steps:
                number = function(*map(numbers.__getitem__, operands)) if function else operands
                if type(number) is not kind:
                    return None
                numbers.append(number)
        except UNPACKABLE:
            return None
        return numbers


class Following:
    """One call's.

    Args:
        safe: The `id` of the code and the offset of each operator that may give a stand-in.

    Attributes:
        pinned: The numbers of the arguments whose values were needed.
    """

    def __init__(self, watch: Watch, values: Sequence[Any], safe: set[tuple[int, int]]) -> None:
        self.watch, self.safe, self.formulas = watch, safe, Formulas()
        self.pinned: set[int] = set()
        self._count = len(values)
        self._known: dict[tuple[Any, ...], int] = {}

    def stand_in(self, value: Any, number: int) -> "Varying":
        """It has a copy, since a tape takes one float object for one argument."""
        return Varying(self, type(value)(float(value) * 1.0), number, frozenset([number]))

    def number_for(self, kind: type, function: Any, operands: Any) -> int | None:
        """A loop works the same out at each turn. None if there are too many."""
        steps, key = self.formulas.steps, (kind, function, operands if function else repr(operands))
        if key not in self._known and len(steps) < _MOST_NUMBERS:
            self._known[key] = self._count + len(steps)
            steps.append((kind, function, operands))
        return self._known.get(key)


class Varying:
    """A float, which is a replay's `number` and depends on some of the call's `arguments`."""

    __slots__ = ("arguments", "following", "number", "value")

    def __init__(
        self, following: Following, value: Any, number: int, arguments: frozenset[int]
    ) -> None:
        self.following, self.value, self.number, self.arguments = (
            following,
            value,
            number,
            arguments,
        )

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(_pinned, inputs), **options)

    def __neg__(self) -> Any:
        return _applied(operator.neg, self)


def _pinned(value: Any) -> Any:
    if type(value) is not Varying:
        return value
    value.following.pinned |= value.arguments
    return value.value


def _applied(function: Callable[..., Any], *operands: Any) -> Any:
    """It is called by an operator's method, which the program called."""
    stand_ins, frame = [x for x in operands if type(x) is Varying], sys._getframe(2)
    following, values = (
        stand_ins[0].following,
        [x.value if type(x) is Varying else x for x in operands],
    )
    is_test = function in _COMPARISONS
    is_safe = is_test or (id(frame.f_code), frame.f_lasti) in following.safe
    if not (is_safe and all(type(x) in (Varying, *_NUMBERS) for x in operands)):
        return function(*map(_pinned, operands))
    result, number = function(*values), None
    numbers = tuple(
        [
            x.number if type(x) is Varying else following.number_for(type(x), None, x)
            for x in operands
        ]
    )
    if is_test and None not in numbers:
        number = following.number_for(float, _requiring(function, bool(result)), numbers)
    elif type(result) in FLOATS and None not in numbers:
        number = following.number_for(type(result), function, numbers)
    arguments = frozenset[int]().union(*[x.arguments for x in stand_ins])
    if number is None:
        following.pinned |= arguments
    return result if is_test or number is None else Varying(following, result, number, arguments)


@functools.cache
def _requiring(comparison: Callable[..., Any], outcome: bool) -> Callable[..., Any]:
    """A formula that gives a float only if a comparison comes out as it did."""
    return lambda *operands: 0.0 if comparison(*operands) == outcome else None


def _define(name: str, function: Callable[..., Any], is_reflected: bool = False) -> None:
    def method(self: Varying, other: Any) -> Any:
        if isinstance(other, dpnp.ndarray):  # its own method passes the stand-in to a hook
            return NotImplemented
        return _applied(function, *((other, self) if is_reflected else (self, other)))

    setattr(Varying, name, method)


for _name in ("add", "sub", "mul", "truediv", "pow"):
    _define(f"__{_name}__", getattr(operator, _name))
    _define(f"__r{_name}__", getattr(operator, _name), is_reflected=True)
for _comparison in _COMPARISONS:
    _define(f"__{_comparison.__name__}__", _comparison)


def with_varying(hook: Callable[..., Any], handler: Any, args: Any, kwargs: Any) -> Any:
    """A hook's call that has stand-ins. `handler` is that of the ufuncs, if it is one of those.

    Only `power` records other steps for other values.
    """
    stand_in, *others = [x for x in args if type(x) is Varying]
    recorder, following = thread.recorder, stand_in.following
    if recorder and handler and not others and args[0].name_ != "power":
        values = [x.value if x is stand_in else x for x in args]
        if type(result := recorder.record(handler, values, kwargs)) is not Declined:
            if not _mark_last_scalar(recorder.tape, stand_in):
                following.pinned |= stand_in.arguments
            return result
    return hook(*map(_pinned, args), **kwargs)


def _mark_last_scalar(tape: Any, stand_in: Varying) -> bool:
    """Whether the last row has just one scalar, which is the stand-in's."""
    if not (tape and tape.rows):
        return False
    step, addresses = read_row(tape.steps, tape.rows[-1])
    offsets = [at for k, at in zip(addresses[::2], addresses[1::2], strict=True) if k == SCALARS]
    if len(offsets) != 1 or not step.pack_scalar:
        return False
    packed = tape.scalars[offsets[0] // SCALAR_BYTES]
    stand_in.following.watch.computed[id(packed)] = (
        Computed(stand_in.number, step.pack_scalar),
        packed,
    )
    return True
