"""Says why an Intel GPU is missing on Linux, or its stack crashes, and how to cure it."""

import ctypes
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from syclprims._runtime.sycl.level_zero import ADAPTER_SETTING, SELECTOR, Loader, find_loader

_INTEL, _DISPLAY_CLASS = "0x8086", "0x03"
_GUIDES = "https://dgpu-docs.intel.com"

BROKEN_OPENCL = "A broken driver in /etc/OpenCL/vendors is the usual cause: remove or reinstall it"


@dataclass(frozen=True)
class Gpu:
    """An Intel GPU as Linux sees it. `node` is None if it has no render node."""

    pci_id: str
    node: Path | None
    usable: bool


@dataclass(frozen=True)
class System:
    gpus: list[Gpu]
    loader: Loader | None
    has_opencl_driver: bool
    has_level_zero_driver: bool
    selector: str | None


def inspect_system(root: Path = Path("/")) -> System:
    drivers = root.glob("etc/OpenCL/vendors/*.icd")
    return System(
        gpus=list(_intel_gpus(root)),
        loader=find_loader(),
        has_opencl_driver=any(b"libigdrcl" in path.read_bytes() for path in drivers),
        has_level_zero_driver=_can_load("libze_intel_gpu.so.1"),
        selector=os.environ.get(SELECTOR),
    )


def _intel_gpus(root: Path) -> Iterator[Gpu]:
    for device in sorted(root.glob("sys/bus/pci/devices/*")):
        vendor, kind, pci_id = (
            (device / name).read_text().strip() for name in ("vendor", "class", "device")
        )
        if vendor == _INTEL and kind.startswith(_DISPLAY_CLASS):
            nodes = (root / "dev/dri" / entry.name for entry in device.glob("drm/renderD*"))
            node = next((node for node in nodes if node.exists()), None)
            yield Gpu(pci_id, node, node is not None and os.access(node, os.R_OK | os.W_OK))


def _can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def level_zero_crash(system: System, crash: str) -> str:
    """For a stack that crashes unless it is kept to OpenCL."""
    loader = system.loader
    cause = (
        f"The Level Zero loader {loader.version} is too old for SYCL. Install libze1 1.20 or later"
        if loader and not loader.has_graphs
        else "Reinstall libze1 and libze-intel-gpu1 from one source"
    )
    return (
        f"SYCL crashes while it looks for Level Zero devices ({crash}), and so will dpnp. {cause}, "
        f"or use OpenCL: export {SELECTOR}='opencl:*'"
    )


def findings(system: System, gpu_backends: Collection[str], has_cpu: bool = True) -> Iterator[str]:
    """What is wrong, given the backends on which SYCL lists an Intel GPU."""
    for gpu in system.gpus:
        if gpu.node is None:
            yield (
                f"The Intel GPU {gpu.pci_id} has no render node in /dev/dri. In a container, pass "
                "--device /dev/dri. Otherwise Linux has no driver for it: install a newer kernel."
            )
        elif not gpu.usable:
            yield (
                f"You may not use {gpu.node}, the render node of the Intel GPU {gpu.pci_id}. Join "
                f'its group, and log in again: sudo usermod -aG "$(stat -c %G {gpu.node})" "$USER"'
            )
    usable = ", ".join(gpu.pci_id for gpu in system.gpus if gpu.usable)
    if usable and not gpu_backends:
        yield _why_unlisted(system, usable)
    elif gpu_backends and "level_zero" not in gpu_backends and not system.selector:
        yield _why_no_level_zero(system)
    if "level_zero" in gpu_backends and system.loader and not system.loader.has_graphs:
        yield (
            f"The Level Zero loader {system.loader.version} is older than SYCL expects. Importing "
            "syclprims works round that, but on Lunar Lake, Arc B and later GPUs, dpnp alone can "
            f"crash. Install a current libze1, or export {ADAPTER_SETTING}=0"
        )


def _why_unlisted(system: System, pci_ids: str) -> str:
    if system.selector:
        return f"{SELECTOR}={system.selector} may hide the Intel GPU {pci_ids}. Unset it."
    if not (system.has_opencl_driver or system.has_level_zero_driver):
        return (
            f"The Intel GPU {pci_ids} has no compute runtime. Install intel-opencl-icd, libze1 "
            f"and libze-intel-gpu1, or see {_GUIDES}"
        )
    if not (system.has_opencl_driver or system.loader):
        return _why_no_level_zero(system)
    return (
        f"Intel's compute runtime is installed, but doesn't list the GPU {pci_ids}. Most likely "
        f"the runtime is older than the GPU. Install a current one: {_GUIDES}"
    )


def _why_no_level_zero(system: System) -> str:
    if system.loader is None:
        return "The Level Zero loader is missing. Install libze1."
    if not system.has_level_zero_driver:
        return "Intel's Level Zero driver is missing. Install libze-intel-gpu1."
    return (
        f"Level Zero lists no GPU, though OpenCL does. Its loader {system.loader.version} or its "
        f"driver is too old. Install current ones: {_GUIDES}"
    )
