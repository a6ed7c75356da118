"""Calls of the public operations, written before there is a device for their arrays.

An array is a NumPy view, or just a View if the call is only to be planned.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import syclprims as sp
from syclprims._dispatch.calls import Planner
from syclprims._ir.views import View


class Call(NamedTuple):
    operation: Callable
    args: tuple
    kwargs: dict

    def placed(self, upload):
        placed = {}  # so that `out=x` is in place

        def put(value):
            if isinstance(value, np.ndarray | View):
                return placed.setdefault(id(value), upload(value))
            return value

        kwargs = {name: put(value) for name, value in self.kwargs.items()}
        return Call(self.operation, tuple(map(put, self.args)), kwargs)

    def planner(self, device):
        operation, args, kwargs = self.placed(device.upload)
        return Planner(operation._describe(*args, **kwargs))


def deferred(operation, *first):
    return lambda *args, **kwargs: Call(operation, (*first, *args), kwargs)


tile, broadcast, permute = map(deferred, (sp.tile, sp.broadcast, sp.permute))
gather, gather_elements, gather_nd = map(deferred, (sp.gather, sp.gather_elements, sp.gather_nd))
bag, reduce = deferred(sp.gather_reduce), deferred(sp.contract)
scatter, scatter_elements = deferred(sp.scatter), deferred(sp.scatter_elements)
segment_reduce, top_k, cumsum = map(deferred, (sp.segment_reduce, sp.top_k, sp.cumsum))
softmax, layer_norm, rms_norm = map(deferred, (sp.softmax, sp.layer_norm, sp.rms_norm))

saxpy = deferred(sp.ElementwiseKernel("T a, T x, T y", "T z", "z = a * x + y"), 2)
# Two outputs of different widths, the counter, and literals that CUDA C reads as doubles.
numbered_halves = deferred(
    sp.ElementwiseKernel("T x", "T y, float16 z", "y = max(x, 0.5) + (int)i; z = x * 0.5")
)
distances = deferred(sp.ReductionKernel("T p, T q", "T d", "fabs(p - q)", "sum"))
norm = deferred(sp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0"))
