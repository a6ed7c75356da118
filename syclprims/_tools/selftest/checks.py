"""Runs the self-test's cases, and says what is wrong with each result."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import syclprims as sp
from syclprims._dispatch.calls import Call, Planner, run
from syclprims._ir import dtypes
from syclprims._runtime.sycl.backend import DpctlQueue
from syclprims._tools.selftest.cases import Case, Data
from syclprims.selector import candidates_for

CUSTOM = "sp.Kernel"
"""Stands for a kernel's name in the check of a custom one."""

_GUARD_ELEMENTS, _GUARD_BYTE = 64, 0x7B
_SINGLE_TOLERANCE, _DOUBLE_TOLERANCE = 2e-5, 1e-12

_GROUP = 16
_MIRROR = """
kernel void mirror(global const int *x, global int *y, local int *shared, int step) {
    size_t i = get_local_id(0);
    shared[i] = x[get_global_id(0)] + step;
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = shared[get_local_size(0) - 1 - i];
}"""


class Check(NamedTuple):
    """`run` raises if `kernel` gets the case wrong."""

    case: str
    kernel: str
    run: Callable[[], None]


class WrongResultError(Exception):
    """A kernel's result is not NumPy's."""


class Trial:
    """One case with its data on the device. It needs no kernel of dpnp's, only copies."""

    def __init__(self, queue: DpctlQueue, case: Case) -> None:
        self._queue, self._case = queue, case
        self._random = np.random.default_rng(0)
        self._on_host: list[NDArray[Any]] = []
        self._args = [self._placed(value) for value in case.args]
        self._kwargs = {name: self._placed(value) for name, value in case.kwargs.items()}
        job = Planner(self.call()).job()
        self.kernels = list(candidates_for(job.work, queue.caps).able)
        self._outputs = job.outputs

    def _placed(self, value: object) -> object:
        if not isinstance(value, Data):
            return value
        host = value.values(self._random)
        wide = host.astype(np.result_type(host, np.float64)) if host.dtype.kind in "fc" else host
        self._on_host.append(value.view(wide))
        return value.view(self._queue.asarray(host))

    def call(self, **more: object) -> Call:
        operation: Any = self._case.operation
        call: Call = operation._describe(*self._args, **self._kwargs, **more)
        return call

    def check(self, kernel: str) -> None:
        """Each output lies between guards, and starts out as they do."""
        inside, guards = slice(_GUARD_ELEMENTS, -_GUARD_ELEMENTS), []
        for _, dtype, shape, *_ in self._outputs:
            nbytes = (math.prod(shape) + 2 * _GUARD_ELEMENTS) * dtype.itemsize
            guards.append(np.full(nbytes, _GUARD_BYTE, np.uint8).view(dtype))
        padded = [self._queue.asarray(before) for before in guards]
        outs = [
            a[inside].reshape(spec.shape) for a, spec in zip(padded, self._outputs, strict=True)
        ]
        run(self.call(out=outs if len(outs) > 1 else outs[0])._replace(kernel=kernel))
        wanted = self._case.expected(*self._on_host)
        wanted = wanted if len(outs) > 1 else [wanted]
        for before, array, out, want in zip(guards, padded, outs, wanted, strict=True):
            after = array.asnumpy()
            _require_equal(after[inside].reshape(out.shape), want, self._case.exact)
            after[inside] = before[inside]
            if after.tobytes() != before.tobytes():
                raise WrongResultError("it wrote outside its output")


def _require_equal(got: NDArray[Any], want: NDArray[Any], exact: bool) -> None:
    if exact or got.dtype.kind not in "fc":
        right = got == want
    else:
        precision = np.finfo(got.dtype)
        tolerance = _DOUBLE_TOLERANCE if precision.bits == 64 else _SINGLE_TOLERANCE
        right = np.isclose(got, want, rtol=max(tolerance, 2 * float(precision.eps)), atol=0)
    if not right.all():
        wrong = np.argwhere(~right)
        first = tuple(wrong[0].tolist())
        raise WrongResultError(
            f"{len(wrong)} of {got.size} elements are wrong; "
            f"at {first} it gave {got[first]}, and NumPy {want[first]}"
        )


def _check_custom(queue: DpctlQueue) -> None:
    host = np.arange(2 * 5 * _GROUP, dtype=np.int32)
    x, y = (queue.asarray(array) for array in (host, np.zeros_like(host)))
    sp.Kernel(_MIRROR)(x[::2], y[1::2], sp.Local(4 * _GROUP), 3, gws=host.size // 2, lws=_GROUP)
    want = np.zeros_like(host)
    want[1::2] = (host[::2] + 3).reshape(-1, _GROUP)[:, ::-1].ravel()
    _require_equal(y.asnumpy(), want, exact=True)


def can_run(case: Case, queue: DpctlQueue) -> bool:
    doubles = any(dtypes.real_part(np.dtype(data.dtype)) == dtypes.FLOAT64 for data in case.data)
    return queue.caps.fp64 or not doubles


def checks_on(queue: DpctlQueue, cases: list[Case]) -> Iterator[Check]:
    for case in cases:
        trial = Trial(queue, case)
        for kernel in trial.kernels:
            yield Check(str(case), kernel, functools.partial(trial.check, kernel))
    title = "local memory, a barrier and strided views"
    yield Check(title, CUSTOM, functools.partial(_check_custom, queue))
