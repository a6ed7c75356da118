"""The memo is bounded and holds nothing of the program's, and a replay may be disturbed."""

import contextlib
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import dpnp
import numpy as np
import pytest
from support.disturbances import at_every_signal_point, failing, interrupt, only_call
from support.fusing import floats, noting
from support.replays import counting, replays_among

import syclprims as sp
from syclprims._dispatch.plan_cache import plans
from syclprims._dpnp.replay import memo
from syclprims._runtime.sycl import launches
from syclprims._tracing import captures, recorder, tape
from syclprims._tracing.state import thread, watching

pytestmark = pytest.mark.replays


@pytest.mark.always
@pytest.mark.usefixtures("either_path")
def test_nothing_of_the_programs_is_kept_alive():
    scope = {"table": sp.tile(dpnp.ones(3, dtype="f4"), 3)}
    scope["clear"] = sp.Kernel("kernel void clear(global float *x) { x[0] = 0; }")
    body = "return clear(x, gws=1) or x * table + self.bias"
    exec(f"class Model:\n def __call__(self, x): {body}", scope)
    model, x = scope["Model"](), sp.tile(dpnp.ones(3, dtype="f4"), 3)
    model.bias, results = sp.tile(x, 1), []
    fused = sp.fuse(model)
    assert replays_among(3, lambda: results.append(fused(x)))[-1]
    held = [each.get_array().usm_data for each in (x, model.bias, scope["table"], *results)]
    held = [*map(weakref.ref, (*held, model, type(model)))]
    x.sycl_queue.wait()
    sp.memory_stats()
    scope = model = x = results = fused = None
    gc.collect()
    assert [each() is None for each in held] == [True] * len(held)


def shifted(x, count):
    for k in range(count):
        x[k % 97] += k


def test_the_limit_of_memory_is_as_stated():
    assert plans._capacity * memo.BYTES_OF_A_WEIGHT == 256 << 20
    fused, x = sp.fuse(shifted), dpnp.zeros(97, dtype="i4")
    plans.clear()
    assert replays_among(3, lambda: fused(x, 9000))[-1]
    assert plans._weight * memo.BYTES_OF_A_WEIGHT > 9000 * 56
    with mock.patch.object(captures, "MOST_BYTES", 100_000):
        assert not any(replays_among(3, lambda: fused(x, 9001)))
        assert "MB to keep" in sp.explain(fused, x, 9001).why_not_replayed


def test_a_function_that_reaches_too_much_is_recorded():
    first, x = sp.fuse(lambda x, items: x * items[0]), dpnp.ones(4, dtype="f4")
    assert "far more" in sp.explain(first, x, [1] * 5000).why_not_replayed
    assert "over 16384" in sp.explain(first, x, [1] * 10**6).why_not_replayed


@pytest.mark.usefixtures("compiled")
def test_the_batches_of_a_replay_share_their_temporaries():
    @sp.fuse
    def run(x):
        for _ in range(400):
            x = x[::-1] * x.max() + 0.25
        return x

    x = dpnp.zeros(1 << 14, dtype="f4")
    assert replays_among(3, lambda: run(x))[-1]
    with noting("allocate") as sizes:
        run(x)
    assert x.nbytes < sum(sizes) < 8 * x.nbytes


def rounds(u, v):
    """After each statement, `u - v` is 0 or 1 throughout."""
    for _ in range(3):
        u += 1
        v[::-1] += 1
        u[...] = u.max()


def statements_done(u, v):
    u, v = set(u.tolist()), set(v.tolist())
    assert len(u) == len(v) == 1
    assert min(u) - min(v) in (0, 1)
    return min(u) + min(v)


@pytest.fixture
def in_batches():
    with mock.patch.object(recorder, "ROOM", 4), mock.patch.object(tape, "ROOM", 4):
        yield
    plans.clear()


def zeros():
    return dpnp.zeros(12, dtype="f4"), dpnp.zeros(12, dtype="f4")


@pytest.mark.always
@pytest.mark.usefixtures("either_path", "in_batches")
def test_an_interrupt_at_every_point_of_a_replay():
    fused, seen = sp.fuse(rounds), set()
    assert replays_among(3, lambda: fused(*zeros()))[-1]
    for disturbance in at_every_signal_point(interrupt):
        arrays = zeros()
        with contextlib.suppress(KeyboardInterrupt), disturbance:
            fused(*arrays)
        seen.add(statements_done(*arrays))
    assert {0, 6} < seen
    assert replays_among(1, lambda: fused(*zeros())) == [True]


