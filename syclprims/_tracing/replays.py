"""The launches of a whole fused call, linked into one plan that can be queued again."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import accumulate, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from syclprims._compiler.batch import Buffer, Liveness
from syclprims._dispatch.batches import linked_plans
from syclprims._dispatch.executable import ALWAYS, BuiltPlan, Executable, Submit, submit_monitored
from syclprims._dispatch.interpreting import interpreter_with
from syclprims._errors import BuildError
from syclprims._explanation import Line
from syclprims._ir.plan import Launch, Plan, TableLaunch
from syclprims._ir.views import View
from syclprims._runtime.backend import FaultError, Memory
from syclprims._runtime.monitors import Activity, Shares, current_monitor, monitors, probed
from syclprims._runtime.sycl.backend import BACKEND
from syclprims._runtime.sycl.launches import Burst
from syclprims._runtime.sycl.places import byte_range
from syclprims._tracing.allocations import Allocations, ArrayInSlot
from syclprims._tracing.buffers import conflicting, note_young
from syclprims._tracing.state import open_tapes
from syclprims._tracing.steps import Step
from syclprims._tracing.tightening import Rows, runs_before_tightening, tightened
from syclprims._tracing.watches import UNPACKABLE, Computed

_BYTE = np.dtype(np.uint8)


class Part(NamedTuple):
    """A batch.

    Attributes:
        slots, shifts: For each of its own slots, the replay's and the bytes from that to its own.
        steps: If it is one table, those of its rows.
        shares: Those of each stage.
    """

    built: BuiltPlan
    slots: tuple[Any, ...]
    shifts: tuple[int, ...]
    scalars: list[Any]
    steps: tuple[Step, ...]
    shares: Sequence[Shares]


class Captured(NamedTuple):
    """What a call did.

    Attributes:
        made: The size and the kind of each allocation that it made.
        indices: For each slot, the bytes of it that were read as indices, by their shifts.
        checks: Those that its operations made of their indices, by their plans and arrays.
        uploads: The first bytes of each slot that it copied from the host.
        calls: How many each source line made.
    """

    parts: list[Part]
    made: list[tuple[int, str]]
    written: set[int]
    indices: dict[int, dict[int, int]]
    checks: dict[tuple[Plan, tuple[ArrayInSlot | None, ...]], Executable]
    uploads: dict[int, NDArray[Any]]
    calls: Counter[Line]


class _Linked(NamedTuple):
    """`batches` has what queues each, with its stages; `computed` the place of each such scalar."""

    executable: Executable
    batches: dict[Submit, slice]
    scalars: list[Any]
    computed: list[tuple[int, Computed]]


class Replay:
    """Its temporaries share blocks across all of its batches, and are taken before it starts.

    On a CPU its tables are tightened once they have done enough work to suggest much more.

    Args:
        queue: None if the call launched nothing.
        given: How many of its slots are the allocations that the call reaches.
        returned: The slots that its results are in.
    """

    @probed(Activity.PLANNING)
    def __init__(self, queue: Any, captured: Captured, given: int, returned: set[int]) -> None:
        parts, made, self._written, indices, self._checks, self._uploads, self._calls = captured
        unknown: Any = [None]
        self._shares = [own for x in parts for own in x.shares or unknown * len(x.built.kernels)]
        self._indices = [
            (slot, np.array([*found]), bytes(found.values())) for slot, found in indices.items()
        ]
        used = {slot for part in parts for slot in part.slots if slot is not None and slot < given}
        self._first_used = min(used, default=None)
        # A queue isn't kept alive if an array can tell it.
        self._find_queue: Any = queue.finder() if queue and not used else None
        self._kinds = ["device"] * given + [kind for _, kind in made]
        self._buffers = [_buffer(slot, 0, Liveness.EXTERNAL) for slot in range(given)]
        for slot, (nbytes, _) in enumerate(made, given):
            is_own = slot in returned or slot in self._uploads
            liveness = Liveness.WANTED if is_own else Liveness.DEAD
            self._buffers.append(_buffer(slot, nbytes, liveness))
        self._linked = _linked(queue, parts, self._buffers) if queue else None
        has_tables = any(part.steps for part in parts) and not queue.caps.is_gpu
        self._loose, self._runs, self._patience = parts if has_tables else [], 0, 1.0

    def run(self, reached: Allocations, numbers: Sequence[Any]) -> list[Any] | None:
        """The memory of each slot; or None, with nothing done, if the call must be recorded.

        `numbers` are those that its computed scalars are packed from.
        """
        memories: list[Any] = reached.memories.copy()
        if open_tapes and self._is_blocked(memories):
            return None
        if (self._indices or self._checks) and not self._finds_its_indices(reached):
            return None
        if not self._linked:
            return memories
        first = self._first_used
        queue = self._find_queue() if first is None else reached.queues[first]
        if self._runs >= self._patience and self._loose:
            self._tighten(queue)
        self._runs += 1
        executable, batches, scalars, computed = self._linked
        scalars = scalars.copy() if computed else scalars
        memories += [None] * (len(self._kinds) - len(memories))
        try:
            for place, (number, pack) in computed:
                scalars[place] = pack(numbers[number])
            for slot, contents in self._uploads.items():
                memories[slot] = BACKEND.memory_of(queue.upload(contents))
            executable.allocate(queue, memories, self._kinds)
        except (MemoryError, *UNPACKABLE):
            return None
        if open_tapes:
            note_young([memories[view.buffer] for view in executable.plan.outputs])
        starts = reached.starts
        offsets = starts + [0] * (len(memories) - len(starts)) if any(starts) else None
        for submit in self._monitored(self._linked) if monitors else batches:
            submit(queue, memories, offsets, scalars, ALWAYS)
        return memories

    def _monitored(self, linked: _Linked) -> list[Submit]:
        if monitor := current_monitor():
            monitor.count(self._calls)
        facts = linked.executable.facts(linked.scalars, self._shares)
        return [partial(submit_monitored, x, facts[span]) for x, span in linked.batches.items()]

    def _is_blocked(self, memories: Sequence[Memory]) -> bool:
        """Whether a tape must be launched first, such as another thread's."""
        return any(conflicting(byte_range(x), k in self._written) for k, x in enumerate(memories))

    def _finds_its_indices(self, reached: Allocations) -> bool:
        """Whether those that it read are the same, and those that it checked are in bounds."""
        memories, starts = reached.memories, reached.starts
        for slot, shifts, values in self._indices:
            if reached.queues[slot].bytes_at(memories[slot], shifts + starts[slot]) != values:
                return False
        for (_, positions), checks in self._checks.items():
            arrays = [each and each.over(memories, starts) for each in positions]
            try:
                checks.run(BACKEND.queue_of(arrays), arrays, ())
            except FaultError:
                return False
        return True

    @probed(Activity.PLANNING)
    def _tighten(self, queue: Any) -> None:
        """It changes no result, so it is tried only once."""
        parts = self._loose
        tables = {k: _rows_of(part) for k, part in enumerate(parts) if part.steps}
        self._patience = runs_before_tightening([*tables.values()])
        if self._runs < self._patience:
            return
        self._loose = []
        found, instructions = tightened([*tables.values()])
        if not found:
            return
        with suppress(BuildError):
            kernels, parts = [interpreter_with(queue, instructions)], parts.copy()
            for k, rows in tables.items():
                (plan, _), (*code, scratch_bytes) = parts[k].built, found[rows]
                stages = tuple([x._replace(scratch_bytes=scratch_bytes) for x in plan.stages])  # type: ignore[call-arg]
                built = BuiltPlan(plan._replace(stages=stages), kernels)
                parts[k] = parts[k]._replace(built=built, scalars=[*code, *parts[k].scalars[2:]])
            self._linked = _linked(queue, parts, self._buffers)


