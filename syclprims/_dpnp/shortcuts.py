"""Records a call whose step is known, with one lookup and one row and without its handler.

A loop of small steps spends its time here, so the commonest calls have functions of their own. Each
takes only arrays that the tape knows, and leaves all else to the hook that it stands in front of.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from dpnp import ndarray

from syclprims._dpnp.memos import Reframing
from syclprims._ir.bytecode import SCALARS
from syclprims._runtime.sycl.private import DATA_SLOT
from syclprims._tracing.layouts import sliced
from syclprims._tracing.placeholders import Pending
from syclprims._tracing.state import thread
from syclprims._tracing.steps import Step
from syclprims._tracing.tape import Tape

Memo: TypeAlias = dict[Any, Any]
"""A handler's steps, by the layouts of its arrays and the types of its scalars."""
_Method: TypeAlias = Callable[..., Any]

# A second name for dpnp's slot, which the guard doesn't watch. It is quicker than `data_of`.
ndarray.syclprims_data = DATA_SLOT
_new = object.__new__


def _made(tape: Tape, step: Step, *addresses: int) -> Any:
    """The result of a step, or None if the tape didn't take it."""
    result = tape.result_of(step)
    if not tape.append(step, step.pack(step.words, result.buffer, 0, *addresses)):
        return None
    array = _new(ndarray)
    array.syclprims_data = result
    return array


def call(tape: Tape, memo: Memo, operands: tuple[Any, ...]) -> Any:
    """Of arrays, and at most one scalar. It is None if the call must go to its handler."""
    key, addresses, scalar_at = [], [], None
    for operand in operands:
        if type(operand) is ndarray:
            a = operand.syclprims_data
            if (type(a) is not Pending or a.token is not tape.token) and (
                a := tape.known(a)
            ) is None:
                return None
            key.append(a.layout)
            addresses += a.buffer, a.offset
        elif scalar_at is None:
            key.append(type(operand))
            scalar, scalar_at = operand, len(addresses)
        else:
            return None
    step = memo.get(tuple(key))
    if type(step) is Reframing and len(operands) == 1:
        array = _new(ndarray)
        array.syclprims_data = a.view(step.layout, step.shift)
        return array
    if type(step) is not Step:
        return None
    if scalar_at is not None:
        if (offset := tape.scalar_offset(step, scalar)) is None:
            return None
        addresses[scalar_at:scalar_at] = SCALARS, offset
    return _made(tape, step, *addresses)


def operator(memo: Memo, hooked: _Method) -> _Method:
    """`x + y`, for an array `x`."""

    def method(x: Any, y: Any, /) -> Any:
        recorder = thread.recorder
        if recorder is None or (tape := recorder.tape) is None or thread.in_call is not None:
            return hooked(x, y)
        a = x.syclprims_data
        if (type(a) is not Pending or a.token is not tape.token) and (a := tape.known(a)) is None:
            return hooked(x, y)
        if type(y) is ndarray:
            b = y.syclprims_data
            if (type(b) is not Pending or b.token is not tape.token) and (
                b := tape.known(b)
            ) is None:
                return hooked(x, y)
            if (step := memo.get((a.layout, b.layout))) is None:
                return hooked(x, y)
            array = _made(tape, step, a.buffer, a.offset, b.buffer, b.offset)
        else:
            step = memo.get((a.layout, type(y)))
            if step is None or (offset := tape.scalar_offset(step, y)) is None:
                return hooked(x, y)
            array = _made(tape, step, a.buffer, a.offset, SCALARS, offset)
        return hooked(x, y) if array is None else array

    return method


def reflected_operator(memo: Memo, hooked: _Method) -> _Method:
    """`y + x`, for a scalar `y`."""

    def method(x: Any, y: Any, /) -> Any:
        recorder = thread.recorder
        if recorder is None or (tape := recorder.tape) is None or thread.in_call is not None:
            return hooked(x, y)
        a = x.syclprims_data
        if (type(a) is not Pending or a.token is not tape.token) and (a := tape.known(a)) is None:
            return hooked(x, y)
        step = memo.get((type(y), a.layout))
        if step is None or (offset := tape.scalar_offset(step, y)) is None:
            return hooked(x, y)
        array = _made(tape, step, SCALARS, offset, a.buffer, a.offset)
        return hooked(x, y) if array is None else array

    return method


