"""After a failed build or allocation, only the array that can't be made has no value."""

import contextlib
import gc
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import dpnp
import numpy as np
import pytest
from dpctl.memory import USMAllocationError
from support.disturbances import at_signal_point, failing
from support.fusing import floats, noting

import syclprims as sp
from syclprims._dispatch.plan_cache import plans
from syclprims._tracing.state import open_tapes

pytestmark = [pytest.mark.always, pytest.mark.usefixtures("either_path")]
START = floats(50)


@pytest.fixture
def s():
    plans.clear()
    big = dpnp.ones(5_000_000, dtype="f4")
    return SimpleNamespace(u=dpnp.asarray(START), v=dpnp.asarray(START), big=big)


def assert_holds(array, wanted):
    np.testing.assert_allclose(array.asnumpy(), wanted, 1e-6, 1e-6)


def test_a_result_that_no_memory_holds(s):
    @sp.fuse
    def step():
        s.u = s.u + 1
        s.huge = s.big[:, None] * s.big
        s.v += 2
        s.later = s.u * 3

    with pytest.raises(MemoryError, match="cannot allocate"):
        step()
    assert_holds(s.u, START + 1), assert_holds(s.v, START + 2), assert_holds(s.later, START * 3 + 3)
    assert s.huge.shape == (5_000_000,) * 2
    for _ in range(2):  # the second time it has been given up, so that `big` could be written
        with pytest.raises(MemoryError, match="cannot allocate 100000000000000 bytes"):
            s.huge[0, 0].item()
        s.big *= 2
    assert float(s.big[0]) == 4


def test_a_function_may_catch_it_and_go_on(s):
    @sp.fuse
    def step():
        s.u = s.u + 1
        huge = s.big[:, None] * s.big
        s.big += 1
        with pytest.raises(USMAllocationError):  # as plain dpnp raises
            dpnp.sort(huge, kind="radixsort")
        return dpnp.sort(s.u, kind="radixsort") * s.big[0]

    assert_holds(step(), np.sort(START + 1) * 2)


def test_what_needs_a_lost_array_is_lost_or_not_written(s):
    @sp.fuse
    def step():
        s.u *= 2
        column = sp.top_k(s.big[:, None] * s.big, 1)[0][:50, 0]  # its input has to be in memory
        s.joined = dpnp.concatenate([s.u, column])
        s.v += column
        s.after = s.v + 1

    with pytest.raises(MemoryError):
        step()
    assert_holds(s.u, START * 2), assert_holds(s.v, START)
    for lost in (s.joined, s.after):
        with pytest.raises(MemoryError, match="has no value"):
            lost.asnumpy()


def test_a_batch_that_fits_only_a_piece_at_a_time(s):
    arrays = [s.u, s.v]
    del s.u, s.v
    with noting("submit") as kernels:

        def is_full(nbytes, *kind):
            taken.append(nbytes)
            return len(taken) == 2 and not kernels

        taken = []
        with failing("allocate", MemoryError, is_full):
            results = sp.fuse(lambda: [arrays.pop() + 1 for _ in range(2)])()
    assert_holds(dpnp.stack(results), [START + 1] * 2)


@pytest.mark.parametrize(
    ("method", "error"),
    [("build", sp.BuildError), ("allocate", MemoryError), ("submit", sp.DeviceError)],
)
def test_the_state_is_there_once_the_cause_has_gone(s, method, error):
    @sp.fuse
    def step():
        s.v += 2
        s.u = s.u + s.v

    with failing(method, error):
        with pytest.raises(error, match="planted"):
            step()
        with pytest.raises(error, match="planted"):
            s.u.asnumpy()
    step()
    assert_holds(s.u, 3 * START + 6), assert_holds(s.v, START + 4)


def test_one_kernel_that_never_builds(s):
    @sp.fuse
    def step():
        s.u = s.u + 1
        s.bad = dpnp.tanh(s.u)
        s.v -= 1

    with failing("build", sp.BuildError, lambda program, *_: "tanh(" in program.source):
        with pytest.raises(sp.BuildError):
            step()
        assert_holds(s.u, START + 1), assert_holds(s.v, START - 1)
        s.u.sycl_queue.wait()
    with pytest.raises(RuntimeError, match=r"has no value.*planted"):
        s.bad + 1


def test_a_failure_in_another_threads_hands_is_raised_by_the_call_too(s):
    @sp.fuse
    def step():
        s.v += 1
        with ThreadPoolExecutor(1) as pool, failing("build", sp.BuildError):
            assert pool.submit(s.v.asnumpy).exception()

    with pytest.raises(sp.BuildError):
        step()
    assert_holds(s.v, START + 1)


@pytest.mark.slow
def test_another_thread_waits_at_any_point_of_a_call_that_runs_out_of_memory(s):
    @sp.fuse
    def step():
        s.u = s.u + 1
        s.w += 1
        s.v = s.v * 2
        s.huge = s.big[:, None] * s.big

    def disturbed(point):
        s.u, s.v, s.w = (dpnp.asarray(START) for _ in range(3))
        with pytest.raises(MemoryError), at_signal_point(point, wait) as counter:
            step()
        assert_holds(s.u, START + 1), assert_holds(s.w, START + 1), assert_holds(s.v, START * 2)
        del s.huge
        return next(counter)

    def wait():
        error = pool.submit(s.big.sycl_queue.wait).exception(60)
        assert isinstance(error, MemoryError | None)

    with ThreadPoolExecutor(1) as pool:
        disturbed(-1)
        for point in range(0, disturbed(-1), 3):
            disturbed(point)


@pytest.mark.parametrize("error", [MemoryError, KeyError])
def test_a_call_that_failed_keeps_nothing_alive(s, error):
    @sp.fuse
    def step():
        huge = s.big[:, None] * s.big
        if error is KeyError:
            raise KeyError
        return huge

    s.u.sycl_queue.wait()
    gc.disable()
    try:
        with contextlib.suppress(error):
            step()
        assert not open_tapes
    finally:
        gc.enable()
