"""The public names, which the package loads when one is first used."""

from syclprims._custom.arguments import Input, Layout, Local, Output, Scratch
from syclprims._custom.kernel import Kernel
from syclprims._custom.primitive import CustomPrimitive
from syclprims._dpnp.fuse import fuse
from syclprims._errors import BuildError, DeviceError, FusionError
from syclprims._explanation import Explanation
from syclprims._ops.bags import gather_reduce
from syclprims._ops.contract import contract
from syclprims._ops.copies import broadcast, permute, tile
from syclprims._ops.gathers import gather, gather_elements, gather_nd
from syclprims._ops.memory import MemoryStats, empty_cache, memory_stats
from syclprims._ops.normalizations import layer_norm, log_softmax, rms_norm, softmax
from syclprims._ops.numpy_names import all, any, argmax, argmin, max, mean, min, prod, std, sum, var
from syclprims._ops.order import argsort, quantile, sort
from syclprims._ops.random import Generator, default_rng
from syclprims._ops.scans import cumsum
from syclprims._ops.scatters import scatter, scatter_elements, scatter_nd
from syclprims._ops.segment_reduce import segment_reduce
from syclprims._ops.segments import Segments
from syclprims._ops.top_k import top_k
from syclprims._ops.windows import sliding_windows
from syclprims._snippets.elementwise import ElementwiseKernel
from syclprims._snippets.reduction import ReductionKernel
from syclprims._tools.explain import explain
from syclprims._tools.profiler.profile import LineTimes, Profile, profile
from syclprims._tools.tuner.tune import tune

__all__ = [
    "BuildError",
    "CustomPrimitive",
    "DeviceError",
    "ElementwiseKernel",
    "Explanation",
    "FusionError",
    "Generator",
    "Input",
    "Kernel",
    "Layout",
    "LineTimes",
    "Local",
    "MemoryStats",
    "Output",
    "Profile",
    "ReductionKernel",
    "Scratch",
    "Segments",
    "all",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "broadcast",
    "contract",
    "cumsum",
    "default_rng",
    "empty_cache",
    "explain",
    "fuse",
    "gather",
    "gather_elements",
    "gather_nd",
    "gather_reduce",
    "layer_norm",
    "log_softmax",
    "max",
    "mean",
    "memory_stats",
    "min",
    "permute",
    "prod",
    "profile",
    "quantile",
    "rms_norm",
    "scatter",
    "scatter_elements",
    "scatter_nd",
    "segment_reduce",
    "sliding_windows",
    "softmax",
    "sort",
    "std",
    "sum",
    "tile",
    "top_k",
    "tune",
    "var",
]
