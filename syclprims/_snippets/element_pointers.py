"""Refuses a snippet that may step from the address of one element to another.

A broadcast parameter is a copy of its element, and the elements of a strided raw array aren't
neighbours. So `&x` and `&x[k]` are followed through casts, variables, functions and macros, and
any use that doesn't plainly stay on the element counts as a step.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from syclprims._ir import dtypes
from syclprims._ir.specs import DType
from syclprims._snippets import tokens
from syclprims._snippets.parameters import Arguments
from syclprims._snippets.raw_arrays import RawLayout

_TAKES_ONE_ELEMENT = re.compile(
    rf"{tokens.ATOMIC}|(__)?(sincos|sincospi|modf|frexp|fract|remquo|lgamma_r|ldg)f?"
    r"|__builtin_memcpy|printf|sizeof|decltype"
)
# `&&` and `||` are two tokens each.
_TESTS = ("==", "!=", "&", "|", "?")
_NOT_FUNCTIONS = ("if", "for", "while", "switch", "return")


class _Pointer(NamedTuple):
    """To an element of `nbytes`. `items` of what it points to lie within that element."""

    nbytes: int
    is_raw: bool
    items: int = 1


class _Function(NamedTuple):
    """Or a macro."""

    name: str
    parameters: list[str]
    body: range
    is_macro: bool


def require_no_steps(
    name: str, definitions: str, code: str, arguments: Arguments, layouts: Mapping[str, RawLayout]
) -> None:
    """`definitions` are the preamble and the headers, and `code` the other snippets."""
    reader = _Reader(definitions, code, {k: _size(t) for k, t in arguments.types.items()})
    for p in (*arguments.inputs, *arguments.outputs):
        if p.is_scalar or (p.raw and not layouts[p.name].rank):
            continue
        if not reader.may_step(p.name, _Pointer(_size(p.dtype), p.raw)):
            continue
        if p.raw:
            raise ValueError(
                f"{name} may step from the address of an element of {p.name}, and that array is "
                f"not C-contiguous; subscript {p.name} itself, or pass a contiguous copy"
            )
        raise ValueError(
            f"{name} may step from the address of {p.name}, which is a copy of one element; "
            f"declare {p.name} raw to reach the others, or take the address of a variable"
        )


def _size(dtype: DType) -> int:
    """A snippet has a float16 as a float."""
    return 4 if dtype == dtypes.FLOAT16 else dtype.itemsize


class _Reader:
    def __init__(self, definitions: str, code: str, placeholders: Mapping[str, int]) -> None:
        before = [";", ";", *tokens.with_line_ends(definitions), ";"]
        self._words = words = [*before, *tokens.with_line_ends(code), ";", ";"]
        self._code = range(len(before), len(words))
        self._partner = tokens.partners(words)
        self._sizes = {name: dtype.itemsize for dtype, name in dtypes.C_NAMES.items()}
        self._sizes |= {f"{dtype}_t": dtype.itemsize for dtype in dtypes.C_NAMES}
        self._sizes |= {
            f"{name}{lanes}": size * lanes
            for name, size in self._sizes.items()
            for lanes in (2, 4, 8, 16)
        }
        self._sizes |= {"unsigned": 4, **placeholders}
        self._functions = list(self._find_functions())
        self._references = {
            words[k + 1]
            for k in self._places("&", range(len(words)))
            if (words[k - 1].isidentifier() or words[k - 1] == ">")
            and words[k + 2] in ("=", ",", ")", "{")
        }

    def may_step(self, name: str, pointer: _Pointer) -> bool:
        """A reference or a macro's parameter may stand for `name`, as may what it is passed to."""
        words = self._words
        is_passed_whole = any(
            words[k + 1] not in ("[", ".") and words[k - 2] != "decltype"
            for k in self._places(name, self._code)
        )
        for start, root, end in self._addresses():
            around = next((f for f in self._functions if start in f.body), None)
            is_in_macro = around is not None and around.is_macro
            is_alias = around is not None and is_in_macro and words[root] in around.parameters
            is_named = words[root] == name and (is_in_macro or start in self._code)
            if "[" in words[root:end]:
                could_be_it = pointer.is_raw and (is_named or is_passed_whole)
            else:
                could_be_it = is_named or is_alias or words[root] in self._references
            scope = around.body if around and not is_in_macro else self._code
            if could_be_it and not self._stays(start, end, pointer, scope, frozenset()):
                return True
        return False

    def _places(self, word: str, scope: range) -> list[int]:
        return [k for k in scope if self._words[k] == word and self._words[k - 1] != "."]

    def _find_functions(self) -> Iterator[_Function]:
        words = self._words
        for start, end in self._partner.items():
            name = words[start - 1]
            if name == "]" and words[self._partner.get(start - 1, 0) - 1] == "=":  # a lambda
                name = words[self._partner[start - 1] - 2]
            if words[start] != "(" or not name.isidentifier() or name in _NOT_FUNCTIONS:
                continue
            groups = self._between_commas(start)
            declarators = ([words[k] for k in group] + ["="] for group in groups)
            names = [[""] + [w for w in d[: d.index("=")] if w.isidentifier()] for d in declarators]
            brace = end + 1 + (words[end + 1] == "const")
            if words[start - 2] == "define" and tokens.LINE_END in words[end:]:
                body = range(end, words.index(tokens.LINE_END, end))
                yield _Function(name, [each[-1] for each in names], body, True)
            elif words[brace] == "{":
                body = range(brace, self._partner.get(brace, brace))
                yield _Function(name, [each[-1] for each in names], body, False)

    def _between_commas(self, opening: int) -> list[range]:
        groups, start, k = [], opening + 1, opening + 1
        while k < self._partner[opening]:
            if self._words[k] == ",":
                groups.append(range(start, k))
                start = k + 1
            k = max(k, self._partner.get(k, k)) + 1
        return [*groups, range(start, k)]

    def _addresses(self) -> Iterator[tuple[int, int, int]]:
        """For each `&x` and `&x[k]`: the places of the `&`, of the name, and just past the end."""
        words = self._words
        for start in self._places("&", range(len(words))):
            before = words[start - 1]
            is_unary = before in ("(", ",", "=", "*", "?", ":", "{", "+", "return")
            if not (is_unary or self._ends_cast(start - 1) or self._starts_macro(start)):
                continue
            root = start + 1
            while words[root] == "(":
                root += 1
            end = self._partner.get(start + 1, root) + 1
            while words[end] == "[":
                end = self._partner.get(end, end) + 1
            if words[root].isidentifier() and words[end] not in (".", "]"):
                yield start, root, end

    def _ends_cast(self, place: int) -> bool:
        return self._words[place - 1 : place + 1] == ["*", ")"] and place in self._partner

    def _starts_macro(self, place: int) -> bool:
        return any(f.is_macro and f.body.start + 1 == place for f in self._functions)

    def _stays(
        self, start: int, end: int, pointer: _Pointer, scope: range, seen: frozenset[int]
    ) -> bool:
        """Whether the pointer that is the words from `start` to `end` stays on its element."""
        words = self._words
        before, after = words[start - 1], words[end]
        if start in seen or after in ("->", "=", *_TESTS) or before in ("!", "==", "!="):
            return True
        seen |= {start}

        def uses_stay(name: str, within: range) -> bool:
            return all(
                self._stays(k, k + 1, pointer, within, seen) for k in self._places(name, within)
            )

        def cast_stays(type: list[str], start: int, end: int) -> bool:
            size = next((self._sizes[w] for w in reversed(type) if w in self._sizes), None)
            is_odd_vector = any(re.fullmatch(r"[a-z]+3", w) for w in type)
            items = 0 if is_odd_vector else pointer.nbytes // (size or pointer.nbytes)
            return items > 0 and self._stays(start, end, pointer._replace(items=items), scope, seen)

        def item_stays(index: list[str]) -> bool:
            """A computed one does if the pointer takes a copy of an element apart."""
            if "".join(index).isdigit():
                return int("".join(index)) < pointer.items
            return pointer.items > 1 and not pointer.is_raw

        if after == "[":
            return item_stays(words[end + 1 : self._partner.get(end, end)]) and before != "&"
        if before == "*":
            return after not in ("++", "--") or item_stays([after])
        if words[start - 2 : start] == ["*", "("] and after == "+":
            return item_stays(words[end + 1 : self._partner.get(start - 1, end)])
        if self._ends_cast(start - 1):
            opening = self._partner[start - 1]
            return cast_stays(words[opening:start], opening, end)
        is_braced = (before, after, words[start - 3]) == ("{", "}", "*")
        if is_braced or (before == "=" and after in (";", ",")):
            is_variable = words[start - 2].isidentifier() and words[start - 3] not in (".", "->")
            return is_variable and uses_stay(words[start - 2], scope)
        if before not in ("(", ",") or after not in (")", ","):
            return False

        opening = max((k for k, to in self._partner.items() if k < start <= to), default=0)
        if not opening:
            return False
        callee, closing = opening - 1, self._partner[opening] + 1
        if words[callee] == ">":  # the arguments of a template
            callee = max(self._places("<", range(opening)), default=1) - 1
        if words[callee].endswith("_cast"):
            return cast_stays(words[callee:opening], callee, closing)
        if not words[callee].isidentifier() or words[callee] == "return":
            return words[opening] == "[" or self._stays(opening, closing, pointer, scope, seen)
        position = sum(group.stop < start for group in self._between_commas(opening))
        called = [f for f in self._functions if f.name == words[callee] and f.parameters[position:]]
        if called:
            return all(uses_stay(f.parameters[position], f.body) for f in called)
        return words[callee] == "if" or bool(_TAKES_ONE_ELEMENT.fullmatch(words[callee]))
