"""Cuts an expression that depends on reductions of its own row into passes over the row.

A softmax is `e / sum(e)` with `e = exp(x - max(x))`. Its first pass finds the greatest element and
holds each `x`. The second holds each `e` in its place and sums them, so the map only scales.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from syclprims._ir import dtypes
from syclprims._ir.dtypes import BOOL
from syclprims._ir.expressions import (
    Constant,
    Expr,
    Load,
    Opaque,
    Outputs,
    Scalar,
    Struct,
    Variable,
    Where,
)
from syclprims._ir.functors import ELEMENT_PARAMETERS, FINISH_PARAMETERS, Functor, Functors
from syclprims._ir.reducers import Reduction
from syclprims._ir.sources import include
from syclprims._ir.specs import DType
from syclprims._ir.ufuncs import ufunc

_ELEMENT = "context_t c, inputs_t in, held_t held, stats_t stats"
# More would not leave a GPU's work-item the registers for one vector of a row.
_MOST_HELD_VALUES = 3


def row_length(real: DType) -> Expr:
    return Scalar("row_length", real)


class Statistic(Expr):
    """One number for each row: `finish` of the reduction of `term` along it.

    The mode is "sum", "mean", "max", "min" or "peak", which is the greatest value that is not NaN.

    Args:
        is_joint: Whether it shares the last pass, and the mode, with the statistic before it.
            Its `finish` may then read that one.
    """

    def __init__(
        self,
        mode: str,
        term: Expr,
        finish: Callable[[Expr], Expr] = lambda reduced: reduced,
        is_joint: bool = False,
    ) -> None:
        super().__init__(term.dtype)
        self.mode, self.term, self.finish, self.is_joint = mode, term, finish, is_joint

    def combined(self, first: Expr, second: Expr) -> Expr:
        if self.mode == "peak":
            return Where(ufunc("greater", second, first), second, first)
        return ufunc({"max": "maximum", "min": "minimum"}.get(self.mode, "add"), first, second)

    @property
    def neutral(self) -> float:
        return {"peak": -math.inf, "max": -math.inf, "min": math.inf}.get(self.mode, 0)

    def settled(self, total: Expr) -> Expr:
        if self.mode == "mean":  # one division serves every row, at the cost of a rounding
            total = ufunc("multiply", total, ufunc("reciprocal", row_length(self.dtype)))
        return self.finish(total)


class FirstOfRow(Expr):
    """What `value` is at the first element of the row."""

    def __init__(self, value: Expr) -> None:
        super().__init__(value.type, value)

    def render(self, *children: str) -> str:
        return children[0]


class Rescaling(NamedTuple):
    """A leaf that stands for a row's `scale`, which is 1 at first.

    If `needed`, which reads the statistics, is then not 1, they are found again with that.
    """

    scale: Expr
    needed: Expr


@dataclass(frozen=True, eq=False)
class Summary:
    """One reduction of `element` that stands for all the passes, for rows that can't be held.

    `values` gives each node that is the same all along a row, from the accumulator `acc`. The map
    loads those, and works out the `derived` ones from them.
    """

    reduction: Reduction
    element: Expr
    values: Mapping[Expr, Expr]
    derived: Mapping[Expr, Expr] = field(default_factory=dict)


def _struct(name: str, members: Iterable[Expr]) -> Expr:
    return Struct(Opaque(name), [*members], include("rowwise/types.cl"))


class _ByPass(Expr):
    """One value for each pass. Kernels give `pass` as a constant, so only one is computed."""

    def __init__(self, values: Sequence[Expr]) -> None:
        super().__init__(values[0].type, *values)

    def render(self, *children: str) -> str:
        *earlier, last = children
        return "".join(f"pass == {k} ? {value} : " for k, value in enumerate(earlier)) + last


class Passes:
    """The functors for `outputs`, both for kernels that hold a row and for a reduction and a map.

    Args:
        summary: Without one, only the kernels that hold a row can serve.
        rescaling: Without one, the passes are made once.
        settings: Fields for each Functors. The constants must have `row_length`.

    Attributes:
        count: Of passes.
        holds_all: Whether no pass must compute again what an earlier one did.
        last_terms: How many statistics the last one finds.
        rescales: Whether they may be made again, at another scale.
        functors: Those that rowwise/passes.cl describes.
        reducing: Those of a reduction whose outputs are the statistics.
        mapping: Those of a map that takes the statistics as inputs.
        statistics: The names of those operands.
    """

    def __init__(
        self,
        outputs: Outputs,
        summary: Summary | None,
        rescaling: Rescaling | None,
        settings: Iterable[tuple[str, Any]],
    ) -> None:
        statistics = list(dict.fromkeys(_statistics_under(outputs)))
        self.real = real = statistics[0].dtype
        functors: Any = functools.partial(Functors, **dict(settings))
        self.count = count = sum(not statistic.is_joint for statistic in statistics)
        passes = [*([each] for each in statistics[: count - 1]), statistics[count - 1 :]]
        self.last_terms, self.rescales = len(passes[-1]), rescaling is not None

        start: dict[Expr, Expr] = dict.fromkeys(statistics, Constant(0, real))
        start |= {rescaling.scale: Constant(1, real)} if rescaling else {}
        firsts = (x for each in statistics for x in each.term.nodes() if isinstance(x, FirstOfRow))
        start |= {node: node for node in firsts}
        slots = {node: Variable(f"stats.of[{k}]", real) for k, node in enumerate(start)}
        steps, result, wanted = _steps(passes, outputs, slots)
        self.held_values = min(wanted, _MOST_HELD_VALUES)
        self.holds_all = wanted <= _MOST_HELD_VALUES
        extras = [
            Functor("step_of", f"int pass, {_ELEMENT}", _ByPass(steps)),
            Functor("first_stats", "context_t c, inputs_t in", _struct("stats_t", start.values())),
            *_statistic_functors(statistics, slots),
        ]
        self.defines: dict[str, object] = {
            "REAL_T": dtypes.value_ctype(real),
            "PASSES": count,
            "LAST_TERMS": self.last_terms,
            "STATISTICS": len(slots),
            "HELD_VALUES": self.held_values,
        }
        if rescaling:
            needed = rescaling.needed.replacing(slots)
            extras.append(Functor("needed_scale", "context_t c, stats_t stats", needed))
            self.defines["SCALED"] = ""
        self.functors = functors(Functor("map", _ELEMENT, result), extras=tuple(extras))
        if summary is None:
            return

        names = {node: f"statistic{k}" for k, node in enumerate(summary.values)}
        self.statistics, reduction = list(names.values()), summary.reduction
        finished = Outputs({names[node]: value for node, value in summary.values.items()})
        self.reducing = functors(
            Functor(
                "map", ELEMENT_PARAMETERS, reduction.lifted(reduction.prepared(summary.element))
            ),
            Functor("finish", FINISH_PARAMETERS, finished),
            reduction.reducer,
        )
        loads: dict[Expr, Expr] = {node: Load(name, real) for node, name in names.items()}
        derived = {node: value.replacing(loads) for node, value in summary.derived.items()}
        loaded = outputs.replacing(loads | derived)
        self.mapping = functors(Functor("map", ELEMENT_PARAMETERS, loaded))


def _statistics_under(root: Expr) -> Iterator[Statistic]:
    """Each after those that it depends on."""
    for node in root.nodes():
        if isinstance(node, Statistic):
            yield from _statistics_under(node.term)
            yield node


def _steps(
    passes: Sequence[Sequence[Statistic]], outputs: Expr, slots: Mapping[Expr, Expr]
) -> tuple[list[Expr], Expr, int]:
    """Each pass's step_t; then `outputs` from what the last holds, and the most that any would."""
    real, steps, most = passes[0][0].dtype, [], 1
    computed: set[Expr] = set()
    at_hand = dict(slots)
    terms = [[statistic.term for statistic in statistics] for statistics in passes]
    for number, own in enumerate(terms):
        computed |= {node for term in own for node in _varying(term, slots) if node.type == real}
        later = [term for others in terms[number + 1 :] for term in others]
        held = list(dict.fromkeys(_outermost(computed, [*later, outputs])))
        most, held = max(most, len(held)), held[:_MOST_HELD_VALUES]
        padded = [*own, *[Constant(0, real)] * (len(terms[-1]) - len(own))]
        steps.append(_struct("step_t", [*padded, _struct("held_t", held)]).replacing(at_hand))
        at_hand = {**slots, **{v: Variable(f"held.of[{k}]", real) for k, v in enumerate(held)}}
    return steps, outputs.replacing(at_hand), most


