"""Builds, checks and times the plans for one call, on the user's device and inputs."""

import functools
import math
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from syclprims._dispatch.calls import Call, Planner, arrays_of
from syclprims._dispatch.executable import Executable
from syclprims._dispatch.tuning_cache import warn
from syclprims._errors import BuildError, DeviceError
from syclprims._ir import loops
from syclprims._ir.plan import Plan
from syclprims._ir.problems import Role
from syclprims._ops.contract import contract
from syclprims._runtime.arrays import as_array
from syclprims._runtime.backend import Arrays, FaultError
from syclprims._tools.tuner.outputs import StandIn, same_bits, same_but_for_rounding
from syclprims._tools.tuner.search import Candidate
from syclprims.selector import Choice, Explanation, candidates_for

# Shorter calls are timed in bursts, or the wait for the device would be most of each timing.
_LEAST_TIMING_SECONDS = 1e-3
_MOST_CALLS_IN_A_BURST = 8


class Trials:
    """No trial writes to an array of the user's."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._arrays = arrays_of(call, copy_overlaps=True)
        self._planner = Planner(call, self._arrays)
        self.queue, self.job = self._planner.queue, self._planner.job()
        self.candidates = candidates_for(self.job.work, self.queue.caps).able
        self._memory_kind = self.queue.backend.memory_kind(self._arrays)
        self._seen: set[Plan] = set()
        self._burst = 0

    def prepare(self, choice: Choice) -> Candidate | None:
        """None if an earlier choice had the same plan, or if this one fails its check."""
        plan = self._planner.select(choice).plan
        if plan in self._seen:
            return None
        self._seen.add(plan)
        want = self._reference
        try:
            executable = self._build(choice)
            got = self._results(executable.plan)
        except (BuildError, DeviceError) as error:
            warn(f"tuning leaves out {spelled(choice)}: {error}")
            return None
        if not all(map(self._agrees, got, want)):
            warn(
                f"tuning leaves out {spelled(choice)}, as its result differs from the general "
                "kernel's; please report this, with the output of `syclprims devices --check`"
            )
            return None
        if not self._burst:
            calls_needed = math.ceil(_LEAST_TIMING_SECONDS / self._seconds(executable, 1))
            self._burst = min(calls_needed, _MOST_CALLS_IN_A_BURST)
        return Candidate(choice, functools.partial(self._seconds, executable, self._burst))

    def explanation(self) -> Explanation:
        """Of what the user's call now runs."""
        return self._planner.select().explanation

    def _build(self, choice: Choice) -> Executable:
        return Planner(self._call, list(self._timed_arrays)).build(choice)

    @functools.cached_property
    def _stand_ins(self) -> list[StandIn]:
        problem = self.job.work
        read = {
            operand.slot
            for operand in (*problem.operands, *problem.buffers)
            if operand.role is not Role.OUTPUT
        }
        return [
            StandIn(
                self.queue, spec, self._memory_kind, self._arrays[slot] if slot in read else None
            )
            for slot, spec in enumerate(self.job.outputs, len(self._call.inputs))
        ]

    @functools.cached_property
    def _timed_arrays(self) -> Arrays:
        """As in the user's call: an output that it allocates is allocated in each timing too."""
        inputs = self._arrays[: len(self._call.inputs)]
        outs = self._arrays[len(self._call.inputs) :]
        pairs = zip(outs, self._stand_ins, strict=True)
        return [*inputs, *(None if out is None else stand_in.array for out, stand_in in pairs)]

    @functools.cached_property
    def _reference(self) -> list[NDArray[Any]]:
        general = next(name for name in self.candidates if name.endswith("_general"))
        return self._results(self._build(Choice(general, {})).plan)

    def _results(self, plan: Plan) -> list[NDArray[Any]]:
        for stand_in in self._stand_ins:
            stand_in.reset()
        outputs = [stand_in.array for stand_in in self._stand_ins]
        arrays = [*self._arrays[: len(self._call.inputs)], *outputs]
        self._run(Planner(self._call, arrays).executable(lambda caps: plan), arrays)
        return [self.queue.download(output) for output in outputs]

    def _agrees(self, got: NDArray[Any], want: NDArray[Any]) -> bool:
        rounds = not self.job.work.is_exact
        return same_bits(got, want) or (
            rounds and same_but_for_rounding(got, want, lambda: self._term_norm)
        )

    @functools.cached_property
    def _term_norm(self) -> float:
        """Of one output's terms, judged by the root mean square of the largest float input."""
        norms = [0.0]
        terms = loops.count(self.job.work.axes) / max(self.job.outputs[0].size, 1)
        for array in self._arrays[: len(self._call.inputs)]:
            if array is not None and array.size and array.dtype.kind in "fc":
                dtype = np.promote_types(array.dtype, np.float32)
                norm = contract(array, "l2", dtype=dtype, kernel="reduce_general")
                value = self.queue.download(as_array(norm, "the norm"))
                norms.append(float(value) * math.sqrt(terms / array.size))
        return max(filter(math.isfinite, norms))

    def _seconds(self, executable: Executable, burst: int) -> float:
        self.queue.wait()  # frees the last timing's outputs
        start = time.perf_counter()
        for _ in range(burst):
            self._run(executable, self._timed_arrays)
        self.queue.wait()
        return (time.perf_counter() - start) / burst

    def _run(self, executable: Executable, arrays: Arrays) -> None:
        try:
            return executable.run(self.queue, list(arrays), self._call.scalars)
        except FaultError:
            pass
        assert self._call.raise_fault is not None
        self._call.raise_fault()


def spelled(choice: Choice) -> str:
    knobs = ", ".join(f"{name}={value}" for name, value in choice.knobs.items())
    return f"{choice.kernel} ({knobs})" if knobs else choice.kernel
