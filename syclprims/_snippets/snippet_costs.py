"""Guesses from its tokens how long a user's C runs for one element. It only sizes GPU launches."""

import math
import re
from collections import deque

from syclprims._snippets.tokens import tokens
from syclprims._variants.step_costs import BYTE_COST, CALL_COST

# For a loop that has no number as its limit. Such loops within it are taken to be part of that.
_UNKNOWN_TURNS = 256
# Where there is a `break`, a greater limit is more likely a guard than a count.
_MOST_TURNS_TO_A_BREAK = 4096
_SUBSCRIPT_COST = 4 * BYTE_COST
_LIMIT = re.compile(r"(?:; \w+ <=? |= (?=\d+ ; \w+ >))(\d{1,18})[uUlL]* ;")
_OPERATOR = re.compile(r"[-+*/%&|^<>!~?]|==")
_NOT_CALLS = ("if", "switch", "return", "sizeof")
# No compiler takes brackets that are nested more deeply.
_MOST_DEPTH = 256


def cost_of(text: str) -> int:
    """In instructions. Each function of `text` counts once, however often it is called."""
    words, cost = deque(tokens(text)), 0
    most_turns = _MOST_TURNS_TO_A_BREAK if "break" in words else math.inf

    def statement(unknown_turns: int, depth: int) -> int:
        """Takes one statement or block from `words`."""
        cost = 0
        while words and (word := words.popleft()) != ";":
            if word == "{" and depth < _MOST_DEPTH:
                while words and words[0] != "}":
                    cost += statement(unknown_turns, depth + 1)
                if words:
                    words.popleft()
                break
            if word in ("for", "while", "do") and depth < _MOST_DEPTH:
                limit = None if word == "do" else _LIMIT.search(_take_header(words))
                turns = int(min(int(limit[1]), most_turns)) if limit else unknown_turns
                return cost + turns * statement(unknown_turns if limit else 1, depth + 1)
            following = words[0] if words else ""
            cost += _token_cost(word, following)
            if following == "}":
                break
        return cost

    while words:
        cost += statement(_UNKNOWN_TURNS, 0)
    return cost


def _token_cost(word: str, following: str) -> int:
    if word == "[":
        return _SUBSCRIPT_COST
    if following == "(" and word.isidentifier() and word not in _NOT_CALLS:
        return CALL_COST
    return bool(_OPERATOR.match(word))


def _take_header(words: deque[str]) -> str:
    """What stands in the brackets after `for` or `while`."""
    header, depth = [], 0
    while words:
        header.append(word := words.popleft())
        depth += (word == "(") - (word == ")")
        if depth <= 0:
            break
    return " ".join(header)
