"""Nothing hangs, and time and memory grow no faster than the job."""

import operator
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import dpnp
import numpy as np
import pytest
from support.fusing import floats
from support.processes import run_python
from support.systems import needs_linux
from support.views import QUEUE

import syclprims as sp
from syclprims._dispatch.plan_cache import plans
from syclprims._tracing.runs import Run

pytestmark = pytest.mark.always


@pytest.mark.slow
@pytest.mark.skipif(not QUEUE.sycl_device.is_cpu, reason="dpnp's LAPACK refuses the double")
def test_lapack_beside_our_results():
    code = """
        import syclprims as sp, dpnp, numpy as np
        from dpnp.linalg import cholesky, eigh, inv, qr, svd
        x = dpnp.asarray(np.random.default_rng(0).random((400, 400)))
        x = x @ x.T + dpnp.eye(400)
        for make in (lambda: sp.tile(x, 1), sp.fuse(lambda: x * 1)):
            for factor in (svd, svd, svd, qr, cholesky, eigh):
                a = make()
                factor(x)
                products = [a @ a for _ in range(10)]
                inverse = inv(x)
        print(bool(abs(inverse @ a - dpnp.eye(400)).max() < 1e-8))
    """
    assert run_python(code) == "True"


def test_dpnp_keeps_our_results_alive_without_python():
    memory = sp.fuse(lambda x: x * 2)(dpnp.asarray(floats(9))).get_array().usm_data
    assert memory.reference_obj is None


@pytest.mark.parametrize("first", ["x + 1", "sp.fuse(abs)(x)"])
@needs_linux("fork")
def test_a_fused_call_in_a_forked_child(first):
    code = f"""
        import os, signal, warnings, syclprims as sp, dpnp
        warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
        x = dpnp.asarray([1, 2])
        {first}
        if not os.fork():
            signal.alarm(30)
            for call in (sp.fuse(abs), sp.fuse(dpnp.sort_complex), sp.sum):
                try:
                    call(x)
                except sp.DeviceError as error:
                    print("spawn" in str(error), flush=True)
            os._exit(0)
        print(os.wait()[1])
    """
    assert run_python(code).split() == ["True"] * 3 + ["0"]


@pytest.mark.slow
@pytest.mark.parametrize("imports", ["syclprims as sp, dpnp", "dpnp, syclprims as sp"])
@pytest.mark.parametrize("call", ["work", "sp.fuse(work)"])
def test_threads_whose_first_calls_come_together(imports, call):
    code = f"""
        import threading, {imports}
        from concurrent.futures import ThreadPoolExecutor
        together = threading.Barrier(6)

        def work():
            return int(sp.sum(dpnp.sort(dpnp.ones(4, dtype="i4") + 1, kind="radixsort").cumsum()))

        def start(_):
            together.wait()
            return {call}()

        print(*ThreadPoolExecutor(6).map(start, range(6)))
    """
    assert run_python(code).split() == ["20"] * 6


@pytest.mark.parametrize("use", [operator.iadd, lambda total, x: dpnp.asarray(x)])
@pytest.mark.parametrize("make", [dpnp.copy, sp.fuse(dpnp.copy)])
def test_what_other_threads_made_counts_towards_a_cut(make, use):
    x, held = dpnp.asarray(floats(2 << 20)), []

    @sp.fuse
    def program(total, pool):
        for _ in range(40):
            array = pool.submit(make, x).result()
            held.append(array.get_array().usm_data)
            use(total, array)
            held[:] = [memory for memory in held if sys.getrefcount(memory) > 3]
            assert len(held) <= 24

    with ThreadPoolExecutor(1) as pool:
        program(dpnp.zeros_like(x), pool)


def test_arrays_that_are_only_looked_at_are_let_go():
    @sp.fuse
    def program(x):
        memory = x.get_array().usm_data
        before = sys.getrefcount(memory)
        dpnp.asarray(x)
        x.sycl_queue.wait()
        return sys.getrefcount(memory) - before

    assert program(dpnp.asarray(floats(9))) == 0


def test_many_deferred_arrays_do_not_make_a_batch_of_each_call():
    @sp.fuse
    def program():
        return [dpnp.zeros(40_000, dtype="f4") for _ in range(600)]

    with mock.patch.object(Run, "finish", autospec=True, side_effect=Run.finish) as finish:
        assert not dpnp.stack(program()[::50]).any()
    assert finish.call_count <= 6


@pytest.mark.parametrize("join", [dpnp.stack, lambda arrays: dpnp.stack(arrays, axis=1).T])
def test_joining_many_arrays_takes_linear_work(join):
    def python_calls(count):
        calls, arrays = [], [*map(dpnp.asarray, values := floats(count, 6))]
        plans.clear()
        sys.setprofile(lambda frame, event, _: calls.append(None))
        try:
            joined = sp.fuse(join, strict=True)(arrays)
        finally:
            sys.setprofile(None)
        np.testing.assert_array_equal(joined.asnumpy(), values)
        return len(calls)

    python_calls(200)
    assert python_calls(800) < 4.4 * python_calls(200)
