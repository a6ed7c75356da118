"""Joins small statements into chains: a map that only one statement reads goes into that one."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from syclprims._ir import dtypes
from syclprims._ir.chains import CHAIN, Chain, ChainLink, is_exact
from syclprims._ir.statements import COPY, Kind, Op, Source, Statement
from syclprims._ir.views import View

MOST_SOURCES = 23


def chained(
    statements: Sequence[Statement], first_temporary: int, aliased: Collection[tuple[int, int]]
) -> list[Statement]:
    """A reduction may get a chain too, as its `detail`, which makes its terms.

    Args:
        statements: All are small.
        first_temporary: Nothing else reads the buffers from this number on.
        aliased: Each written buffer with each other that may have some of its memory.
    """
    readers = Counter([k for each in statements for k in {view.buffer for view in each.reads}])
    writers = Counter([each.target.buffer for each in statements])
    result: list[Any] = []
    waiting: dict[int, int] = {}  # where in `result` each temporary's chain is

    def can_move(time: int) -> bool:
        """Whether nothing has written to what it reads since."""
        read = {view.buffer for view in result[time].reads}
        written = [each.target.buffer for each in result[time + 1 :] if each]
        return not any(x == y or (x, y) in aliased for x in written for y in read)

    for statement in statements:
        op, target, sources = statement
        is_reduction = op.kind is Kind.REDUCE
        terms = target._replace(dtype=dtypes.computed_in(target.dtype))
        if not is_exact(link := Statement(COPY, terms, sources) if is_reduction else statement):
            result.append(statement)
            continue
        parts: dict[int, Statement] = {}
        for view in statement.reads:
            if (time := waiting.pop(view.buffer, None)) is not None and can_move(time):
                made = result[time].target
                count = sum([len(x.sources) for x in (statement, result[time], *parts.values())])
                others = [x for x in statement.reads if x.buffer == view.buffer]
                if count <= MOST_SOURCES and all(_is_same(x, made) for x in others):
                    parts[view.buffer], result[time] = result[time], None
        chain, sources = _joined(link, parts)
        result.append(
            Statement(op._replace(detail=chain) if is_reduction else chain, target, sources)
        )
        is_private = target.buffer >= first_temporary and not is_reduction
        if is_private and readers[target.buffer] == writers[target.buffer] == 1:
            waiting[target.buffer] = len(result) - 1
    return [*filter(None, result)]


def _is_same(first: View, second: View) -> bool:
    steps = zip(first.shape, first.strides, second.strides, strict=False)
    is_alike = (first.shape, first.offset) == (second.shape, second.offset)
    return is_alike and all(one == other for extent, one, other in steps if extent > 1)


def _joined(last: Statement, parts: dict[int, Statement]) -> tuple[Op, tuple[Source, ...]]:
    """`parts` has the chain that makes some of its sources, by their buffers."""
    links: list[ChainLink] = []
    sources: dict[tuple[type, Source], int] = {}
    results: dict[int, int] = {}

    def number_of(source: Source) -> int:
        if isinstance(source, View) and source.buffer in results:
            return results[source.buffer]
        return sources.setdefault((type(source), source), len(sources))

    for buffer, part in parts.items():
        numbers, first = [*map(number_of, part.sources)], len(links)
        for op, dtype, arguments in part.op.detail.links:
            moved = [numbers[k] if k >= 0 else k - first for k in arguments]
            links.append(ChainLink(op, dtype, tuple(moved)))
        results[buffer] = ~(len(links) - 1)
    links.append(ChainLink(last.op, last.target.dtype, tuple(map(number_of, last.sources))))
    return Op(Kind.MAP, CHAIN, Chain(tuple(links))), tuple([source for _, source in sources])