def _varying(root: Expr, slots: Mapping[Expr, Expr]) -> set[Expr]:
    """Those of its nodes that differ from element to element of a row."""
    found: set[Expr] = set()
    for node in root.nodes():
        if node not in slots and (isinstance(node, Load) or not found.isdisjoint(node.children)):
            found.add(node)
    return found


def _outermost(wanted: set[Expr], roots: Sequence[Expr]) -> Iterator[Expr]:
    seen, waiting = set(), list(roots[::-1])
    while waiting:
        node = waiting.pop()
        if node in wanted:
            yield node
        elif node not in seen:
            seen.add(node)
            waiting += node.children[::-1]


def _statistic_functors(
    statistics: Sequence[Statistic], slots: Mapping[Expr, Expr]
) -> list[Functor]:
    real = statistics[0].dtype
    first, second, total = (Variable(name, real) for name in ("first", "second", "total"))

    def by_pass(name: str, parameters: str, value: Callable[[Statistic], Expr]) -> Functor:
        result = _ByPass([value(statistic) for statistic in statistics]).replacing(slots)
        return Functor(name, f"int pass{parameters}", result)

    return [
        by_pass("is_sum", "", lambda s: Constant(s.neutral == 0, BOOL)),
        by_pass("neutral", "", lambda s: Constant(s.neutral, real)),
        by_pass("combine", ", real_t first, real_t second", lambda s: s.combined(first, second)),
        by_pass("settle", ", context_t c, real_t total, stats_t stats", lambda s: s.settled(total)),
    ]
