"""Runs a fused function, or explains it. Importing this sets the hooks."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from syclprims._dispatch.call import recorders
from syclprims._dpnp.dry_run import Rehearsal
from syclprims._dpnp.handlers import (  # noqa: F401 (each sets its hooks)
    arithmetic,
    creation,
    indexing,
    joining,
    own_operations,
    products,
    reductions,
    shapes,
)
from syclprims._runtime.sycl.interception import hooks
from syclprims._runtime.sycl.launches import launch_logs
from syclprims._tracing.recorder import Recorder
from syclprims.selector import Explanation, Unfused

hooks.hook_exposures()


_idle: list[Recorder] = []
"""To make one costs a tenth as much as a small dpnp call."""


def run_fused(function: Callable[..., Any], args: Any, kwargs: Any, strict: bool) -> Any:
    outer = hooks.listeners.get(threading.get_ident())
    if not isinstance(outer, Recorder):
        try:
            recorder = _idle.pop()
        except IndexError:
            recorder = Recorder()
        recorder.strict = strict
        result = run_recorded(recorder, function, args, kwargs)
        _idle.append(recorder)
        return result
    was_strict, outer.strict = outer.strict, outer.strict or strict
    try:
        outer.keep_watch()
        outer.expose_raw_arrays(args, kwargs)
        return function(*args, **kwargs)
    finally:
        outer.strict = was_strict


def run_recorded(recorder: Recorder, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """What was recorded is launched even if the function raises, as dpnp would have run it."""
    thread = threading.get_ident()
    try:
        hooks.listeners[thread], recorders[thread] = recorder, recorder.on_operation
        recorder.start(thread)
        recorder.expose_raw_arrays(args, kwargs)
        return function(*args, **kwargs)
    finally:
        try:
            recorder.finish()
        finally:
            recorders.pop(thread, None)
            hooks.listeners.pop(thread, None)


def explain_fused(function: Callable[..., Any], args: Any, kwargs: Any) -> Explanation:
    thread = threading.get_ident()
    if thread in hooks.listeners:
        raise RuntimeError("a fused function can't be explained from within another")
    unfused: list[Unfused] = []
    recorder = Recorder(unfused=unfused)
    rehearsal = recorder.tape.witness = Rehearsal()
    launches = launch_logs[thread] = []
    try:
        run_recorded(recorder, function, args, kwargs)
    finally:
        del launch_logs[thread]
        rehearsal.undo()
    first = rehearsal.first.explanation if rehearsal.first else Explanation("", (), {}, "", (), ())
    return replace(first, launches=tuple(launches), unfused=tuple(unfused))
