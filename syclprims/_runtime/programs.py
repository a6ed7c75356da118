"""Builds programs for a device: from source on OpenCL, and through SPIR-V on Level Zero."""

import threading
from typing import Any, TypeAlias

import dpctl
import dpctl.program

from syclprims._core.cache import BoundedCache
from syclprims._core.plan import Program
from syclprims._errors import BuildError
from syclprims._runtime import frontend
from syclprims._runtime.devices import Device, Queue

SyclKernel: TypeAlias = dpctl.program.SyclKernel

_kernels: BoundedCache[Any, SyclKernel] = BoundedCache(1024)
_build_lock = threading.RLock()


def build_kernel(queue: Queue, program: Program, *, large_buffers: bool = False) -> SyclKernel:
    """The kernel for `queue`'s context and device. `large_buffers` allows 4 GB and more."""
    device = queue.sycl_device
    driver_options = _large_buffer_option(device) if large_buffers else ""
    key = (queue.sycl_context, device, program, driver_options)
    with _build_lock:
        return _kernels.get(key) or _kernels.put(key, _build(queue, program, driver_options))


def _large_buffer_option(device: Device) -> str:
    if not (device.is_gpu and "intel" in device.vendor.lower()):
        return ""
    if device.backend == dpctl.backend_type.opencl:
        return "-cl-intel-greater-than-4GB-buffer-required"
    return "-ze-opt-greater-than-4GB-buffer-required"


def _build(queue: Queue, program: Program, driver_options: str) -> SyclKernel:
    device = queue.sycl_device
    features = {"fp64": device.has_aspect_fp64, "fp16": device.has_aspect_fp16}
    try:
        if device.backend == dpctl.backend_type.opencl:
            options = f"{program.options} {driver_options}"
            built = dpctl.program.create_program_from_source(queue, program.source, options)
        else:
            spirv = frontend.to_spirv(program.source, program.options, **features)
            built = dpctl.program.create_program_from_spirv(queue, spirv, driver_options)
    except dpctl.program.SyclProgramCompilationError:
        frontend.to_spirv(program.source, program.options, **features)  # dpctl's error has no log
        raise BuildError(f"the driver of {device.name} could not build {program.entry}") from None
    if not built.has_sycl_kernel(program.entry):
        raise BuildError(f"the source has no kernel named {program.entry!r}")
    return built.get_sycl_kernel(program.entry)
