"""Saves and loads the CPU's compiled programs, which its driver doesn't keep between processes."""

import functools
import os
from typing import Any

import dpctl

from syclprims._runtime.compiler import opencl
from syclprims._runtime.sycl import private
from syclprims._runtime.systems import system


def are_supported(context: dpctl.SyclContext, device: dpctl.SyclDevice) -> bool:
    on_cpu = device.is_cpu and device.backend == dpctl.backend_type.opencl
    return bool(on_cpu and context.device_count == 1 and private.sycl_library())


@functools.cache
def cpu_identity() -> str:
    """What decides the machine code. A device's name doesn't: in a cloud it may be "AMD EPYC"."""
    settings = [f"{name}={os.environ[name]}" for name in os.environ if name.startswith("CL_CONFIG")]
    return "\n".join([*system.cpu_model(), *sorted(settings)])


def binary_of(queue: dpctl.SyclQueue, source: str, options: str) -> bytes:
    """Empty if the source doesn't build."""
    return opencl.binary_of(_handles(queue.sycl_context, queue.sycl_device), source, options)


def load(queue: dpctl.SyclQueue, binary: bytes, options: str) -> Any:
    """A dpctl program, or None if the driver refuses the binary."""
    context = queue.sycl_context
    program = opencl.program_of(_handles(context, queue.sycl_device), binary, options)
    return program and private.as_sycl_program(program, context)


@functools.cache
def _handles(context: dpctl.SyclContext, device: dpctl.SyclDevice) -> opencl.Handles:
    return opencl.Handles(*private.opencl_handles(context, device))
