"""What can be told of a user's C from its tokens, without compiling it.

A macro can hide anything from a reader of tokens. So each question whose answer could change a
result assumes the worst of a text that has a preprocessor directive.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import pairwise

from syclprims._errors import BuildError

QUOTED = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
NUMBER = r"\.?\d(?:[eEpP][+-]|[\w.])*"
ATOMIC = r"(?:__\w+_|__)?atomic(?:_|[A-Z])\w+|atom_\w+|__sync_\w+"
LINE_END = "@"

_COMMENT = re.compile(rf"({QUOTED})|//[^\n]*|/\*.*?\*/", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:\\\n|[^\n])*", re.MULTILINE)
_MACRO = re.compile(r"^[ \t]*#[ \t]*(?:define|undef)[ \t]+(\w+)", re.MULTILINE)
_MACRO_PARAMETERS = re.compile(r"[ \t]*#[ \t]*define[ \t]+\w+\(([^)]*)\)")
_TOKEN = re.compile(rf"{QUOTED}|{NUMBER}|\w+|/\*|->|\+\+|--|<<=|>>=|[-+*/%&|^<>=!]=|\S")
_STRUCT = re.compile(r"(?:\btemplate\s*<([^<>]*)>\s*)?\b(?:struct|class)\s*(\w*)\s*\{")
_NOT_DATA = re.compile(r"\(|\b(typedef|using|static)\b")
_CLOSERS = {"(": ")", "[": "]", "{": "}", "/*": "*/"}
_NOT_PLAIN = frozenset(["[", "for", "while", "do", "goto", "include"])
_NOT_NAMES = ("struct", "union", "enum", "void", "int", "float", "double")


def without_comments(text: str) -> str:
    """Lines and columns stay where they were, for the compiler's messages."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    return _COMMENT.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)


def tokens(text: str) -> list[str]:
    return _TOKEN.findall(text)


def with_line_ends(text: str) -> list[str]:
    """Its tokens, with a LINE_END after each directive, and parameters for every macro."""
    text = re.sub(r"(#[ \t]*define[ \t]+\w+)\b(?!\()", r"\1()", text)
    return tokens(_DIRECTIVE.sub(rf"\g<0> {LINE_END}", text).replace("\\\n", " "))


def partners(words: Sequence[str]) -> dict[int, int]:
    """For the place of each bracket, that of the one that matches it."""
    found, open_ones = {}, []
    for place, word in enumerate(words):
        if word in _CLOSERS:
            open_ones.append(place)
        elif word in _CLOSERS.values() and open_ones:
            found[place] = opening = open_ones.pop()
            found[opening] = place
    return found


def macros_of(text: str) -> list[str]:
    return _MACRO.findall(text)


def _nested(text: str) -> Iterator[tuple[int, str, str, str]]:
    """For each token outside directives: its depth, the token before, itself and the next."""
    words, depth = [";", *tokens(_DIRECTIVE.sub("", text)), ";"], 0
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        depth -= word in _CLOSERS.values()
        yield depth, before, word, after
        depth += word in _CLOSERS


def declared_names(preamble: str) -> list[str]:
    """The functions, types, constants and enumerators that it puts at file scope."""
    names, in_enum, in_initializer = [], False, False
    for depth, before, word, after in _nested(preamble):
        if depth == 0:
            in_enum = word == "enum" or (in_enum and word not in (";", "}", "("))
            in_initializer = word == "=" or (in_initializer and word not in (";", ","))
        declares = depth == 0 and not in_initializer and after in ("(", ";", "=", "[", ",", "{")
        enumerates = depth == 1 and in_enum and before in ("{", ",")
        if (declares or enumerates) and word[0].isalpha() and word not in _NOT_NAMES:
            names.append(word)
    return [name for name in dict.fromkeys(names) if name not in macros_of(preamble)]


def struct_named(name: str, preamble: str) -> tuple[list[str], list[str]]:
    """Its template parameters and the declarations of its data, or none if it is absent."""
    for match in _STRUCT.finditer(preamble):
        end = closing_bracket(preamble, match.end() - 1)
        alias = re.match(r"\}\s*(\w*)", preamble[end:])
        if name and alias and name in (match[2], alias[1]):
            body, removed = preamble[match.end() : end], 1
            while removed:  # the bodies of its methods
                body, removed = re.subn(r"\{[^{}]*\}", ";", body)
            body = re.sub(r"\b(public|private|protected)\s*:", "", body)
            data = [each for each in body.split(";") if each.strip() and not _NOT_DATA.search(each)]
            return re.findall(r"(\w+)\s*(?:,|$)", match[1] or ""), data
    return [], []


