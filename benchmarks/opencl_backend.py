"""A second backend, over pyopencl. It runs the public operations where dpctl can't.

queue = OpenCLQueue(first_gpu())
total = queue.download(sp.sum(queue.upload(values), axis=1))
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray
from strided_arrays import BACKEND, Allocation, StridedArray

from syclprims._ir.bytecode import CPU_STEPS, GPU_STEPS
from syclprims._ir.plan import Program
from syclprims._ir.specs import DeviceCaps, Shape, c_strides
from syclprims._ir.views import View
from syclprims._runtime.backend import BuiltKernel, FaultError, Queue
from syclprims._runtime.device_facts import DeviceFacts

POISON = 0xA5
"""Fills new outputs and scratch, so that an element which no kernel wrote shows."""

_ADDRESS_OF = Program(
    "kernel void address_of(global uchar *x, global ulong *address) { *address = (ulong)x; }",
    "address_of",
)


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
        atomic64="cl_khr_int64_base_atomics" in extensions,
        interpreted_steps=GPU_STEPS if device.type & cl.device_type.GPU else CPU_STEPS,
    )


def base_of(view: NDArray[Any]) -> NDArray[Any]:
    return base_of(view.base) if isinstance(view.base, np.ndarray) else view


class OpenCLQueue(Queue):
    """With `caps`, it plans as for another device."""

    backend = BACKEND

    def __init__(self, device: cl.Device, caps: DeviceCaps | None = None) -> None:
        self.device, self.caps, self.target = device, caps or caps_of(device), self
        self.context = cl.Context([device])
        profiling = cl.command_queue_properties.PROFILING_ENABLE
        self.commands = cl.CommandQueue(self.context, properties=profiling)
        self._built: dict[Program, BuiltKernel] = {}
        self._programs: dict[cl.Kernel, cl.Program] = {}
        self._reached: list[Any] = []
        self._recorded: list[tuple[Any, ...]] | None = None

    @property
    def facts(self) -> DeviceFacts:
        device = self.device
        names = device.name, device.vendor, "pyopencl", device.driver_version
        return DeviceFacts("", *names, device.global_mem_size, device.max_mem_alloc_size, self.caps)

    def allocate(self, nbytes: int, kind: str = "device", byte: int = POISON) -> Allocation:
        """Like USM, it ends with a whole word. Kernels may load the rest of an array's last."""
        size = max(4, nbytes + -nbytes % 4)
        buffer = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size)
        cl.enqueue_fill_buffer(self.commands, buffer, np.uint8(byte), 0, size)
        return Allocation(self, buffer, nbytes)

    def address_of(self, memory: Any) -> int:
        """OpenCL hides it, so a kernel is asked. A buffer on one device stays where it is."""
        if memory.device_address is None:
            answer = self.allocate(8)
            self.build(_ADDRESS_OF).handle(self.commands, [1], None, memory.buffer, answer.buffer)
            memory.device_address = int(self.download(self.view((), "Q", None, answer)))
        return memory.device_address

    def allocate_table(self, nbytes: int, reached: object) -> Allocation:
        """The driver doesn't see what a table reaches, so that is held until the next wait."""
        self._reached.append(reached)
        return self.allocate(nbytes)

    def write(self, table: Any, data: bytes) -> None:
        cl.enqueue_copy(self.commands, table.buffer, np.frombuffer(data, np.uint8))

    def view(
        self, shape: Shape, typecode: str, strides: Shape | None, memory: Any, offset: int = 0
    ) -> StridedArray:
        spec = View(0, np.dtype(typecode), shape, strides or c_strides(shape))
        return StridedArray.over(memory, spec, offset * spec.dtype.itemsize)

    def upload(self, values: NDArray[Any], kind: str = "device") -> StridedArray:
        """Copies all the memory under a view, and keeps the view's strides and offset."""
        base = base_of(values)
        memory = self.allocate(base.nbytes)
        if base.size:
            cl.enqueue_copy(self.commands, memory.buffer, base.ravel(order="K").view(np.uint8))
        offset = values.ctypes.data - byte_bounds(base)[0] if values.size else 0
        strides = tuple(stride // values.itemsize for stride in values.strides)
        return StridedArray.over(memory, View(0, values.dtype, values.shape, strides), offset)

    def download(self, array: Any) -> NDArray[Any]:
        """The result's `base` is all of the array's memory."""
        data = np.empty(array.memory.nbytes or 1, np.uint8)
        cl.enqueue_copy(self.commands, data, array.memory.buffer)
        strides = [stride * array.dtype.itemsize for stride in array.strides]
        return np.ndarray(array.shape, array.dtype, data, BACKEND.offset_of(array), strides)

    def build(self, program: Program, large_buffers: bool = False) -> BuiltKernel:
        if program not in self._built:
            built = cl.Program(self.context, program.source).build(program.options)
            kernel = cl.Kernel(built, program.entry)
            self._programs[kernel] = built
            # NVIDIA reports a limit of 256 for kernels that launch with more, so it isn't asked.
            self._built[program] = BuiltKernel(kernel, self.caps.max_group_size, kernel.num_args)
        return self._built[program]

    def pointer_to(self, memory: Any, offset: int) -> object:
        rest = memory.nbytes - offset
        return memory.buffer.get_sub_region(offset, rest) if rest > 0 else memory.buffer

    def by_value(self, data: bytes) -> object:
        return data

    def local_memory(self, nbytes: int) -> object:
        return cl.LocalMemory(nbytes)

    def submit(
        self,
        kernel: Any,
        arguments: list[Any],
        gws: list[int],
        lws: list[int] | None,
        ticket: Iterable[bool] = (True,),
        link: object = None,
    ) -> None:
        if not any(ticket):
            return
        values = [value.buffer if isinstance(value, Allocation) else value for value in arguments]

        kernel(self.commands, gws, lws, *values)
        if self._recorded is not None:
            # Setting arguments takes longer than a short kernel runs, so a copy keeps its own.
            copy = cl.Kernel(self._programs[kernel], kernel.function_name)
            copy.set_args(*values)
            self._recorded.append((copy, gws, lws, values))

    def fault_flag(self) -> Allocation:
        return self.allocate(4, byte=0)

    def check_fault(self, flag: Any) -> None:
        if self.download(self.view((), "i", None, flag)):
            raise FaultError

    def wait(self) -> None:
        self.commands.finish()
        self._reached.clear()

    @contextlib.contextmanager
    def recording(self) -> Iterator[Callable[[], list[cl.Event]]]:
        """Gives a function that queues the block's launches again, to time them without Python."""
        self._recorded = launches = []
        try:
            yield lambda: [
                cl.enqueue_nd_range_kernel(self.commands, *each[:3]) for each in launches
            ]
        finally:
            self._recorded = None
