"""Every private name of dpctl, dpnp, SYCL and Python that we use. No public twin would do."""

import ctypes
import functools
import gc
import inspect
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p, py_object
from operator import attrgetter
from typing import Any

from syclprims._runtime.sycl import versions  # noqa: F401 (before a name that may have moved)

# isort: split
import dpctl
import dpnp
from dpctl.memory import _memory
from dpctl.program import _program
from dpctl.utils import SequentialOrderManager, _device_queries, _order_manager
from dpnp.backend.extensions.blas import _blas_impl
from dpnp.dpnp_algo import dpnp_elementwise_common
from dpnp.tensor import _copy_utils, _data_types, _device, _flags, _scalar_utils, _type_utils

from syclprims._runtime.systems import system

address_of: Callable[[Any], int] = attrgetter("_pointer")
"""The address of a usm_ndarray's first element, or of a USM allocation."""

as_dpnp: Callable[[Any], dpnp.ndarray] = dpnp.ndarray._create_from_usm_ndarray
"""Wraps a usm_ndarray without a copy."""

usm_array_of: Callable[[dpnp.ndarray], Any] = attrgetter("_array_obj")
"""What `get_array()` gives."""

DATA_SLOT: Any = vars(dpnp.ndarray)["_array_obj"]
"""Holds the usm_ndarray. dpnp reaches an array's data in no other way."""
data_of: Callable[[dpnp.ndarray], Any] = DATA_SLOT.__get__
set_data: Callable[[dpnp.ndarray, Any], None] = DATA_SLOT.__set__

FLAGS_CLASS: Any = _flags.Flags
"""That of `x.flags`. It takes the usm_ndarray that a change goes to, and the `flag_bits`."""
set_writable: Callable[[Any, object], None] = FLAGS_CLASS.writable.__set__
"""Of a usm_ndarray's flags, past the guard."""


def data_of_flags(flags: Any) -> Any:
    """Cython keeps it from Python, but not from the collector."""
    return next(x for x in gc.get_referents(flags) if isinstance(x, dpnp.tensor.usm_ndarray))


def flag_bits(is_c_contiguous: bool, is_f_contiguous: bool, is_writable: bool) -> int:
    return is_c_contiguous | is_f_contiguous << 1 | is_writable << 2


UFUNC_CLASSES: tuple[type, ...] = (
    dpnp_elementwise_common.DPNPUnaryFunc,
    dpnp_elementwise_common.DPNPBinaryFunc,
)
"""Those of `dpnp.exp` and `dpnp.add`. An instance has its name in `name_`."""
TWO_OUTPUT_CLASSES: tuple[type, ...] = (type(dpnp.modf), type(dpnp.divmod))

# The steps by which dpnp's elementwise functions settle their dtypes, and lay out their results.
dtype_of_scalar, dtype_for_type = _scalar_utils._get_dtype, _data_types._get_dtype
unary_loop, binary_loop = _type_utils._find_buf_dtype, _type_utils._find_buf_dtype2
in_place_loop = _type_utils._find_buf_dtype_in_place_op
empty_like_pair = _copy_utils._empty_like_pair_orderK
empty_like_triple = _copy_utils._empty_like_triple_orderK

choose_queue = _device.normalize_queue_device
"""Whatever makes an array from nothing calls it first."""

gemm, gemm_batch, syrk = _blas_impl._gemm, _blas_impl._gemm_batch, _blas_impl._syrk
"""What `dpnp.matmul` ends in. Each takes a queue, arrays and events, and gives two events first."""


def adopt_namespace(array: Any) -> Any:
    """Makes `__array_namespace__` give dpnp, as it does for dpnp's own arrays."""
    array._set_namespace(dpnp)
    return array


events_of: Callable[[Any], Any] = attrgetter("_state")
"""Behind an order manager: has `get_submitted_events()` and `add_to_submitted_events(event)`."""

ORDER_MANAGER_CLASS: type = _order_manager._SequentialOrderManager
MEMORY_CLASS: type = _memory._Memory


def order_managers() -> list[tuple[dpctl.SyclQueue, Any]]:
    """Of each queue that dpnp or we have used, in this process or in one that it forked from."""
    return [*SequentialOrderManager._map.get().items()]


def before_each_warning(listener: Callable[[], None]) -> None:
    """Of those that are shown. `catch_warnings` replaces the public hook, and not this one."""
    show = warnings._showwarnmsg  # type: ignore[attr-defined]

    def announce(message: Any) -> None:
        listener()
        show(message)

    warnings._showwarnmsg = announce  # type: ignore[attr-defined]


def members_of(cls: type) -> dict[str, Any]:
    """The dict behind `vars(cls)`."""
    members: dict[str, Any] = gc.get_referents(vars(cls))[0]
    return members


