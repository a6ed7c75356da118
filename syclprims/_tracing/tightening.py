"""Rewrites the tables of a replay, now that all of them are known, so that they run as chains.

A table is cut into phrases, each of which ends at a write in place. One that comes often becomes a
single step, whose temporaries never reach memory if they can be chained.
"""

import math
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from syclprims._compiler.chaining import chained
from syclprims._ir.bytecode import Bytecode, Instruction, assembled, joined_steps
from syclprims._ir.chains import CHAIN
from syclprims._ir.statements import Statement
from syclprims._ir.views import COUNTER, View
from syclprims._tracing.steps import Step

_LONGEST_PHRASE = 64
# Each takes some milliseconds to compile.
_MOST_CHAINS = 48
# Work is counted in elements. A statement costs as much as this many of them before it starts.
_WORK_OF_A_STATEMENT = 200
# A phrase takes some 100 us for each row to rewrite, and the kernel some 300 ms to build.
_LEAST_WORK_OF_A_ROW, _WORK_BEFORE_TIGHTENING = 2000, 4_000_000
# With less in a run, the device waits for Python anyway.
_LEAST_WORK = 100_000


class Rows(NamedTuple):
    """A table's, joined. `kept` has the buffers that outlast it."""

    steps: tuple[Step, ...]
    calls: bytes
    kept: frozenset[int]


class Tightened(NamedTuple):
    steps: bytes
    calls: bytes
    scratch_bytes: int


_Reference: TypeAlias = int | tuple[int, int]
"""The number of one of a phrase's addresses; or that of the row which made it, and an offset."""


class _Phrase(NamedTuple):
    """Rows, with all that their rewriting depends on.

    Attributes:
        references: One for each address of each row.
        outlasting: For each row whose result is read later, the address that it goes to.
        buffers: For each address, the first with the same buffer.
    """

    steps: tuple[Step, ...]
    references: tuple[_Reference, ...]
    outlasting: tuple[tuple[int, int], ...]
    buffers: tuple[int, ...]


class _Occurrence(NamedTuple):
    """A phrase in a table: its addresses, and the words of its rows."""

    phrase: _Phrase
    addresses: list[int]
    words: range


def runs_before_tightening(tables: Sequence[Rows]) -> float:
    work = 0
    for rows, count in Counter(tables).items():
        words = array("q", rows.calls)
        work += count * _work([step for step, _, _ in _rows_of(rows, words, range(len(words)))])
    return _WORK_BEFORE_TIGHTENING / work if work >= _LEAST_WORK else math.inf


def _work(steps: Sequence[Step]) -> int:
    return sum(
        count * (_WORK_OF_A_STATEMENT + view.size)
        for step, count in Counter(steps).items()
        for statement in step.statements
        for view in statement.writes
    )


def tightened(tables: Sequence[Rows]) -> tuple[dict[Rows, Tightened], frozenset[Instruction]]:
    """The new form of each, and the instructions that they need. Both are empty if it won't pay."""
    repeats, works = Counter(tables), Counter[_Phrase]()
    uses = {rows: [*_uses_in(rows)][::-1] for rows in repeats}
    for rows, count in repeats.items():
        for use in uses[rows]:
            works[use.phrase] += count
    works = Counter({phrase: count * _work(phrase.steps) for phrase, count in works.items()})

    codes: dict[_Phrase, Bytecode] = {}
    chains: set[Instruction] = set()
    for phrase, work in works.most_common():
        if work >= _LEAST_WORK_OF_A_ROW * len(phrase.steps):
            code = _assembled(phrase)
            more = chains | {each for each in code.instructions if each.op.name == CHAIN}
            if len(more) <= _MOST_CHAINS:
                codes[phrase], chains = code, more
    if 4 * sum([works[phrase] for phrase in codes]) <= works.total():
        return {}, frozenset()
    instructions: set[Instruction] = set()
    found = {rows: _rewritten(rows, uses[rows], codes, instructions) for rows in repeats}
    return found, frozenset(instructions)


