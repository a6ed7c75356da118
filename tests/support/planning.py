"""Plans for devices that aren't here. It imports neither dpctl nor dpnp."""

import numpy as np
from numpy.lib.array_utils import byte_bounds
from strided_arrays import BACKEND, Allocation, StridedArray

from syclprims._ir.specs import ArraySpec, DeviceCaps
from syclprims._ops.bags import bag_job
from syclprims._ops.contract import contract_job
from syclprims._ops.copies import broadcast_job, permute_job, tile_job
from syclprims._ops.gathers import gather_elements_job, gather_job, gather_nd_job
from syclprims._runtime.device_facts import DeviceFacts
from syclprims.selector import Selection

CPU = DeviceCaps(False, 8192, 256 << 10, 16, (4, 8, 16, 32, 64), fp16=True, fp64=True)
GPU = DeviceCaps(True, 512, 64 << 10, 96, (8, 16, 32), fp16=True, atomic64=True)


def spec(shape, dtype="f4"):
    return ArraySpec.contiguous(np.dtype(dtype), tuple(shape))


class AbsentDevice:
    """As much of a queue as `sp.explain` needs."""

    backend = BACKEND

    def __init__(self, caps):
        self.caps = caps
        self.facts = DeviceFacts("", "absent", "", "", "", 0, 0, caps)

    def upload(self, array):
        """An array without values, laid out as an ArraySpec or a NumPy view is."""
        offset = 0
        if isinstance(array, np.ndarray):
            if array.size and isinstance(array.base, np.ndarray):
                offset = array.ctypes.data - byte_bounds(array.base)[0]
            strides = tuple(stride // array.itemsize for stride in array.strides)
            array = ArraySpec(array.dtype, array.shape, strides)
        return StridedArray.over(Allocation(self, None, array.nbytes), array, offset)


def every_plan(job, caps):
    """The plan of each kernel that can serve."""
    kernels = Selection(job, caps).explanation.candidates
    return [Selection(job, caps, kernel).plan for kernel in kernels]


def _some_axis(x, draw):
    return draw(x.ndim) - 1


def _broadcast(caps, x, draw):
    shape = tuple(draw(64) if n == 1 else n for n in x.shape)
    return broadcast_job(caps, x, None, (draw(64), *shape))


def _gather_elements(caps, x, draw):
    return gather_elements_job(caps, x, spec(x.shape, "i8"), None, _some_axis(x, draw))


JOBS = {
    "gather": lambda caps, x, draw: gather_job(
        caps, x, spec([draw(4096)], "i8"), None, _some_axis(x, draw)
    ),
    "gather_elements": _gather_elements,
    "gather_nd": lambda caps, x, draw: gather_nd_job(caps, x, spec([draw(4096), 2], "i8"), None),
    "gather_reduce": lambda caps, x, draw: bag_job(
        caps, x, spec([draw(4096), draw(64)], "i8"), None, None, None, None
    ),
    "tile": lambda caps, x, draw: tile_job(caps, x, None, tuple(draw(4) for _ in x.shape)),
    "broadcast": _broadcast,
    "permute": lambda caps, x, draw: permute_job(caps, x, None),
    "sum": lambda caps, x, draw: contract_job(caps, x, None, "sum", (_some_axis(x, draw),)),
}
"""Each takes caps, an input of two axes or more, and a function that draws from 1 up to a limit."""
