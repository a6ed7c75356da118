"""Calls of every operation as jobs, for devices that aren't here.

An array is a NumPy view, or just an ArraySpec if the call is only to be compiled.
"""

from collections.abc import Callable
from typing import NamedTuple

from syclprims._core import dtypes
from syclprims._problems import bags, contract, copies, gathers
from syclprims._problems.fused_map import Elementwise
from syclprims._problems.fused_reduce import Reducing


class Call(NamedTuple):
    """`job_of` takes caps and a spec or None for each of `arrays`, and gives a job and scalars."""

    job_of: Callable
    arrays: tuple


def _built_in(job_of, arrays, *options, scalars=b""):
    return Call(lambda caps, *specs: (job_of(caps, *specs, *options), scalars), arrays)


def tile(x, reps, out=None):
    return _built_in(copies.tile_job, (x, out), reps)


def broadcast(x, shape, out=None):
    return _built_in(copies.broadcast_job, (x, out), shape)


def permute(x, axes=None, out=None):
    return _built_in(copies.permute_job, (x, out), axes)


def gather(x, indices, axis=0, mode="raise", out=None):
    fill = dtypes.scalar_slot(0, x.dtype) if mode == "fill" else b""
    return _built_in(gathers.gather_job, (x, indices, out), axis, 0, mode, scalars=fill)


def gather_elements(x, indices, axis, mode="raise"):
    return _built_in(gathers.gather_elements_job, (x, indices, None), axis, mode)


def gather_nd(x, indices, mode="raise"):
    return _built_in(gathers.gather_nd_job, (x, indices, None), 0, mode)


def bag(x, indices, offsets=None, weights=None, reduce="sum", mode="raise"):
    return _built_in(bags.bag_job, (x, indices, offsets, weights, None), reduce, mode)


def reduce(x, mode, axis=None, out=None):
    return _built_in(contract.contract_job, (x, out), mode, axis)


def saxpy(x, y, out=None):
    definition = Elementwise("T a, T x, T y", "T z", "z = a * x + y")
    return Call(lambda caps, *specs: definition.job(caps, 2, *specs), (x, y, out))


def numbered_halves(x):
    """Two outputs of different widths, the counter, and literals that CUDA C reads as doubles."""
    definition = Elementwise("T x", "T y, float16 z", "y = max(x, 0.5) + (int)i; z = x * 0.5")
    return Call(definition.job, (x, None, None))


def distances(p, q):
    definition = Reducing("T p, T q", "T d", "fabs(p - q)", "sum")
    return Call(lambda caps, *specs: definition.job(caps, *specs, axis=(-1,)), (p, q, None))


def norm(x, axis):
    definition = Reducing("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0")
    return Call(lambda caps, *specs: definition.job(caps, *specs, axis=axis), (x, None))
