"""A plan with its kernels built: the one way from an eager call or a batch to a queue."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, zip_longest
from typing import Any, NamedTuple, TypeAlias

from syclprims._dispatch.interpreting import Table
from syclprims._errors import DeviceError
from syclprims._ir.plan import (
    FAULT_SLOT,
    FaultCheck,
    Launch,
    LibraryCall,
    Plan,
    Program,
    Stage,
    TableLaunch,
    UserLaunch,
)
from syclprims._ir.specs import DeviceCaps, c_strides
from syclprims._runtime.arrays import BACKENDS
from syclprims._runtime.backend import LARGE_BUFFER_BYTES, Arrays, BuiltKernel, Link, Queue
from syclprims._runtime.monitors import (
    Activity,
    Shares,
    StageFacts,
    current_monitor,
    monitors,
    probed,
)

Kernels: TypeAlias = dict[tuple[Program, bool], BuiltKernel]
"""By program, and by whether it is built for large buffers."""
_Offsets: TypeAlias = Sequence[int] | None
Submit: TypeAlias = Callable[..., None]
"""Queues a stage. It takes the queue, each slot's memory and offset, the call's scalars, and a
ticket. A Launch may get a Link too."""

ALWAYS = (True,)
"""The ticket of a stage that is queued only once."""


class BuiltPlan(NamedTuple):
    """`kernels` has the handle of each stage's kernel, or None for a stage with no kernel."""

    plan: Plan
    kernels: Sequence[Any]


@probed(Activity.PLANNING)
def build(
    queue: Queue, plan_for: Callable[[DeviceCaps], Plan], has_large_input: bool, known: Kernels
) -> BuiltPlan:
    """If a kernel can't have groups as large as the device, it plans again.

    `known` has kernels to use rather than build again. It gains those that are built.
    """
    caps = queue.caps
    while True:
        plan, kernels, limits = plan_for(caps), list[Any](), []
        sizes = [*plan.scratch_bytes, *[view.nbytes for view in plan.outputs]]
        is_large = has_large_input or max(sizes, default=0) >= LARGE_BUFFER_BYTES
        for stage in plan.stages:
            if not isinstance(stage, Launch | UserLaunch):
                kernels.append(None)
                continue
            key = stage.program, is_large
            kernel = known.get(key) or known.setdefault(key, queue.build(*key))
            kernels.append(kernel.handle)
            if isinstance(stage, Launch) and stage.lws[0] > kernel.group_limit:
                limits.append(kernel.group_limit)
        if not limits:
            return BuiltPlan(plan, kernels)
        caps = replace(caps, max_group_size=min(limits))


def any_is_large(arrays: Arrays) -> bool:
    sizes = [BACKENDS[type(x)].memory_of(x).nbytes for x in arrays if x is not None]
    return max(sizes, default=0) >= LARGE_BUFFER_BYTES


