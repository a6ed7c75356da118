"""The driver's builds of a user's source, which run in the compiler's child process."""

import dpctl.program

from syclprims._runtime.compiler.opencl import build_log
from syclprims._runtime.sycl import cpu_binaries


def _queue_for(device_filter: str) -> dpctl.SyclQueue | None:
    """None if the environment has changed since the parent found its device."""
    try:
        return dpctl.get_device_cached_queue(dpctl.SyclDevice(device_filter))
    except (dpctl.SyclDeviceCreationError, dpctl.SyclQueueCreationError):
        return None


def cpu_binary(device_filter: str, source: str, options: str) -> bytes:
    queue = _queue_for(device_filter)
    return cpu_binaries.binary_of(queue, source, options) if queue else b""


def driver_log(device_filter: str, code: str | bytes, options: str) -> str | None:
    if (queue := _queue_for(device_filter)) is None:
        return None
    try:
        if isinstance(code, bytes):
            dpctl.program.create_program_from_spirv(queue, code, options)
        else:
            dpctl.program.create_program_from_source(queue, code, options)
    except dpctl.program.SyclProgramCompilationError:
        return "" if isinstance(code, bytes) else build_log(queue.sycl_device.name, code, options)
    return None
