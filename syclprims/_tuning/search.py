"""Decides what to time, and what has won. It is given its timings, and so needs no device."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from syclprims.selector import Choice

KnobValues: TypeAlias = Mapping[str, tuple[int, ...]]

_HEAT_ROUNDS = 5
# Knobs seldom make up for more than this, so a kernel further behind keeps its defaults.
_PRUNING_RATIO = 1.5
# After two rounds, whatever is this far behind leaves the heat.
_HOPELESS_RATIO = 3.0
# By chance alone, an equal rival loses 4 rounds or fewer of 21 once in 278 finals.
_FINAL_ROUNDS, _MOST_ROUNDS_LOST = 21, 4
_LEAST_SPEEDUP = 1.05


@dataclass(frozen=True, eq=False)
class Contender:
    """A checked plan. `seconds` times it once more."""

    choice: Choice
    seconds: Callable[[], float]


class Verdict(NamedTuple):
    """The winner, and the median seconds of a call with it and with the default."""

    choice: Choice
    seconds: float
    default_seconds: float


def most_steps(kernels: Mapping[str, KnobValues]) -> int:
    """How often `search` may call `enter`."""
    return sum(1 + sum(len(values) - 1 for values in knobs.values()) for knobs in kernels.values())


def search(
    kernels: Mapping[str, KnobValues], enter: Callable[[Choice], Contender | None]
) -> Verdict | None:
    """Finds the fastest kernel and knobs. None if the default, the first of each, can't enter.

    `enter` gives None for a choice that is wrong, or whose plan it has seen already.
    """
    entrants = (
        enter(Choice(name, {knob: values[0] for knob, values in knobs.items()}))
        for name, knobs in kernels.items()
    )
    default = next(entrants)
    if default is None:
        return None
    times = _heat([default, *filter(None, entrants)])
    leaders = [
        _turn_knobs(contender, kernels[contender.choice.kernel], enter)
        for contender, seconds in times.items()
        if seconds <= _PRUNING_RATIO * min(times.values())
    ]
    return _final(default, _fastest(leaders))


def _turn_knobs(
    best: Contender, knobs: KnobValues, enter: Callable[[Choice], Contender | None]
) -> Contender:
    """One knob at a time, with the others at their best so far, as each setting costs a build."""
    for knob, values in knobs.items():
        kernel, settings = best.choice
        rivals = [enter(Choice(kernel, {**settings, knob: value})) for value in values[1:]]
        best = _fastest([best, *filter(None, rivals)])
    return best


def _fastest(contenders: Sequence[Contender]) -> Contender:
    if len(contenders) == 1:
        return contenders[0]
    times = _heat(contenders)
    return min(times, key=times.__getitem__)


def _heat(contenders: Iterable[Contender]) -> dict[Contender, float]:
    """Each one's least time. They take turns, so that a slow spell falls on all of them."""
    times = {contender: contender.seconds() for contender in contenders}
    running = list(times)
    for _ in range(_HEAT_ROUNDS - 1):
        for contender in running:
            times[contender] = min(times[contender], contender.seconds())
        limit = _HOPELESS_RATIO * min(times.values())
        running = [contender for contender in running if times[contender] <= limit]
    return times


def _final(default: Contender, challenger: Contender) -> Verdict:
    """On new timings, as those that picked the challenger out are biased in its favour."""
    if challenger is default:
        seconds = statistics.median(default.seconds() for _ in range(_HEAT_ROUNDS))
        return Verdict(default.choice, seconds, seconds)
    times: dict[Contender, list[float]] = {default: [], challenger: []}
    lost = 0
    for number in range(_FINAL_ROUNDS):
        for contender in (default, challenger) if number % 2 else (challenger, default):
            times[contender].append(contender.seconds())
        lost += times[challenger][-1] >= times[default][-1]
        if lost > _MOST_ROUNDS_LOST:
            break
    old, new = (statistics.median(each) for each in times.values())
    if lost <= _MOST_ROUNDS_LOST and old >= _LEAST_SPEEDUP * new:
        return Verdict(challenger.choice, new, old)
    return Verdict(default.choice, old, old)
