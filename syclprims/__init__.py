"""Fast gather, tile, broadcast, contract and custom OpenCL kernels for dpnp arrays.

The names in `__all__` are the whole public interface.
"""

import importlib as _importlib
import typing as _typing

from syclprims import _icd
from syclprims._errors import BuildError, DeviceError

__version__ = "0.1.0"
__all__ = ["BuildError", "DeviceError"]

_icd.register_cpu_runtime()
