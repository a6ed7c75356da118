"""Replays a fused call whose key is known, and otherwise records it under a watch.

A key's first recording leaves only a digest. Its second is kept if it has the same one, which it
won't have if another thread, a signal's handler or a debugger had a hand in either.
"""

import sys
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any, NamedTuple

from syclprims._dispatch.plan_cache import plans, remembered
from syclprims._dpnp.replay.flows import Flows
from syclprims._dpnp.replay.history import History
from syclprims._dpnp.replay.names import ARITHMETIC, COMPARISONS, Names
from syclprims._dpnp.replay.reach import Reach, Refused, reach_of
from syclprims._dpnp.replay.results import Results
from syclprims._dpnp.replay.settings import require_quiet_errors, settings
from syclprims._dpnp.replay.varying import FLOATS, Following, Formulas
from syclprims._explanation import WhyNotReplayed
from syclprims._runtime.monitors import monitors
from syclprims._tracing.allocations import Allocations
from syclprims._tracing.captures import Capture
from syclprims._tracing.fragments import Excerpt, Spots
from syclprims._tracing.recorder import Recorder, Strictness
from syclprims._tracing.refusals import Declined, Unreplayable
from syclprims._tracing.state import watching

BYTES_OF_A_WEIGHT = 4096
"""In the cache of plans, which so holds at most 256 MB of replays."""
NOT_REPLAYED = object()

_NO_NAMES = Names()
# With more values than these allow, a walk would take longer than the recording that it saves.
_FREE_VALUES, _BYTES_TO_A_VALUE = 512, 16


class Recalled(NamedTuple):
    """`replay` is a Replay, or a Fragment for a call within another."""

    digest: int
    replay: Any = None
    results: Any = None
    formulas: Any = None


