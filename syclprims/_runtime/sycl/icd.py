"""Makes the OpenCL loader and CPU runtime that come with dpnp visible to SYCL."""

import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# A user who sets one of these has chosen the drivers already.
_LOADER_SETTINGS = ("OCL_ICD_FILENAMES", "OCL_ICD_VENDORS")
# The wheel's loader has no search path of its own, so what it links to must be loaded before it.
_LOADER_LIBRARIES = ("libintlc.so.5", "libimf.so", "libsvml.so", "libirng.so", "libOpenCL.so.1")
# Where conda's packages have the runtime, within an environment. pip has no record of those.
_CONDA_FOLDERS = ("lib/intel-ocl-cpu", "lib")


def runtime_library(name: str) -> Path | None:
    """The library `name` of intel-opencl-rt, wherever pip or conda put it."""
    return next((path.resolve() for path in _places_for(name) if path.is_file()), None)


def _places_for(name: str) -> Iterator[Path]:
    yield Path(sys.prefix, "lib", name)  # the usual one, which spares an import of 25 ms
    from importlib import metadata

    with suppress(metadata.PackageNotFoundError):
        files = metadata.files("intel-opencl-rt") or []
        yield from (Path(str(file.locate())) for file in files if file.name == name)
    for prefix in (sys.prefix, sys.base_prefix):  # a venv may stand on a conda environment
        yield from (Path(prefix, folder, name) for folder in _CONDA_FOLDERS)


def register_cpu_runtime() -> None:
    """Loads the wheel's OpenCL loader, and names the wheel's runtime to it.

    A process has one loader, and if another library brings the system's first, that one ignores
    OCL_ICD_FILENAMES. The wheel's own .icd file is of no use, as it holds a placeholder. The loader
    reads the variable at the first device query, and still lists the system's drivers.
    """
    runtime = runtime_library("libintelocl.so")
    if runtime is None:
        return
    with suppress(OSError):  # in conda's layout, SYCL is left to find a loader by itself
        for name in _LOADER_LIBRARIES:
            ctypes.CDLL(str(runtime.with_name(name)))
    if not any(name in os.environ for name in _LOADER_SETTINGS):
        os.environ["OCL_ICD_FILENAMES"] = str(runtime)
