"""A plan with its kernels built. `bind` gives it one call's arrays, and `launch` queues it."""

from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter
from typing import Any, TypeAlias

from syclprims._ir.plan import FAULT_SLOT, FaultCheck, Launch, Plan, Program, UserLaunch
from syclprims._ir.specs import DeviceCaps, c_strides
from syclprims._runtime.backend import LARGE_BUFFER_BYTES, Arrays, BuiltKernel, Queue

Command: TypeAlias = tuple[Callable[..., None], tuple[Any, ...]]
"""A bound stage: a method of the queue, and its arguments."""
UserArguments: TypeAlias = tuple[list[Any], list[int], list[int] | None]
"""For a UserLaunch: the arguments with None for each global pointer, then `gws` and `lws`."""
Kernels: TypeAlias = dict[tuple[Program, bool], BuiltKernel]
"""By program, and by whether it is built for large buffers."""

# The struct of a launch sits in the list of memories, so that one itemgetter picks every argument.
_PARAMS_SLOT = FAULT_SLOT - 1


class Executable:
    """It runs on any queue of the same target, with arrays that the backend describes alike.

    Args:
        arrays: Those of any such call.
        memory_kind: For the outputs that it allocates.
        built: Kernels to use rather than build again. It adds those that it builds.
    """

    def __init__(
        self, queue: Queue, plan: Plan, arrays: Arrays, memory_kind: str, built: Kernels
    ) -> None:
        backend, self.plan, self._memory_kind = queue.backend, plan, memory_kind
        self._no_memories: list[Any] = [None] * (len(arrays) + len(plan.scratch_bytes) + 2)
        self._scratch = list(enumerate(plan.scratch_bytes, len(arrays)))
        self._checks = any(isinstance(stage, FaultCheck) for stage in plan.stages)
        used = {slot for launch in plan.launches for slot in launch.slots}
        if FAULT_SLOT in used and not self._checks:  # there is no index, so nothing can set it
            self._scratch.append((FAULT_SLOT, 4))

        given = {slot: array for slot, array in enumerate(arrays) if array is not None}
        self._given = [slot for slot in given if slot in used]
        self._offset = [slot for slot in self._given if backend.offset_of(given[slot])]
        self._memory_of = backend.memory_of
        self._fresh = [
            (slot, shape, dtype.char, None if strides == c_strides(shape) else strides, spec.nbytes)
            for slot, spec in enumerate(plan.outputs, len(arrays) - len(plan.outputs))
            if slot not in given
            for dtype, shape, strides, _ in [spec]
        ]
        sizes = [backend.memory_of(array).nbytes for array in given.values()]
        sizes += [fresh[-1] for fresh in self._fresh]
        large = max(0, *sizes, *plan.scratch_bytes, 0) >= LARGE_BUFFER_BYTES

        self.group_limit: int | None = None
        """If a launch's group is larger than its kernel allows, the size that would do."""
        self._steps: list[Callable[..., Command]] = []
        for stage in plan.stages:
            if isinstance(stage, FaultCheck):
                self._steps.append(_bind_check)
                continue
            key = stage.program, large
            kernel = built.get(key) or built.setdefault(key, queue.build(*key))
            if isinstance(stage, UserLaunch):
                self._steps.append(_user_binder(stage, kernel, arrays))
            else:
                self._steps.append(_binder(queue, stage, kernel, len(self._no_memories)))
                if stage.lws[0] > kernel.group_limit:
                    self.group_limit = min(kernel.group_limit, self.group_limit or stage.lws[0])

    def bind(
        self, queue: Queue, arrays: list[Any], scalars: bytes, user: UserArguments | None = None
    ) -> list[Command]:
        """Allocates what the call needs, and puts new outputs in `arrays`. It queues nothing."""
        memories, offsets = self._no_memories.copy(), None
        for slot in self._given:
            memories[slot] = self._memory_of(arrays[slot])
        if scalars or self._offset:
            offsets = [0] * len(memories)
            for slot in self._offset:
                offsets[slot] = queue.backend.offset_of(arrays[slot])
        for slot, shape, typecode, strides, nbytes in self._fresh:
            memories[slot] = memory = queue.allocate(nbytes, self._memory_kind)
            arrays[slot] = queue.view(shape, typecode, strides, memory)
        for slot, nbytes in self._scratch:
            memories[slot] = queue.allocate(nbytes)
        if self._checks:
            memories[FAULT_SLOT] = queue.fault_flag()
        commands = []
        for step in self._steps:
            commands.append(step(queue, memories, offsets, scalars, arrays, user))
        return commands


def launch(commands: list[Command]) -> None:
    """Queues the stages in order. It raises FaultError at a check that fails."""
    for action, arguments in commands:
        action(*arguments)


def build(
    queue: Queue,
    plan_for: Callable[[DeviceCaps], Plan],
    arrays: Arrays,
    memory_kind: str,
    built: Kernels | None = None,
) -> Executable:
    """Plans and builds. If a kernel can't have groups as large as the device, it plans again."""
    caps = queue.caps
    while True:
        kernels = {} if built is None else built
        executable = Executable(queue, plan_for(caps), arrays, memory_kind, kernels)
        if executable.group_limit is None:
            return executable
        caps = replace(caps, max_group_size=executable.group_limit)


def _bind_check(queue: Queue, memories: list[Any], *unused: object) -> Command:
    return queue.check_fault, (memories[FAULT_SLOT],)


def _binder(queue: Queue, stage: Launch, kernel: BuiltKernel, slots: int) -> Callable[..., Command]:
    pick_arguments = itemgetter(*stage.slots, _PARAMS_SLOT)
    # Most calls pass whole arrays and no scalar, and so the same struct.
    usual_params = queue.by_value(stage.parameters([0] * slots, b""))
    handle, gws, lws = kernel.handle, list(stage.gws), list(stage.lws)

    def bind(
        queue: Queue,
        memories: list[Any],
        offsets: list[int] | None,
        scalars: bytes,
        arrays: Arrays,
        user: object,
    ) -> Command:
        memories[_PARAMS_SLOT] = (
            queue.by_value(stage.parameters(offsets, scalars)) if offsets else usual_params
        )
        return queue.submit, (handle, [*pick_arguments(memories)], gws, lws)

    return bind


def _user_binder(stage: UserLaunch, kernel: BuiltKernel, arrays: Arrays) -> Callable[..., Command]:
    given = [(at, k) for at, k in stage.pointers if k < len(arrays) and arrays[k] is not None]
    allocated, handle = [pair for pair in stage.pointers if pair not in given], kernel.handle

    def bind(
        queue: Queue,
        memories: list[Any],
        offsets: object,
        scalars: bytes,
        arrays: list[Any],
        user: UserArguments,
    ) -> Command:
        arguments, gws, lws = user
        for position, slot in given:
            arguments[position] = queue.pointer_to(arrays[slot])
        for position, slot in allocated:
            arguments[position] = memories[slot]
        return queue.submit, (handle, arguments, gws, lws)

    return bind
