"""Profilers and Ctrl-C can come between any two lines. No result may change, nor Ctrl-C vanish."""

import sys

import numpy as np
import pytest
from pyinstrument import Profiler
from support.processes import run_python
from support.systems import needs_linux
from support.views import QUEUE, put

import syclprims as sp

DISTINCT = 1009


def kept_results(count):
    """Keeps every result of a loop, and drops a temporary of the same size at each turn."""
    xs = [put([value, value], "i4") for value in range(DISTINCT)]
    return [sp.tile(sp.tile(xs[turn % DISTINCT], 2), 1) for turn in range(count)]


def count_overwritten(ys):
    QUEUE.wait()
    values = np.array([y.get_array().usm_data.copy_to_host()[:16] for y in ys]).view("i4")
    return np.count_nonzero(np.arange(len(ys)) % DISTINCT != values.T)


def test_results_kept_under_a_hook_that_reads_locals():
    draws = np.random.default_rng(0).random(1 << 16) < 0.3
    calls = 0

    def hook(frame, event, argument):
        nonlocal calls
        calls += 1
        return frame.f_locals if draws[calls % draws.size] else None

    sys.setprofile(hook)
    try:
        ys = kept_results(2000)
    finally:
        sys.setprofile(None)
    assert count_overwritten(ys) == 0


@pytest.mark.slow
@pytest.mark.once
def test_a_hundred_thousand_results_kept_under_a_sampling_profiler():
    with Profiler(interval=0.0005):
        ys = kept_results(100_000)
    assert count_overwritten(ys) == 0


INTERRUPTS = """
import random, signal, syclprims as sp, dpnp

x, seven = dpnp.ones(({rows}, 32), dtype="f4"), dpnp.full(1, 7, dtype="f4")
picks = dpnp.arange({rows})
calls = [
    lambda: sp.sum(x, axis=1),
    lambda: sp.gather(sp.sum(x, axis=1), picks),
    lambda: sp.tile(sp.sum(x), {rows}),
]
for call in calls:
    call()
signal.signal(signal.SIGALRM, signal.default_int_handler)
random.seed(0)
wrong = lost = 0
for _ in range({interrupts}):
    call = random.choice(calls)
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-3))
        while signal.getitimer(signal.ITIMER_REAL)[0]:
            call()
        for _ in range(1000):  # the signal may still be on its way
            call()
        lost += 1
    except KeyboardInterrupt:
        pass
    tiles = [sp.tile(seven, {rows}) for _ in range(2)]
    x.sycl_queue.wait()
    wrong += any((tile.asnumpy() != 7).any() for tile in tiles)
print(wrong, "wrong,", lost, "lost")
"""


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "interrupts"), [(300_000, 300), (2_000, 2_000)])
@needs_linux("timer that sends a signal")
def test_interrupts_at_random_moments(rows, interrupts):
    assert run_python(INTERRUPTS.format(rows=rows, interrupts=interrupts)) == "0 wrong, 0 lost"
