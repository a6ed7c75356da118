"""The backend for dpnp's arrays, over dpctl."""

from collections.abc import Callable, Hashable
from ctypes import c_char, string_at
from functools import partial
from operator import attrgetter
from types import MappingProxyType, SimpleNamespace
from typing import Any

from syclprims._runtime.sycl import versions  # noqa: F401 (before a name that may have moved)

# isort: split
import dpctl
import dpnp
import numpy as np
from dpctl.memory import MemoryUSMHost, as_usm_memory
from dpnp.exceptions import ExecutionPlacementError
from dpnp.tensor import usm_ndarray
from numpy.typing import NDArray

from syclprims._ir.plan import Program
from syclprims._ir.specs import MAX_ALIGNMENT
from syclprims._runtime.backend import LARGE_BUFFER_BYTES, Backend, BuiltKernel, FaultError, Queue
from syclprims._runtime.compiler.opencl import extensions_of
from syclprims._runtime.device_facts import DeviceFacts
from syclprims._runtime.monitors import Activity, probed
from syclprims._runtime.sycl import memory, queues, waits
from syclprims._runtime.sycl.blocks import KINDS
from syclprims._runtime.sycl.devices import facts_of, find_queue
from syclprims._runtime.sycl.private import address_of, as_dpnp, usm_array_of
from syclprims._runtime.sycl.programs import build_ahead, build_kernel

MEMORY_KINDS = ("device", "shared", "host")
# Each table has its own scratch, so Python mustn't run far ahead of the device with large ones.
_LARGE_TABLE_BYTES = 1 << 20


class DpctlBackend(Backend):
    """A warm call goes through most of these, so some are built-ins with no Python frame."""

    array_types = MappingProxyType({dpnp.ndarray: usm_array_of, usm_ndarray: waits.announced})
    wrap: Any = staticmethod(as_dpnp)
    address: Any = staticmethod(address_of)
    memory_of: Any = staticmethod(attrgetter("usm_data"))

    def offset_of(self, array: usm_ndarray) -> int:
        return address_of(array) - address_of(array.usm_data)

    def queue_of(self, arrays: Any) -> "DpctlQueue":
        first = None
        for array in arrays:
            if array is not None:
                if first is None:
                    first = array.sycl_queue
                elif array.sycl_queue is not first and array.sycl_queue != first:
                    raise ExecutionPlacementError(
                        f"the arrays are on different queues, {first} and {array.sycl_queue}; "
                        "move one with dpnp.asarray(array, sycl_queue=other.sycl_queue)"
                    )
        return queues.active.get(first) or (open_queue() if first is None else queue_for(first))

    def describe(self, arrays: Any) -> Hashable:
        key: tuple[Any, ...] = ()
        for array in arrays:
            if array is None:
                key += (None,)
            else:
                address, allocation = address_of(array), array.usm_data
                aligned = address | MAX_ALIGNMENT
                key += (
                    array.dtype,
                    array.shape,
                    array.strides,
                    aligned & -aligned,
                    KINDS[type(allocation)],
                    address == address_of(allocation),
                    allocation.nbytes >= LARGE_BUFFER_BYTES,
                )
        return key

    def memory_kind(self, arrays: Any) -> str:
        """dpnp's rule: device wins over shared, and shared over host."""
        kinds = [array.usm_type for array in arrays if array is not None]
        return min(kinds, key=MEMORY_KINDS.index, default="device")


BACKEND = DpctlBackend()


