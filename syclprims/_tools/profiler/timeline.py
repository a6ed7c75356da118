"""The monitor of a profile. It gives each stretch of its thread's time to a line and a kind."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from time import perf_counter_ns
from typing import Any, NamedTuple

import syclprims._dpnp.calls  # noqa: F401 (it sets the hooks)
from syclprims._explanation import Line
from syclprims._ir.plan import Program
from syclprims._runtime.lines import on_behalf_of, program_line
from syclprims._runtime.monitors import (
    Activity,
    Monitor,
    Shares,
    StageFacts,
    current_monitor,
    divided,
    monitored_by,
)
from syclprims._runtime.sycl.launches import wait_for_every_queue
from syclprims._tools.profiler.profile import Ledger, Span
from syclprims._tools.profiler.sampler import Sampler, own_line
from syclprims._tracing.hazards import launch_results
from syclprims._tracing.recorder import BATCH_IS_FULL
from syclprims._tracing.recovery import launch
from syclprims._tracing.refusals import Needs
from syclprims._tracing.state import thread

_KINDS = {
    Activity.EAGER_CALL: "recording",
    Activity.DPNP_CALL: "dpnp",
    Activity.HOST_READ: "waiting",
    Activity.WAIT: "waiting",
    Activity.HANDLER: "recording",
    Activity.CUT: "recording",
    Activity.PLANNING: "planning",
    Activity.BUILDING: "building",
}
# A handler's call counts once it has a row, and otherwise as dpnp's.
_COUNTED = {Activity.EAGER_CALL, Activity.DPNP_CALL, Activity.HOST_READ, Activity.WAIT}


class _Task(NamedTuple):
    line: Line
    kind: str
    name: str


class Timeline(Monitor):
    """No kernel is left running when a call ends, so stretches never overlap.

    Between two calls the program's own code runs. A short stretch of it goes to the line of the
    next call, and a long one to the lines that the sampler saw.
    """

    def __init__(self, ledger: Ledger, start: int) -> None:
        self.ledger, self.sampler = ledger, Sampler(self._idle_since)
        self._task: _Task | None = None
        self._mark, self._fused_calls = start, 0
        self._raw_work: Line | None = None
        self._last_calls: Mapping[Line, int] = {}
        self._builds: dict[Program, tuple[Line, int]] = {}
        """The line that was charged for each, until a launch tells the lines that it is for."""

    def _idle_since(self) -> int | None:
        return None if self._task else self._mark

    def advance(self, line: Line) -> None:
        """Charges the time since the last mark. `line` is the one at hand."""
        start = self._mark
        self._mark = end = perf_counter_ns()
        if task := self._task:
            self._charge(task, start, end)
        elif self.sampler.samples and (samples := self.sampler.take()):
            for (sampled, kind), length in divided(end - start, samples).items():
                self._charge(_Task(sampled, kind, kind), start, start := start + length)
        else:
            kind = "recording" if self._fused_calls or thread.recorder else "python"
            self._charge(_Task(line, kind, kind), start, end)
        if raw := self._raw_work:
            self._raw_work = None
            wait_for_every_queue()
            self.charge_wait(raw, "dpnp")

    def before_raw_work(self) -> None:
        if not self._task:
            self.advance(line := program_line())
            self._raw_work = line

    def _charge(self, task: _Task, start: int, end: int) -> None:
        line, kind, name = task
        self.ledger.by_line[line][kind] += end - start
        self.ledger.add_span(Span(name, kind, (line,), start, end))

    def during(
        self, activity: Activity, subject: Any, call: Callable[[], Any], is_counted: bool = True
    ) -> Any:
        outer = self._task
        self.advance(line := outer.line if outer else program_line())
        if activity is Activity.FUSED_CALL:
            return self._fused(line, call)
        if activity is Activity.CUT and subject in (None, BATCH_IS_FULL):
            call = partial(self._sharing_planning, line, call)
        if is_counted and activity in _COUNTED and not outer:
            self.ledger.by_line[line]["calls"] += 1
        started, kind = self._mark, _kind_of(activity, outer)
        try:
            self._task = _Task(line, kind, subject if activity is Activity.DPNP_CALL else kind)
            result = call()
            if activity is Activity.DPNP_CALL:
                wait_for_every_queue()
            return result
        finally:
            self.advance(line)
            self._task = outer
            if activity is Activity.BUILDING and subject:
                self._builds[subject] = line, self._mark - started

    def _fused(self, line: Line, call: Callable[[], Any]) -> Any:
        """The program's code runs within it, and has lines of its own."""
        self.ledger.by_line[line]["calls"] += 1
        self._fused_calls += 1
        try:
            return call()
        finally:
            self.advance(line)
            self._fused_calls -= 1

    def _sharing_planning(self, line: Line, call: Callable[[], None]) -> None:
        """No line is to blame for such a cut, so the batch's own lines pay for its plan."""
        by_line, self._last_calls = self.ledger.by_line, {line: 1}
        before = by_line[line]["planning"]
        call()
        planning, by_line[line]["planning"] = by_line[line]["planning"] - before, before
        for each, part in divided(planning, self._last_calls).items():
            by_line[each]["planning"] += part

    def after_row(self, line: Line) -> None:
        if not self._task:
            self.advance(line)

    def count(self, calls: Mapping[Line, int]) -> None:
        self._last_calls = calls or self._last_calls
        for line, count in calls.items():
            self.ledger.by_line[line]["calls"] += count

    def launching(self, queue: Any, stages: Sequence[StageFacts], call: Callable[[], None]) -> None:
        """What a launch takes beyond its kernels stays with the task at hand."""
        self.during(Activity.WAIT, None, wait_for_every_queue, is_counted=False)
        task = (outer := self._task) or _Task(program_line(), "recording", "recording")
        try:
            self._task = task
            call()
            times = queue.time_newest(len(stages))
        finally:
            self._task = outer
        start, end = self._mark, perf_counter_ns()
        lengths = {
            k: waited if own is None or not stage.program else own
            for k, (stage, (waited, own)) in enumerate(zip(stages, times, strict=True))
        }
        busy = min(sum(lengths.values()), end - start)
        self._charge(task, start, start := end - busy)
        for k, length in divided(busy, lengths).items():
            self._charge_stage(stages[k], stages[k].shares or {program_line(): 1}, start, length)
            start += length
        self._mark = end

    def _charge_stage(self, stage: StageFacts, shares: Shares, start: int, length: int) -> None:
        program, by_line = stage.program, self.ledger.by_line
        name, kind = (program.entry, "kernels") if program else ("matmul", "dpnp")
        amounts = {kind: length, "bytes": stage.moved_bytes}
        if program and self._builds and (built := self._builds.pop(program, None)):
            line, amounts["building"] = built
            by_line[line]["building"] -= amounts["building"]
        for what, amount in amounts.items():
            for line, part in divided(amount, shares).items():
                by_line[line][what] += part
        self.ledger.add_span(Span(name, kind, (*shares,), start, start + length))

    def charge_wait(self, line: Line, kind: str = "waiting") -> None:
        """For the time since the last mark."""
        start, self._mark = self._mark, perf_counter_ns()
        self._charge(_Task(line, kind, kind), start, self._mark)

    def take_over(self, inner: "Timeline") -> None:
        """Follows a profile within this one."""
        self.sampler.take()
        self.ledger.add_all(inner.ledger)
        self._mark = inner._mark


