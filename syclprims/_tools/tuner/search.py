"""Decides what to time, and what is fastest. It is given its timings, so it needs no device."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from syclprims.selector import Choice

KnobValues: TypeAlias = Mapping[str, tuple[int, ...]]

_SCREENING_ROUNDS = 5
# Knobs seldom make up for more than this, so a kernel further behind keeps its defaults.
_PRUNING_RATIO = 1.5
# After two rounds, a candidate this far behind is timed no more.
_HOPELESS_RATIO = 3.0
# The best candidate must then beat the default in most of 21 new rounds. One that is no faster
# passes that test by chance once in 278 times.
_FINAL_ROUNDS, _MOST_ROUNDS_LOST = 21, 4
_LEAST_SPEEDUP = 1.05


@dataclass(frozen=True, eq=False)
class Candidate:
    """A checked plan. `seconds` times it once more."""

    choice: Choice
    seconds: Callable[[], float]


class Result(NamedTuple):
    """The best choice, and the median seconds of a call with it and with the default."""

    choice: Choice
    seconds: float
    default_seconds: float


def most_steps(kernels: Mapping[str, KnobValues]) -> int:
    """How often `search` may call `prepare`."""
    return sum(1 + sum(len(values) - 1 for values in knobs.values()) for knobs in kernels.values())


def search(
    kernels: Mapping[str, KnobValues], prepare: Callable[[Choice], Candidate | None]
) -> Result | None:
    """Finds the fastest kernel and knobs. The first kernel and first values are the default.

    `prepare` gives None for a choice that is wrong, or whose plan it has seen already. If the
    default is wrong, the result is None.
    """
    prepared = (
        prepare(Choice(name, {knob: values[0] for knob, values in knobs.items()}))
        for name, knobs in kernels.items()
    )
    default = next(prepared)
    if default is None:
        return None
    times = _screen([default, *filter(None, prepared)])
    leaders = [
        _tune_knobs(candidate, kernels[candidate.choice.kernel], prepare)
        for candidate, seconds in times.items()
        if seconds <= _PRUNING_RATIO * min(times.values())
    ]
    return _final(default, _fastest(leaders))


def _tune_knobs(
    best: Candidate, knobs: KnobValues, prepare: Callable[[Choice], Candidate | None]
) -> Candidate:
    """Varies one knob at a time, since each setting costs a build."""
    for knob, values in knobs.items():
        kernel, settings = best.choice
        rivals = [prepare(Choice(kernel, {**settings, knob: value})) for value in values[1:]]
        best = _fastest([best, *filter(None, rivals)])
    return best


def _fastest(candidates: Sequence[Candidate]) -> Candidate:
    if len(candidates) == 1:
        return candidates[0]
    times = _screen(candidates)
    return min(times, key=times.__getitem__)


def _screen(candidates: Iterable[Candidate]) -> dict[Candidate, float]:
    """Each one's least time. They take turns, so that a slow spell falls on all of them."""
    times = {candidate: candidate.seconds() for candidate in candidates}
    running = list(times)
    for _ in range(_SCREENING_ROUNDS - 1):
        for candidate in running:
            times[candidate] = min(times[candidate], candidate.seconds())
        limit = _HOPELESS_RATIO * min(times.values())
        running = [candidate for candidate in running if times[candidate] <= limit]
    return times


def _final(default: Candidate, challenger: Candidate) -> Result:
    """Times both again, as the timings that chose the challenger are biased in its favour."""
    if challenger is default:
        seconds = statistics.median(default.seconds() for _ in range(_SCREENING_ROUNDS))
        return Result(default.choice, seconds, seconds)
    times: dict[Candidate, list[float]] = {default: [], challenger: []}
    lost = 0
    for number in range(_FINAL_ROUNDS):
        for candidate in (default, challenger) if number % 2 else (challenger, default):
            times[candidate].append(candidate.seconds())
        lost += times[challenger][-1] >= times[default][-1]
        if lost > _MOST_ROUNDS_LOST:
            break
    old, new = (statistics.median(each) for each in times.values())
    if lost <= _MOST_ROUNDS_LOST and old >= _LEAST_SPEEDUP * new:
        return Result(challenger.choice, new, old)
    return Result(default.choice, old, old)
