"""A Ctrl-C loses no state, and a signal's handler sees the values, wherever they land."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import dpnp
import numpy as np
import pytest
from support.disturbances import at_every_signal_point, failing, only_call
from support.effort import EFFORT
from support.fusing import floats, interpreting
from support.processes import run_python
from support.systems import needs_linux

import syclprims as sp
from syclprims._tracing.state import open_tapes, thread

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


@pytest.mark.slow
@pytest.mark.always
@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_an_interrupt_at_every_point_of_a_warm_call(error):
    def handler():
        raise error

    step(state())
    seen = set()
    for disturbance in at_every_signal_point(handler):
        s = state()
        with contextlib.suppress(error), disturbance as reached:
            step(s)
            assert not reached, "the error was swallowed"
        assert (thread.recorder, thread.in_call) == (None, None)
        seen.add(steps_taken(s))
    assert seen == {0, 1, 2, 3}
    s.u.sycl_queue.wait()
    assert not any(tape.has_work for tape in open_tapes)


@pytest.mark.slow
@pytest.mark.always
@pytest.mark.usefixtures("either_path")
@pytest.mark.parametrize("is_by_a_thread", [False, True])
def test_a_handler_that_saves_the_state_at_every_point(is_by_a_thread):
    def save():
        seen.add(pool.submit(steps_taken, s).result(60) if is_by_a_thread else steps_taken(s))

    step(state())
    seen = set()
    with ThreadPoolExecutor(1) as pool:
        for disturbance in at_every_signal_point(save):
            s = state()
            with disturbance:
                step(s)
            assert steps_taken(s) == 3
    assert seen == {0, 1, 2, 3}


@pytest.mark.slow
@pytest.mark.always
def test_a_handler_that_reads_a_selection_at_every_point():
    @sp.fuse
    def program(x):
        shown.append(z := x[x > 0])
        tripled = z * 3
        z += tripled
        return z, tripled, z.sum()

    def check(disturbance):
        shown.clear()
        with disturbance:
            results = program(x)
        for got, wanted in zip(results, (chosen * 4, chosen * 3, chosen.sum() * 4), strict=True):
            np.testing.assert_array_equal(got.asnumpy(), wanted, strict=True)

    x, chosen, shown = dpnp.asarray(START), START[START > 0], []
    check(contextlib.nullcontext())
    for disturbance in at_every_signal_point(lambda: [z.asnumpy() for z in shown]):
        check(disturbance)


@pytest.mark.always
@pytest.mark.parametrize(("steps", "number"), [(0, 0), (0, 1), (99, 0)])
@pytest.mark.parametrize("method", ["build", "allocate", "submit"])
def test_an_interrupt_within_a_launch(method, steps, number):
    s, fault = state(), failing(method, KeyboardInterrupt, only_call(number))
    with interpreting(steps), pytest.raises(KeyboardInterrupt), fault:
        step(s)
    assert steps_taken(s) >= 2


def test_a_handler_that_waits_and_reads_a_host_view():
    @sp.fuse
    def program(x):
        x += 1
        done.append(1)
        x *= 1

    def look():
        x.sycl_queue.wait()
        assert not done or np.array_equal(view, START + 1)

    for disturbance in at_every_signal_point(look):
        x, done = dpnp.asarray(START, usm_type="shared"), []
        view = np.frombuffer(x.data, "f4")
        with disturbance:
            program(x)


def test_an_interrupted_call_leaves_nothing_once_its_arrays_are_gone():
    @sp.fuse
    def program(s):
        table = s.u[:, None] * dpnp.ones(4000, dtype="f4")
        s.u = s.u + 1
        raise KeyboardInterrupt(table.shape)

    s = state()
    try:
        program(s)
    except KeyboardInterrupt:
        assert float(s.u[0]) == START[0] + 1
    assert not open_tapes


@pytest.mark.always
def test_an_interrupt_while_the_hooks_are_set_and_a_function_added_to_dpnp():
    code = """
        import syclprims as sp, dpnp
        from syclprims._dpnp import hooks
        dpnp.mine = (lambda f: lambda x: f(x))(dpnp.sort)
        install = hooks.install

        def cut_short():
            install()
            hooks.install = install
            raise KeyboardInterrupt

        @sp.fuse
        def program(x):
            y = x * 2
            dpnp.put(x, dpnp.arange(1), 9)
            return dpnp.mine(y)

        hooks.install, x = cut_short, dpnp.asarray([1, 2])
        try:
            program(x)
        except KeyboardInterrupt:
            print(program(x))
    """
    assert run_python(code) == "[2 4]"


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
@needs_linux("timer that sends a signal")
def test_real_signals_at_random_times(handler, count, seconds, depths, tmp_path, monkeypatch):
    monkeypatch.setenv("SYCLPRIMS_CACHE_DIR", str(tmp_path))
    code = REAL_SIGNALS.format(handler=handler, count=count, seconds=seconds, depths=depths)
    assert run_python(code) == str(count)
