"""The kernel selector: keys a problem on dtype, layout and axis, filters the kernels, ranks them.

It needs no device, only a device's capabilities. Its one public name is `Explanation`.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from syclprims._ir.jobs import Job
from syclprims._ir.plan import FaultCheck, Launch, Plan, Stage
from syclprims._ir.problems import Key, Problem
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import VARIANTS
from syclprims._variants.variant import BEST, UNSUITED, Arena, Knobs, Variant
from syclprims._variants.work_limits import pieces_of

__all__ = ["Explanation"]


class Choice(NamedTuple):
    kernel: str
    knobs: Knobs


Tuned: TypeAlias = Callable[[Problem], Choice | None]
"""Looks up what tuning found best."""


class Unfused(NamedTuple):
    """A call that `fuse` leaves to dpnp."""

    name: str
    file: str
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.name} at {self.file}:{self.line}: {self.reason}"


class WhyNotReplayed(str):
    """A sentence that starts with its `file` and `line`, and ends with its `reason`."""

    file: str
    line: int
    reason: str

    def __new__(cls, file: str, line: int, reason: str) -> "WhyNotReplayed":
        text = super().__new__(cls, f"{file}:{line}: {reason}")
        text.file, text.line, text.reason = file, line, reason
        return text

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.file, self.line, self.reason


@dataclass(frozen=True)
class Explanation:
    """Which kernel a call would run, and why. It prints as a table.

    For a fused function, `launches` and `unfused` cover the whole call. The rest is of the first
    kernel that it generates.

    Attributes:
        kernel: The name of the chosen kernel.
        candidates: The kernels that could serve, best first. Any may be passed as `kernel=`.
        rejected: For each other kernel of the family, why it can't.
        source: The OpenCL C of the chosen kernel, or "" if the result is empty.
        gws: Its global size, in OpenCL's order.
        lws: Its group size.
        key: The family, dtype, layout class and axis class that the choice was made on.
        knobs: The kernel's settings.
        tuned: Whether the choice comes from a tuning file.
        launches: The entry point, global size and group size of every launch of the call.
        unfused: Each call that a fused function leaves to dpnp, with its `name`, `file`, `line`
            and `reason`.
        undone: Whether the arrays are as they were. False if a fused function stored an array where
            the program can reach it: its writes then stay too, so that its state is whole.
        replayed: Whether like calls of a fused function would skip its Python.
        why_not_replayed: If not, a sentence that also has the attributes `file`, `line` and
            `reason`.

    Examples:
        >>> why = sp.explain(sp.contract, dpnp.ones((64, 1000), dtype="f4"), "sum", 1)
        >>> why.key, why.kernel == why.candidates[0]
        (('reduce', 'float32', 'contiguous', 'inner'), True)
    """

    kernel: str
    candidates: tuple[str, ...]
    rejected: Mapping[str, str]
    source: str = field(repr=False)
    gws: tuple[int, ...]
    lws: tuple[int, ...] | None
    key: tuple[str, ...] = ()
    knobs: Mapping[str, int] = field(default_factory=dict)
    tuned: bool = False
    launches: tuple[tuple[str, tuple[int, ...], tuple[int, ...]], ...] = ()
    unfused: tuple[Unfused, ...] = ()
    undone: bool = True
    replayed: bool = False
    why_not_replayed: WhyNotReplayed | None = None

    def __str__(self) -> str:
        notes = [f"{name}={value}" for name, value in self.knobs.items()] + ["tuned"] * self.tuned
        launches = self.launches or ((self.kernel, self.gws, self.lws),) * bool(self.gws)
        rows = [("kernel", self.kernel + (f" ({', '.join(notes)})" if notes else ""))]
        if self.key:
            rows.append(("key", ", ".join(map("{}={}".format, Key._fields, self.key))))
        rows += [("launch", f"{entry} gws={gws} lws={lws}") for entry, gws, lws in launches]
        rows.append(("candidates", ", ".join(self.candidates)))
        rows += [("rejected", f"{name}: {reason}") for name, reason in self.rejected.items()]
        rows += [("unfused", str(call)) for call in self.unfused]
        rows += [("replayed", "like calls skip its Python")] * self.replayed
        rows.append(("no replay", self.why_not_replayed or ""))
        rows += [("not undone", "it stored an array, so it has run for real")] * (not self.undone)
        return "\n".join(f"{label:<11} {text}" for label, text in rows if text)


class Candidates(NamedTuple):
    """A family's kernels that can serve a problem, best first, and why each other one can't."""

    able: dict[str, Variant[Any]]
    rejected: dict[str, str]

    def named(self, name: str) -> Variant[Any]:
        if name not in self.able:
            reason = self.rejected.get(name, "this operation has no kernel of that name")
            able = ", ".join(self.able)
            raise ValueError(f"kernel is {name!r}, which can't serve: {reason}. These can: {able}")
        return self.able[name]


def _key_mismatch(variant: Variant[Any], key: Key, is_gpu: bool) -> str | None:
    if variant.device == "cpu" and is_gpu:
        return "needs a CPU"
    if variant.layouts and key.layout not in variant.layouts:
        return f"needs a {' or '.join(variant.layouts)} layout, and this one is {key.layout}"
    if variant.axes and key.axis not in variant.axes:
        return f"needs the axis class {' or '.join(variant.axes)}, and this one is {key.axis}"
    return None


def candidates_for(problem: Problem, caps: DeviceCaps) -> Candidates:
    key, ranked, rejected = problem.key, [], {}
    for variant in VARIANTS:
        if key.family not in variant.families:
            continue
        if reason := _key_mismatch(variant, key, caps.is_gpu) or variant.unsupported(problem, caps):
            rejected[variant.name] = reason
        else:
            misplaced = variant.device == "gpu" and not caps.is_gpu
            ranked.append((UNSUITED - 1 if misplaced else variant.rank(problem, caps), variant))
    ranked.sort(key=itemgetter(0), reverse=True)
    return Candidates({variant.name: variant for _, variant in ranked}, rejected)


def best_for(problem: Problem, caps: DeviceCaps) -> Variant[Any]:
    """The first of `candidates_for`, found without asking the kernels that can't come first."""
    key, device = problem.key, "gpu" if caps.is_gpu else "cpu"
    ranked = []
    for variant in VARIANTS:
        if key.family not in variant.families or variant.device not in (None, device):
            continue
        if not (_key_mismatch(variant, key, caps.is_gpu) or variant.unsupported(problem, caps)):
            ranked.append((variant.rank(problem, caps), variant))
            if ranked[-1][0] == BEST:
                break
    return max(ranked, key=itemgetter(0))[1]


