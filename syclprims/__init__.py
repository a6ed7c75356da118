"""Fast gather, tile, broadcast, contract and custom OpenCL kernels for dpnp arrays.

The names in `__all__` are the whole public interface.
"""

import importlib as _importlib
import typing as _typing

from syclprims import _icd, _level_zero
from syclprims._errors import BuildError, DeviceError

__version__ = "0.1.0"
__all__ = [
    "BuildError",
    "CustomPrimitive",
    "DeviceError",
    "ElementwiseKernel",
    "Explanation",
    "Input",
    "Kernel",
    "Layout",
    "Local",
    "MemoryStats",
    "Output",
    "ReductionKernel",
    "Scratch",
    "all",
    "any",
    "argmax",
    "argmin",
    "broadcast",
    "contract",
    "empty_cache",
    "explain",
    "gather",
    "gather_elements",
    "gather_nd",
    "gather_reduce",
    "max",
    "mean",
    "memory_stats",
    "min",
    "permute",
    "prod",
    "std",
    "sum",
    "tile",
    "tune",
    "var",
]

_icd.register_cpu_runtime()
_level_zero.choose_adapter()

if _typing.TYPE_CHECKING:
    from syclprims._custom.arguments import Input, Layout, Local, Output, Scratch
    from syclprims._custom.kernel import Kernel
    from syclprims._custom.primitive import CustomPrimitive
    from syclprims._fused.elementwise import ElementwiseKernel
    from syclprims._fused.reduction import ReductionKernel
    from syclprims._ops.contract import contract
    from syclprims._ops.copies import broadcast, permute, tile
    from syclprims._ops.explain import explain
    from syclprims._ops.gathers import gather, gather_elements, gather_nd, gather_reduce
    from syclprims._ops.memory import MemoryStats, empty_cache, memory_stats
    from syclprims._ops.numpy_names import (
        all,
        any,
        argmax,
        argmin,
        max,
        mean,
        min,
        prod,
        std,
        sum,
        var,
    )
    from syclprims._tuning.tune import tune
    from syclprims.selector import Explanation
else:
    # Imported on first use, so that planning works where dpnp is not installed.
    _HOMES = {
        "_custom.arguments": "Input Layout Local Output Scratch",
        "_custom.kernel": "Kernel",
        "_custom.primitive": "CustomPrimitive",
        "_fused.elementwise": "ElementwiseKernel",
        "_fused.reduction": "ReductionKernel",
        "_ops.contract": "contract",
        "_ops.copies": "broadcast permute tile",
        "_ops.explain": "explain",
        "_ops.gathers": "gather gather_elements gather_nd gather_reduce",
        "_ops.memory": "MemoryStats empty_cache memory_stats",
        "_ops.numpy_names": "all any argmax argmin max mean min prod std sum var",
        "_tuning.tune": "tune",
        "selector": "Explanation",
    }

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names.split():
                value = getattr(_importlib.import_module(f"syclprims.{home}"), name)
                return globals().setdefault(name, value)
        raise AttributeError(f"module 'syclprims' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
