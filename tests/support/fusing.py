"""Compares a fused function with the plain one, and counts what it builds."""

import contextlib
from unittest import mock

import dpnp
import numpy as np

import syclprims as sp
from syclprims._compiler.partition import partition
from syclprims._dispatch.plan_cache import plans
from syclprims._ir.jobs import Job
from syclprims._runtime.sycl.backend import DpctlQueue, open_queue
from syclprims._tracing.layouts import forget_all
from syclprims.selector import Selection


def floats(*shape, dtype="f4", seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-2, 2, shape).astype(dtype)


def _outcome(function, values):
    arguments = [dpnp.asarray(x) if isinstance(x, np.ndarray) else x for x in values]
    returned = function(*arguments)
    results = returned if isinstance(returned, tuple | list) else [returned]
    return [x for x in (*results, *arguments) if isinstance(x, dpnp.ndarray)]


def same_as_plain(function, *values, launches=None, strict=True, rtol=1e-4):
    """Results and arguments must agree. NumPy arrays among `values` go to the device first."""
    fused = sp.fuse(function, strict=strict)
    for got, wanted in zip(_outcome(fused, values), _outcome(function, values), strict=True):
        assert (got.dtype, got.shape, got.usm_type) == (wanted.dtype, wanted.shape, wanted.usm_type)
        if wanted.dtype.kind in "fc":
            np.testing.assert_allclose(got.asnumpy(), wanted.asnumpy(), rtol, rtol)
        else:
            np.testing.assert_array_equal(got.asnumpy(), wanted.asnumpy())
    if launches is not None:
        assert len(explained(function, *values).launches) == launches


def explained(function, *values):
    arguments = [dpnp.asarray(x) if isinstance(x, np.ndarray) else x for x in values]
    return sp.explain(sp.fuse(function), *arguments)


@contextlib.contextmanager
def interpreting(steps):
    """Only statements of up to this many steps are interpreted. With 0, all are compiled."""

    def limit(count):
        object.__setattr__(caps, "interpreted_steps", count)
        forget_all()
        plans.clear()

    usual = (caps := open_queue().caps).interpreted_steps
    try:
        limit(steps)
        yield
    finally:
        limit(usual)


def launches_of(recording, caps):
    """What a recording of benchmarks/recorder.py would launch on such a device."""
    for run in recording.runs:
        for problem in partition(run.batch, caps).kernels:
            yield from Selection(Job(problem, ()), caps).plan.launches


@contextlib.contextmanager
def noting(method):
    """Gives a list of the first argument of each call of a method of the queues."""
    seen, original = [], getattr(DpctlQueue, method)

    def note(queue, first, *rest):
        seen.append(first)
        return original(queue, first, *rest)

    with mock.patch.object(DpctlQueue, method, note):
        yield seen
