"""A batch's kernels, built for one device, with when to allocate and release each buffer."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from syclprims._compiler.lowering import Kernel
from syclprims._compiler.partition import partition
from syclprims._compiler.statements import Batch, Buffer, Fate
from syclprims._dispatch import tuning_cache
from syclprims._ir.problems import CopyProblem, Job
from syclprims._runtime.backend import LARGE_BUFFER_BYTES, Memory, Queue
from syclprims.selector import Selection


class _Step(NamedTuple):
    """One problem's launches, each with its built kernel. `scratch` follows the buffers' slots."""

    launches: list[tuple[Any, Any]]
    numbers: tuple[int, ...]
    scratch: tuple[int, ...]
    allocated: list[int]
    released: list[int]


class Schedule:
    """It runs on any queue of the same target.

    Attributes:
        deferred: What is left for the next batch.
        first: The choice of its first kernel, if it has any.
    """

    def __init__(self, batch: Batch, queue: Queue) -> None:
        kernels, buffers, self.deferred = partition(batch, queue.caps)
        self._nbytes = [each.layout.size * each.layout.dtype.itemsize for each in buffers]
        self.first: Selection | None = None
        self._steps = [self._build(kernel, buffers, queue) for kernel in kernels]

        first_use: dict[int, _Step] = {}
        last_use: dict[int, _Step] = {}
        for step in self._steps:
            for slot in {slot for _, launch in step.launches for slot in launch.slots}:
                last_use[slot] = step
                first_use.setdefault(slot, step)
        self._unwritten = []
        for slot, buffer in enumerate(buffers):
            if buffer.fate is not Fate.EXTERNAL and slot in first_use:
                first_use[slot].allocated.append(slot)
                last_use[slot].released.extend([slot] * (buffer.fate is Fate.DEAD))
            elif buffer.fate in (Fate.LIVE, Fate.WANTED):
                self._unwritten.append(slot)

    def _build(self, kernel: Kernel, buffers: list[Buffer], queue: Queue) -> _Step:
        """If a kernel can't have groups as large as the device, it plans again."""
        caps, tuned = queue.caps, None
        if isinstance(kernel.problem, CopyProblem):  # tuning has seen no other fused functor
            tuned = functools.partial(tuning_cache.current().find, queue.facts)
        large = any(
            buffers[operand.slot].is_large or self._nbytes[operand.slot] >= LARGE_BUFFER_BYTES
            for operand in kernel.problem.operands
        )
        while True:
            selection = Selection(Job(kernel.problem, len(buffers), ()), caps, None, tuned)
            plan = selection.plan
            built = [(queue.build(each.program, large), each) for each in plan.launches]
            limits = [made.group_limit for made, each in built if each.lws[0] > made.group_limit]
            if not limits:
                self.first = self.first or selection
                launches = [(made.handle, each) for made, each in built]
                return _Step(launches, kernel.numbers, plan.scratch_bytes, [], [])
            caps = replace(caps, max_group_size=min(limits))

    def run(
        self,
        queue: Queue,
        memories: Sequence[Memory | None],
        offsets: Sequence[int],
        kinds: Sequence[str],
        numbers: Sequence[bytes],
    ) -> list[Any]:
        """Returns the memory of each buffer that is kept, and None for the others.

        Args:
            queue: Any with the target of the one that it was built for.
            memories: That of each external buffer, and None for each new one.
            offsets: The bytes from the start of each memory to its buffer's element 0.
            kinds: The kind of memory of each buffer.
            numbers: The value of each Number.
        """
        count = len(self._nbytes)
        held: list[Any] = [*memories, *[None] * (count - len(memories))]
        offsets = [*offsets, *[0] * (count - len(offsets))]
        kinds = [*kinds, *["device"] * (count - len(kinds))]
        for slot in self._unwritten:
            held[slot] = queue.allocate(self._nbytes[slot], kinds[slot])
        for launches, slots, scratch, allocated, released in self._steps:
            for slot in allocated:
                held[slot] = queue.allocate(self._nbytes[slot], kinds[slot])
            held[count:] = map(queue.allocate, scratch)
            offsets[count:] = [0] * len(scratch)
            scalars = b"".join([numbers[slot] for slot in slots])
            for handle, launch in launches:
                arguments = [held[slot] for slot in launch.slots]
                arguments.append(queue.by_value(launch.parameters(offsets, scalars)))
                queue.submit(handle, arguments, list(launch.gws), list(launch.lws))
            for slot in released:
                held[slot] = None
        return held[:count]