def directives(text: str) -> str:
    return "\n".join(["", *_DIRECTIVE.findall(text)])


def has_directives(text: str) -> bool:
    return "#" in text or "%:" in text  # the second is C's digraph for the first


def has_atomics(text: str) -> bool:
    """Whether it calls one, or a macro names one."""
    called = re.search(rf"\b({ATOMIC})\s*[(<]", text)
    return bool(called or re.search(r"\batom(ic|_)", directives(text)))


def is_plain(code: str, preamble: str, inlined: Collection[str]) -> bool:
    """Whether `code` has no loop, no subscript, and no call of a name that isn't `inlined`.

    The bodies of the preamble's macros count as part of it, whether or not it uses them.
    """
    words = tokens(code + directives(preamble))
    calls = {word for word, after in pairwise(words) if after == "(" and word.isidentifier()}
    return calls <= {"if", "else", "sizeof", *inlined} and _NOT_PLAIN.isdisjoint(words)


def only_scatters(name: str, statements: str) -> bool:
    """Whether they subscript `name` by anything but `i`, and call nothing. It is only a hint."""
    words = tokens(statements)
    calls = {word for word, after in pairwise(words) if after == "(" and word.isidentifier()}
    uses = (words[k + 1 : k + 4] for k, word in enumerate(words) if word == name)
    return calls <= {"if", "else"} and any(use != ["[", "i", "]"] for use in uses)


def overwrites(name: str, statements: str, preamble: str = "") -> bool:
    """Whether they surely assign to `name` before they can read it or stop. False if in doubt."""
    if has_directives(preamble + statements):
        return False
    assigning = False
    for depth, before, word, after in _nested(statements):
        if word in ("break", "continue", "goto", "return"):
            return False
        if word == name:
            if assigning or depth or before not in (";", "}") or after != "=":
                return False
            assigning = True
        elif assigning and word == ";" and not depth:
            break
    return assigning


def uses_as_value(text: str, name: str) -> bool:
    """Whether it has the variable `name`, other than for a member or for its type."""
    return bool(re.search(rf"(?<![\w.])(?<!decltype\(){name}\b(?!\s*\.)", text))


def takes_address_in(text: str, name: str) -> bool:
    """Whether it has `&name[k]`."""
    return bool(re.search(rf"&[\s(]*{name}\s*\[", text))


def is_variable(text: str, name: str) -> bool:
    """Whether `name` stands anywhere that no type or qualifier could, as in `name = 0`."""
    return bool(re.search(rf"\b{name}\s*[=;,\[]", text))


def subscripts_as_calls(text: str, name: str, function: str) -> str:
    """Makes each `name[k]` into `function(k)`."""
    for match in reversed(list(re.finditer(rf"(?<![\w.]){name}\s*\[", text))):
        end = closing_bracket(text, match.end() - 1)
        text = f"{text[: match.start()]}{function}({text[match.end() : end]}){text[end + 1 :]}"
    return text


def in_macros_that_capture(text: str, name: str, rewrite: Callable[[str], str]) -> str:
    """Rewrites each directive in which `name` is not a macro's own parameter."""

    def directive(match: re.Match[str]) -> str:
        parameters = _MACRO_PARAMETERS.match(match[0])
        return match[0] if parameters and name in tokens(parameters[1]) else rewrite(match[0])

    return _DIRECTIVE.sub(directive, text)


def closing_bracket(text: str, start: int) -> int:
    """Where the bracket at `start` is closed."""
    depth = 0
    for match in _TOKEN.finditer(text, start):
        depth += (match[0] in _CLOSERS) - (match[0] in _CLOSERS.values())
        if not depth:
            return match.start()
    return len(text)


def require_balanced(text: str, label: str) -> None:
    """Reports an unmatched bracket, for which the compiler would blame our code that follows."""
    if re.search(r"#[ \t]*(else|elif)", text):
        return
    code = _DIRECTIVE.sub(lambda match: re.sub(r"[^\n]", " ", match[0]), text)
    unmatched: list[re.Match[str]] = []
    for match in _TOKEN.finditer(code):
        if match[0] in _CLOSERS:
            unmatched.append(match)
        elif match[0] in _CLOSERS.values():
            if not unmatched or _CLOSERS[unmatched[-1][0]] != match[0]:
                unmatched = unmatched or [match]
                break
            unmatched.pop()
    if unmatched:
        lines = code[: unmatched[-1].start()].split("\n")
        row, column = len(lines), len(lines[-1]) + 1
        raise BuildError(
            "the OpenCL C source does not compile",
            f"{label}:{row}:{column}: error: this '{unmatched[-1][0]}' has no partner\n"
            + text.split("\n")[row - 1]
            + f"\n{'^':>{column}}",
        )