class DpctlQueue(queues.QueueState, Queue):
    backend = BACKEND
    allocate = memory.allocate
    address_of: Any = staticmethod(address_of)
    view = staticmethod(usm_ndarray)
    by_value = staticmethod(dpctl.RawKernelArg)
    local_memory = staticmethod(dpctl.WorkGroupMemory)

    def __init__(self, sycl_queue: dpctl.SyclQueue) -> None:
        super().__init__(sycl_queue)
        self._clear_flags: list[MemoryUSMHost] = []
        self.identity = hash(sycl_queue)
        """With its target, it stands for the queue in a key that mustn't keep the queue alive."""

    def finder(self) -> Callable[[], "DpctlQueue"]:
        """It keeps the queue alive, but lets all that we hold for it go while it is idle."""
        return partial(queue_for, self.sycl_queue)

    @property
    def facts(self) -> DeviceFacts:
        return facts_of(self.target.device)

    def extensions(self) -> frozenset[str] | None:
        return extensions_of(self.facts.name)

    def upload(self, values: NDArray[Any], kind: str = "device") -> usm_ndarray:
        values = np.asarray(values, values.dtype.newbyteorder("="), order="C")
        data = values.reshape(-1).view(np.uint8).data
        self.write(allocation := self._allocate_to_write(len(data), kind), data)
        return usm_ndarray(values.shape, values.dtype.char, buffer=allocation)

    def allocate_table(self, nbytes: int, reached: object) -> Any:
        """Each of our kernels may reach all of its context's USM, whatever its arguments are."""
        if nbytes >= _LARGE_TABLE_BYTES:
            self.drain(sparing=2)
        allocation = self._allocate_to_write(nbytes, "device")
        allocation.reached = reached
        return allocation

    def _allocate_to_write(self, nbytes: int, kind: str) -> Any:
        """A CPU's own copy would queue behind its kernels."""
        return memory.allocate(self, nbytes, kind if self.caps.is_gpu else "host")

    def write(self, allocation: Any, data: Any) -> None:
        if KINDS[type(allocation)] == "host":
            memoryview(allocation)[: len(data)] = data
        elif data:  # dpctl wants it writable
            allocation.copy_from_host(bytearray(data) if memoryview(data).readonly else data)

    @probed(Activity.HOST_READ)
    def download(self, array: usm_ndarray) -> NDArray[Any]:
        values: NDArray[Any] = dpnp.asnumpy(array)
        return values

    def element(self, array: usm_ndarray, is_announced: bool) -> NDArray[Any]:
        """That of a 0-d array on a CPU, whose USM is all plain memory, once the queue is done."""
        self.poll()
        (dpctl.SyclQueue.wait if is_announced else waits.wait_unannounced)(self.sycl_queue)
        return np.ndarray((), array.dtype, string_at(address_of(array), array.itemsize))

    def bytes_at(self, allocation: Any, places: NDArray[Any]) -> bytes:
        """The same for some bytes of an allocation."""
        self.poll()
        waits.wait_unannounced(self.sycl_queue)
        whole = (c_char * allocation.nbytes).from_address(address_of(allocation))
        return bytes(np.frombuffer(whole, np.uint8)[places].data)

    def snapshot(self, allocation: Any) -> NDArray[Any]:
        """Its bytes once the queued work is done. What `fuse` has only recorded isn't launched."""
        waits.wait_unannounced(self.sycl_queue)
        contents: NDArray[Any] = allocation.copy_to_host()
        return contents

    def wait_in_timing(self) -> None:
        """On a CPU it is the wait that users make. `wait` takes longer, to notice a lost GPU."""
        (self.wait if self.caps.is_gpu else self.sycl_queue.wait)()

    def asarray(self, values: NDArray[Any]) -> dpnp.ndarray:
        """An array on this queue, as a user would make it."""
        return dpnp.asarray(values, sycl_queue=self.sycl_queue)

    def build(self, program: Program, large_buffers: bool = False) -> BuiltKernel:
        return build_kernel(self.sycl_queue, self.target, program, large_buffers)

    def build_ahead(self, programs: Any) -> None:
        build_ahead(self.target, programs)

    def pointer_to(self, allocation: Any, offset: int) -> object:
        if offset >= allocation.nbytes:  # the array is empty
            return allocation
        # A usm_ndarray's own interface would wait for the queue, and launch what is recorded.
        place = {"data": (address_of(allocation) + offset, True), "shape": (1,)}
        interface = allocation.__sycl_usm_array_interface__ | place
        return as_usm_memory(SimpleNamespace(__sycl_usm_array_interface__=interface, of=allocation))

    def fault_flag(self) -> MemoryUSMHost:
        try:
            return self._clear_flags.pop()
        except IndexError:
            flag = MemoryUSMHost(4, queue=self.sycl_queue)
            memoryview(flag)[:] = bytes(4)
            return flag

    @probed(Activity.HOST_READ)
    def check_fault(self, flag: MemoryUSMHost) -> None:
        self.drain()
        if memoryview(flag)[0]:
            raise FaultError
        self._clear_flags.append(flag)


def queue_for(sycl_queue: dpctl.SyclQueue) -> DpctlQueue:
    queue: DpctlQueue = queues.active.get(sycl_queue) or queues.activate(sycl_queue, DpctlQueue)
    return queue


def open_queue(selector: str | None = None) -> DpctlQueue:
    """The queue that dpnp uses for a filter such as "level_zero:gpu", or by default."""
    return queue_for(find_queue(selector))


def pool_usage(sycl_queue: object) -> tuple[int, int, int]:
    """The bytes in use, the bytes cached and the peak, for a user's queue or the default one."""
    if not isinstance(sycl_queue, dpctl.SyclQueue | None):
        raise TypeError(
            f"queue is {type(sycl_queue).__name__}; it must be a dpctl.SyclQueue, "
            "such as x.sycl_queue"
        )
    queue = open_queue() if sycl_queue is None else queue_for(sycl_queue)
    queue.release_finished()
    pool = queue.pool
    pool.peak_bytes = max(pool.peak_bytes, used := pool.used_bytes)
    return used, pool.cached_bytes, pool.peak_bytes
