"""dpnp arrays that have no data yet."""

import math
from typing import Any

from dpnp.tensor import usm_ndarray

from syclprims._ir.specs import DType, Shape
from syclprims._runtime.sycl.places import Placed
from syclprims._runtime.sycl.private import data_of, set_data


class Placeholder(Placed):
    """Stands in a dpnp array for the usm_ndarray that it will hold, and describes that one.

    Attributes:
        outcome: What replaces it, once that is known: the usm_ndarray, or another placeholder.
    """

    __slots__ = ("__weakref__", "dtype", "outcome", "shape", "strides")
    outcome: Any
    dtype: DType
    shape: Shape
    strides: Shape

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: math.prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __bool__(self) -> bool:
        return True  # or Python would ask for its length

    def resolve(self) -> None:
        """Sets `outcome`, or raises the reason why it can't."""
        raise NotImplementedError


def current_data(array: Any) -> Any:
    """The usm_ndarray of either class of array, or a placeholder that has no outcome yet."""
    if type(array) is usm_ndarray:
        return array
    data = data_of(array)
    while isinstance(data, Placeholder) and data.outcome is not None:
        set_data(array, data := data.outcome)
    return data


def is_raw(value: object) -> bool:
    """Whether it is a usm_ndarray, which no guard watches."""
    return isinstance(value, usm_ndarray)
