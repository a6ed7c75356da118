"""Builds a batch: the plans of its kernels and extern calls, linked into one."""

from collections.abc import Sequence
from typing import NamedTuple

from syclprims._compiler.batch import Batch, Buffer, Liveness
from syclprims._compiler.deferral import Deferred
from syclprims._compiler.diversion import Interpreted
from syclprims._compiler.partition import partition
from syclprims._dispatch.calls import selection_for
from syclprims._dispatch.executable import BuiltPlan, Executable, build
from syclprims._dispatch.interpreting import built_interpreter
from syclprims._dispatch.plan_cache import plans, remembered
from syclprims._ir.jobs import Job
from syclprims._ir.plan import FAULT_SLOT, FIRST_SCRATCH, FaultCheck, Plan, Stage, TableLaunch
from syclprims._ir.problems import Problem
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.statements import Extern
from syclprims._runtime.backend import LARGE_BUFFER_BYTES, Queue
from syclprims.selector import Selection


class LinkedBatch(NamedTuple):
    """Its plan's slots are `buffer_count` buffers, of which the batch's own come first.

    Attributes:
        carried, parked: What it leaves for the next batch, and for one of its own.
        origins: For each stage, the times of the statements that went into its kernel.
    """

    built: BuiltPlan
    buffer_count: int
    carried: Deferred
    parked: Deferred
    origins: tuple[frozenset[int], ...]


class BuiltBatch(NamedTuple):
    """`first` is the choice of its first kernel, if it has any and that is known."""

    executable: Executable
    linked: LinkedBatch
    first: Selection | None


def built_batch(batch: Batch, queue: Queue) -> BuiltBatch:
    if found := plans.get(key := (queue.target, batch)):
        return found  # type: ignore[no-any-return]
    linked, first = linked_batch(batch, queue)
    built = BuiltBatch(Executable(queue, linked.built), linked, first)
    return remembered(key, built, len(batch.statements))  # type: ignore[no-any-return]


def linked_batch(batch: Batch, queue: Queue) -> tuple[LinkedBatch, Selection | None]:
    kernels, origins, buffers, carried, parked = partition(batch, queue.caps)
    large = {
        k for k, x in enumerate(buffers) if x.is_large or x.layout.nbytes >= LARGE_BUFFER_BYTES
    }
    problems = {id(each): each for each in kernels if not isinstance(each, Extern)}
    selections = {k: selection_for(Job(x, ()), queue, queue.caps) for k, x in problems.items()}
    queue.build_ahead([x.program for each in selections.values() for x in each.plan.launches])

    def built(problem: Problem) -> BuiltPlan:
        def plan_for(caps: DeviceCaps) -> Plan:
            if caps is not queue.caps:
                selections[id(problem)] = selection_for(Job(problem, ()), queue, caps)
            return selections[id(problem)].plan

        slots = [operand.slot for operand in (*problem.operands, *problem.buffers)]
        return build(queue, plan_for, not large.isdisjoint(slots), {})

    parts = [_placed(each, queue) if isinstance(each, Extern) else built(each) for each in kernels]
    first = next(iter(selections.values()), None)
    by_stage = tuple([own for part, own in zip(parts, origins, strict=True) for _ in part.kernels])
    return LinkedBatch(linked_plans(parts, buffers), len(buffers), carried, parked, by_stage), first


def _interpreting(extern: Extern, queue: Queue) -> BuiltPlan:
    instructions, scratch_bytes = extern.executable
    slots, scalars = tuple(range(len(extern.arrays))), tuple(range(len(extern.scalars)))
    stage = TableLaunch(slots, (0,) * len(slots), scalars, scratch_bytes)
    return BuiltPlan(Plan((), (), (stage,)), [built_interpreter(queue, instructions)])


def _placed(extern: Extern, queue: Queue) -> BuiltPlan:
    """Its plan, with the batch's buffers and scalars in the place of its own."""
    is_interpreted, stages = type(extern.executable) is Interpreted, []
    plan, kernels = _interpreting(extern, queue) if is_interpreted else extern.executable.built
    for stage in plan.stages:
        assert not isinstance(stage, FaultCheck), "a recorded call is checked beforehand"
        views = [extern.arrays[slot] if slot >= 0 else None for slot in stage.slots]
        places = list(zip(views, stage.slots, stage.shifts, strict=True))
        slots = [view.buffer if view else slot for view, slot, _ in places]
        shifts = [by + (x.offset * x.dtype.itemsize if x and x.size else 0) for x, _, by in places]
        scalars = tuple([extern.scalars[slot] for slot in stage.scalars])
        stages.append(stage._replace(slots=tuple(slots), shifts=tuple(shifts), scalars=scalars))
    return BuiltPlan(plan._replace(stages=tuple(stages)), kernels)


def linked_plans(parts: Sequence[BuiltPlan], buffers: Sequence[Buffer]) -> BuiltPlan:
    """Dead buffers join the scratch, where those whose lives don't overlap share a block."""
    used = [sorted(set(part.plan.slots) - {FAULT_SLOT}) for part in parts]
    last_use = {slot: number for number, slots in enumerate(used) for slot in slots}
    homes = {k: k for k, each in enumerate(buffers) if each.liveness is not Liveness.DEAD}
    homes[FAULT_SLOT] = FAULT_SLOT
    blocks, stages = _Blocks(), list[Stage]()
    for number, (plan, _) in enumerate(parts):
        for slot in used[number]:
            if slot < 0:
                homes[slot] = blocks.take(plan.scratch_bytes[FIRST_SCRATCH - slot])
            elif slot not in homes:
                homes[slot] = blocks.take(buffers[slot].layout.nbytes)
        for stage in plan.stages:
            assert not isinstance(stage, FaultCheck)
            stages.append(stage._replace(slots=tuple(map(homes.__getitem__, stage.slots))))
        for slot in used[number]:
            if homes[slot] < 0 and (slot < 0 or last_use[slot] == number):
                blocks.give_back(homes.pop(slot))
    kept = [x.layout for x in buffers if x.liveness in (Liveness.LIVE, Liveness.WANTED)]
    kernels = [kernel for part in parts for kernel in part.kernels]
    return BuiltPlan(Plan(tuple(kept), tuple(blocks.sizes), tuple(stages)), kernels)


class _Blocks:
    def __init__(self) -> None:
        self.sizes: list[int] = []
        self._free: list[int] = []

    def take(self, nbytes: int) -> int:
        """The slot of the free block that is nearest in size, grown if need be, or of a new one."""
        sizes, is_large = self.sizes, nbytes >= LARGE_BUFFER_BYTES
        alike = [k for k in self._free if (sizes[k] >= LARGE_BUFFER_BYTES) == is_large]
        block = min(alike, key=lambda k: abs(sizes[k] - nbytes), default=len(sizes))
        if alike:
            self._free.remove(block)
            sizes[block] = max(sizes[block], nbytes)
        else:
            sizes.append(nbytes)
        return FIRST_SCRATCH - block

    def give_back(self, slot: int) -> None:
        self._free.append(FIRST_SCRATCH - slot)