class Executable:
    """It runs on any queue of the same target. Once its memory is allocated, nothing can run out.

    Args:
        memory_kind: For the outputs that `run` allocates.
        unshifted: The slots whose arrays are known to start their allocations.

    Attributes:
        slots: Those of the call that its stages use.
        submits: What queues each stage.
    """

    def __init__(
        self,
        queue: Queue,
        built: BuiltPlan,
        memory_kind: str = "device",
        unshifted: Collection[int] = (),
    ) -> None:
        self.built, self.plan, self.memory_kind = built, built.plan, memory_kind
        outputs, scratch_bytes, stages = built.plan
        used = set(built.plan.slots)
        self.slots = [slot for slot in used if slot >= 0]
        self._shifted = [slot for slot in self.slots if slot not in unshifted]
        self._outputs = [
            (x.buffer, x.nbytes, x.shape, x.dtype.char, _unless_c_order(x.shape, x.strides))
            for x in outputs
        ]
        self._checks = FaultCheck in map(type, stages)
        self._scratch_bytes = scratch_bytes[::-1]
        if FAULT_SLOT in used and not self._checks:  # its indices are known to be in bounds
            self._scratch_bytes += (4,)
        self._ends_with_flag = self._checks or FAULT_SLOT not in used
        self.submits = [
            _submit_of(queue, *pair) for pair in zip(stages, built.kernels, strict=True)
        ]

    def allocate(self, queue: Queue, memories: list[Any], kinds: Sequence[str] = ()) -> None:
        """Gives memory of its slot's kind to each output that has none, and adds the scratch."""
        for slot, nbytes, _, _, _ in self._outputs:
            if memories[slot] is None:
                memories[slot] = queue.allocate(nbytes, kinds[slot] if kinds else self.memory_kind)
        for nbytes in self._scratch_bytes:
            memories.append(queue.allocate(nbytes))
        if self._ends_with_flag:
            memories.append(queue.fault_flag() if self._checks else None)

    def run(self, queue: Queue, arrays: list[Any], scalars: Sequence[Any]) -> None:
        """Queues it at once, and puts new outputs in `arrays`. A failed check raises FaultError."""
        backend, offsets, memories = queue.backend, None, arrays.copy()
        for slot in self.slots:
            if arrays[slot] is not None:
                memories[slot] = backend.memory_of(arrays[slot])
        self.allocate(queue, memories)
        for slot in self._shifted:
            if arrays[slot] is not None and (offset := backend.offset_of(arrays[slot])):
                offsets = offsets or [0] * len(memories)
                offsets[slot] = offset
        for submit in self._monitored(scalars) if monitors else self.submits:
            submit(queue, memories, offsets, scalars, ALWAYS)
        for slot, _, shape, typecode, strides in self._outputs:
            if arrays[slot] is None:
                arrays[slot] = queue.view(shape, typecode, strides, memories[slot])

    def resume(
        self,
        queue: Queue,
        memories: list[Any],
        offsets: Sequence[int],
        scalars: Sequence[Any],
        progress: "Progress",
        shares: Sequence[Shares | None] = (),
    ) -> None:
        """Queues each stage once, however often it is interrupted and called again.

        Args:
            queue: That of the memories.
            memories: What `allocate` made of them.
            offsets: The bytes from the start of each of the first memories to its element 0.
            scalars: The value in each slot.
            progress: What `start` gave.
            shares: Those of each stage, if they are known.
        """
        starts = [*offsets, *[0] * (len(memories) - len(offsets))] if any(offsets) else None
        unsent, links = progress
        submits = self._monitored(scalars, shares) if monitors else self.submits
        for number in sorted(unsent):
            try:
                ticket = map(unsent.pop, (number,), (False,))
                submits[number](queue, memories, starts, scalars, ticket, *links[number])
            except DeviceError:
                unsent[number] = True
                raise

    def facts(self, scalars: Sequence[Any], shares: Sequence[Shares | None]) -> list[StageFacts]:
        """Those of each stage."""
        stages = zip_longest(self.plan.stages, self.built.kernels, shares)
        return [_facts_of(stage, kernel, scalars, own) for stage, kernel, own in stages]

    def _monitored(
        self, scalars: Sequence[Any], shares: Sequence[Shares | None] = ()
    ) -> list[Submit]:
        stages = zip(self.plan.stages, self.submits, self.facts(scalars, shares), strict=True)
        return [
            submit if type(stage) is FaultCheck else partial(submit_monitored, submit, [facts])
            for stage, submit, facts in stages
        ]

    def start(self) -> "Progress":
        links: list[tuple[Link, ...]] = []
        for is_chained, stages in groupby(self.plan.stages, lambda stage: type(stage) is Launch):
            count, events = len([*stages]), list[Any]()
            if is_chained and count > 1:
                links += [(Link(events, False),)] * (count - 1) + [(Link(events, True),)]
            else:
                links += [()] * count
        return Progress(dict.fromkeys(range(len(links)), True), links)


class Progress(NamedTuple):
    """`unsent` has the number of each stage until it is queued, and `links` each one's, if any."""

    unsent: dict[int, bool]
    links: list[tuple[Link, ...]]


