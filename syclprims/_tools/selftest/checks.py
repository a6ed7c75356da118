"""Runs the self-test's cases, and says what is wrong with each result."""

import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import dpnp
import numpy as np

import syclprims as sp
from syclprims._dispatch.calls import Call, Planner, run
from syclprims._ir.dtypes import UINT64
from syclprims._ir.specs import Shape
from syclprims._ops.random import draw
from syclprims._runtime.sycl.backend import DpctlQueue
from syclprims._tools.bench.answers import expected, require_all, require_right
from syclprims._tools.bench.workload import Workload
from syclprims._tools.tuner.tune import described
from syclprims.selector import candidates_for

CUSTOM = "sp.Kernel"
"""Stands for a kernel's name in the check of a custom one."""
INTERPRETER = "interpreter"
RANDOM, SEARCH = "random numbers", "searchsorted"
OTHERS = CUSTOM, INTERPRETER, RANDOM, SEARCH
"""What is checked beside the selector's kernels."""

_GUARD_ELEMENTS, _GUARD_BYTE = 64, 0x7B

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


class Trial:
    """One workload with its data on the device. It needs no kernel of dpnp's, only copies."""

    def __init__(self, queue: DpctlQueue, workload: Workload) -> None:
        self._queue, self._workload, self._host = queue, workload, workload.inputs()
        self._ours = workload.ours(workload.viewed([*map(queue.asarray, self._host)]))
        job = Planner(self.call()).job()
        self.kernels = list(candidates_for(job.work, queue.caps).able)
        self._outputs = job.outputs

    def call(self, **more: object) -> Call:
        operation, args, kwargs = self._ours
        return described(operation, *args, **kwargs, **more)

    def check(self, kernel: str) -> None:
        """Each output lies between guards, and starts out as they do."""
        inside, guards = slice(_GUARD_ELEMENTS, -_GUARD_ELEMENTS), []
        for view in self._outputs:
            nbytes = view.nbytes + 2 * _GUARD_ELEMENTS * view.dtype.itemsize
            guards.append(np.full(nbytes, _GUARD_BYTE, np.uint8).view(view.dtype))
        padded = [self._queue.asarray(before) for before in guards]
        outs = [
            x[inside].reshape(view.shape) for x, view in zip(padded, self._outputs, strict=True)
        ]
        run(self.call(out=outs if len(outs) > 1 else outs[0])._replace(kernel=kernel))
        workload, (values, *positions) = self._workload, [out.asnumpy() for out in outs]
        require_right(workload, values, expected(workload, self._host))
        for indices in positions:  # of top_k, which gives ties in order
            ranked = np.argsort(-self._host[0].astype(float), kind="stable")
            require_right(workload, indices, ranked[..., : indices.shape[-1]])
        for before, array in zip(guards, padded, strict=True):
            after = array.asnumpy()
            after[inside] = before[inside]
            if after.tobytes() != before.tobytes():
                raise ArithmeticError("it wrote outside its output")


def _check_custom(queue: DpctlQueue) -> None:
    host = np.arange(2 * 5 * _GROUP, dtype=np.int32)
    x, y = (queue.asarray(array) for array in (host, np.zeros_like(host)))
    sp.Kernel(_MIRROR)(x[::2], y[1::2], sp.Local(4 * _GROUP), 3, gws=host.size // 2, lws=_GROUP)
    want = np.zeros_like(host)
    want[1::2] = (host[::2] + 3).reshape(-1, _GROUP)[:, ::-1].ravel()
    require_all(y.asnumpy() == want, y.asnumpy(), want)


def _small_steps(x: Any, y: Any) -> None:
    for i in range(1, len(x)):
        x[i, 1:] += x[i, :-1] * 0.5 - x[i - 1, :0:-1]
        y[i] = (x[:i] * x[i]).max(axis=0).sum() > y[i - 1]


def _check_interpreter(queue: DpctlQueue) -> None:
    """It reaches memory through addresses in its table, and not through its arguments."""
    host: list[Any] = [
        (np.arange(5 * 301) % 7).astype(np.float32).reshape(5, -1),
        np.ones(5, np.int16),
    ]
    sp.fuse(_small_steps, strict=True)(*(arrays := [*map(queue.asarray, host)]))
    _small_steps(*host)
    for array, want in zip(arrays, host, strict=True):
        require_all(array.asnumpy() == want, array.asnumpy(), want)


def _check_fused(function: Callable[..., Any], shape: Shape, queue: DpctlQueue) -> None:
    """For the kernels that only `fuse` reaches. The values are whole, so no sum rounds."""
    host = np.random.default_rng(0).integers(-2, 3, shape).astype(np.float32)
    got, want = (
        sp.fuse(function, strict=True)(dpnp, queue.asarray(host)).asnumpy(),
        function(np, host),
    )
    if got.shape != want.shape:
        raise ArithmeticError(f"the result has shape {got.shape}, not {want.shape}")
    require_all(got == want, got, want)


def _check_random(queue: DpctlQueue) -> None:
    """The first of Philox's known answers has a key and a counter of 0."""
    anchor = queue.asarray(np.zeros(1, np.uint8))
    got = draw(anchor, "random integer", 0, 0, (1,), UINT64, 0, 2**64 - 1).asnumpy()
    require_all(got == (want := np.array([0x6627E8D5_E169C58D], UINT64)), got, want)


_FUSED: dict[str, tuple[str, Callable[..., Any], Shape]] = {
    "compact_general": ("a selection", lambda np, x: x[x > 0], (301, 517)),
    SEARCH: ("a search", lambda np, x: np.searchsorted(np.arange(-3, 2), x), (1003,)),
    "matvec_pair_cpu": ("products that share a matrix", lambda np, x: (x @ x[0]) @ x, (1030, 1031)),
}


def checks_on(queue: DpctlQueue, cases: Mapping[str, Workload]) -> Iterator[Check]:
    for title, workload in cases.items():
        trial = Trial(queue, workload)
        for kernel in trial.kernels:
            yield Check(title, kernel, functools.partial(trial.check, kernel))
    title = "local memory, a barrier and strided views"
    yield Check(title, CUSTOM, functools.partial(_check_custom, queue))
    yield Check("a loop of small steps", INTERPRETER, functools.partial(_check_interpreter, queue))
    yield Check("a known answer", RANDOM, functools.partial(_check_random, queue))
    for kernel, (title, function, shape) in _FUSED.items():
        if not (queue.caps.is_gpu and kernel.endswith("_cpu")):
            yield Check(title, kernel, functools.partial(_check_fused, function, shape, queue))
