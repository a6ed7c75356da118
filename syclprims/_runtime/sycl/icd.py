"""Makes the OpenCL loader and CPU runtime that come with dpnp visible to SYCL."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from syclprims._runtime.systems import system

# A user who sets one of these has chosen the drivers already.
_LOADER_SETTINGS = ("OCL_ICD_FILENAMES", "OCL_ICD_VENDORS")


def runtime_library(name: str) -> Path | None:
    """The library `name` of intel-opencl-rt, wherever pip or conda put it."""
    return next((path.resolve() for path in _places_for(name) if path.is_file()), None)


def _places_for(name: str) -> Iterator[Path]:
    # This is the usual place, which spares an import of 25 ms.
    yield Path(sys.prefix, system.RUNTIME_FOLDERS[0], name)
    from importlib import metadata

    with suppress(metadata.PackageNotFoundError):
        files = metadata.files("intel-opencl-rt") or []
        yield from (Path(str(file.locate())) for file in files if file.name == name)
    # pip has no record of conda's, and a venv may stand on a conda environment.
    for prefix in (sys.prefix, sys.base_prefix):
        yield from (Path(prefix, folder, name) for folder in system.RUNTIME_FOLDERS)


def register_cpu_runtime() -> None:
    """Names the wheel's runtime to the OpenCL loader, as the wheel itself doesn't.

    The loader reads the variable at the first device query, and still lists the system's drivers.
    """
    if runtime := runtime_library(system.CPU_RUNTIME):
        name = system.prepare_opencl(runtime)
        if not any(setting in os.environ for setting in _LOADER_SETTINGS):
            os.environ["OCL_ICD_FILENAMES"] = name
