"""The powers of two that bring a sum of squares back into range.

Squares overflow and underflow long before their roots do. So kernels first add them as they are,
and add them again, from scaled values, only for an output whose sum is out of range.
"""

from typing import NamedTuple

import numpy as np

from syclprims._ir import dtypes
from syclprims._ir.dtypes import FLOAT32, FLOAT64
from syclprims._ir.specs import DType


class Scales(NamedTuple):
    """One step up or down is enough for any values, if they are fewer than 2**40.

    Attributes:
        step: Values are multiplied by it, or divided.
        least_sum: A smaller sum of squares may have lost digits to underflow.
        least_mean: And so may a smaller mean of them.
    """

    step: float
    least_sum: float
    least_mean: float


SCALES = {
    FLOAT32: Scales(2.0**100, 2.0**-96, 2.0**-112),
    FLOAT64: Scales(2.0**800, 2.0**-960, 2.0**-1008),
}


def may_leave_range(source: DType, real: DType) -> bool:
    """Whether squares of `source` values may, when they are added up as `real`."""
    if source.kind in "biu":
        return source.itemsize > real.itemsize
    return np.finfo(dtypes.real_part(source)).bits >= np.finfo(real).bits