def stages_of(steps: Iterable[Stage | Problem], caps: DeviceCaps, scratch: Arena) -> list[Stage]:
    """`steps`, with each problem as the stages of its best kernel, and long launches in pieces."""
    stages: list[Stage] = []
    for step in steps:
        if isinstance(step, Launch) and step.pieces > 1:
            stages += pieces_of(step)
        elif not isinstance(step, Problem):
            stages.append(step)
        elif not step.is_empty:
            best = best_for(step, caps)
            stages += stages_of(best.plan(step, caps, best.default_knobs, scratch), caps, scratch)
    return stages


class Selection:
    """The plan of a job: with the `forced` kernel, or else the `tuned` one, or else the best."""

    def __init__(
        self,
        job: Job[Problem],
        caps: DeviceCaps,
        forced: str | Choice | None = None,
        tuned: Tuned | None = None,
    ) -> None:
        problem = job.work
        self._problem, self._caps = problem, caps
        choice = Choice(forced, {}) if isinstance(forced, str) else forced
        self._tuned = False
        if not choice and tuned and (found := tuned(problem)):
            choice, self._tuned = found, True
        self._variant = self._candidates.named(choice.kernel) if choice else best_for(problem, caps)
        self._knobs = self._variant.default_knobs | dict(choice.knobs if choice else {})

        scratch = Arena()
        steps = [] if problem.is_empty else self._variant.plan(problem, caps, self._knobs, scratch)
        self._main, checks = stages_of(steps, caps, scratch), stages_of(job.checks, caps, scratch)
        if job.checks_inline:
            stages = [*checks, *self._main, FaultCheck()]
        else:
            stages = [*checks, FaultCheck(), *self._main] if checks else self._main
        self.plan = Plan(job.outputs, tuple(scratch.sizes), tuple(stages))

    @functools.cached_property
    def _candidates(self) -> Candidates:
        return candidates_for(self._problem, self._caps)

    @functools.cached_property
    def explanation(self) -> Explanation:
        first = next((stage for stage in self._main if isinstance(stage, Launch)), None)
        return Explanation(
            kernel=self._variant.name,
            candidates=tuple(self._candidates.able),
            rejected=self._candidates.rejected,
            source=first.program.source if first else "",
            gws=first.gws if first else (),
            lws=first.lws if first else (),
            key=tuple(self._problem.key),
            knobs=self._knobs,
            tuned=self._tuned,
            launches=tuple((each.program.entry, each.gws, each.lws) for each in self.plan.launches),
        )
