"""Runs plans: builds their kernels once, then allocates, fills in pointers and submits."""

from collections.abc import Sequence
from typing import Any

import dpctl
from dpnp.tensor import usm_ndarray

from syclprims._core.plan import Plan
from syclprims._runtime.arrays import UsmArray
from syclprims._runtime.memory import Memory, allocate
from syclprims._runtime.private import address_of
from syclprims._runtime.programs import LARGE_BUFFER_BYTES, build_kernel
from syclprims._runtime.stream import Stream


class FaultError(Exception):
    """A kernel met a bad index or offset."""


class Executable:
    """A plan made ready for one queue.

    `arrays` is any call's inputs and outputs, with None for those absent or still to allocate.
    """

    def __init__(
        self, stream: Stream, plan: Plan, arrays: Sequence[UsmArray | None], usm_type: str
    ) -> None:
        self._stream, self._plan, self._usm_type = stream, plan, usm_type
        self._fresh = [
            (slot, spec.shape, spec.dtype.char, spec.nbytes)
            for slot, spec in enumerate(plan.outputs, len(arrays) - len(plan.outputs))
            if arrays[slot] is None
        ]
        sizes = [array.usm_data.nbytes for array in arrays if array is not None]
        large = max(*sizes, *(fresh[-1] for fresh in self._fresh), 0) >= LARGE_BUFFER_BYTES
        no_offsets = [0] * (len(arrays) + len(plan.scratch_bytes) + 1)
        self._steps = [
            (
                launch,
                build_kernel(stream.queue, launch.program, large_buffers=large),
                dpctl.RawKernelArg(launch.parameters(no_offsets, b"")),
                list(launch.gws[::-1]),
                list(launch.lws[::-1]),
            )
            for launch in plan.launches
        ]
        # Faults are rare, so flags are kept for reuse; each call in progress needs its own.
        self._clear_flags: list[tuple[Memory, memoryview]] = []

    def group_limit(self) -> int | None:
        """The lowest group limit of any kernel that the plan asks more of, if there is one."""
        limits = [(kernel.work_group_size, launch.lws[0]) for launch, kernel, *_ in self._steps]
        return min((limit for limit, wanted in limits if limit < wanted), default=None)

    def run(self, arrays: list[Any], scalars: bytes) -> None:
        """Launches the plan, and puts the new outputs in `arrays`."""
        stream, plan = self._stream, self._plan
        memories: list[Any] = []
        offsets = []
        for array in arrays:
            memory = None if array is None else array.usm_data
            memories.append(memory)
            offsets.append(0 if array is None else address_of(array) - address_of(memory))
        for slot, shape, dtype, nbytes in self._fresh:
            memories[slot] = memory = allocate(stream, nbytes, self._usm_type)
            arrays[slot] = usm_ndarray(shape, dtype, buffer=memory)
        for nbytes in plan.scratch_bytes:
            memories.append(allocate(stream, nbytes))
            offsets.append(0)
        if plan.checked:
            flag = self._take_flag()
            memories.append(flag[0])
            offsets.append(0)

        varies = scalars or any(offsets)
        for number, (launch, kernel, parameters, gws, lws) in enumerate(self._steps, 1):
            arguments = [memories[slot] for slot in launch.slots]
            if varies:
                parameters = dpctl.RawKernelArg(launch.parameters(offsets, scalars))
            arguments.append(parameters)
            event = stream.submit(kernel, arguments, gws, lws)
            if number == plan.checked:
                event.wait()
                if flag[1][0]:
                    raise FaultError
        if plan.checked:
            self._clear_flags.append(flag)

    def _take_flag(self) -> tuple[Memory, memoryview]:
        try:
            return self._clear_flags.pop()
        except IndexError:
            memory = allocate(self._stream, 4, "host")
            view = memoryview(memory).cast("i")
            view[0] = 0
            return memory, view
