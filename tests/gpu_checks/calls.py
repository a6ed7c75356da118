"""Calls of the public operations, written before there is a device for their arrays.

An array is a NumPy view, or just a View if the call is only to be planned.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import syclprims as sp
from syclprims._dispatch import calls
from syclprims._dispatch.calls import Planner, operation
from syclprims._ir.jobs import Job, Out
from syclprims._ir.matvec_pairs import MatvecPairProblem
from syclprims._ir.views import View
from syclprims._ops import random, selections
from syclprims._ops.searches import insertion_places
from syclprims._runtime.arrays import as_array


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
sort, argsort, quantile = map(deferred, (sp.sort, sp.argsort, sp.quantile))
search, draw = deferred(insertion_places), deferred(random.draw)


@deferred
@operation
def counts(mask, *, kernel=None):
    return calls.Call(selections.counting_job, (as_array(mask, "mask"),), (None,), (), kernel)


def _whole_compaction(caps, mask, values, counts, out):
    return selections.compaction_job(
        caps, mask, values, counts, Out(out.slot, out.given.along(0, 0, 1))
    )


@deferred
@operation
def compaction(mask, values, counts, *, out, kernel=None):
    return calls.Call(_whole_compaction, (mask, values, counts), (out,), (), kernel)


def _pair_job(caps, matrix, x, y, columns, rows):
    by_rows, by_columns = (
        out.view(x.dtype, (n,)) for out, n in zip((rows, columns), matrix.shape, strict=True)
    )
    return Job(
        MatvecPairProblem.of(matrix, x, y or by_rows, by_rows, by_columns), (by_columns, by_rows)
    )


@deferred
@operation
def matvec_pair(matrix, x, y=None, *, kernel=None):
    """`y @ matrix`, where `y` is by default `matrix @ x`."""
    return calls.Call(_pair_job, (matrix, x, y), (None, None), (), kernel)


saxpy = deferred(sp.ElementwiseKernel("T a, T x, T y", "T z", "z = a * x + y"), 2)
# Two outputs of different widths, the counter, and literals that CUDA C reads as doubles.
numbered_halves = deferred(
    sp.ElementwiseKernel("T x", "T y, float16 z", "y = max(x, 0.5) + (int)i; z = x * 0.5")
)
distances = deferred(sp.ReductionKernel("T p, T q", "T d", "fabs(p - q)", "sum"))
norm = deferred(sp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0"))
