"""A batch's kernels, built for one device, with the memory that they need planned beforehand."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

from syclprims._compiler.lowering import Kernel
from syclprims._compiler.partition import partition
from syclprims._compiler.statements import Batch, Buffer, Liveness
from syclprims._dispatch import tuning_cache
from syclprims._errors import DeviceError
from syclprims._ir.plan import Launch
from syclprims._ir.problems import CopyProblem, Job
from syclprims._runtime.backend import LARGE_BUFFER_BYTES, Memory, Queue
from syclprims.selector import Selection


class _Built(NamedTuple):
    """One problem's launches, each with its kernel. `scratch` follows the buffers' slots."""

    launches: list[tuple[Any, Launch]]
    numbers: tuple[int, ...]
    scratch: tuple[int, ...]

    @property
    def slots(self) -> list[int]:
        return sorted({slot for _, launch in self.launches for slot in launch.slots})


class _Blocks:
    """Temporaries whose lives don't overlap share a block."""

    def __init__(self) -> None:
        self.sizes: list[int] = []
        self.free: list[int] = []

    def take(self, nbytes: int) -> int:
        """The free block that is nearest in size, grown if need be, or else a new one."""
        sizes, is_large = self.sizes, nbytes >= LARGE_BUFFER_BYTES
        alike = [k for k in self.free if (sizes[k] >= LARGE_BUFFER_BYTES) == is_large]
        if not alike:
            sizes.append(nbytes)
            return len(sizes) - 1
        block = min(alike, key=lambda k: abs(sizes[k] - nbytes))
        self.free.remove(block)
        sizes[block] = max(sizes[block], nbytes)
        return block


class Schedule:
    """It runs on any queue of the same target. Once its memory is allocated, nothing can run out.

    Attributes:
        deferred: What is left for the next batch.
        kept: The new buffers that have memory afterwards.
        first: The choice of its first kernel, if it has any.
        launches: For each: its kernel, itself, what picks its memories, and its Numbers' slots.
    """

    def __init__(self, batch: Batch, queue: Queue) -> None:
        kernels, buffers, self.deferred = partition(batch, queue.caps)
        self._nbytes = [each.layout.size * each.layout.dtype.itemsize for each in buffers]
        self.kept = [
            k for k, each in enumerate(buffers) if each.liveness in (Liveness.LIVE, Liveness.WANTED)
        ]
        self.first: Selection | None = None
        steps = [self._build(kernel, buffers, queue) for kernel in kernels]

        count, blocks = len(buffers), _Blocks()
        last_use = {slot: step for step in steps for slot in step.slots}
        homes = {k: k for k, each in enumerate(buffers) if each.liveness is not Liveness.DEAD}
        self.launches: list[tuple[Any, Launch, Any, tuple[int, ...]]] = []
        for step in steps:
            for slot in step.slots:
                if slot not in homes:
                    nbytes = self._nbytes[slot] if slot < count else step.scratch[slot - count]
                    homes[slot] = count + blocks.take(nbytes)
            for handle, launch in step.launches:
                pick = itemgetter(*[homes[slot] for slot in launch.slots], -1)
                self.launches.append((handle, launch, pick, step.numbers))
            for slot in step.slots:
                if homes[slot] >= count and (slot >= count or last_use[slot] is step):
                    blocks.free.append(homes.pop(slot) - count)
        self._block_sizes = blocks.sizes
        self._slot_count = count + max([len(step.scratch) for step in steps], default=0)

    def _build(self, kernel: Kernel, buffers: list[Buffer], queue: Queue) -> _Built:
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
                return _Built(launches, kernel.numbers, plan.scratch_bytes)
            caps = replace(caps, max_group_size=min(limits))

    def allocate(
        self, queue: Queue, memories: Sequence[Memory | None], kinds: Sequence[str]
    ) -> tuple[list[Any], list[Memory]]:
        """The memory of each buffer that is kept, with None for the others; and the temporaries.

        Args:
            queue: Any with the target of the one that it was built for.
            memories: That of each external buffer of the batch, and None for each new one.
            kinds: The kind of memory of each of them.
        """
        kept: list[Any] = [*memories, *[None] * (len(self._nbytes) - len(memories))]
        for slot in self.kept:
            kind = kinds[slot] if slot < len(kinds) else "device"
            kept[slot] = queue.allocate(self._nbytes[slot], kind)
        return kept, [*map(queue.allocate, self._block_sizes)]

    def submit(
        self,
        queue: Queue,
        memories: Sequence[Any],
        offsets: Sequence[int],
        numbers: Sequence[bytes],
        unsent: dict[int, bool],
    ) -> None:
        """Queues each launch once, however often it is interrupted and called again.

        Args:
            queue: That of the memories.
            memories: Both lists of `allocate`, joined.
            offsets: The bytes from the start of each memory of the batch to its element 0.
            numbers: The value of each Number.
            unsent: True for the number of each launch. Those that are queued are taken out.
        """
        values, starts = [*memories, None], [*offsets, *[0] * (self._slot_count - len(offsets))]
        for number in sorted(unsent):
            handle, launch, pick, slots = self.launches[number]
            scalars = b"".join([numbers[slot] for slot in slots])
            values[-1] = queue.by_value(launch.parameters(starts, scalars))
            ticket = map(unsent.pop, (number,), (False,))
            try:
                queue.submit(handle, [*pick(values)], list(launch.gws), list(launch.lws), ticket)
            except DeviceError:
                unsent[number] = True
                raise
