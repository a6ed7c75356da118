"""A GPU's kernels take other paths once a problem fills the device. Here every problem does."""

from unittest import mock

import pytest
from support.knobs import replanned
from support.views import QUEUE

import syclprims as sp
from syclprims._ir.specs import DeviceCaps
from syclprims._runtime.sycl.backend import queue_for
from syclprims._tools.bench import answers, draws

DRAWS = {"gather": 4, "tile": 12, "contract": 12, "rows": 8, "norm": 4, "softmax": 4, "cumsum": 6}


@pytest.mark.slow
@pytest.mark.parametrize("family", DRAWS)
def test_random_draws(family, pytestconfig):
    queue, seed = queue_for(QUEUE), pytestconfig.getoption("sample")
    with replanned(mock.patch.object(DeviceCaps, "resident_items", 64)):
        for workload in draws.drawn([family], DRAWS[family], seed, 3e5, queue.caps):
            host = workload.inputs()
            operation, args, kwargs = workload.ours(workload.viewed([*map(queue.asarray, host)]))
            kernels = sp.explain(operation, *args, **kwargs).candidates
            for kernel in [name for name in kernels if name.endswith("_gpu")]:
                result = operation(*args, **kwargs, kernel=kernel).asnumpy()
                answers.require_right(workload, result, answers.expected(workload, host))
