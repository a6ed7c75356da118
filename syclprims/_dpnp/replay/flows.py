"""Proves from bytecode that a float goes nowhere but into arithmetic and elementwise functions.

It follows the stack within each straight run of instructions. Whatever it can't follow is unsafe.
"""

import dis
import inspect
from collections import defaultdict
from collections.abc import Hashable
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from syclprims._dpnp.replay.listed import LISTED
from syclprims._dpnp.replay.scans import ATTRIBUTE_LOADS, instructions_of
from syclprims._runtime.sycl.private import UFUNC_CLASSES

_ARITHMETIC = {sign + end for sign in ("+", "-", "*", "/", "**") for end in ("", "=")}
_NO_EFFECT = {"NOP", "PRECALL", "RESUME"}
_PUSHES = {"LOAD_CONST", "LOAD_DEREF", "LOAD_SMALL_INT", "PUSH_NULL"}
_GIVES_ONE = {"BINARY_OP", "BINARY_SLICE", "BINARY_SUBSCR", "BUILD_SLICE", "BUILD_TUPLE", "CALL_KW"}
_LOAD, _STORE = "load", "store"
_MOVES = {
    "LOAD_FAST": (_LOAD,),
    "LOAD_FAST_BORROW": (_LOAD,),
    "LOAD_FAST_CHECK": (_LOAD,),
    "LOAD_FAST_LOAD_FAST": (_LOAD, _LOAD),
    "LOAD_FAST_BORROW_LOAD_FAST_BORROW": (_LOAD, _LOAD),
    "STORE_FAST": (_STORE,),
    "STORE_FAST_LOAD_FAST": (_STORE, _LOAD),
    "STORE_FAST_STORE_FAST": (_STORE, _STORE),
}
_UNSAFE = "unsafe"


class Source(NamedTuple):
    """Where a value comes from: a local's name, or the offset of an operator."""

    function: Any
    origin: str | int


class _Global(NamedTuple):
    value: Any


class Flows:
    """Those of a function, and of the helpers that it calls by their global names.

    Args:
        may_compare: False if a comparison may run a method of the program's own.
    """

    def __init__(self, function: FunctionType, may_compare: bool) -> None:
        self._harmless = {"UNARY_NEGATIVE", *["COMPARE_OP"] * may_compare}
        self._sources: dict[Hashable, list[Source]] = defaultdict(list)
        """What flows into each local, and into `_UNSAFE`."""
        self._operators: list[Source] = []
        self._functions = [function]
        for each in self._functions:  # which grows
            self._read(each)
        self._unsafe = set(waiting := self._sources[_UNSAFE])
        while waiting:
            found = set(self._sources[waiting.pop()]) - self._unsafe
            self._unsafe |= found
            waiting += found

    def is_safe(self, parameter: str) -> bool:
        return Source(self._functions[0], parameter) not in self._unsafe

    def safe_operators(self) -> set[tuple[int, int]]:
        """The `id` of the code and the offset of each whose result is safe too."""
        unsafe = {(id(x.__code__), at) for x, at in self._unsafe}
        return {(id(x.__code__), at) for x, at in self._operators} - unsafe  # type: ignore[return-value]

    def _read(self, function: FunctionType) -> None:
        code, stack, has_keywords = function.__code__, list[Any](), False

        def popped(count: int) -> list[Any]:
            return [stack.pop() if stack else None for _ in range(count)][::-1]

        def flow(values: list[Any], to: Hashable = _UNSAFE) -> None:
            self._sources[to] += [value for value in values if type(value) is Source]

        outlives_call = code.co_flags & inspect.CO_GENERATOR
        escaping = code.co_cellvars + (code.co_varnames if outlives_call else ())
        flow([Source(function, name) for name in escaping])
        for each in instructions_of(code):
            name, value, effect = each.opname, each.argval, dis.stack_effect(each.opcode, each.arg)
            if each.is_jump_target:
                flow(popped(len(stack)))
            if name in _MOVES:
                for move, local in zip(_MOVES[name], _locals_of(each), strict=True):
                    if move == _LOAD:
                        stack.append(Source(function, local))
                    else:
                        flow(popped(1), Source(function, local))
            elif name in self._harmless or (name == "BINARY_OP" and each.argrepr in _ARITHMETIC):
                popped(1 - effect)
                self._operators.append(result := Source(function, each.offset))
                stack.append(result)
            elif name == "LOAD_GLOBAL":
                stack += *[None] * (effect - 1), _Global(function.__globals__.get(value))
            elif name in ATTRIBUTE_LOADS:
                flow(owner := popped(1))
                is_module = type(owner[0]) is _Global and type(owner[0].value) is ModuleType
                stack += [is_module and _Global(vars(owner[0].value).get(value))] * (1 + effect)
            elif name == "CALL":
                first, second, *arguments = popped(2 + value)
                flow([first, second])
                callee = second if type(second) is _Global else first
                is_known = type(callee) is _Global and not has_keywords
                is_known = is_known and all(x is None or x is callee for x in (first, second))
                for place, argument in enumerate(arguments):
                    flow([argument], self._parameter(callee.value, place) if is_known else _UNSAFE)
                stack.append(None)
                has_keywords = False
            elif name == "KW_NAMES":
                has_keywords = True
            elif name in _PUSHES:
                stack.append(None)
            elif name in _GIVES_ONE:
                flow(popped(1 - effect))
                stack.append(None)
            elif name not in _NO_EFFECT:
                flow(popped(len(stack)))
                if each.opcode in dis.haslocal:
                    flow([Source(function, local) for local in _locals_of(each)])

    def _parameter(self, callee: Any, place: int) -> Hashable:
        if isinstance(callee, UFUNC_CLASSES) and getattr(callee, "nin", 1) > max(place, 1):
            return None
        if type(callee) is not FunctionType or id(callee) in LISTED:
            return _UNSAFE
        code: CodeType = callee.__code__
        if place >= code.co_argcount:
            return _UNSAFE
        if callee not in self._functions:
            self._functions.append(callee)
        return Source(callee, code.co_varnames[place])


def _locals_of(instruction: dis.Instruction) -> tuple[str, ...]:
    return value if type(value := instruction.argval) is tuple else (value,)
