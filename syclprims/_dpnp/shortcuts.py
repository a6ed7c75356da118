"""Records a call whose step is known, with one lookup and one row and without its handler.

A loop of small steps spends its time here, so the commonest calls have functions of their own. Each
takes only Pendings of the thread's own tape, and leaves all else to the hook behind it.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from dpnp import ndarray

from syclprims._ir.bytecode import SCALARS
from syclprims._tracing.memos import Memo, derived
from syclprims._tracing.placeholders import Pending
from syclprims._tracing.state import thread
from syclprims._tracing.steps import Step
from syclprims._tracing.tape import Tape

_Method: TypeAlias = Callable[..., Any]

_new = object.__new__


def call(memo: Memo, operands: tuple[Any, ...]) -> Any:
    """A map of arrays, and at most one scalar. It is None if the call must go to its handler."""
    tape, scalar_at = thread.tape, None
    kinds: list[Any] = []
    addresses: list[int] = []
    for operand in operands:
        if type(operand) is ndarray:
            if type(a := operand._syclprims_data) is not Pending or a.token is not tape.token:
                return None
            kinds.append(a.layout)
            addresses += a.buffer, a.offset
        elif scalar_at is None:
            kinds.append(type(operand))
            scalar, scalar_at = operand, len(addresses)
        else:
            return None
    if (step := memo.get(key := tuple(kinds)) or derived(memo, key)) is None:
        return None
    if scalar_at is not None:
        if (offset := tape.scalar_offset(step, scalar)) is None:
            return None
        addresses[scalar_at:scalar_at] = SCALARS, offset
    array = _new(ndarray)
    result = array._syclprims_data = tape.result_of(step)
    return array if tape.append(step, step.pack(result.buffer, 0, *addresses)) else None


def operator(memo: Memo, hooked: _Method) -> _Method:
    """`x + y`, for an array `x`."""

    def method(x: Any, y: Any, /) -> Any:
        if (
            type(a := x._syclprims_data) is not Pending
            or a.token is not (tape := thread.tape).token
        ):
            return hooked(x, y)
        key: tuple[Any, ...]
        if type(y) is ndarray:
            if type(b := y._syclprims_data) is not Pending or b.token is not tape.token:
                return hooked(x, y)
            step = memo.get(key := (a.layout, b.layout)) or derived(memo, key)
            buffer, offset = b.buffer, b.offset
        else:
            step = memo.get(key := (a.layout, type(y))) or derived(memo, key)
            buffer, offset = SCALARS, step and tape.scalar_offset(step, y)
        if step is None or offset is None or step.constants:
            return hooked(x, y)
        array = tape.produce(step, a.buffer, a.offset, buffer, offset)
        return hooked(x, y) if array is None else array

    return method


def reflected_operator(memo: Memo, hooked: _Method) -> _Method:
    """`y + x`, for a scalar `y`."""

    def method(x: Any, y: Any, /) -> Any:
        if (
            type(a := x._syclprims_data) is not Pending
            or a.token is not (tape := thread.tape).token
        ):
            return hooked(x, y)
        step = memo.get(key := (type(y), a.layout)) or derived(memo, key)
        if step is None or (offset := tape.scalar_offset(step, y)) is None:
            return hooked(x, y)
        array = tape.produce(step, SCALARS, offset, a.buffer, a.offset)
        return hooked(x, y) if array is None else array

    return method


def power_operator(memo: Memo, hooked: _Method) -> _Method:
    """`x ** 2`, whose exponent is a part of its step."""

    def method(x: Any, y: Any, modulus: Any = None, /) -> Any:
        if (
            type(a := x._syclprims_data) is not Pending
            or a.token is not (tape := thread.tape).token
        ):
            return hooked(x, y, modulus)
        is_plain = modulus is None and type(y) in (int, float)
        step = is_plain and (memo.get(key := (a.layout, type(y), y)) or derived(memo, key))
        if step and len(step.scalars) == 1:  # or else this exponent isn't compiled in
            result = tape.result_of(step)
            if tape.append(step, step.pack(result.buffer, 0, a.buffer, a.offset)):
                array = _new(ndarray)
                array._syclprims_data = result
                return array
            del result  # or the launch would keep its buffer
        return hooked(x, y, modulus)

    return method


def _source(tape: Tape, memo: Memo, target: Pending, y: Any) -> tuple[Step, int, int] | None:
    """The step that writes `y` to `target`, and the address of `y`."""
    key: tuple[Any, ...]
    if target.buffer not in tape.writable:
        return None
    if type(y) is not ndarray:
        if type(y) is int and y.bit_length() >= 64:  # dpnp may refuse it, even for floats
            return None
        step = memo.get(key := (target.layout, type(y), False)) or derived(memo, key)
        offset = step and tape.scalar_offset(step, y)
        return None if offset is None else (step, SCALARS, offset)
    if type(b := y._syclprims_data) is not Pending or b.token is not tape.token:
        return None
    step = memo.get(key := (target.layout, b.layout, b.buffer == target.buffer)) or derived(
        memo, key
    )
    return step and (step, b.buffer, b.offset)


def in_place_operator(memo: Memo, hooked: _Method) -> _Method:
    """`x += y`."""

    def method(x: Any, y: Any, /) -> Any:
        if (
            type(a := x._syclprims_data) is not Pending
            or a.token is not (tape := thread.tape).token
        ):
            return hooked(x, y)
        if found := _source(tape, memo, a, y):
            step, buffer, offset = found
            row = step.pack(a.buffer, a.offset, a.buffer, a.offset, buffer, offset)
            if tape.append(step, row):
                return x
        return hooked(x, y)

    return method


def getitem(hooked: _Method) -> _Method:
    def method(x: Any, key: Any, /) -> Any:
        if type(a := x._syclprims_data) is not Pending or a.token is not thread.tape.token:
            return hooked(x, key)
        if (part := a.sliced(key)) is None:
            return hooked(x, key)
        array = _new(ndarray)
        array._syclprims_data = part
        return array

    return method


def setitem(memo: Memo, hooked: _Method) -> _Method:
    def method(x: Any, key: Any, y: Any, /) -> Any:
        if (
            type(a := x._syclprims_data) is not Pending
            or a.token is not (tape := thread.tape).token
        ):
            return hooked(x, key, y)
        if (part := a.sliced(key)) is None:
            return hooked(x, key, y)
        if type(y) is ndarray and part.is_same(y._syclprims_data) and part.layout.is_writable:
            return None  # Python assigns `x[1:]` to itself after `x[1:] += y`
        if found := _source(tape, memo, part, y):
            step, buffer, offset = found
            if tape.append(step, step.pack(part.buffer, part.offset, buffer, offset)):
                return None
        return hooked(x, key, y)

    return method