def submit_monitored(submit: Submit, stages: list[StageFacts], queue: Queue, *rest: Any) -> None:
    if monitor := current_monitor():
        monitor.launching(queue, stages, partial(submit, queue, *rest))
    else:
        submit(queue, *rest)


def _facts_of(stage: Stage, kernel: Any, scalars: Any, shares: Shares | None) -> StageFacts:
    if isinstance(stage, Launch):
        return StageFacts(stage.program, stage.gws, stage.lws, stage.moved_bytes, shares)
    if isinstance(stage, UserLaunch):
        _, gws, lws = scalars[stage.scalars[0]]
        return StageFacts(stage.program, gws, lws or (), 0, shares)
    if isinstance(stage, TableLaunch):
        return kernel.facts(shares)  # type: ignore[no-any-return]
    return StageFacts(None, shares=shares)


def _unless_c_order(shape: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, ...] | None:
    """An array is quicker to make without strides."""
    return None if strides == c_strides(shape) else strides


def _submit_of(queue: Queue, stage: Stage, kernel: Any) -> Submit:
    if isinstance(stage, FaultCheck):
        return lambda queue, memories, *_: queue.check_fault(memories[FAULT_SLOT])
    if isinstance(stage, UserLaunch):
        return _user_submit(stage, kernel)
    if isinstance(stage, LibraryCall):
        return _library_submit(stage)
    if isinstance(stage, TableLaunch):
        return _table_submit(stage, kernel)
    slots, gws, lws = stage.slots, list(stage.gws), list(stage.lws)
    # Most calls pass whole arrays and no scalar, and so the same struct.
    usual = None if stage.scalars else queue.by_value(stage.parameters(None, ()))

    def submit(
        queue: Queue, memories: list[Any], offsets: _Offsets, scalars: Any, *order: Any
    ) -> None:
        is_usual = usual is not None and not offsets
        params = usual if is_usual else queue.by_value(stage.parameters(offsets, scalars))
        queue.submit(kernel, [*map(memories.__getitem__, slots), params], gws, lws, *order)

    return submit


def _user_submit(stage: UserLaunch, kernel: Any) -> Submit:
    pointers = list(zip(stage.positions, stage.slots, stage.shifts, strict=True))

    def submit(
        queue: Queue, memories: list[Any], offsets: _Offsets, scalars: Any, ticket: Any
    ) -> None:
        values, gws, lws = scalars[stage.scalars[0]]
        arguments = values.copy()
        for position, slot, shift in pointers:
            start = shift + offsets[slot] if offsets else shift
            arguments[position] = (
                queue.pointer_to(memories[slot], start) if start else memories[slot]
            )
        queue.submit(kernel, arguments, gws, lws, ticket)

    return submit


def _library_submit(stage: LibraryCall) -> Submit:
    def submit(
        queue: Queue, memories: list[Any], offsets: _Offsets, scalars: Any, ticket: Any
    ) -> None:
        arrays = []
        for slot, shift, view in zip(stage.slots, stage.shifts, stage.layouts, strict=True):
            start = (shift + offsets[slot] if offsets else shift) // view.dtype.itemsize
            arrays.append(
                queue.view(view.shape, view.dtype.char, view.strides, memories[slot], start)
            )
        stage.submit(queue, arrays, ticket)

    return submit


def _table_submit(stage: TableLaunch, interpreter: Any) -> Submit:
    def submit(
        queue: Queue, memories: list[Any], offsets: _Offsets, scalars: Any, ticket: Any
    ) -> None:
        steps, calls, *values = map(scalars.__getitem__, stage.scalars)
        bases = [
            queue.address_of(memories[slot]) + shift + (offsets[slot] if offsets else 0)
            for slot, shift in zip(stage.slots, stage.shifts, strict=True)
        ]
        used = [memories[slot] for slot in stage.slots]
        table = Table(queue, values, steps, calls, len(bases), stage.scratch_bytes, used)
        table.submit(queue, interpreter, bases, ticket)

    return submit
