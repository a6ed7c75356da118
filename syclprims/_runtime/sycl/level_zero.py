"""Finds the system's Level Zero loader, and steers SYCL round what an old one lacks."""

import ctypes
import os
from typing import NamedTuple

from syclprims._runtime.systems import system

SELECTOR = "ONEAPI_DEVICE_SELECTOR"
ADAPTER_SETTING = "SYCL_UR_USE_LEVEL_ZERO_V2"


class Loader(NamedTuple):
    """`has_graphs` says whether it has the entry that SYCL's v2 adapter calls at every wait."""

    version: str
    has_graphs: bool


def find_loader() -> Loader | None:
    """Loads the library, which starts no driver."""
    try:
        library = ctypes.CDLL(system.LEVEL_ZERO_LOADER)
    except OSError:
        return None
    version = system.level_zero_version() or "of unknown version"
    return Loader(version, hasattr(library, "zeCommandListIsGraphCaptureEnabledExt"))


def choose_adapter() -> None:
    """Asks for SYCL's first adapter if the v2 one could crash, unless the user has chosen.

    Lunar Lake and later GPUs get v2 by default. If their driver has graphs, it calls the loader's
    entries for them without checking that they exist.
    """
    loader = find_loader()
    if loader and not loader.has_graphs:
        os.environ.setdefault(ADAPTER_SETTING, "0")


def allow_indirect_access(kernel: ctypes.c_void_p) -> None:
    """Lets it reach host, device and shared memory through addresses that aren't its arguments.

    SYCL asks for this too, but its request doesn't reach the driver for a kernel that dpctl built.
    """
    if status := ctypes.CDLL(system.LEVEL_ZERO_LOADER).zeKernelSetIndirectAccess(kernel, 0b111):
        raise RuntimeError(f"zeKernelSetIndirectAccess failed with {status:#x}")
