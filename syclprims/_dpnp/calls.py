"""Runs a fused function. Importing this sets the guard and the hooks."""

from collections.abc import Callable
from functools import partial
from threading import get_ident
from typing import Any, TypeVar

from syclprims._runtime.sycl import versions  # noqa: F401 (before a name that may have moved)

# isort: split
import dpnp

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
from syclprims._runtime.monitors import Activity, probed
from syclprims._tracing.hazards import launch_results
from syclprims._tracing.operations import record_or_run
from syclprims._tracing.placeholders import current_data, is_raw
from syclprims._tracing.recorder import Recorder, Strictness
from syclprims._tracing.state import NO_TAPE, thread

T = TypeVar("T")

guard.install()
hooks.install()
operators.install()


@probed(Activity.FUSED_CALL)
def run_fused(
    function: Callable[..., Any], args: Any, kwargs: Any, strict: Strictness, history: History
) -> Any:
    outer = thread.recorder
    if thread.in_call is not None:  # a signal handler, say, in the middle of a dpnp call
        return function(*args, **kwargs)
    if outer is None:
        return _replayed_or_recorded(function, args, kwargs, strict, history, None)
    if outer.is_top_level and not outer.nested_from and _can_stand_alone(outer, args, kwargs):
        return outside_of(
            outer, _replayed_or_recorded, function, args, kwargs, strict, history, None
        )
    was_strict, was_nested = outer.strict, outer.nested_from
    try:
        outer.nested_from = was_nested or outer.before_nested_call()
        if outer.unfused is not None:  # it is being explained
            return function(*args, **kwargs)
        outer.strict = was_strict + strict
        return _replayed_or_recorded(function, args, kwargs, outer.strict, history, outer)
    finally:
        outer.strict, outer.nested_from = was_strict, was_nested


def _can_stand_alone(script: Recorder, args: Any, kwargs: Any) -> bool:
    """It is then replayed whole, as in a plain script. But an argument may still be put off."""
    launch_results(script, "it calls a fused function")
    arrays = [each for each in (*args, *kwargs.values()) if type(each) is dpnp.ndarray]
    return all(is_raw(current_data(each)) for each in arrays)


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
        finally:  # not by `stop_recording`, as a signal could land where a call starts
            thread.recorder, thread.in_call, thread.tape = None, None, NO_TAPE
            recorders.pop(ident, None)
        recorder.finish()
    except BaseException as error:
        recorder.abandon(is_interrupted=not isinstance(error, Exception))
        raise
    return result


def start_recording(recorder: Recorder) -> None:
    thread.recorder, recorders[get_ident()] = recorder, record_or_run


def stop_recording() -> None:
    thread.recorder, thread.in_call, thread.tape = None, None, NO_TAPE
    recorders.pop(get_ident(), None)


def outside_of(recorder: Recorder, function: Callable[..., T], *args: Any) -> T:
    """Calls it as code that isn't fused would."""
    try:
        stop_recording()
        return function(*args)
    finally:
        start_recording(recorder)
