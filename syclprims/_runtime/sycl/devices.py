"""Finds devices and reads their capabilities."""

import functools
from dataclasses import dataclass, replace
from typing import TypeAlias

import dpctl

from syclprims._errors import DeviceError
from syclprims._ir.bytecode import CPU_STEPS, GPU_STEPS
from syclprims._ir.specs import DeviceCaps
from syclprims._runtime.device_facts import DeviceFacts
from syclprims._runtime.sycl.private import threads_per_eu
from syclprims._runtime.systems import system

Device: TypeAlias = dpctl.SyclDevice

_POOL_SHARE_OF_MEMORY = 8

_NO_DEVICE = f"""\
SYCL finds no device.
- For the CPU: `pip install intel-opencl-rt`, and import syclprims before the first dpnp array is
  made, as drivers are looked up only once.
{system.GPU_ADVICE}
- ONEAPI_DEVICE_SELECTOR, OCL_ICD_FILENAMES and OCL_ICD_VENDORS can hide devices: unset them.
`syclprims devices` says which step is missing."""


def all_devices() -> list[Device]:
    """Every device that SYCL finds, or an error that says how to get one."""
    devices: list[Device] = dpctl.get_devices()
    if not devices:
        raise DeviceError(_NO_DEVICE)
    return devices


def is_intel_gpu(device: Device) -> bool:
    return bool(device.is_gpu) and "intel" in device.vendor.lower()


def intel_gpu_backends() -> set[str]:
    """The names of SYCL's backends that list an Intel GPU."""
    return {device.backend.name for device in dpctl.get_devices() if is_intel_gpu(device)}


def has_cpu() -> bool:
    return bool(dpctl.has_cpu_devices())


def find_queue(selector: str | None = None) -> dpctl.SyclQueue:
    """The queue that dpnp uses for a filter such as "level_zero:gpu", or by default."""
    devices = all_devices()
    try:
        device = dpctl.SyclDevice(selector) if selector else dpctl.select_default_device()
    except dpctl.SyclDeviceCreationError:
        names = ", ".join(device.filter_string for device in devices)
        raise DeviceError(f"no device matches {selector!r}; there are: {names}") from None
    return dpctl.get_device_cached_queue(device)


def caps_of(device: Device) -> DeviceCaps:
    """Asks a GPU only what old loaders can answer: with one before 1.22, vector widths segfault."""
    caps = DeviceCaps(
        is_gpu=not device.is_cpu,
        max_group_size=device.max_work_group_size,
        local_bytes=device.local_mem_size,
        compute_units=device.max_compute_units,
        sub_group_sizes=tuple(device.sub_group_sizes),
        fp16=device.has_aspect_fp16,
        fp64=device.has_aspect_fp64,
        atomic64=device.has_aspect_atomic64,
        interpreted_steps=CPU_STEPS if device.is_cpu else GPU_STEPS,
        reset_seconds=system.RESET_SECONDS,
    )
    if device.is_cpu:
        return replace(caps, vector_bytes=max(16, 4 * device.native_vector_width_float))
    if threads := threads_per_eu(device):
        # A thread of an EU runs one sub-group, and the compiler picks twice the least size.
        return replace(caps, items_per_unit=threads * 2 * min(caps.sub_group_sizes))
    return caps


@dataclass(frozen=True, eq=False)
class Target:
    """A device within a context. Kernels are built for one, and all its queues share them.

    Attributes:
        pool_bytes: The most that the memory pools of the device may keep for reuse.
    """

    context: dpctl.SyclContext
    device: Device
    caps: DeviceCaps
    memory_bytes: int
    pool_bytes: int


@functools.lru_cache(maxsize=64)
def target_of(context: dpctl.SyclContext, device: Device) -> Target:
    memory_bytes = device.global_mem_size
    pool_bytes = min(memory_bytes // _POOL_SHARE_OF_MEMORY, device.max_mem_alloc_size)
    return Target(context, device, caps_of(device), memory_bytes, pool_bytes)


@functools.lru_cache(maxsize=64)
def facts_of(device: Device) -> DeviceFacts:
    return DeviceFacts(
        filter=device.get_unpartitioned_parent_device().filter_string,
        name=device.name.strip(),
        vendor=device.vendor.strip(),
        backend=device.backend.name,
        driver=device.driver_version.strip(),
        memory_bytes=device.global_mem_size,
        max_array_bytes=device.max_mem_alloc_size,
        caps=caps_of(device),
    )


def list_devices(selector: str | None) -> list[tuple[DeviceFacts, bool]]:
    """All, or the one that a filter names. Each comes with whether it is the default."""
    default = find_queue().sycl_device
    shown = [find_queue(selector).sycl_device] if selector else all_devices()
    return [(facts_of(device), device == default) for device in shown]
