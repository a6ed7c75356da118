"""Makes the OpenCL CPU runtime that pip installs with dpnp visible to SYCL."""

import os
from importlib import metadata
from pathlib import Path

# A user who sets one of these has chosen the drivers already.
_LOADER_SETTINGS = ("OCL_ICD_FILENAMES", "OCL_ICD_VENDORS")


def runtime_library(name: str) -> Path | None:
    """The library `name` of the intel-opencl-rt wheel, wherever pip put it."""
    try:
        files = metadata.files("intel-opencl-rt") or []
    except metadata.PackageNotFoundError:
        return None
    paths = (Path(str(file.locate())).resolve() for file in files if file.name == name)
    return next((path for path in paths if path.is_file()), None)


def register_cpu_runtime() -> None:
    """Names the runtime to the OpenCL loader, as the wheel's own .icd file holds a placeholder.

    The loader reads the variable at the first device query, and still lists the system's drivers.
    """
    if any(name in os.environ for name in _LOADER_SETTINGS):
        return
    if library := runtime_library("libintelocl.so"):
        os.environ["OCL_ICD_FILENAMES"] = str(library)
