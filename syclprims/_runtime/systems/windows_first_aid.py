"""Says why a device is missing on Windows, or its stack crashes, and how to cure it."""

import ctypes
import itertools
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from syclprims._runtime.sycl.icd import runtime_library
from syclprims._runtime.sycl.level_zero import SELECTOR, Loader, find_loader

_DEVICES, _DRIVERS = r"SYSTEM\CurrentControlSet\Enum\PCI", r"SYSTEM\CurrentControlSet\Control\Class"
_DISPLAY_CLASS = "{4d36e968-e325-11ce-bfc1-08002be10318}"
_VENDORS = r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors"
_UPDATE = "Install Intel's current graphics driver: https://www.intel.com/support/detect.html"

BROKEN_OPENCL = rf"A broken driver is the usual cause: see {_VENDORS}, or reinstall the GPU's"


@dataclass(frozen=True)
class WindowsGpu:
    """An Intel GPU, with what its driver has told the two loaders."""

    pci_id: str
    driver: str
    has_opencl_driver: bool
    has_level_zero_driver: bool


@dataclass(frozen=True)
class WindowsSystem:
    gpus: list[WindowsGpu]
    loader: Loader | None
    cpu_runtime: Path | None
    is_elevated: bool
    selector: str | None


if sys.platform == "win32":  # the rest is tested on any system
    import winreg

    def inspect_system(root: Any = winreg.HKEY_LOCAL_MACHINE) -> WindowsSystem:
        return WindowsSystem(
            gpus=[*_intel_gpus(root)],
            loader=find_loader(),
            cpu_runtime=runtime_library("intelocl64.dll"),
            is_elevated=bool(ctypes.windll.shell32.IsUserAnAdmin()),
            selector=os.environ.get(SELECTOR),
        )

    def _listed(root: Any, path: str, item_of: Any) -> Iterator[Any]:
        with suppress(OSError), winreg.OpenKey(root, path) as key:  # which also ends the list
            yield from (item_of(key, number) for number in itertools.count())

    def _values(root: Any, path: str) -> dict[str, Any]:
        return {name.lower(): value for name, value, _ in _listed(root, path, winreg.EnumValue)}

    def _intel_gpus(root: Any) -> Iterator[WindowsGpu]:
        for model in _listed(root, _DEVICES, winreg.EnumKey):
            if not (named := re.match(r"VEN_8086&DEV_(\w{4})", model, re.IGNORECASE)):
                continue
            for instance in _listed(root, rf"{_DEVICES}\{model}", winreg.EnumKey):
                place = _values(root, rf"{_DEVICES}\{model}\{instance}").get("driver", "")
                if place.lower().startswith(_DISPLAY_CLASS):
                    driver = _values(root, rf"{_DRIVERS}\{place}")
                    yield WindowsGpu(
                        f"0x{named[1].lower()}",
                        f"{driver.get('driverdesc')}, {driver.get('driverversion')}",
                        "opencldrivername" in driver,
                        "levelzerodriverpath" in driver,
                    )


def level_zero_crash(system: WindowsSystem, crash: str) -> str:
    """For a stack that crashes unless it is kept to OpenCL."""
    return (
        f"SYCL crashes while it looks for Level Zero devices ({crash}), and so will dpnp. "
        f"Use OpenCL, by setting {SELECTOR} to opencl:*, or mend Level Zero. {_UPDATE}"
    )


def findings(system: WindowsSystem, gpu_backends: Collection[str], has_cpu: bool) -> Iterator[str]:
    """What is wrong, given the backends on which SYCL lists an Intel GPU."""
    if system.selector:
        if system.gpus and not gpu_backends:
            yield f"{SELECTOR}={system.selector} may hide the Intel GPU. Unset it."
        return
    if system.cpu_runtime and system.is_elevated and not has_cpu:
        yield (
            "For an administrator, OpenCL finds the CPU only through the registry. Use a plain "
            f'terminal, or run: reg add {_VENDORS} /v "{system.cpu_runtime}" /t REG_DWORD /d 0'
        )
    for gpu in system.gpus:
        named = f"The driver of the Intel GPU {gpu.pci_id} ({gpu.driver})"
        if not (gpu.has_opencl_driver or gpu.has_level_zero_driver):
            yield f"{named} has neither OpenCL nor Level Zero. {_UPDATE}"
        elif not gpu_backends:
            yield (
                f"{named} lists no device that SYCL can use. See that the Device Manager has it "
                f"enabled. If so, the driver or the GPU may be too old. {_UPDATE}"
            )
        elif "level_zero" not in gpu_backends:
            lack = "is too old for" if system.loader and gpu.has_level_zero_driver else "lacks"
            yield f"{named} {lack} Level Zero, so only OpenCL serves. {_UPDATE}"
