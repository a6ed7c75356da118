"""Runs a fused function, or explains it. Importing this sets the guard and the hooks."""

from collections.abc import Callable
from dataclasses import replace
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
from syclprims._runtime.sycl.launches import launch_logs
from syclprims._tracing.operations import record_or_run
from syclprims._tracing.recorder import Recorder, Strictness
from syclprims._tracing.state import NO_TAPE, observers, thread
from syclprims.selector import Explanation, Unfused

guard.install()
hooks.install()
operators.install()


def run_fused(function: Callable[..., Any], args: Any, kwargs: Any, strict: Strictness) -> Any:
    outer = thread.recorder
    if outer is None:
        if thread.in_call is None:
            return run_recorded(Recorder(strict), function, args, kwargs)
        return function(*args, **kwargs)  # a signal handler, say, in the middle of a dpnp call
    was_strict = outer.strict
    try:
        outer.strict = was_strict + strict if outer.unfused is None else was_strict
        return function(*args, **kwargs)
    finally:
        outer.strict = was_strict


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
        run_recorded(Recorder((), unfused, dry_run), function, args, kwargs)
        has_returned = True
    finally:
        observers.pop(ident, None)
        del launch_logs[ident]
        undone = dry_run.undo(has_returned)
    first = dry_run.first or Explanation("", (), {}, "", (), ())
    return replace(first, launches=tuple(launches), unfused=tuple(unfused), undone=undone)