def set_on_builtin_class(cls: type, name: str, member: object) -> None:
    """`setattr`, which the classes of an extension module refuse."""
    members_of(cls)[name] = member
    ctypes.pythonapi.PyType_Modified(py_object(cls))


def _exported(module: Any, name: str, signature: bytes) -> int:
    """The address of a function of a Cython module's C interface."""
    open_capsule = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)
    pointer_of = open_capsule(("PyCapsule_GetPointer", ctypes.pythonapi))
    address: int = pointer_of(module.__pyx_capi__[name], signature)
    return address


_shared_pointer_of = ctypes.PYFUNCTYPE(ctypes.POINTER(c_size_t), py_object)(
    _exported(_memory, "Memory_GetOpaquePointer", b"void *(struct Py_MemoryObject *)")
)


def owner_count(allocation: Any) -> c_int:
    """A live view of the `use_count` of an allocation's `std::shared_ptr`, valid while it lives.

    The pointer's second word leads to its control block, which has the count after its vtable.
    """
    return c_int.from_address(_shared_pointer_of(allocation)[1] + ctypes.sizeof(c_void_p))


def initialise_extensions() -> None:
    """Makes each of dpnp's C++ modules set up its static tables, as its first call would.

    That releases the GIL under a C++ lock, so two threads that do it at once deadlock. It happens
    as the arguments are converted, so a call that is refused will do.
    """
    for name, module in sys.modules.copy().items():
        if name.startswith(("dpnp.tensor.", "dpnp.backend.")) and name.endswith("_impl"):
            functions = filter(inspect.isbuiltin, vars(module).values())
            function = next(each for each in functions if "usm_ndarray" in (each.__doc__ or ""))
            for count in range(1, 10):
                with suppress(TypeError):
                    function(*[None] * count)
    events = _order_manager._OrderManager(1)
    events.add_to_submitted_events(dpctl.SyclEvent())


def error_of_waiting(event: Any) -> str | None:
    """What SYCL throws, which `event.wait()` hides. Call that first, as this holds the GIL."""
    order = _order_manager._OrderManager(1)
    try:
        order.add_to_submitted_events(event)
        order.wait()
    except RuntimeError as error:
        return str(error)
    return None


threads_per_eu: Callable[[Any], int | None] = (
    _device_queries.intel_device_info_gpu_hw_threads_per_eu
)
"""None but for an Intel GPU. The public `intel_device_info` also makes ten queries that we don't
need, and any query can crash an old Level Zero loader."""


@functools.cache
def sycl_library() -> ctypes.CDLL | None:
    """The SYCL runtime that dpctl has loaded, if it has the C++ ABI that is used below."""
    try:
        return system.loaded_sycl()
    except OSError:
        return None


def _sycl_function(name: str, result: Any, *parameters: Any) -> Any:
    library = sycl_library()
    assert library is not None
    return ctypes.CFUNCTYPE(result, *parameters)((system.SYCL_SYMBOLS[name], library))


def opencl_handles(context: Any, device: Any) -> tuple[c_void_p, c_void_p]:
    """`sycl::context::getNative` and `sycl::device::getNative`. Both retain what they return."""
    of_context = _sycl_function("context::getNative", c_void_p, c_void_p)
    of_device = _sycl_function("device::getNative", c_void_p, c_void_p)
    return c_void_p(of_context(context.addressof_ref())), c_void_p(
        of_device(device.addressof_ref())
    )


def as_sycl_program(opencl_program: c_void_p, context: Any) -> Any:
    """Wraps a built program with `sycl::detail::make_kernel_bundle`, as dpctl does."""
    make_bundle = _sycl_function(
        "make_kernel_bundle", None, c_void_p, c_void_p, c_void_p, c_bool, c_int, c_int
    )
    # A bundle is one shared_ptr. dpctl will `delete` it, so it comes from `operator new`.
    new = ctypes.cast(system.operator_new(), ctypes.CFUNCTYPE(c_void_p, c_size_t))
    bundle = new(2 * ctypes.sizeof(c_void_p))
    keep_ownership, executable, opencl = False, 2, 1
    make_bundle(bundle, opencl_program, context.addressof_ref(), keep_ownership, executable, opencl)

    signature = b"struct PySyclProgramObject *(DPCTLSyclKernelBundleRef)"
    address = _exported(_program, "SyclProgram_Make", signature)
    return ctypes.PYFUNCTYPE(py_object, c_void_p)(address)(bundle)


def native_kernel(kernel: Any) -> c_void_p:
    """The driver's handle of one of dpctl's kernels, from `sycl::kernel::getNative`."""
    get_native = _sycl_function("kernel::getNative", c_void_p, c_void_p)
    return c_void_p(get_native(kernel.addressof_ref()))
