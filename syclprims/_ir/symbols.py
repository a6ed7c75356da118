"""Integers that note what is done with them, so that a plan can be made again for other sizes.

Planning runs unchanged on them. Each sum or product becomes a line of a function, and each test a
guard. A Symbol is no `int`, so whatever else takes its value must ask for it, and that is a guard
too. So where all guards hold, the function gives just what planning would.
"""

import functools
import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

LITERALS = (0, 1, -1)
"""No Symbol has one of these values, as planning treats them apart everywhere."""
TRACED_FILE = "<syclprims trace>"


class Trace:
    """Writes a function of some integers, which are `inputs` here. It has no text of a user's."""

    def __init__(self, values: Sequence[int]) -> None:
        self.inputs = [Symbol(self, f"x{k}", value) for k, value in enumerate(values)]
        self._lines: list[str] = []
        self._results: dict[str, Any] = {}
        self._constants: dict[str, Any] = {}
        self._has_ended = False

    def text_of(self, value: Any) -> str:
        if type(value) is Symbol:
            if value.trace is not self:
                raise TypeError("a symbol is of another trace")
            return value.name
        if type(value) is int:
            return f"({value})"
        self._constants[name := f"c{id(value)}"] = value
        return name

    def computed(self, text: str, value: Any) -> Any:
        """What stands for the expression `text`, which has this value now."""
        if text not in self._results:
            if type(value) is bool or (type(value) is int and value in LITERALS):
                self.guard(text, value)
            else:
                self._results[text] = Symbol(self, name := f"v{len(self._lines)}", value)
                self._lines.append(f"{name} = {text}")
        return self._results[text]

    def guard(self, text: str, value: Any) -> None:
        if self._has_ended:
            raise TypeError("a symbol has outlived its trace")
        if text not in self._results:
            self._results[text] = value
            failure = f"({text}) != {self.text_of(value)}"
            if type(value) is bool:
                failure = f"not ({text})" if value else text
            self._lines.append(f"if {failure}: return None")

    def function(self, result: Any) -> Callable[..., Any]:
        """It gives `result` for other inputs, or None. The trace ends with this."""
        returned = self.text_of(self._rebuilt(result))
        body = "".join(f"    {line}\n" for line in (*self._lines, f"return {returned}"))
        names = self._constants.copy()
        source = f"def replay({', '.join(each.name for each in self.inputs)}):\n{body}"
        exec(compile(source, TRACED_FILE, "exec"), names)
        self._lines, self._results, self._constants, self._has_ended = [], {}, {}, True
        return names.pop("replay")  # type: ignore[no-any-return]

    def _rebuilt(self, value: Any) -> Any:
        """A Symbol for a container that has any, and anything else as it is."""
        make, parts = None, value
        if hasattr(value, "made_from"):
            make, parts = value.made_from
        elif not isinstance(value, tuple | list):
            return value
        parts = [*map(self._rebuilt, parts)]
        if Symbol not in map(type, parts):
            return value
        items = "".join(f"{self.text_of(part)}, " for part in parts)
        if make:
            return self.computed(f"{self.text_of(make)}({items})", value)
        if type(value) in (tuple, list):
            return self.computed(f"({items})" if type(value) is tuple else f"[{items}]", value)
        new, kind = self.text_of(_new_tuple), self.text_of(type(value))
        return self.computed(f"{new}({kind}, ({items}))", value)


_new_tuple = tuple.__new__


class Symbol:
    """An integer of a trace, or the result of an `atomic` function of some."""

    __slots__ = ("name", "trace", "value")
    __array_ufunc__ = None

    def __init__(self, trace: Trace, name: str, value: Any) -> None:
        self.trace, self.name, self.value = trace, name, value

    def fixed(self) -> Any:
        """Its value, which the trace then holds only for."""
        self.trace.guard(self.name, self.value)
        return self.value

    def __index__(self) -> int:
        return operator.index(self.fixed())

    def __float__(self) -> float:
        return float(self.fixed())

    def __repr__(self) -> str:
        return repr(self.fixed())

    def __format__(self, spec: str) -> str:
        return format(self.fixed(), spec)

    def __hash__(self) -> int:
        """Unlike an int's, so that a cache never gives a trace what was worked out outside it."""
        return hash((id(self.trace), self.value))

    def __bool__(self) -> bool:
        return self._applied("bool({})", bool)  # type: ignore[no-any-return]

    def __len__(self) -> int:
        return operator.index(self._applied("len({})", len))

    def __neg__(self) -> Any:
        return self._applied("-{}", operator.neg)

    def __round__(self) -> Any:
        return self._applied("round({})", round)

    def __abs__(self) -> Any:
        return self if self > 0 else -self  # type: ignore[operator]

    def bit_length(self) -> int:
        return operator.index(self._applied("{}.bit_length()", int.bit_length))

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def _applied(self, form: str, function: Callable[[Any], Any]) -> Any:
        return self.trace.computed(form.format(self.name), function(self.value))


def _value_of(operand: Any) -> Any:
    return operand.value if type(operand) is Symbol else operand


def _define(name: str, sign: str, neutral: int | None = None, commutes: bool = False) -> None:
    function = getattr(operator, f"__{name}__")

    def applied(trace: Trace, left: Any, right: Any) -> Any:
        if not all(isinstance(x, Symbol | int | float | bytes) for x in (left, right)):
            return NotImplemented
        value = function(_value_of(left), _value_of(right))
        if left is right and type(value) is bool:
            return value
        for kept, other in [(left, right), (right, left)][: 1 + commutes]:
            if type(other) in (int, bool) and other == neutral:
                return kept
            if type(other) in (int, bool) and other == 0 and name == "mul":
                return 0
        texts = [trace.text_of(left), trace.text_of(right)]
        is_symmetric = commutes and type(value) is not bytes
        return trace.computed(f" {sign} ".join(sorted(texts) if is_symmetric else texts), value)

    setattr(Symbol, f"__{name}__", lambda self, other: applied(self.trace, self, other))
    if hasattr(int, f"__r{name}__"):
        setattr(Symbol, f"__r{name}__", lambda self, other: applied(self.trace, other, self))


_define("add", "+", 0, commutes=True)
_define("mul", "*", 1, commutes=True)
_define("sub", "-", 0)
_define("floordiv", "//", 1)
_OTHERS = "mod % truediv / lshift << rshift >> and & or | lt < le <= gt > ge >= eq == ne !="
for _name, _sign in zip(_OTHERS.split()[::2], _OTHERS.split()[1::2], strict=True):
    _define(_name, _sign)


def atomic(function: F) -> F:
    """For a pure function that needs real numbers. A trace has it as one line, with no guard."""

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if Symbol not in map(type, arguments):
            return function(*arguments)
        trace = next(each.trace for each in arguments if type(each) is Symbol)
        text = f"{trace.text_of(function)}({', '.join(map(trace.text_of, arguments))})"
        return trace.computed(text, function(*map(_value_of, arguments)))

    return call  # type: ignore[return-value]


pack = atomic(struct.pack)
_gcd = atomic(math.gcd)


def gcd(*numbers: int) -> int:
    """A trace holds for all numbers that have this one."""
    return operator.index(_gcd(*numbers))
