"""Integer formulas over a tensor's extents, such as `(X + 15) / 16 * 16, Y, B * F`."""

import operator
import re
import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

MAX_LENGTH = 4096
MAX_DEPTH = 64

_AXES = "BFYX"
_TOKEN = re.compile(
    r"(?P<tensor>(?:IN|OUT)PUT\d{1,4})_DIMS\s*\[\s*(?P<axis>[0-3])\s*\]|\w+|\S", re.ASCII
)


def _divide(dividend: int, divisor: int) -> int:
    """Toward zero, as in C."""
    quotient = abs(dividend) // abs(divisor)
    return quotient if (dividend < 0) == (divisor < 0) else -quotient


_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": lambda dividend, divisor: dividend - _divide(dividend, divisor) * divisor,
}


@dataclass(frozen=True)
class Extent:
    """One of b, f, y, x of a tensor such as "INPUT0". A negative axis counts from its last."""

    tensor: str
    axis: int


@dataclass(frozen=True, repr=False)
class Formula:
    """One or more expressions, in postfix order."""

    text: str
    steps: tuple[int | Extent | str, ...]

    def __repr__(self) -> str:
        return reprlib.repr(self.text) if len(self.text) > 80 else repr(self.text)

    def evaluate(self, extent: Callable[[Extent], int]) -> tuple[int, ...]:
        stack: list[int] = []
        for step in self.steps:
            if isinstance(step, str):
                right = stack.pop()
                if right == 0 and step in "/%":
                    raise ValueError(f"the formula {self!r} divides by zero")
                stack[-1] = _OPERATORS[step](stack[-1], right)
            else:
                stack.append(step if isinstance(step, int) else extent(step))
        return tuple(stack)


def parse(
    text: str, name: str, tensor: str = "OUTPUT0", most: int = 1, from_right: bool = False
) -> Formula:
    """Up to `most` expressions with commas between.

    B, F, Y and X are the first four extents of `tensor`, or with `from_right` the last four.
    """
    if len(text) > MAX_LENGTH:
        raise ValueError(
            f"{name} is a formula of {len(text)} characters; the limit is {MAX_LENGTH}"
        )
    return _Parser(text, name, tensor, -len(_AXES) * from_right).formula(most)


class _Parser:
    def __init__(self, text: str, name: str, tensor: str, axis_of_b: int) -> None:
        self._text, self._name, self._tensor, self._axis_of_b = text, name, tensor, axis_of_b
        self._tokens = list(_TOKEN.finditer(" ".join(text.split()).upper()))[::-1]
        self._steps: list[int | Extent | str] = []

    def formula(self, most: int) -> Formula:
        for _ in range(most):
            self._sum(0)
            if not self._take(",") or not self._tokens:  # OpenVINO allows a comma at the end
                break
        else:
            self._fail(f"it has more than {most} size{'s' * (most > 1)}")
        if self._tokens:
            self._expected("an operator")
        return Formula(self._text, tuple(self._steps))

    def _sum(self, depth: int) -> None:
        self._product(depth)
        while symbol := self._take("+", "-"):
            self._product(depth)
            self._steps.append(symbol)

    def _product(self, depth: int) -> None:
        self._factor(depth)
        while symbol := self._take("*", "/", "%"):
            self._factor(depth)
            self._steps.append(symbol)

    def _factor(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            self._fail(f"it is nested more than {MAX_DEPTH} deep")
        if sign := self._take("+", "-"):
            self._steps.append(0)
            self._factor(depth + 1)
            self._steps.append(sign)
        elif self._take("("):
            self._sum(depth + 1)
            if not self._take(")"):
                self._expected("')'")
        else:
            self._steps.append(self._operand())
            self._tokens.pop()

    def _operand(self) -> int | Extent:
        if self._tokens:
            token = self._tokens[-1]
            if token["tensor"]:
                return Extent(token["tensor"], int(token["axis"]))
            if len(token[0]) == 1 and token[0] in _AXES:
                return Extent(self._tensor, self._axis_of_b + _AXES.index(token[0]))
            if token[0].isascii() and token[0].isdigit():
                return int(token[0])
        self._expected("an integer, B, F, Y, X, INPUT0_DIMS[0] or the like")

    def _take(self, *symbols: str) -> str:
        return self._tokens.pop()[0] if self._tokens and self._tokens[-1][0] in symbols else ""

    def _expected(self, what: str) -> NoReturn:
        found = reprlib.repr(self._tokens[-1][0]) if self._tokens else "the end"
        self._fail(f"expected {what}, found {found}")

    def _fail(self, fault: str) -> NoReturn:
        raise ValueError(f"{self._name}={Formula(self._text, ())!r} is no valid formula: {fault}")
