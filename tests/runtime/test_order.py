"""Order with dpnp and lifetimes. Faults here show only behind a slow kernel and a host task."""

import functools
import gc
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from unittest import mock

import dpctl
import dpnp
import numpy as np
import pytest
from dpctl.utils import SequentialOrderManager
from support.views import QUEUE, assert_same, put

import syclprims as sp
from syclprims._runtime.sycl import launches
from syclprims._runtime.sycl.backend import queue_for
from syclprims._runtime.sycl.blocks import Block
from syclprims._runtime.sycl.launches import MAX_IN_FLIGHT
from syclprims._runtime.sycl.private import events_of

SIZE = 1 << 18
VALUES = np.arange(SIZE, dtype="i4")
SPIN = """
kernel void spin(global uint *state) {
    uint value = *state;
    for (int step = 0; step < 30000000; step++) value = value * value + step;
    *state = value;
}"""
GATE = """
kernel void gate(volatile global int *is_open) {
    for (long step = 0; step < 20000000000 && !*is_open; step++);
}"""


def host_task_after(kernel, array):
    """It holds back all that is queued next."""
    kernel(array, gws=1)
    order = SequentialOrderManager[QUEUE]
    task = QUEUE._submit_keep_args_alive((array,), order.submitted_events)
    order.add_event_pair(task, task)
    return task


@pytest.fixture(scope="module")
def stall():
    return functools.partial(host_task_after, sp.Kernel(SPIN), put([1], "u4"))


@pytest.fixture
def gate(monkeypatch):
    """A stall that lasts to the end of the test, unless the test waits for it."""
    if not QUEUE.sycl_device.is_cpu:
        pytest.skip("the double finishes each command at once")
    monkeypatch.setattr(Block, "lend", Block.lend.__wrapped__)  # filling it with garbage waits
    is_open = dpnp.zeros(1, dtype="i4", usm_type="shared", sycl_queue=QUEUE)
    on_host = np.frombuffer(is_open.data, "i4")

    def close():
        QUEUE.wait()
        return host_task_after(sp.Kernel(GATE), is_open)

    yield close
    on_host[0] = 1
    QUEUE.wait()


def twice(scenario):
    """The first time builds kernels, which gives the stall time to end."""
    for _ in range(2):
        scenario()


def test_calls_do_not_wait(gate):
    x, indices = put(VALUES), put([3, 1], "i8")

    def calls():
        return (
            sp.tile(x, 2),
            sp.sum(x),
            sp.gather(x, indices, mode="clip"),
            sp.gather(x, [1], mode="fill"),
        )

    calls()
    task = gate()
    calls()
    assert task.execution_status != dpctl.event_status_type.complete


def test_events_of_is_what_the_order_manager_holds(gate):
    order = SequentialOrderManager[QUEUE]
    events, task = events_of(order), gate()
    pending = QUEUE._submit_keep_args_alive((), [task])
    events.add_to_submitted_events(pending)
    assert len(events.get_submitted_events()) == len(order.submitted_events) >= 3


def test_a_wait_on_a_cpu_takes_our_launches_in_order(monkeypatch):
    """The waiting thread works only on the launch that it waits for."""
    x = put(VALUES)
    monkeypatch.setattr(launches, "_release_finished", lambda in_flight: None)
    monkeypatch.setattr(Block, "lend", Block.lend.__wrapped__)
    QUEUE.wait()
    total = sp.sum(sp.tile(x, 2))
    queued = list(queue_for(QUEUE).in_flight)
    with mock.patch.object(launches, "_wait_for", wraps=launches._wait_for) as wait_for:
        QUEUE.wait()
    waited = [call.args[0] for call in wait_for.call_args_list]
    assert len(queued) > 1
    assert waited == (queued if QUEUE.sycl_device.is_cpu else queued[::-1])
    assert total == 2 * VALUES.sum()


def test_we_read_what_dpnp_wrote(stall):
    @twice
    def _():
        stall()
        x = dpnp.full(SIZE, 7, dtype="i4")
        total, tiled = sp.sum(x), sp.tile(x, 2)
        del x
        assert_same(total, np.int64(7 * SIZE))
        assert_same(tiled, np.full(2 * SIZE, 7, "i4"))


def test_dpnp_reads_what_we_wrote(stall):
    @twice
    def _():
        x = put(VALUES)
        stall()
        assert_same(dpnp.copy(sp.tile(x[::-1], 1)), VALUES[::-1])


def test_dpnp_does_not_overwrite_what_we_have_yet_to_read(stall):
    @twice
    def _():
        x = put(VALUES)
        stall()
        result = sp.tile(x, 1)
        x.fill(7)
        assert_same(result, VALUES)


def test_we_do_not_overwrite_what_dpnp_has_yet_to_read(stall):
    @twice
    def _():
        x, zero = put(VALUES), put(0, "i4")
        stall()
        copy = dpnp.copy(x)
        sp.broadcast(zero, SIZE, out=x)
        assert_same(copy, VALUES)


def test_raise_checks_the_indices_that_dpnp_is_still_writing(stall):
    @twice
    def _():
        x, indices = put(VALUES), put([0, 0], "i4")
        stall()
        indices.fill(SIZE)
        with pytest.raises(IndexError, match=f"index {SIZE} "):
            sp.gather(x, indices)


def test_dropped_inputs_temporaries_and_outputs_outlive_their_kernels(stall):
    @twice
    def _():
        x, indices = put(VALUES), put(VALUES[::-1])
        stall()
        result = sp.sum(sp.tile(sp.gather(x, indices, mode="clip"), 2))
        sp.tile(x, 2)
        del x, indices
        gc.collect()
        reused = [
            dpctl.memory.MemoryUSMDevice(k * VALUES.nbytes, queue=QUEUE) for k in (1, 1, 2, 2)
        ]
        for memory in reused:
            memory.memset(0x55)
        assert_same(result, 2 * VALUES.sum())
        assert all((memory.copy_to_host() == 0x55).all() for memory in reused)


def test_work_in_flight_is_bounded(stall):
    x, state = put(VALUES[:64]), queue_for(QUEUE)
    sp.tile(x, 1)
    stall()
    for _ in range(10 * MAX_IN_FLIGHT):
        x = sp.tile(x, 1)
        assert len(state.in_flight) <= MAX_IN_FLIGHT
        assert SequentialOrderManager[QUEUE].num_submitted_events <= 2 * MAX_IN_FLIGHT
    assert_same(x, VALUES[:64])


def test_threads_share_plans_but_not_results_or_faults():
    workers, shared = 4, put(VALUES[:1000])
    start = Barrier(workers)

    def work(worker):
        start.wait()
        for step in range(100):
            index = 100 * worker + step
            rows = sp.gather(shared, [index] * 3)
            if worker % 2:
                with pytest.raises(IndexError, match=f"index {1000 + index} "):
                    sp.gather(shared, [1000 + index] * 3)
            assert sp.sum(sp.tile(rows, 1 + step % 7)).asnumpy() == 3 * index * (1 + step % 7)

    with ThreadPoolExecutor(workers) as pool:
        list(pool.map(work, range(workers)))
