"""Runs the selector's plans through pyopencl, on devices that dpctl can't drive."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from syclprims._core.plan import Plan, Program
from syclprims._core.specs import MAX_ALIGNMENT, ArraySpec, DeviceCaps

POISON = 0xA5
"""Fills new outputs and scratch, so that an element which no kernel wrote shows."""


class FaultError(Exception):
    """A kernel set the fault flag."""


def first_gpu() -> cl.Device:
    devices = (device for platform in cl.get_platforms() for device in platform.get_devices())
    for device in devices:
        if device.type & cl.device_type.GPU:
            return device
    raise SystemExit("OpenCL finds no GPU")


def caps_of(device: cl.Device) -> DeviceCaps:
    extensions = device.extensions.split()
    shuffles = {"cl_intel_subgroups", "cl_intel_required_subgroup_size"} <= set(extensions)
    return DeviceCaps(
        is_gpu=bool(device.type & cl.device_type.GPU),
        max_group_size=device.max_work_group_size,
        local_bytes=device.local_mem_size,
        compute_units=device.max_compute_units,
        sub_group_sizes=(16,) if shuffles else (),
        fp16="cl_khr_fp16" in extensions,
        fp64="cl_khr_fp64" in extensions,
    )


@dataclass(frozen=True)
class DeviceArray:
    """A view of a buffer, starting `offset` bytes in."""

    buffer: cl.Buffer
    offset: int
    spec: ArraySpec


class Host:
    def __init__(self, device: cl.Device) -> None:
        self.device = device
        self.caps = caps_of(device)
        self.context = cl.Context([device])
        self.queue = cl.CommandQueue(
            self.context, properties=cl.command_queue_properties.PROFILING_ENABLE
        )
        self._kernels: dict[Program, cl.Kernel] = {}

    def allocate(self, nbytes: int, byte: int = POISON) -> cl.Buffer:
        buffer = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, nbytes or 1)
        cl.enqueue_fill_buffer(self.queue, buffer, np.uint8(byte), 0, nbytes or 1)
        return buffer

    def upload(self, view: NDArray[Any]) -> DeviceArray:
        """Copies the memory under any view, keeping its strides and its offset from its base."""
        base = view.base if isinstance(view.base, np.ndarray) else view
        while isinstance(base.base, np.ndarray):
            base = base.base
        offset = view.ctypes.data - byte_bounds(base)[0] if view.size else 0
        buffer = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, base.nbytes or 1)
        if base.size:
            cl.enqueue_copy(self.queue, buffer, base.ravel(order="K").view(np.uint8))
        strides = tuple(stride // view.itemsize for stride in view.strides)
        aligned = offset | MAX_ALIGNMENT
        return DeviceArray(
            buffer, offset, ArraySpec(view.dtype, view.shape, strides, aligned & -aligned)
        )

    def download(self, array: DeviceArray) -> NDArray[Any]:
        memory, spec = np.empty(array.buffer.size, np.uint8), array.spec
        cl.enqueue_copy(self.queue, memory, array.buffer)
        strides = [stride * spec.dtype.itemsize for stride in spec.strides]
        return np.ndarray(spec.shape, spec.dtype, memory, array.offset, strides)

    def kernel(self, program: Program) -> cl.Kernel:
        if program not in self._kernels:
            built = cl.Program(self.context, program.source).build(program.options)
            self._kernels[program] = cl.Kernel(built, program.entry)
        return self._kernels[program]

    def bind(
        self, plan: Plan, arrays: Sequence[DeviceArray | None], scalars: bytes = b""
    ) -> tuple[list[DeviceArray], Callable[[], list[cl.Event]]]:
        """Runs `plan` once on its inputs and outputs, allocating each output that is None.

        Returns the outputs, and a function that enqueues the launches again without waiting.
        """
        inputs = len(arrays) - len(plan.outputs)
        outputs = [
            given or DeviceArray(self.allocate(spec.nbytes), 0, spec)
            for given, spec in zip(arrays[inputs:], plan.outputs, strict=True)
        ]
        bound = [*arrays[:inputs], *outputs]
        flag = self.allocate(4, 0)
        buffers = [array and array.buffer for array in bound]
        buffers += [*map(self.allocate, plan.scratch_bytes), flag]
        offsets = [array.offset if array else 0 for array in bound] + [0] * (
            len(buffers) - len(bound)
        )
        steps = [
            (
                self.kernel(launch.program),
                launch.gws,
                launch.lws,
                *(buffers[slot] for slot in launch.slots),
                launch.parameters(offsets, scalars),
            )
            for launch in plan.launches
        ]

        def enqueue(steps: Sequence[Any] = steps) -> list[cl.Event]:
            return [kernel(self.queue, *arguments) for kernel, *arguments in steps]

        enqueue(steps[: plan.checked])
        fault = np.zeros(1, np.int32)
        cl.enqueue_copy(self.queue, fault, flag)
        if fault[0]:
            raise FaultError
        enqueue(steps[plan.checked :])
        return outputs, enqueue
