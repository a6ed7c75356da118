"""The kernel selector: keys a problem on dtype, layout and axis, filters the kernels, ranks them.

It needs no device, only a device's capabilities. Its one public name is `Explanation`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from syclprims._core import loops
from syclprims._core.plan import Launch, Plan
from syclprims._core.problems import AnyProblem, BagProblem, Job, ReduceProblem, Role
from syclprims._core.specs import DeviceCaps
from syclprims._variants import VARIANTS, tiling
from syclprims._variants.variant import UNSUITED, Knobs, Variant

__all__ = ["Explanation"]


class Key(NamedTuple):
    """What kernels declare their support by.

    Attributes:
        layout: How the main input moves along the innermost axis: "contiguous", "splat" (not at
            all), "transposed" (it is contiguous along another) or "strided".
        axis: Where the indexed or reduced axes lie: "inner", "outer", "all" or "none".
    """

    family: str
    dtype: str
    layout: str
    axis: str


class Choice(NamedTuple):
    kernel: str
    knobs: Knobs


Tuned: TypeAlias = Callable[[Key, AnyProblem], Choice | None]
"""Looks up what tuning found best."""


@dataclass(frozen=True)
class Explanation:
    """Which kernel a call would run, and why. It prints as a table.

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

    def __str__(self) -> str:
        notes = [f"{name}={value}" for name, value in self.knobs.items()] + ["tuned"] * self.tuned
        launches = self.launches or ((self.kernel, self.gws, self.lws),) * bool(self.gws)
        rows = [("kernel", self.kernel + (f" ({', '.join(notes)})" if notes else ""))]
        if self.key:
            rows.append(("key", ", ".join(map("{}={}".format, Key._fields, self.key))))
        rows += [("launch", f"{entry} gws={gws} lws={lws}") for entry, gws, lws in launches]
        rows.append(("candidates", ", ".join(self.candidates)))
        rows += [("rejected", f"{name}: {reason}") for name, reason in self.rejected.items()]
        return "\n".join(f"{label:<11} {text}" for label, text in rows)


def key_of(problem: AnyProblem) -> Key:
    if isinstance(problem, ReduceProblem):
        inner = problem.reduces_innermost
        axis = "all" if loops.count(problem.kept) == 1 else "inner" if inner else "outer"
        stride = (problem.reduced if inner else problem.kept)[0].strides[problem.lead]
    elif problem.family in ("gather", "bag"):
        indexed = any(problem.nest[0].strides[k] for k in problem.having(Role.INPUT))
        axis = "inner" if indexed else "outer"
        stride = problem.lookups[-1].stride if indexed else problem.nest[0].strides[1]
    else:
        axis, stride = "none", problem.nest[0].strides[problem.lead]
    layout = {0: "splat", 1: "contiguous"}.get(stride, "strided")
    if not isinstance(problem, ReduceProblem | BagProblem) and tiling.read_axis(problem):
        layout = "transposed"
    return Key(problem.family, problem.dtype.name, layout, axis)


def _objection(
    variant: Variant[Any], key: Key, problem: AnyProblem, caps: DeviceCaps
) -> str | None:
    if variant.device == "cpu" and caps.is_gpu:
        return "needs a CPU"
    if variant.layouts and key.layout not in variant.layouts:
        return f"needs a {' or '.join(variant.layouts)} layout, and this one is {key.layout}"
    if variant.axes and key.axis not in variant.axes:
        return f"needs the axis class {' or '.join(variant.axes)}, and this one is {key.axis}"
    return variant.objection(problem, caps)


def sift(problem: AnyProblem, caps: DeviceCaps) -> tuple[dict[str, Variant[Any]], dict[str, str]]:
    """The family's kernels that can serve, best first, and the reason for each that can't."""
    key = key_of(problem)
    family = [variant for variant in VARIANTS if key.family in variant.families]
    rejected = {
        variant.name: reason
        for variant in family
        if (reason := _objection(variant, key, problem, caps))
    }

    def rank(variant: Variant[Any]) -> int:
        misplaced = variant.device == "gpu" and not caps.is_gpu
        return UNSUITED - 1 if misplaced else variant.rank(problem, caps)

    able = sorted(
        (variant for variant in family if variant.name not in rejected), key=rank, reverse=True
    )
    return {variant.name: variant for variant in able}, rejected


def _require_candidate(
    name: str, candidates: Mapping[str, object], rejected: Mapping[str, str]
) -> None:
    if name not in candidates:
        reason = rejected.get(name, "this operation has no kernel of that name")
        raise ValueError(
            f"kernel is {name!r}, which can't serve: {reason}. These can: {', '.join(candidates)}"
        )


def _passes(
    problem: AnyProblem, caps: DeviceCaps, variant: Variant[Any], knobs: Knobs, slot: int
) -> tuple[list[Launch], tuple[int, ...]]:
    """The launches that solve `problem`, and the scratch that they need."""
    if problem.is_empty:
        return [], ()
    first = variant.plan(problem, caps, knobs, slot)
    if first.rest is None:
        return [first.launch], ()
    rest = [first.rest] if isinstance(first.rest, Launch) else _best_launches(first.rest, caps)
    return [first.launch, *rest], (first.scratch_bytes,)


def _best_launches(problem: AnyProblem, caps: DeviceCaps) -> list[Launch]:
    """For a problem that needs no scratch."""
    best = next(iter(sift(problem, caps)[0].values()))
    return _passes(problem, caps, best, best.default_knobs, 0)[0]


def select(
    job: Job, caps: DeviceCaps, forced: str | Choice | None = None, tuned: Tuned | None = None
) -> tuple[Plan, Explanation]:
    """Plans `job` with the `forced` kernel, or else the `tuned` one, or else the best ranked."""
    problem, key = job.problem, key_of(job.problem)
    candidates, rejected = sift(problem, caps)
    choice = Choice(forced, {}) if isinstance(forced, str) else forced
    from_tuning = False
    if choice:
        _require_candidate(choice.kernel, candidates, rejected)
    elif tuned and (found := tuned(key, problem)) and found.kernel in candidates:
        choice, from_tuning = found, True
    else:
        choice = Choice(next(iter(candidates)), {})
    variant = candidates[choice.kernel]
    knobs = variant.default_knobs | dict(choice.knobs)

    checks = [launch for check in job.checks for launch in _best_launches(check, caps)]
    main, scratch = _passes(problem, caps, variant, knobs, job.inputs + len(job.outputs))
    launches = (*checks, *main)
    plan = Plan(job.outputs, scratch, launches, len(launches if job.checks_inline else checks))
    source, gws, lws = (main[0].program.source, main[0].gws, main[0].lws) if main else ("", (), ())
    return plan, Explanation(
        kernel=variant.name,
        candidates=tuple(candidates),
        rejected=rejected,
        source=source,
        gws=gws,
        lws=lws,
        key=tuple(key),
        knobs=knobs,
        tuned=from_tuning,
        launches=tuple((launch.program.entry, launch.gws, launch.lws) for launch in launches),
    )