class KeyedCall:
    """One call, looked up. Making it may raise Refused.

    Args:
        outer: The recorder of the fused call that it is within, if any.

    Attributes:
        entry: What the memo has for its key.
    """

    def __init__(
        self,
        history: History,
        function: Any,
        args: Any,
        kwargs: Any,
        strict: Strictness,
        outer: Recorder | None,
    ) -> None:
        self._history, self._call, self._outer = history, (function, args, kwargs), outer
        # The float arguments that vary, by position or keyword. The key has only their types.
        self._given: dict[Any, Any] = {}
        self._masked = self._call
        if history.varying:
            self._masked = function, (args := [*args]), (kwargs := kwargs.copy())
            for place in history.varying:
                holder, places = (
                    (kwargs, kwargs) if type(place) is str else (args, range(len(args)))
                )
                if place in places and type(value := holder[place]) in FLOATS:
                    self._given[place], holder[place] = value, type(value)
        self.reach, history.names = reach_of(*self._masked, history.names or _NO_NAMES)
        self._names, arrays = history.names, self.reach.arrays
        try:
            self._arrays: Any = Spots(outer.tape, arrays) if outer else Allocations(arrays)
            setting = outer is None, strict, (*self._given,), settings()
        except Unreplayable as refusal:
            raise Refused(self.reach.doubt(str(refusal)), len(self.reach.values)) from None
        self.key = Recalled, setting, *self.reach.key, *self._arrays.key
        self.entry: Recalled | None = plans.get(self.key)

    def replayed(self) -> Any:
        """The call's result, or NOT_REPLAYED with nothing done."""
        assert self.entry
        _, replay, results, formulas = self.entry
        numbers = formulas.numbers(self._given.values()) if formulas else ()
        if numbers is None:
            return NOT_REPLAYED
        if self._outer:
            if monitors and not replay.lines:  # a recording gives it those
                return NOT_REPLAYED
            found = self._outer.record(replay.record, (self.reach.arrays, numbers), {})
            return (
                NOT_REPLAYED if type(found) is Declined else results.made(self.reach.values, found)
            )
        if (memories := replay.run(self._arrays, numbers)) is None:
            return NOT_REPLAYED
        return results.made(self.reach.values, memories, self._arrays.starts)

    def recorded(
        self, recorder: Recorder, run: Callable[..., Any]
    ) -> tuple[Any, WhyNotReplayed | None]:
        """`run(function, args, kwargs)` records it. It is kept if nothing speaks against that."""
        function, args, kwargs = self._call
        if (keeps := self.entry is not None) and not self._outer:
            recorder.keeps_lines = True  # for any profile of its replays
        watch: Any = (
            Excerpt(recorder, self._arrays) if self._outer else Capture(self._arrays, keeps)
        )
        following = self._following(watch) if self._given else None
        if following and not following.pinned:
            values = enumerate(self._given.items())
            stand_ins = {place: following.stand_in(value, k) for k, (place, value) in values}
            args, kwargs = _replaced(args, kwargs, stand_ins)
        outer_watches = recorder.watches
        try:
            watching.add(recorder)
            recorder.watches = *outer_watches, watch
            result = run(function, args, kwargs)
        finally:
            recorder.watches = outer_watches
            if not outer_watches:
                watching.discard(recorder)
        try:
            return result, self._keep(watch, following, result)
        except Refused as refusal:
            return result, refusal.why
        except Unreplayable as refusal:
            return result, self.reach.doubt(str(refusal))

    def _following(self, watch: Any) -> Following:
        """An argument that can't be shown to be safe is pinned from the start."""
        function, skipped = _python_function(self._call[0])
        flows, members = None, self.reach.class_members()
        if function and members.isdisjoint(ARITHMETIC):
            flows = Flows(function, may_compare=members.isdisjoint(COMPARISONS))
        safe = flows.safe_operators() if flows else set()
        following = Following(watch, [*self._given.values()], safe)
        for number, place in enumerate(self._given):
            name = _parameter(function, place, skipped) if flows else None
            if not (flows and name and flows.is_safe(name)):
                following.pinned.add(number)
        return following

    def _keep(self, watch: Any, following: Following | None, result: Any) -> WhyNotReplayed | None:
        reach, history = self.reach, self._history
        if following and (following.pinned or watch.has_postponed):
            places = [*self._given]
            history.pin(places if watch.has_postponed else [places[k] for k in following.pinned])
            return reach.doubt("it needs the value of a float that changes")
        if why_not := watch.why_not or reach.change_to(Reach(*self._masked, self._names)):
            return why_not
        require_quiet_errors()
        if self._outer:
            watch.read_rows()
        results = Results(result, reach, watch.position)
        if len(reach.values) > _FREE_VALUES + watch.nbytes // _BYTES_TO_A_VALUE:
            return reach.doubt("it reaches far more than it uses")
        formulas: Formulas | None = following.formulas if following else None
        entry = Recalled(hash((watch.digest, results.digest, formulas and len(formulas.steps))))
        nbytes = sum(map(sys.getsizeof, self.key))
        if self.entry and self.entry.digest == entry.digest:
            entry = Recalled(entry.digest, watch.replay(results.slots), results, formulas)
            nbytes += watch.nbytes + 256 * len(results)
        elif not self.entry:
            history.compare(_floats(*self._call[1:]))
        remembered(self.key, entry, nbytes // BYTES_OF_A_WEIGHT)
        return None


def _floats(args: Any, kwargs: Any) -> dict[Any, Any]:
    """By position or by keyword."""
    return {k: x for k, x in (*enumerate(args), *kwargs.items()) if type(x) in FLOATS}


def _replaced(args: Any, kwargs: Any, by_place: dict[Any, Any]) -> tuple[Any, Any]:
    return (
        [*map(by_place.get, range(len(args)), args)],
        {name: by_place.get(name, value) for name, value in kwargs.items()},
    )


def _python_function(callee: Any) -> tuple[Any, int]:
    """What a call runs, if that is plain; and how many arguments come before the call's own."""
    if type(callee) is FunctionType:
        return callee, 0
    method = callee.__func__ if type(callee) is MethodType else vars(type(callee)).get("__call__")
    return (method if type(method) is FunctionType else None), 1


def _parameter(function: FunctionType, place: int | str, skipped: int) -> str | None:
    code = function.__code__
    if isinstance(place, int):
        return code.co_varnames[place + skipped] if place + skipped < code.co_argcount else None
    named = code.co_varnames[code.co_posonlyargcount : code.co_argcount + code.co_kwonlyargcount]
    return place if place in named else None
