"""Builds programs for a device: from source on OpenCL, and through SPIR-V on Level Zero.

OpenCL takes SPIR-V too, but the CPU's driver then makes reductions three to four times slower.
A user's source goes through the front end and the driver in a child process first.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeAlias

import dpctl
import dpctl.program

from syclprims._core.cache import BoundedCache
from syclprims._core.plan import Program
from syclprims._errors import BuildError
from syclprims._runtime import compiler_process, disk_cache, frontend, options
from syclprims._runtime.devices import Device, Queue, is_intel_gpu
from syclprims._runtime.includes import headers_of
from syclprims._runtime.spirv import link_faults

SyclKernel: TypeAlias = dpctl.program.SyclKernel
SyclProgram: TypeAlias = dpctl.program.SyclProgram

LARGE_BUFFER_BYTES = 4 << 30
"""An allocation of this size or more needs `large_buffers`."""

# Our CPU kernels use this hint, at which the SPIR-V writer ends its process.
_NO_PREFETCH = " -D__builtin_prefetch(...)=((void)0)"

# A built program, and those of its kernels that were asked for: Level Zero frees none.
_built: BoundedCache[Any, tuple[SyclProgram, dict[str, SyclKernel]]] = BoundedCache(1024)
_results: BoundedCache[str, bytes] = BoundedCache(256)
_build_lock = threading.RLock()


def build_kernel(queue: Queue, program: Program, *, large_buffers: bool = False) -> SyclKernel:
    """The kernel for `queue`'s context and device. `large_buffers` allows 4 GB and more."""
    device = queue.sycl_device
    driver_options = _driver_options(device, program, large_buffers)
    # A user's headers can change while the source stays the same, and the SPIR-V shows it.
    checked = None if program.trusted else spirv_of(device, program)
    key = (queue.sycl_context, device, program.source, program.options, checked, driver_options)
    if (found := _built.get(key)) and program.entry in found[1]:
        return found[1][program.entry]
    with _build_lock:
        built, kernels = _built.get(key) or _built.put(
            key, (_build(queue, program, driver_options), {})
        )
        if program.entry not in kernels:
            if not built.has_sycl_kernel(program.entry):  # launching a missing one segfaults
                raise BuildError(f"the source has no kernel named {program.entry!r}")
            kernels[program.entry] = built.get_sycl_kernel(program.entry)
        return kernels[program.entry]


def spirv_of(device: Device, program: Program, *, debug: bool = False) -> bytes:
    """The program's SPIR-V. With `debug` it also describes types, names and lines."""
    features = {"fp64": device.has_aspect_fp64, "fp16": device.has_aspect_fp16}
    flags = ("-g " if debug else "") + options.for_front_end(program.options)
    if program.trusted:
        flags += _NO_PREFETCH
    to_spirv = frontend.to_spirv if program.trusted else compiler_process.to_spirv
    headers = {} if program.trusted else headers_of(program.source, flags)
    if headers is None:
        return to_spirv(program.source, flags, **features)
    compiler = (frontend.compiler_identity(), frontend.clang_options(**features))
    return _remembered(
        disk_cache.entry_name(*compiler, program.source, flags, *headers, *headers.values()),
        lambda: to_spirv(program.source, flags, **features),
    )


def _remembered(name: str, make: Callable[[], bytes]) -> bytes:
    if (result := _results.get(name)) is not None:
        return result
    if (result := disk_cache.load(name)) is None:
        result = make()
        disk_cache.store(name, result)
    return _results.put(name, result)


def _driver_options(device: Device, program: Program, large_buffers: bool) -> str:
    wanted = f"{options.LARGE_BUFFERS} {program.options}" if large_buffers else program.options
    if not wanted:
        return ""
    opencl = device.backend == dpctl.backend_type.opencl
    words = [options.for_front_end(wanted)] if opencl else []
    if is_intel_gpu(device):
        words += options.for_intel_gpu(wanted, level_zero=not opencl)
    return " ".join(words).strip()


def _build(queue: Queue, program: Program, driver_options: str) -> SyclProgram:
    device = queue.sycl_device
    code: str | bytes
    if device.backend == dpctl.backend_type.opencl:
        create, code = dpctl.program.create_program_from_source, program.source
        if not program.trusted:
            driver_options += " -w"  # the driver would count its warnings on our stderr
    else:
        create, code = dpctl.program.create_program_from_spirv, spirv_of(device, program)
    if not program.trusted:
        _try_in_child(device, program, code, driver_options)
    try:
        return create(queue, code, driver_options)
    except dpctl.program.SyclProgramCompilationError:
        log = compiler_process.driver_objection(_filter_of(device), code, driver_options)
        raise _refusal(device, program, log or "") from None


def _try_in_child(device: Device, program: Program, code: str | bytes, driver_options: str) -> None:
    """Raises what would fail or crash in the driver. A pass is kept, as an empty cache entry."""

    def trial() -> bytes:
        log = compiler_process.driver_objection(_filter_of(device), code, driver_options)
        if log is not None:
            raise _refusal(device, program, log)
        return b""

    driver = (device.backend.name, device.name, device.driver_version)
    _remembered(
        disk_cache.entry_name(*driver, code, spirv_of(device, program), driver_options), trial
    )


def _filter_of(device: Device) -> str:
    return str(device.get_unpartitioned_parent_device().filter_string)


def _refusal(device: Device, program: Program, driver_log: str) -> BuildError:
    """If the front end objects too, its error is raised from here."""
    faults = link_faults(spirv_of(device, program, debug=True))
    log = "\n".join([*faults, driver_log]).strip()
    return BuildError(f"the driver of {device.name} could not build {program.entry}", log)
