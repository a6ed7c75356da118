"""The memory pool's bounds: its budget, its eviction, and what it reports."""

import contextlib
import gc
import weakref
from dataclasses import replace

import dpctl
import dpnp
import pytest
from support.disturbances import at_every_signal_point, interrupt
from support.views import QUEUE
from support.waiting import eventually

import syclprims as sp
from syclprims._runtime.sycl import launches, memory, queues
from syclprims._runtime.sycl.backend import queue_for
from syclprims._runtime.sycl.pool import size_class

MB = 1 << 20
BUDGET = 8 * MB


def new_queue():
    return dpctl.SyclQueue(QUEUE.sycl_context, QUEUE.sycl_device)


@pytest.fixture
def seed():
    """One byte, on a queue that has an empty pool."""
    gc.collect()
    sp.empty_cache()
    return dpnp.full(1, 7, dtype="u1", sycl_queue=new_queue())


@pytest.fixture
def small_budget(seed, monkeypatch):
    state = queue_for(seed.sycl_queue)
    state.target = replace(state.target, pool_bytes=BUDGET)
    monkeypatch.setattr("syclprims._runtime.sycl.queues._sweep_pools", lambda: None)
    return state


def stats(seed):
    seed.sycl_queue.wait()
    return sp.memory_stats(seed.sycl_queue)


def test_a_size_class_wastes_at_most_an_eighth():
    for nbytes in [*range(5000), *(3**power for power in range(30))]:
        rounded = size_class(nbytes)
        assert nbytes <= rounded <= nbytes + max(64, nbytes // 8)
        assert size_class(rounded) == rounded


def test_stats_follow_a_result(seed, small_budget):
    assert stats(seed) == sp.MemoryStats(used_bytes=0, cached_bytes=0)
    result = sp.tile(seed, MB)
    assert stats(seed) == sp.MemoryStats(used_bytes=MB, cached_bytes=0)
    sp.empty_cache()
    assert (result.asnumpy() == 7).all()
    del result
    assert stats(seed) == sp.MemoryStats(used_bytes=0, cached_bytes=MB)
    sp.empty_cache()
    assert stats(seed) == sp.MemoryStats(used_bytes=0, cached_bytes=0)


def test_stats_count_a_result_whatever_call_was_interrupted_before(seed, small_budget):
    for interrupted in at_every_signal_point(interrupt):
        sp.empty_cache()
        with contextlib.suppress(KeyboardInterrupt), interrupted:
            sp.tile(seed, 1024)
        result = sp.tile(seed, 1024)
        assert stats(seed).used_bytes >= result.nbytes
        del result


def test_a_queue_that_is_used_just_as_it_is_forgotten_keeps_its_pool(seed, monkeypatch):
    monkeypatch.setattr(queues, "_sweep_pools", lambda: None)
    result = sp.tile(seed, MB)
    queues._forget(seed.sycl_queue)
    assert stats(seed).used_bytes == result.nbytes


def test_stats_take_only_a_queue(seed):
    with pytest.raises(TypeError, match=r"must be a dpctl\.SyclQueue"):
        sp.memory_stats(seed)


def test_a_size_of_the_same_class_takes_the_idle_block(seed, small_budget):
    sp.tile(seed, MB - 1000)
    assert stats(seed).cached_bytes == MB
    result = sp.tile(seed, MB - 2000)
    assert stats(seed) == sp.MemoryStats(used_bytes=MB, cached_bytes=0)
    assert result.shape == (MB - 2000,)


def test_idle_blocks_are_evicted_to_make_room(seed, small_budget):
    for nbytes in range(MB, 6 * MB, MB // 4):
        sp.tile(seed, nbytes)
        assert size_class(nbytes) <= stats(seed).cached_bytes <= BUDGET


def test_results_kept_past_the_budget_are_counted_and_then_freed(seed, small_budget):
    kept = [sp.tile(seed, MB) for _ in range(20)]
    assert stats(seed).used_bytes == 20 * MB
    assert all((result.asnumpy() == 7).all() for result in kept)
    kept.clear()
    assert stats(seed).used_bytes == 0
    assert 0 < stats(seed).cached_bytes <= BUDGET


def test_a_result_larger_than_the_budget_is_not_cached(seed, small_budget):
    result = sp.tile(seed, BUDGET + 1)
    assert stats(seed).used_bytes == BUDGET + 1
    del result
    assert stats(seed) == sp.MemoryStats(used_bytes=0, cached_bytes=0)


def test_a_loop_waits_rather_than_allocate_far_ahead(seed, small_budget, monkeypatch):
    monkeypatch.setattr(launches, "_release_finished", lambda _: None)  # the device seems to lag
    for _ in range(40):
        sp.tile(seed, 3 * MB)
        assert small_budget.pool.used_bytes <= BUDGET


def test_a_failed_allocation_frees_idle_blocks_and_tries_again(seed, small_budget, monkeypatch):
    sp.tile(seed, MB)
    assert stats(seed).cached_bytes == MB
    new_block = memory.new_block

    def full_while_cached(*args):
        if small_budget.pool.cached_bytes:
            raise MemoryError
        return new_block(*args)

    monkeypatch.setattr(memory, "new_block", full_while_cached)
    assert (sp.tile(seed, 2 * MB).asnumpy() == 7).all()


def test_an_idle_program_empties_its_pool(seed):
    sp.tile(seed, MB)
    assert eventually(lambda: stats(seed) == sp.MemoryStats(used_bytes=0, cached_bytes=0))


def test_a_dropped_queue_is_forgotten():
    x = dpnp.ones(8, dtype="f4", sycl_queue=new_queue())
    sp.gather(x, [1, 2])
    state = weakref.ref(queue_for(x.sycl_queue))
    del x
    assert eventually(lambda: state() is None)


def test_the_peak_is_the_most_that_was_in_use_at_once_and_outlasts_an_idle_queue():
    queue = dpctl.SyclQueue()
    x = dpnp.ones(1 << 18, dtype="f4", sycl_queue=queue)

    def peak_after(*megabytes):
        held = [sp.tile(x, each) for each in megabytes]
        queue.wait()
        del held
        return sp.memory_stats(queue).peak_bytes / 2**20

    assert [peak_after(), peak_after(4), peak_after(2), peak_after(1)] == [0, 4, 4, 4]
    assert [peak_after(2, 1), peak_after(4, 1), peak_after(1, 2, 4)] == [4, 5, 7]  # all reused
    sp.empty_cache()
    assert eventually(lambda: queue not in queues.active)
    assert peak_after(1) == 7
