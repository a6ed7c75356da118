"""Copies for kernels that need a contiguous array."""

from syclprims._ops.call import Call, contiguous_copy, run
from syclprims._problems.copies import copy_job
from syclprims._runtime.arrays import UsmArray

__all__ = ["contiguous_copy", "copy_into"]


def copy_into(target: UsmArray, source: UsmArray) -> None:
    run(Call(copy_job, (source,), (target,), ()))
