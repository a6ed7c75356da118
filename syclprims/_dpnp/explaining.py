"""Explains a function: runs it as if it were fused, and notes what each of its lines leads to."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from threading import get_ident
from typing import Any

from syclprims._dpnp.calls import outside_of, run_recorded
from syclprims._dpnp.dry_run import DryRun
from syclprims._dpnp.replay.history import History
from syclprims._dpnp.replay.memo import KeyedCall
from syclprims._dpnp.replay.reach import Refused
from syclprims._explanation import (
    Cut,
    ExplainedLaunch,
    Explanation,
    Line,
    Unfused,
    WhyNotReplayed,
    explained_launch,
)
from syclprims._runtime.lines import program_line
from syclprims._runtime.monitors import Activity, Monitor, StageFacts, monitored_by
from syclprims._tracing.recorder import Recorder
from syclprims._tracing.state import observers, thread
from syclprims._tracing.watches import READS_A_VALUE


class _Notes(Monitor):
    def __init__(self) -> None:
        self.launches: list[ExplainedLaunch] = []
        self.host_reads: list[Line] = []
        self.cuts: list[Cut] = []
        self._is_reading = False

    def during(self, activity: Activity, subject: Any, call: Callable[[], Any]) -> Any:
        if activity is Activity.CUT and subject:
            self.cuts.append(Cut(*program_line(), READS_A_VALUE if self._is_reading else subject))
        if activity is not Activity.HOST_READ or self._is_reading:
            return call()
        self.host_reads.append(program_line())
        try:
            self._is_reading = True
            return call()
        finally:
            self._is_reading = False

    def launching(self, queue: Any, stages: Sequence[StageFacts], call: Callable[[], None]) -> None:
        for program, gws, lws, _, shares in stages:
            if program:
                lines = shares or [program_line()]
                self.launches.append(explained_launch(program, gws, lws, lines))
        call()


def explain_function(function: Callable[..., Any], args: Any, kwargs: Any) -> Explanation:
    if outer := thread.recorder:
        if outer.unfused is not None:
            raise RuntimeError("a function can't be explained while another is")
        outer.doubt("it calls `explain`")
        return outside_of(outer, explain_function, function, args, kwargs)
    unfused: list[Unfused] = []
    ident, dry_run, has_returned = get_ident(), DryRun([function, args, kwargs]), False
    try:
        observers[ident] = dry_run
        with monitored_by(notes := _Notes()):
            why_not = _watched(Recorder((), unfused, dry_run), function, args, kwargs)
        has_returned = True
    finally:
        observers.pop(ident, None)
        undone = dry_run.undo(has_returned)
    return replace(
        dry_run.first or Explanation("", (), {}, "", (), ()),
        launches=tuple(notes.launches),
        unfused=tuple(unfused),
        undone=undone,
        replayed=not why_not,
        why_not_replayed=why_not,
        host_reads=tuple(notes.host_reads),
        cuts=tuple(notes.cuts),
    )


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
