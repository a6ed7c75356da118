"""`assert` in a snippet. A false one sets the fault flag, for which the call then waits.

The preamble's functions have no parameter for the flag, so its address is a variable of the
program. Nothing can end a work-item, so a false `assert` leaves the function that it is in.
"""

import re
import threading
from collections.abc import Mapping
from typing import Any, NoReturn

from syclprims._dispatch.calls import Call, run
from syclprims._ir.expressions import Opaque, Variable
from syclprims._ir.problems import FAULT
from syclprims._snippets import tokens
from syclprims._snippets.user_code import Value

# Without the test, every work-item would write to one cache line.
DECLARATIONS = """\
__global int *_fault;
_INLINE __global int *_keep(__global int *flag) { return _fault == flag ? flag : _fault = flag; }"""
_POINTER = Opaque("__global int *")
FLAG = Value(
    "_flag", _POINTER, _POINTER.name, Variable("c.fault", _POINTER), converters=("_keep({})", "{}")
)
END_OF_STEP = " _end:;"
WITHOUT_FLAG = ("reduce_expr", "identity")
"""The snippets that kernels call with no context."""
MACROS = {
    name: f"(...) ({{ if (!(__VA_ARGS__)) {{ *_fault = 1; {leaving}; }} }})"
    for name, leaving in [
        ("assert", "_LEAVE"),
        ("_assert_or_return", "return"),
        ("_assert_or_zero", "return {}"),
    ]
}

_ASSERT = re.compile(r"\bassert(?=\s*\()")
# A word and perhaps a `*`, then a name, its parameters and a brace.
_FUNCTION = re.compile(
    r"\b(\w+)\s*(\*?)\s*\b(?!(?:constexpr|for|if|switch|while)\b)\w+"
    r"\s*\((?:[^()]|\([^()]*\))*\)\s*(?:const\s*)?\{"
)
_NOT_A_RESULT = re.compile(r"auto|constexpr|define|else|endif|explicit|inline|static|__\w+")
_LAMBDA_OR_CLASS = re.compile(r"\[[\s&=\w,]*\]\s*[({]|\b(struct|class)\b")
_LEAVING = {"preamble": "", "operation": "goto _end", "post_map_expr": "goto _end"}

# Two calls of one program, on different queues, would set each other's flags.
_one_at_a_time = threading.RLock()


class Assertions:
    """Those in all of a kernel's `text`. It is true if any is checked."""

    def __init__(self, name: str, text: str) -> None:
        self._name, self._calls = name, []
        if {"NDEBUG", "assert"}.isdisjoint(tokens.macros_of(text)):
            for match in _ASSERT.finditer(text):
                end = tokens.closing_bracket(text, text.index("(", match.end()))
                self._calls.append(" ".join(text[match.start() : end + 1].split()))
        self.buffers = (FAULT,) if self._calls else ()

    def __bool__(self) -> bool:
        return bool(self._calls)

    def run(self, call: Call) -> list[Any]:
        if not self._calls:
            return run(call)
        with _one_at_a_time:
            return run(call)

    def raise_fault(self) -> NoReturn:
        which = " or ".join(dict.fromkeys(self._calls))
        raise AssertionError(f"in {self._name}, {which} is false for an element")

    def require_reportable(self, snippets: Mapping[str, str], headers: str, of_class: bool) -> None:
        """Of a reduction. `of_class` says that its values' own methods may run anywhere."""
        definitions, suspects = f"{headers}\n{snippets['preamble']}", {"assert"}
        if in_definitions := bool(_ASSERT.search(definitions)):
            suspects |= {*tokens.declared_names(definitions), *tokens.macros_of(definitions)}
        words = tokens.tokens(" ".join(snippets.get(label, "") for label in WITHOUT_FLAG))
        if self and ((in_definitions and of_class) or suspects.intersection(words)):
            raise ValueError(
                f"reduce_expr or identity of {self._name} may reach an assert, which they can't "
                'report; move it into map_expr or post_map_expr, or pass options=["-DNDEBUG"]'
            )


def leaving(label: str, snippet: str) -> str:
    """Directives that say how a false `assert` leaves the snippet that follows."""
    statement = "" if _LAMBDA_OR_CLASS.search(snippet) else _LEAVING.get(label, "return {}")
    return f"#undef _LEAVE\n#define _LEAVE {statement}\n"


def leaving_functions(text: str) -> str:
    """Makes a false `assert` leave each function whose result is plainly void or a value."""
    for match in reversed(list(_FUNCTION.finditer(text))):
        end = tokens.closing_bracket(text, match.end() - 1)
        body = text[match.end() : end]
        if not (_NOT_A_RESULT.fullmatch(match[1]) or _LAMBDA_OR_CLASS.search(body)):
            macro = "_assert_or_return" if match[1] + match[2] == "void" else "_assert_or_zero"
            text = text[: match.end()] + _ASSERT.sub(macro, body) + text[end:]
    return text
