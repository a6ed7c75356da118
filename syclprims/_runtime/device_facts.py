"""What a person, or a tuning file, needs to tell one device from another."""

import functools
from dataclasses import dataclass

from syclprims._core.specs import DeviceCaps
from syclprims._runtime.devices import Device, caps_of


@dataclass(frozen=True)
class DeviceFacts:
    """`filter` selects the device; for a sub-device, the whole that it is part of."""

    filter: str
    name: str
    vendor: str
    backend: str
    driver: str
    memory_bytes: int
    max_array_bytes: int
    caps: DeviceCaps

    def __str__(self) -> str:
        return f"{self.name} ({self.filter}, {self.caps.compute_units} compute units)"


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
