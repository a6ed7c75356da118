"""What a person, or a tuning file, needs to tell one device from another."""

from dataclasses import dataclass

from syclprims._ir.specs import DeviceCaps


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

    def table(self, is_default: bool = False) -> str:
        caps = self.caps
        floats = ["fp16"] * caps.fp16 + ["fp32"] + ["fp64"] * caps.fp64
        rows = {
            "vendor": self.vendor,
            "backend": self.backend,
            "driver": self.driver,
            "compute units": caps.compute_units,
            "memory": f"{self.memory_bytes / 2**30:.1f} GiB, "
            f"{self.max_array_bytes / 2**30:.1f} GiB in one array",
            "work-groups": f"up to {caps.max_group_size} items, "
            f"{caps.local_bytes >> 10} KiB of local memory",
            "sub-groups": ", ".join(map(str, caps.sub_group_sizes)) or "none",
            "floats": ", ".join(floats),
        }
        title = f"{self.filter}  {self.name}" + "  (default)" * is_default
        return "\n".join([title, *(f"  {label:<14} {value}" for label, value in rows.items())])
