"""The kernel selector: keys a problem on dtype, layout and axis, filters the kernels, ranks them.

It needs no device, only a device's capabilities. Its one public name is `Explanation`.
"""

import functools
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from syclprims._explanation import Explanation, explained_launch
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
        if self._main and isinstance(first := self._main[0], Launch):
            self._main[0] = first._replace(moved_bytes=problem.moved_bytes)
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
            launches=tuple([explained_launch(x.program, x.gws, x.lws) for x in self.plan.launches]),
        )