def power_operator(memo: Memo, hooked: _Method) -> _Method:
    """`x ** 2`, whose exponent is a part of its step."""

    def method(x: Any, y: Any, modulus: Any = None, /) -> Any:
        recorder = thread.recorder
        if recorder is None or (tape := recorder.tape) is None or thread.in_call is not None:
            return hooked(x, y, modulus)
        a = x.syclprims_data
        if (type(a) is not Pending or a.token is not tape.token) and (a := tape.known(a)) is None:
            return hooked(x, y, modulus)
        if modulus is None and type(y) in (int, float):
            step = memo.get((a.layout, type(y), y))
            if step and (array := _made(tape, step, a.buffer, a.offset)) is not None:
                return array
        return hooked(x, y, modulus)

    return method


def _wrote(tape: Tape, memo: Memo, key: Any, buffer: int, offset: int, y: Any, *first: int) -> bool:
    """Records a write of `y` to an address. `key` has the layout there, and `first` other sources."""
    if type(y) is ndarray:
        b = y.syclprims_data
        if (type(b) is not Pending or b.token is not tape.token) and (b := tape.known(b)) is None:
            return False
        step = memo.get((key, b.layout, b.buffer == buffer))
        source, start = b.buffer, b.offset
    else:
        step = memo.get((key, type(y), False))
        source, start = SCALARS, step and tape.scalar_offset(step, y)
    if step is None or start is None or buffer not in tape.writable:
        return False
    return tape.append(step, step.pack(step.words, buffer, offset, *first, source, start))


def in_place_operator(memo: Memo, hooked: _Method) -> _Method:
    """`x += y`."""

    def method(x: Any, y: Any, /) -> Any:
        recorder = thread.recorder
        if recorder is None or (tape := recorder.tape) is None or thread.in_call is not None:
            return hooked(x, y)
        a = x.syclprims_data
        if (type(a) is not Pending or a.token is not tape.token) and (a := tape.known(a)) is None:
            return hooked(x, y)
        if _wrote(tape, memo, a.layout, a.buffer, a.offset, y, a.buffer, a.offset):
            return x
        return hooked(x, y)

    return method


def getitem(hooked: _Method) -> _Method:
    def method(x: Any, key: Any, /) -> Any:
        recorder = thread.recorder
        if recorder is None or (tape := recorder.tape) is None or thread.in_call is not None:
            return hooked(x, key)
        a = x.syclprims_data
        if (type(a) is not Pending or a.token is not tape.token) and (a := tape.known(a)) is None:
            return hooked(x, key)
        if (found := sliced(a.layout, key)) is None:
            return hooked(x, key)
        array = _new(ndarray)
        array.syclprims_data = a.view(*found)
        return array

    return method


def setitem(memo: Memo, hooked: _Method) -> _Method:
    def method(x: Any, key: Any, y: Any, /) -> None:
        recorder = thread.recorder
        if recorder is None or (tape := recorder.tape) is None or thread.in_call is not None:
            return hooked(x, key, y)  # type: ignore[no-any-return]
        a = x.syclprims_data
        if (type(a) is not Pending or a.token is not tape.token) and (a := tape.known(a)) is None:
            return hooked(x, key, y)  # type: ignore[no-any-return]
        if (found := sliced(a.layout, key)) is not None:
            layout, offset = found[0], a.offset + found[1]
            b = y.syclprims_data if type(y) is ndarray else None
            if type(b) is Pending and b.layout is layout and b.offset == offset:
                # Python assigns `x[1:]` to itself after `x[1:] += y`.
                if b.buffer == a.buffer and b.token is tape.token and layout.is_writable:
                    return None
            if _wrote(tape, memo, layout, a.buffer, offset, y):
                return None
        return hooked(x, key, y)  # type: ignore[no-any-return]

    return method