def _rows_of(rows: Rows, words: Sequence[int], span: range) -> Iterator[tuple[Step, int, int]]:
    """Each one's step, and where its words start and stop."""
    start = span.start
    while start < span.stop:
        step = rows.steps[words[start]]
        yield step, start, (start := start + 1 + 2 * step.address_count)


def _uses_in(rows: Rows) -> Iterator[_Occurrence]:
    """Backwards, since what is live at the end of one depends on the later ones."""
    words, live = array("q", rows.calls), set(rows.kept)
    phrases: list[list[tuple[Step, int, int]]] = [[]]
    for row in _rows_of(rows, words, range(len(words))):
        phrases[-1].append(row)
        if len(row[0].written) > bool(row[0].made) or len(phrases[-1]) == _LONGEST_PHRASE:
            phrases.append([])
    for phrase in filter(None, reversed(phrases)):
        makers: dict[int, int] = {}
        addresses: dict[tuple[int, int], int] = {}
        references: list[_Reference] = []
        for time, (step, start, stop) in enumerate(phrase):
            if step.made:
                makers[words[start + 1]] = time
            for k in range(start + 1, stop, 2):
                if (buffer := words[k]) in makers:
                    references.append((makers[buffer], words[k + 1]))
                else:
                    references.append(addresses.setdefault((buffer, words[k + 1]), len(addresses)))
        places, outlasting = [*addresses], []
        for buffer, time in makers.items():
            if buffer in live:
                outlasting.append((time, len(places)))
                places.append((buffer, 0))
        live.difference_update(makers)
        live.update([buffer for buffer, _ in addresses])
        buffers = [buffer for buffer, _ in places]
        steps, firsts = tuple([step for step, _, _ in phrase]), tuple(map(buffers.index, buffers))
        yield _Occurrence(
            _Phrase(steps, tuple(references), tuple(sorted(outlasting)), firsts),
            [word for place in places for word in place],
            range(phrase[0][1], phrase[-1][2]),
        )


def _assembled(phrase: _Phrase) -> Bytecode:
    count, outlasting, references = (
        len(phrase.buffers),
        dict(phrase.outlasting),
        iter(phrase.references),
    )
    unused = count + len(phrase.steps)
    statements: list[Statement] = []
    # For each address of the row at hand, and then each temporary: a buffer, and bytes into it.
    places: list[tuple[int, int]] = []

    def placed(view: View) -> View:
        if view.buffer == COUNTER:
            return view
        buffer, shift = places[view.buffer]
        return View(buffer, *view[1:4], view.offset + shift // view.dtype.itemsize)

    def slot_at(address: int) -> int:
        return places[address][0]

    for step in phrase.steps:
        places.clear()
        for _ in range(step.address_count):
            if isinstance(at := next(references), int):
                places.append((at, 0))
            else:
                places.append((outlasting.get(at[0], count + at[0]), at[1]))
        places += [(unused + k, 0) for k in range(len(step.temporaries))]
        unused += len(step.temporaries)
        for statement in step.statements:
            statements.append(statement.with_views(placed).with_slots(slot_at))  # type: ignore[arg-type]
    written = {each.target.buffer for each in statements if each.target.buffer < count}
    buffers = phrase.buffers
    aliased = {
        (k, other)
        for k in written
        for other in range(count)
        if k != other and buffers[k] == buffers[other]
    }
    return assembled(chained(statements, count, aliased), count, aliased)


def _rewritten(
    rows: Rows,
    uses: list[_Occurrence],
    codes: dict[_Phrase, Bytecode],
    instructions: set[Instruction],
) -> Tightened:
    """It adds to `instructions`."""
    old, new = array("q", rows.calls), array("q")
    numbers: dict[Step | Bytecode, int] = {}
    for phrase, addresses, words in uses:
        if code := codes.get(phrase):
            new.append(numbers.setdefault(code, len(numbers)))
            new.extend(addresses)
            continue
        for step, start, stop in _rows_of(rows, old, words):
            new.append(numbers.setdefault(step, len(numbers)))
            new += old[start + 1 : stop]
    instructions.update(*[step.instructions for step in numbers])
    steps = joined_steps([step.words for step in numbers])
    return Tightened(steps, new.tobytes(), max([step.scratch_bytes for step in numbers]))
