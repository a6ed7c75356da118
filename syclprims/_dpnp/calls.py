"""Runs a fused function, or explains it. Importing this sets the guard and the hooks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from threading import get_ident
from typing import Any

from syclprims._dispatch.tracers import recorders
from syclprims._dpnp import guard, hooks, operators
from syclprims._dpnp.decompositions import (  # noqa: F401 (each adds its decompositions)
    formulas,
    histograms,
    nans,
    scatters,
    searches,
    selections,
    sorts,
    vector_products,
)
from syclprims._dpnp.dry_run import DryRun
from syclprims._dpnp.handlers import (  # noqa: F401 (each adds its handlers)
    arithmetic,
    copying,
    creation,
    indexing,
    joining,
    products,
    reductions,
    scans,
    shapes,
)
from syclprims._dpnp.replay.history import History
from syclprims._dpnp.replay.memo import NOT_REPLAYED, KeyedCall
from syclprims._dpnp.replay.reach import Refused
from syclprims._runtime.sycl.launches import launch_logs
from syclprims._tracing.operations import record_or_run
from syclprims._tracing.recorder import Recorder, Strictness
from syclprims._tracing.state import NO_TAPE, observers, thread
from syclprims.selector import Explanation, Unfused, WhyNotReplayed

guard.install()
hooks.install()
operators.install()


def run_fused(
    function: Callable[..., Any], args: Any, kwargs: Any, strict: Strictness, history: History
) -> Any:
    outer = thread.recorder
    if thread.in_call is not None:  # a signal handler, say, in the middle of a dpnp call
        return function(*args, **kwargs)
    if outer is None:
        return _replayed_or_recorded(function, args, kwargs, strict, history, None)
    was_strict, was_nested = outer.strict, outer.nested_from
    try:
        outer.nested_from = was_nested or outer.before_nested_call()
        if outer.unfused is not None:  # it is being explained
            return function(*args, **kwargs)
        outer.strict = was_strict + strict
        return _replayed_or_recorded(function, args, kwargs, outer.strict, history, outer)
    finally:
        outer.strict, outer.nested_from = was_strict, was_nested


def _replayed_or_recorded(
    function: Any, args: Any, kwargs: Any, strict: Strictness, history: History, outer: Any
) -> Any:
    lookup = None
    if history.pause > 0:
        history.pause -= 1
    else:
        try:
            lookup = KeyedCall(history, function, args, kwargs, strict, outer)
        except Refused as refusal:
            history.after_refusal(refusal.value_count)
    if lookup is None:
        if outer:
            return function(*args, **kwargs)
        return run_recorded(Recorder(strict), function, args, kwargs)
    if lookup.entry and lookup.entry.replay and (result := lookup.replayed()) is not NOT_REPLAYED:
        history.after_replay()
        return result
    recorder = outer or Recorder(strict)
    result, why_not = lookup.recorded(recorder, _call if outer else partial(run_recorded, recorder))
    (history.after_refusal if why_not else history.after_miss)(len(lookup.reach.values))
    return result


def _call(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    return function(*args, **kwargs)


def run_recorded(recorder: Recorder, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """What was recorded counts even if the function raises, as dpnp would have run it."""
    ident = get_ident()
    try:
        try:
            thread.recorder, recorders[ident] = recorder, record_or_run
            result = function(*args, **kwargs)
            if recorder.postponed:
                recorder.resolve_all()
        finally:
            thread.recorder, thread.in_call, thread.tape = None, None, NO_TAPE
            recorders.pop(ident, None)
        recorder.finish()
    except BaseException as error:
        recorder.abandon(is_interrupted=not isinstance(error, Exception))
        raise
    return result


def explain_fused(function: Callable[..., Any], args: Any, kwargs: Any) -> Explanation:
    if thread.recorder:
        raise RuntimeError("a fused function can't be explained from within another")
    unfused: list[Unfused] = []
    ident, dry_run, has_returned = get_ident(), DryRun([function, args, kwargs]), False
    launches = launch_logs[ident] = []
    try:
        observers[ident] = dry_run
        why_not = _watched(Recorder((), unfused, dry_run), function, args, kwargs)
        has_returned = True
    finally:
        observers.pop(ident, None)
        del launch_logs[ident]
        undone = dry_run.undo(has_returned)
    first = dry_run.first or Explanation("", (), {}, "", (), ())
    whole = replace(first, launches=tuple(launches), unfused=tuple(unfused), undone=undone)
    return replace(whole, replayed=not why_not, why_not_replayed=why_not)


def _watched(recorder: Recorder, function: Any, args: Any, kwargs: Any) -> WhyNotReplayed | None:
    """Records it, and says what would keep like calls from being replayed. It holds no result."""
    try:
        lookup = KeyedCall(History(), function, args, kwargs, (), None)
    except Refused as refusal:
        why_not = refusal.why
    else:
        lookup.entry = None
        return lookup.recorded(recorder, partial(run_recorded, recorder))[1]
    run_recorded(recorder, function, args, kwargs)
    return why_not
