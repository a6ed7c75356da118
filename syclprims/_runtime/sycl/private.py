"""Every private name of dpctl, dpnp and SYCL that we use. A public twin is slow, or missing."""

import ctypes
import functools
import os
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_void_p, py_object
from operator import attrgetter
from typing import Any

from syclprims._runtime.sycl import versions  # noqa: F401 (before a name that may have moved)

# isort: split
import dpnp
from dpctl.program import _program
from dpctl.utils import _device_queries, _order_manager
from dpnp.dpnp_algo.dpnp_elementwise_common import DPNPBinaryFunc, DPNPUnaryFunc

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

UFUNC_CLASSES: tuple[type, ...] = (DPNPUnaryFunc, DPNPBinaryFunc)
"""Those of `dpnp.exp` and `dpnp.add`. An instance has its name in `name_`."""

RAW_ACCESSORS = frozenset(
    {"_array_obj", "get_array", "get_usm_ndarray", "get_usm_ndarray_or_scalar", "as_usm_ndarray"}
)
"""The names by which dpnp's own code gets a usm_ndarray."""


def adopt_namespace(array: Any) -> Any:
    """Makes `__array_namespace__` give dpnp, as it does for dpnp's own arrays."""
    array._set_namespace(dpnp)
    return array


events_of: Callable[[Any], Any] = attrgetter("_state")
"""Behind an order manager: has `get_submitted_events()` and `add_to_submitted_events(event)`."""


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
        return ctypes.CDLL("libsycl.so.9", os.RTLD_NOLOAD)
    except OSError:
        return None


def _sycl_function(symbol: str, result: Any, *parameters: Any) -> Any:
    library = sycl_library()
    assert library is not None
    return ctypes.CFUNCTYPE(result, *parameters)((symbol, library))


def opencl_handles(context: Any, device: Any) -> tuple[c_void_p, c_void_p]:
    """`sycl::context::getNative` and `sycl::device::getNative`. Both retain what they return."""
    of_context = _sycl_function("_ZNK4sycl3_V17context9getNativeEv", c_void_p, c_void_p)
    of_device = _sycl_function("_ZNK4sycl3_V16device9getNativeEv", c_void_p, c_void_p)
    return c_void_p(of_context(context.addressof_ref())), c_void_p(
        of_device(device.addressof_ref())
    )


def as_sycl_program(opencl_program: c_void_p, context: Any) -> Any:
    """Wraps a built program with `sycl::detail::make_kernel_bundle`, as dpctl does."""
    make_bundle = _sycl_function(
        "_ZN4sycl3_V16detail18make_kernel_bundleEmRKNS0_7contextEbNS0_12bundle_stateENS0_7backendE",
        *(None, c_void_p, c_void_p, c_void_p, c_bool, c_int, c_int),
    )
    # A bundle is one shared_ptr. dpctl will `delete` it, so it comes from `operator new`.
    bundle = _sycl_function("_Znwm", c_void_p, c_size_t)(2 * ctypes.sizeof(c_void_p))
    keep_ownership, executable, opencl = False, 2, 1
    make_bundle(bundle, opencl_program, context.addressof_ref(), keep_ownership, executable, opencl)

    open_capsule = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)
    address = open_capsule(("PyCapsule_GetPointer", ctypes.pythonapi))(
        _program.__pyx_capi__["SyclProgram_Make"],
        b"struct PySyclProgramObject *(DPCTLSyclKernelBundleRef)",
    )
    return ctypes.PYFUNCTYPE(py_object, c_void_p)(address)(bundle)
