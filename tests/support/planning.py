"""Plans for devices that aren't here. It imports neither dpctl nor dpnp."""

import functools

import numpy as np
from numpy.lib.array_utils import byte_bounds
from strided_arrays import BACKEND, Allocation, StridedArray

from syclprims._compiler.lowering import lowered_alone
from syclprims._ir.jobs import Out
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.views import View
from syclprims._ops import bags, contract, copies, gathers, picks
from syclprims._runtime.device_facts import DeviceFacts
from syclprims.selector import Selection

CPU = DeviceCaps(False, 8192, 256 << 10, 16, (4, 8, 16, 32, 64), fp16=True, fp64=True)
GPU = DeviceCaps(True, 512, 64 << 10, 96, (8, 16, 32), fp16=True, atomic64=True)


def spec(shape, dtype="f4"):
    return View.contiguous(0, np.dtype(dtype), tuple(shape))


def _lowering(job_of, inputs):
    """`job_of` for views in any slots, whose `inputs` are followed by an out or None."""

    def job(caps, *arguments, **options):
        *views, out = [x and x._replace(buffer=k) for k, x in enumerate(arguments[: inputs + 1])]
        described = job_of(caps, *views, Out(inputs, out), *arguments[inputs + 1 :], **options)
        return described._replace(work=lowered_alone(described.work, caps))

    return job


tile_job, broadcast_job = _lowering(copies.tile_job, 1), _lowering(copies.broadcast_job, 1)
permute_job, contract_job = _lowering(copies.permute_job, 1), _lowering(contract.contract_job, 1)
bag_job, _gather = _lowering(bags.bag_job, 5), _lowering(gathers.gather_job, 2)


def gather_job(caps, x, indices, out, axis=0, batch_dims=0, mode="raise", picker=picks.slices):
    return _gather(caps, x, indices, out, picker, axis, batch_dims, mode)


gather_elements_job = functools.partial(gather_job, picker=picks.elements)
gather_nd_job = functools.partial(gather_job, picker=picks.coordinates)


class AbsentDevice:
    """As much of a queue as `sp.explain` needs."""

    backend = BACKEND

    def __init__(self, caps):
        self.caps = caps
        self.facts = DeviceFacts("", "absent", "", "", "", 0, 0, caps)

    def upload(self, array, kind="device"):
        """An array without values, laid out as a View or a NumPy view is."""
        offset = 0
        if isinstance(array, np.ndarray):
            if array.size and isinstance(array.base, np.ndarray):
                offset = array.ctypes.data - byte_bounds(array.base)[0]
            strides = tuple(stride // array.itemsize for stride in array.strides)
            array = View(0, array.dtype, array.shape, strides)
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