@pytest.mark.usefixtures("in_batches")
def test_an_interrupt_at_every_point_of_the_recording_that_is_kept():
    for disturbance in at_every_signal_point(interrupt):
        fused = sp.fuse(eval("lambda u, t: u * t + 1"))
        u = dpnp.ones(4, dtype="f4")
        fused(u, 2.0)
        with contextlib.suppress(KeyboardInterrupt), disturbance:
            fused(u, 2.0)
        assert thread.recorder is None
        assert [float(fused(u, 2.0)[0]) for _ in range(3)] == [3] * 3
    assert not watching


@pytest.mark.usefixtures("either_path", "in_batches")
def test_a_handler_sees_whole_statements_at_every_point_of_a_replay():
    fused = sp.fuse(rounds)
    assert replays_among(3, lambda: fused(*zeros()))[-1]
    arrays = []
    for disturbance in at_every_signal_point(lambda: statements_done(*arrays)):
        arrays[:] = zeros()
        with disturbance:
            fused(*arrays)
        assert statements_done(*arrays) == 6


def test_what_a_handler_did_during_a_recording_is_not_replayed():
    def bump():
        x.fill(5)

    x = dpnp.zeros(4, dtype="f4")
    for number, disturbance in enumerate(at_every_signal_point(bump)):
        fused = sp.fuse(eval("lambda x: x * 2 + 1"))
        for turn in range(4):
            x.fill(0)
            with disturbance if turn == number % 2 else contextlib.nullcontext():
                result = fused(x)
            assert turn < 2 or (x.tolist(), result.tolist()) == ([0] * 4, [1] * 4)


@pytest.mark.always
@pytest.mark.usefixtures("either_path")
def test_threads_share_a_replay():
    weights = dpnp.asarray(np.round(floats(64)))

    @sp.fuse
    def step(u, rate):
        u += rate * weights
        return u.sum() - (u * weights).max()

    def run(rate, step=step):
        u = dpnp.zeros(64, dtype="f4")
        return [float(step(u, rate + k % 3)) for k in range(60)]

    rates = [0.5, 1.0, 2.0, 4.0]
    with counting() as replays, ThreadPoolExecutor(4) as pool:
        assert [*pool.map(run, rates)] == [run(rate, step.__wrapped__) for rate in rates]
    assert replays.call_count > 100


def test_what_another_thread_has_recorded_comes_first():
    double, x = sp.fuse(lambda x: x * 2), dpnp.ones(4, dtype="f4")
    assert replays_among(3, lambda: double(x))[-1]

    @sp.fuse
    def writes(pool):
        x[...] = 3
        return pool.submit(double, x).result()

    with ThreadPoolExecutor(1) as pool:
        assert writes(pool).tolist() == [6] * 4


@pytest.mark.usefixtures("compiled")
def test_a_replay_that_finds_no_memory_has_done_nothing():
    fused = sp.fuse(rounds)
    assert replays_among(3, lambda: fused(*zeros()))[-1]
    arrays = zeros()
    with failing("allocate", MemoryError, only_call(0)):
        assert replays_among(1, lambda: fused(*arrays)) == [False]
    assert statements_done(*arrays) == 6


@pytest.mark.usefixtures("compiled")
def test_a_refused_launch_raises_and_later_work_waits_for_those_before_it():
    fused, submit, events = sp.fuse(rounds), launches.submit_unannounced, []
    assert replays_among(3, lambda: fused(*zeros()))[-1]
    arrays, order = zeros(), mock.Mock(get_submitted_events=list)

    def refusing(*call):
        if events:
            raise launches.dpctl.SyclKernelSubmitError
        return events.append(submit(*call)) or events[0]

    arrays[0].sycl_queue.wait()
    with (
        mock.patch.multiple(launches, submit_unannounced=refusing, events_of=lambda _: order),
        pytest.raises(sp.DeviceError),
    ):
        fused(*arrays)
    events[0].wait()
    order.add_to_submitted_events.assert_called_once_with(events[0])
