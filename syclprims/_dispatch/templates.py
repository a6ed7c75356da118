"""Makes a step or a plan for new sizes and offsets from a trace of how it was made for others."""

from collections.abc import Callable, Sequence
from typing import Any

from syclprims._ir.symbols import LITERALS, Trace
from syclprims._runtime.lines import is_foreign

# With more distinct numbers, one guard or another would fail on every call.
_MOST_INPUTS = 48
_MOST_TEMPLATES = 16
# A trace takes several times as long as what it follows, so it waits for this many misses. The
# next waits for four times as many, or else until hits have saved that time.
_FIRST_PATIENCE = 3
_HITS_FOR_A_TRACE = 4


def pattern_of(numbers: Sequence[int]) -> tuple[tuple[int, ...], list[int]]:
    """Which of the numbers are equal or are literals, and then each distinct other."""
    distinct = [*dict.fromkeys((*LITERALS, *numbers))]
    if len(distinct) > _MOST_INPUTS:
        return (), []
    return tuple(map(distinct.index, numbers)), distinct[len(LITERALS) :]


class Family:
    """The templates of one job, for numbers with one pattern. Each has guards of its own."""

    def __init__(self) -> None:
        self._templates: list[Callable[..., Any]] = []
        self._hits, self._misses, self._patience = 0, 0, _FIRST_PATIENCE

    def recall(self, inputs: Sequence[int]) -> Any:
        """None if no template's guards hold."""
        for template in self._templates:
            if (found := template(*inputs)) is not None:
                self._hits += 1
                return found
        return None

    def learn(
        self, pattern: Sequence[int], inputs: Sequence[int], make: Callable[..., Any], made: Any
    ) -> None:
        """Follows a miss, for which `make(numbers)` has `made` something.

        Nothing depends on whether it traces, since a template gives what `make` would.
        """
        self._misses += 1
        if self._hits >= _HITS_FOR_A_TRACE:
            self._hits -= _HITS_FOR_A_TRACE
        elif self._misses >= self._patience:
            self._misses, self._patience = 0, 4 * self._patience
        else:
            return
        trace = Trace(inputs)
        try:
            template = trace.function(make([(*LITERALS, *trace.inputs)[k] for k in pattern]))
            if _contents(template(*inputs)) == _contents(made):
                self._templates = [template, *self._templates[: _MOST_TEMPLATES - 1]]
        except Exception as error:  # a part of planning takes only a real int
            if is_foreign(error):
                raise  # it is a signal handler's


def _contents(value: Any) -> Any:
    return getattr(value, "made_from", value)
