"""What the dispatcher needs of a library of device arrays.

`sycl/` implements this for dpnp. benchmarks/opencl_backend.py does so with pyopencl, which runs the
public operations on devices that dpctl can't drive.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

from numpy.typing import NDArray

from syclprims._ir.plan import Program
from syclprims._ir.specs import DeviceCaps, DType, Shape
from syclprims._runtime.device_facts import DeviceFacts

if TYPE_CHECKING:
    import dpctl
    import dpnp

    Array: TypeAlias = dpnp.ndarray | dpnp.tensor.usm_ndarray
    NewArray: TypeAlias = dpnp.ndarray
    SyclQueue: TypeAlias = dpctl.SyclQueue
else:  # the package imports without dpnp
    Array = NewArray = SyclQueue = Any

LARGE_BUFFER_BYTES = 4 << 30
"""A kernel that meets an allocation of this size or more needs another build."""


class FaultError(Exception):
    """A kernel met a bad index or offset."""


class DeviceArray(Protocol):
    """A strided view of an allocation.

    Strides count elements, and `flags` has `writable` and `c_contiguous`.
    """

    dtype: DType
    shape: Shape
    strides: Shape
    ndim: int
    size: int
    nbytes: int
    flags: Any

    def __getitem__(self, index: Any) -> "DeviceArray": ...


Arrays: TypeAlias = Sequence[DeviceArray | None]
"""A call's arrays by slot. None is an input that was left out, or an output still to allocate."""


class Memory(Protocol):
    """An allocation. As a kernel's argument, it is a pointer to its start."""

    nbytes: int


class BuiltKernel(NamedTuple):
    handle: Any
    group_limit: int
    parameter_count: int


class Link(NamedTuple):
    """Chains the launches of one batch. Each then waits for just the one before it.

    Attributes:
        events: Shared by the chain, and empty until its first launch.
        is_last: Whether other work may follow, which must be ordered after it.
    """

    events: list[Any]
    is_last: bool


class Backend(ABC):
    """Describes a library's arrays.

    Attributes:
        array_types: Each type that users may pass, with a function for the DeviceArray behind it.
        is_tracer: Whether work on its arrays is recorded, and launched later.
    """

    array_types: Mapping[type, Callable[[Any], DeviceArray]]
    is_tracer = False

    def beside(self, others: Arrays, value: Any) -> DeviceArray:
        """The DeviceArray behind an array that joins a call of `others` without being passed."""
        return next(f for kind, f in self.array_types.items() if isinstance(value, kind))(value)

    def read_only_view(self, array: DeviceArray, shape: Shape, strides: Shape) -> DeviceArray:
        """One that starts where `array` does."""
        start = 0 if 0 in shape else self.offset_of(array) // array.dtype.itemsize
        view = self.queue_of([array]).view(
            shape, array.dtype.char, strides, self.memory_of(array), start
        )
        view.flags.writable = False
        return view

    @abstractmethod
    def wrap(self, array: DeviceArray) -> Any:
        """A new array as the user gets it."""

    @abstractmethod
    def address(self, array: DeviceArray) -> int:
        """That of the first element."""

    @abstractmethod
    def memory_of(self, array: DeviceArray) -> Memory: ...

    @abstractmethod
    def offset_of(self, array: DeviceArray) -> int:
        """The bytes from the start of its memory to the first element."""

    @abstractmethod
    def queue_of(self, arrays: Arrays) -> "Queue":
        """It raises if they are not all on one queue. With none, it gives the default queue."""

    @abstractmethod
    def describe(self, arrays: Arrays) -> Hashable:
        """A key for plans.

        It covers each array's View and kind of memory, whether its offset is 0, and whether
        its allocation is large.
        """

    @abstractmethod
    def memory_kind(self, arrays: Arrays) -> str:
        """The kind of memory for a result of these arrays, such as "device" or "shared"."""


class Queue(ABC):
    """Runs kernels in order on one device.

    Attributes:
        target: Equal for queues that can run each other's kernels.
    """

    backend: Backend
    caps: DeviceCaps
    target: Any

    @property
    @abstractmethod
    def facts(self) -> DeviceFacts: ...

    def extensions(self) -> frozenset[str] | None:
        """The names of the device's OpenCL extensions, if they are known."""
        return None

    @abstractmethod
    def allocate(self, nbytes: int, kind: str = "device") -> Memory:
        """Uninitialised memory, which lives as long as an array or an unfinished kernel uses it."""

    @abstractmethod
    def address_of(self, memory: Memory) -> int:
        """Where kernels find it."""

    @abstractmethod
    def view(
        self, shape: Shape, typecode: str, strides: Shape | None, memory: Memory, offset: int = 0
    ) -> DeviceArray:
        """An array over `memory`. It starts `offset` elements in, and is C order by default."""

    @abstractmethod
    def upload(self, values: NDArray[Any], kind: str = "device") -> DeviceArray:
        """A copy that kernels can read. It doesn't wait for queued work."""

    @abstractmethod
    def allocate_table(self, nbytes: int, reached: object) -> Memory:
        """Memory to `write` addresses to. It keeps `reached` alive, which has what they lead to."""

    @abstractmethod
    def write(self, table: Memory, data: bytes) -> None:
        """Fills the start of a table. It doesn't wait for queued work."""

    @abstractmethod
    def download(self, array: DeviceArray) -> NDArray[Any]:
        """It may copy all the memory that a view spans."""

    @abstractmethod
    def build(self, program: Program, large_buffers: bool = False) -> BuiltKernel: ...

    def build_ahead(self, programs: Sequence[Program]) -> None:  # noqa: B027 (it is optional)
        """Says that these, which are our own, are about to be built in this order."""

    @abstractmethod
    def pointer_to(self, memory: Memory, offset: int) -> object:
        """A kernel's argument that points `offset` bytes into `memory`."""

    @abstractmethod
    def by_value(self, data: bytes) -> object:
        """A kernel's argument with these bytes."""

    @abstractmethod
    def local_memory(self, nbytes: int) -> object:
        """A kernel's argument for a `local` pointer."""

    @abstractmethod
    def submit(
        self,
        kernel: Any,
        arguments: list[Any],
        gws: list[int],
        lws: list[int] | None,
        ticket: Iterable[bool] = (True,),
        link: Link | None = None,
    ) -> None:
        """Queues a BuiltKernel's handle. The sizes are in OpenCL's order.

        It draws from `ticket` and, if that gives True, submits. No signal can come between the two,
        so a caller that was interrupted can tell from the ticket whether the kernel is queued.
        """

    @abstractmethod
    def fault_flag(self) -> Memory:
        """An int32 that is 0, for one call to use."""

    @abstractmethod
    def check_fault(self, flag: Memory) -> None:
        """Waits for our kernels, and raises FaultError if one has set `flag`."""

    @abstractmethod
    def wait(self) -> None:
        """Waits for all work on the queue, the array library's too."""