def _rows_of(part: Part) -> Rows:
    kept = frozenset([k for k, slot in enumerate(part.slots) if slot is not None])
    return Rows(part.steps, part.scalars[1], kept)


def _buffer(slot: int, nbytes: int, liveness: Liveness) -> Buffer:
    return Buffer(View(slot, _BYTE, (nbytes,), (1,)), liveness)


def _linked(queue: Any, parts: Sequence[Part], buffers: Sequence[Buffer]) -> _Linked:
    scalars: list[Any] = []
    executable = Executable(queue, linked_plans([_placed(x, scalars) for x in parts], buffers))
    ends = accumulate([len(part.built.kernels) for part in parts], initial=0)
    spans = [slice(start, stop) for start, stop in pairwise(ends) if start < stop]
    batches = {_as_one(executable.submits[span]): span for span in spans}
    computed = [(k, value) for k, value in enumerate(scalars) if type(value) is Computed]
    return _Linked(executable, batches, scalars, computed)


def _as_one(submits: list[Submit]) -> Submit:
    def submit_in_burst(queue: Any, *rest: Any) -> None:
        burst = Burst(queue)
        for submit in submits:
            submit(burst, *rest)
        burst.flush()

    return submits[0] if len(submits) == 1 else submit_in_burst


def _placed(part: Part, all_scalars: list[Any]) -> BuiltPlan:
    """With the replay's slots and scalars. A kernel's constant scalars join its struct."""
    (plan, kernels), slots, shifts, scalars, *_ = part
    stages: list[Any] = [*plan.stages]
    for number, stage in enumerate(stages):
        places = list(zip(stage.slots, stage.shifts, strict=True))
        values = [scalars[k] for k in stage.scalars]
        if type(stage) is TableLaunch:
            values[2:] = _joined(values[2:])
        elif type(stage) is Launch and Computed not in map(type, values):
            stage, values = stage._replace(fields=b"".join([*values, stage.fields])), []
        stages[number] = stage._replace(
            slots=tuple([k if k < 0 else slots[k] for k, _ in places]),
            shifts=tuple([shift if k < 0 else shift + shifts[k] for k, shift in places]),
            scalars=tuple(range(len(all_scalars), len(all_scalars) + len(values))),
        )
        all_scalars += values
    return BuiltPlan(plan._replace(stages=tuple(stages)), kernels)


def _joined(scalars: Sequence[Any]) -> list[Any]:
    """Each run of constants becomes one."""
    runs = [[*run] for _, run in groupby(scalars, type)]
    return [x for run in runs for x in ([b"".join(run)] if type(run[0]) is bytes else run)]