def _kind_of(activity: Activity, outer: _Task | None) -> str:
    """dpnp's own waits are its time, and a launch that a wait causes is a part of that wait."""
    kind, around = _KINDS[activity], outer and outer.kind
    if kind == "waiting" and around == "dpnp":
        return "dpnp"
    return "waiting" if activity is Activity.CUT and around == "waiting" else kind


@contextmanager
def timing(ledger: Ledger, start: int) -> Iterator[None]:
    """What was recorded or queued before is done first, as a wait of the `with` line's."""
    line, outer = own_line(), current_monitor()
    with monitored_by(outer or Monitor()):  # so that the next tape keeps its lines
        on_behalf_of(line, _finish_work, "a profile starts")
    timeline = Timeline(ledger, start)
    if isinstance(outer, Timeline):
        outer.advance(line)
        timeline._mark = outer._mark
    timeline.charge_wait(line)
    try:
        with timeline.sampler.running(), monitored_by(timeline):
            yield
            finish = partial(_finish_work, "a profile ends")
            on_behalf_of(line, timeline.during, Activity.WAIT, None, finish, False)
    finally:
        timeline.advance(line)
        if isinstance(outer, Timeline):
            outer.take_over(timeline)


def _finish_work(why: str) -> None:
    if recorder := thread.recorder:
        launch_results(recorder, why)
        if (tape := recorder.tape) and tape.lines is None:
            launch(tape, why, Needs.NONE)
    wait_for_every_queue()
