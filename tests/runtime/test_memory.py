"""What a call allocates, and when it gives it back."""

import sys

import numpy as np
import psutil
import pytest
from support.processes import run_python
from support.views import QUEUE, View, put
from support.waiting import eventually

import syclprims as sp
from syclprims._runtime.sycl.backend import DpctlQueue


def resident_bytes():
    return psutil.Process().memory_info().rss


def test_an_idle_program_lets_go_of_its_inputs():
    x = put(np.arange(8), "f4")
    memory = x.get_array().usm_data
    references = sys.getrefcount(memory)
    sp.tile(x, 2)
    assert eventually(lambda: sys.getrefcount(memory) == references)


@pytest.mark.skipif(not QUEUE.sycl_device.is_cpu, reason="only a CPU's memory is the process's")
def test_an_idle_program_gives_a_dropped_output_back_to_the_system():
    size = 256 << 20
    result = sp.tile(put(np.ones(1024, "u1")), size // 1024)
    QUEUE.wait()
    peak = resident_bytes()
    del result
    assert eventually(lambda: resident_bytes() < peak - size * 3 // 4)


@pytest.mark.parametrize("view", [View(), View(order=(1, 0), steps=(-1, 2), offset=1)])
def test_no_input_is_copied_first(monkeypatch, view):
    x = put(np.zeros((1024, 1024), "f4"), view=view)
    indices = put(np.zeros((1024, 1024), "i4"), view=view)
    calls = [
        lambda: sp.gather(x, indices[0], 1),
        lambda: sp.gather(x, indices, None),
        lambda: sp.gather_elements(x, indices),
        lambda: sp.gather_nd(x, indices[:, :2]),
        lambda: sp.gather_reduce(x, indices[:, :2], weights=x[:, :2]),
        lambda: sp.tile(x, 2),
        lambda: sp.permute(x),
        lambda: sp.sum(x, 0),
        lambda: sp.sum(x),
    ]
    sizes, allocate = [], DpctlQueue.allocate

    def recording(queue, nbytes, *rest):
        sizes.append(nbytes)
        return allocate(queue, nbytes, *rest)

    monkeypatch.setattr(DpctlQueue, "allocate", recording)
    for call in calls:
        sizes.clear()
        output = call().nbytes
        assert output <= sum(sizes) <= output + 10**6


@pytest.mark.slow
def test_a_hundred_thousand_calls_do_not_grow_the_process():
    growth = run_python("""
        import psutil, syclprims as sp, dpnp
        x, indices = dpnp.asarray([[1.0] * 8] * 8, dtype="f4"), dpnp.asarray([3, 1])

        def resident_after(calls):
            for step in range(calls // 4):
                sp.gather(x, indices, mode="clip" if step % 8 else "raise")
                sp.tile(x, 2), sp.broadcast(x, (2, 8, 8)), sp.sum(x, 1)
            x.sycl_queue.wait()
            return psutil.Process().memory_info().rss

        before = resident_after(4_000)
        print(resident_after(100_000) - before)
    """)
    assert int(growth) < 2 << 20
