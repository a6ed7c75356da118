"""Runs plans: builds their kernels once, then allocates, fills in pointers and submits."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import dpctl
from dpctl.memory import MemoryUSMHost
from dpnp.tensor import usm_ndarray

from syclprims._core.plan import FAULT_SLOT, Plan
from syclprims._runtime.arrays import UsmArray
from syclprims._runtime.blocks import Memory
from syclprims._runtime.memory import allocate
from syclprims._runtime.pool import size_class
from syclprims._runtime.private import address_of
from syclprims._runtime.programs import LARGE_BUFFER_BYTES, build_kernel
from syclprims._runtime.stream import Stream

_PARAMETERS_SLOT = FAULT_SLOT - 1


class FaultError(Exception):
    """A kernel met a bad index or offset."""


class Executable:
    """A plan made ready for the target of `stream`. It runs on any queue of that target.

    `arrays` is any call's inputs and outputs, with None for those absent or still to allocate.
    """

    def __init__(
        self, stream: Stream, plan: Plan, arrays: Sequence[UsmArray | None], usm_type: str
    ) -> None:
        self._usm_type = usm_type
        self._checked = plan.launches[plan.checked - 1] if plan.checked else None
        self._given = [slot for slot, array in enumerate(arrays) if array is not None]
        self._scratch = list(enumerate(plan.scratch_bytes, len(arrays)))
        if not plan.checked and any(FAULT_SLOT in launch.slots for launch in plan.launches):
            self._scratch.append((FAULT_SLOT, 4))  # there is no index, so nothing can set it
        self._no_memories = [None] * (len(arrays) + len(plan.scratch_bytes) + 2)
        self._fresh = [
            (slot, spec.shape, spec.dtype.char, (size_class(spec.nbytes), usm_type), spec.nbytes)
            for slot, spec in enumerate(plan.outputs, len(arrays) - len(plan.outputs))
            if arrays[slot] is None
        ]
        sizes = [array.usm_data.nbytes for array in arrays if array is not None]
        large = max(*sizes, *(fresh[-1] for fresh in self._fresh), 0) >= LARGE_BUFFER_BYTES
        no_offsets = [0] * len(self._no_memories)
        self._steps = [
            (
                launch,
                build_kernel(stream.queue, launch.program, large_buffers=large),
                itemgetter(*launch.slots, _PARAMETERS_SLOT),
                dpctl.RawKernelArg(launch.parameters(no_offsets, b"")),
                list(launch.gws[::-1]),
                list(launch.lws[::-1]),
            )
            for launch in plan.launches
        ]

    def group_limit(self) -> int | None:
        """The lowest group limit of any kernel that the plan asks more of, if there is one."""
        limits = [(kernel.work_group_size, launch.lws[0]) for launch, kernel, *_ in self._steps]
        return min((limit for limit, wanted in limits if limit < wanted), default=None)

    def run(self, stream: Stream, arrays: list[Any], scalars: bytes) -> None:
        """Launches the plan, and puts the new outputs in `arrays`."""
        checked = self._checked
        memories: list[Any] = self._no_memories.copy()
        varies = bool(scalars)
        for slot in self._given:
            array = arrays[slot]
            memories[slot] = memory = array.usm_data
            varies = varies or address_of(array) != address_of(memory)
        if varies:
            offsets = [0] * len(memories)
            for slot in self._given:
                offsets[slot] = address_of(arrays[slot]) - address_of(memories[slot])
        for slot, shape, dtype, kind, nbytes in self._fresh:
            memory = stream.pool.reuse(kind)  # most calls need no more of `allocate`
            if memory is None:
                memory = allocate(stream, nbytes, self._usm_type)
            memories[slot] = memory
            arrays[slot] = usm_ndarray(shape, dtype, None, memory)
        for slot, nbytes in self._scratch:
            memories[slot] = allocate(stream, nbytes)
        if checked:
            memories[FAULT_SLOT], fault = flag = _take_fault_flag(stream)

        for launch, kernel, pick_arguments, parameters, gws, lws in self._steps:
            if varies:
                parameters = dpctl.RawKernelArg(launch.parameters(offsets, scalars))
            memories[_PARAMETERS_SLOT] = parameters
            stream.submit(kernel, list(pick_arguments(memories)), gws, lws)
            if launch is checked:
                stream.drain()
                if fault[0]:
                    raise FaultError
                stream.fault_flags.append(flag)


def _take_fault_flag(stream: Stream) -> tuple[Memory, memoryview]:
    """A zero in host memory, which a kernel sets. Each call in progress needs its own."""
    try:
        return stream.fault_flags.pop()
    except IndexError:
        memory = MemoryUSMHost(4, queue=stream.queue)
        view = memoryview(memory).cast("i")
        view[0] = 0
        return memory, view
