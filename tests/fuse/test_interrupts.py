"""A Ctrl-C loses no state, and a signal's handler sees the values, wherever they land."""

import contextlib
from types import SimpleNamespace

import dpnp
import numpy as np
import pytest
from support.disturbances import at_signal_point, failing, interrupt, only_call
from support.effort import EFFORT
from support.fusing import floats
from support.processes import run_python

import syclprims as sp
from syclprims._dispatch.call import forget_plans
from syclprims._tracing.state import _lock, open_tapes, thread

START = np.round(floats(12) * 64) / 64  # so that adding ones is exact


@sp.fuse
def step(s):
    s.u = s.u + 1
    s.v += 1
    s.w[::2] = s.w[::-2] + float(s.u.max() > -9)


def state():
    return SimpleNamespace(**{name: dpnp.asarray(START) for name in "uvw"})


def steps_taken(s):
    """Each array must be as it was, or one whole step on. They are written in this order."""
    stepped = {"u": START + 1, "v": START + 1, "w": START.copy()}
    stepped["w"][::2] = START[::-2] + 1
    values = {name: getattr(s, name).asnumpy() for name in stepped}
    taken = [np.array_equal(values[name], stepped[name]) for name in stepped]
    assert all(map(np.array_equal, [*values.values()][sum(taken) :], [START] * 3))
    assert taken == sorted(taken, reverse=True)
    return sum(taken)


def signal_points():
    step(state())
    s = state()
    with at_signal_point(-1, None) as counter:
        step(s)
    return range(next(counter))


@pytest.mark.always
def test_an_interrupt_at_every_point_of_a_warm_call():
    seen = set()
    for point in signal_points():
        s = state()
        with contextlib.suppress(KeyboardInterrupt), at_signal_point(point, interrupt):
            step(s)
        assert (thread.recorder, thread.in_call) == (None, None)
        seen.add(steps_taken(s))
    assert seen == {0, 1, 2, 3}
    s.u.sycl_queue.wait()
    assert not any(tape.has_work for tape in open_tapes)
    assert not _lock._is_owned()


@pytest.mark.always
def test_a_handler_that_saves_the_state_at_every_point():
    seen = set()
    for point in signal_points():
        s = state()
        with at_signal_point(point, lambda s=s: seen.add(steps_taken(s))):
            step(s)
        assert steps_taken(s) == 3
    assert seen == {0, 1, 2, 3}


@pytest.mark.always
@pytest.mark.parametrize("number", [0, 1])
@pytest.mark.parametrize("method", ["build", "allocate", "submit"])
def test_an_interrupt_within_a_launch(method, number):
    forget_plans()
    s = state()
    with pytest.raises(KeyboardInterrupt), failing(method, KeyboardInterrupt, only_call(number)):
        step(s)
    assert steps_taken(s) >= 2


def test_a_function_may_catch_an_interrupt_and_go_on():
    @sp.fuse
    def program(x):
        x += 1
        with contextlib.suppress(KeyboardInterrupt), failing("submit", KeyboardInterrupt):
            float(x[0])
        x *= 2

    program(x := dpnp.asarray(START))
    np.testing.assert_array_equal(x.asnumpy(), (START + 1) * 2)


REAL_SIGNALS = """
import itertools, random, signal, types, syclprims as sp, dpnp, numpy as np

@sp.fuse
def step(s, depth):
    s.u = s.u + 1
    s.v += 1
    if depth:  # a kernel that no call has had, so that it is built
        t = s.u
        for bit in bin(depth):
            t = dpnp.sin(t) if bit == "1" else dpnp.cos(t)
        s.t = t

def is_whole(s, calls):
    u, v = s.u.asnumpy() - start, s.v.asnumpy() - start
    return (u == u[0]).all() and (v == v[0]).all() and calls <= v[0] <= u[0] <= calls + 1

def save(*_):
    saves.append(is_whole(s, calls))

start = np.round(np.random.default_rng(0).random(999) * 16).astype("f4") / 16
depths, saves, whole = {depths}, [], 0
random.seed(0)
for turn in range(-1, {count}):
    s, calls = types.SimpleNamespace(u=dpnp.asarray(start), v=dpnp.asarray(start)), 0
    if turn < 0:
        step(s, 0)
        continue
    signal.signal(signal.SIGALRM, {handler})
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, {seconds}))
        while len(saves) <= turn:
            step(s, next(depths))
            calls += 1
    except KeyboardInterrupt:
        saves.append(True)
    whole += saves[turn] and is_whole(s, calls) and abs(getattr(s, "t", s.u * 0)).max() <= 1
print(int(whole))
"""


@pytest.mark.slow
@pytest.mark.always
@pytest.mark.parametrize("handler", ["signal.default_int_handler", "save"])
@pytest.mark.parametrize(
    ("count", "seconds", "depths"),
    [(500, 2e-3, "itertools.repeat(0)"), (min(10 * EFFORT, 50), 0.2, "itertools.count(2)")],
    ids=["warm", "building"],
)
def test_real_signals_at_random_times(handler, count, seconds, depths, tmp_path, monkeypatch):
    monkeypatch.setenv("SYCLPRIMS_CACHE_DIR", str(tmp_path))
    code = REAL_SIGNALS.format(handler=handler, count=count, seconds=seconds, depths=depths)
    assert run_python(code) == str(count)
