"""Which line a profile charges, and for what. How much is for benchmarks/profiling.py to say."""

import json
import threading
import time
from itertools import pairwise
from unittest import mock
from xml.etree import ElementTree

import dpctl
import dpnp
import numpy as np
import pytest
from support.fusing import floats
from support.lines import mark_of
from support.replays import counting, replays_among

import syclprims as sp
from syclprims._runtime import monitors
from syclprims._runtime.sycl.launches import Submitter
from syclprims._tools.profiler import profile

N = 300_000


@pytest.fixture
def x():
    return dpnp.asarray(floats(N))


def by_mark(report):
    return {mark_of(each): each for each in report.lines}


def profiled(function, *arguments):
    with sp.profile() as report:
        function(*arguments)  # caller
    return by_mark(report)


def heavy_and_light(x):
    light = x + 1  # light
    heavy = dpnp.exp(dpnp.sin(light))  # heavy
    return heavy * light  # last


def test_a_kernel_is_shared_among_its_lines(x):
    lines = profiled(sp.fuse(heavy_and_light), x)
    assert lines["heavy"].kernels > 3 * lines["light"].kernels > 0
    assert [lines[mark].calls for mark in ("light", "heavy", "last", "caller")] == [1, 2, 1, 1]
    assert sum(each.bytes_moved for each in lines.values()) == pytest.approx(2 * x.nbytes, abs=3)
    assert lines["caller"].kernels == lines["caller"].planning == 0


@pytest.mark.replays
def test_a_replay_from_before_the_profile_has_its_lines(x):
    fused = sp.fuse(heavy_and_light)
    assert replays_among(3, lambda: fused(x))[-1]
    with counting() as replays:
        lines = profiled(lambda: [fused(x) for _ in range(4)])
    assert replays.call_count == 4
    assert lines["heavy"].kernels > 3 * lines["light"].kernels > 0
    assert (lines["heavy"].calls, lines["heavy"].recording) == (8, 0)


@pytest.mark.replays
def test_a_long_loop_from_before_the_profile_is_shared_out_by_samples(x):
    @sp.fuse
    def loop(u):
        for _ in range(500):
            u += 1  # once
            for _ in range(3):
                u += 2  # thrice

    assert replays_among(3, lambda: loop(x[:99]))[-1]
    lines = profiled(loop, x[:99])
    assert lines["once"].calls + lines["thrice"].calls == 2000
    assert lines["thrice"].kernels / lines["once"].kernels == pytest.approx(3, rel=0.2)


@pytest.mark.replays
def test_a_call_that_is_replayed_within_another_has_its_lines(x):
    @sp.fuse
    def inner(u):
        for _ in range(12):
            u = u * 0.5  # inner
        return u

    @sp.fuse
    def outer(u):
        time.sleep(0)
        return inner(inner(inner(inner(u))))  # outer

    outer(x[:50])
    with counting() as replays:
        lines = profiled(outer, x[:50])
    assert replays.call_count
    assert (lines["inner"].calls, lines["outer"].kernels) == (48, 0)


def test_eager_calls_and_dpnps_own(x):
    twice = sp.Kernel("kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }")

    def eager():
        total = sp.sum(x)  # ours
        y = x + x  # dpnp
        twice(y, gws=N)  # own
        y.get_array() * 2  # raw
        y.sycl_queue.wait()  # wait
        return float(total)  # read

    lines = profiled(eager)
    assert (lines["ours"].bytes_moved, lines["ours"].dpnp) == (x.nbytes + 4, 0)
    assert min(lines["ours"].kernels, lines["own"].kernels, lines["own"].building) > 0
    assert lines["raw"].dpnp > 0
    assert lines["dpnp"].dpnp > lines["dpnp"].kernels == 0
    assert min(lines["wait"].waiting, lines["read"].waiting) > 0
    assert {lines[mark].calls for mark in ("ours", "dpnp", "own", "wait", "read")} == {1}


@pytest.mark.parametrize(
    ("call", "nbytes"),
    [
        (lambda x, i: sp.gather(x, i, mode="clip"), 10 * (8 + 2 * 400)),
        (lambda x, i: sp.gather_reduce(x, i[None], mode="clip"), 10 * 8 + 12 * 400),
        (lambda x, i: sp.top_k(x, 2), 400_000 + 2000 * (4 + 8)),
        (lambda x, i: sp.softmax(x), 800_000),
        (lambda x, i: sp.scatter(x, i, x[:10] + 0, mode="clip", out=x), 10 * (8 + 3 * 400)),
    ],
)
def test_bytes_are_those_that_a_call_needs(call, nbytes):
    with sp.profile() as report:
        call(dpnp.asarray(floats(1000, 100)), dpnp.asarray(np.arange(10)))
    assert sum(each.bytes_moved for each in report.lines) == pytest.approx(nbytes, rel=0.4)


def test_a_gather_outweighs_arithmetic(x):
    def program(u, picks):
        picked = u[picks]  # gather
        return picked * 2 + 1  # arithmetic

    lines = profiled(sp.fuse(program), x, dpnp.asarray(np.arange(N)))
    assert lines["gather"].kernels > lines["arithmetic"].kernels


def test_an_unfused_call_and_a_wait_in_a_loop(x):
    @sp.fuse
    def program(u):
        u = dpnp.nextafter(u * 2, 1)  # unfused
        for _ in range(5):
            u = u * 0.5  # step
            if u[0] > 99:  # test
                break

    lines = profiled(program, x)
    assert [mark for mark, each in lines.items() if each.dpnp] == ["unfused"]
    assert (lines["step"].calls, lines["step"].waiting) == (5, 0)
    assert lines["test"].waiting > 0


def test_a_build_goes_to_the_lines_of_its_kernel(x):
    known = sp.fuse(lambda u: u[::2].copy())

    def program(u):
        return dpnp.arctanh(dpnp.cbrt(u) % 0.37).astype("f2") > u[::-1]  # new

    known(x)
    lines = profiled(sp.fuse(lambda: (known(x), program(x))))
    assert lines["new"].building > 0.9 * sum(each.building for each in lines.values())
    assert profiled(sp.fuse(program), x)["new"].building == 0


def test_work_that_was_put_off_stays_with_its_line(x):
    @sp.fuse
    def program(u):
        ordered = dpnp.sort(u)  # sort
        chosen = u[u > 0]  # mask
        wide = u[:600, None] * u[:600]  # broadcast
        float(u.sum())
        return ordered, chosen, wide

    lines = profiled(program, x)
    assert min(lines[mark].kernels for mark in ("sort", "mask", "broadcast")) > 0
    assert lines["caller"].kernels == 0


def test_the_programs_own_time_is_found_and_all_adds_up(x):
    start = time.perf_counter()
    with sp.profile() as report:
        inner_start = time.perf_counter()
        time.sleep(0.1)  # sleep
        sp.fuse(heavy_and_light)(x)
        inner = time.perf_counter() - inner_start
    assert inner - 1e-6 <= report.seconds <= time.perf_counter() - start
    assert by_mark(report)["sleep"].python > 0
    assert report.lines == sorted(report.lines, key=lambda each: -each.seconds)
    for each in report.lines:
        parts = [getattr(each, kind) for kind in profile.KINDS_OF_TIME]
        assert (min(parts), sum(parts)) == (pytest.approx(0, abs=1e-3), each.seconds)


@pytest.mark.once
def test_a_queue_with_profiling_gives_the_devices_own_times():
    queue = dpctl.SyclQueue(property="enable_profiling")
    u, seen, original = dpnp.asarray(floats(N), sycl_queue=queue), [], Submitter.time_newest

    def noting(self, count):
        seen.extend(times := original(self, count))
        return times

    with mock.patch.object(Submitter, "time_newest", noting):
        lines = profiled(sp.tile, u, 2)
    assert lines["caller"].kernels == sum(own for _, own in seen) / 1e9 > 0


def test_it_changes_no_result(x):
    def program(u):
        rng, v = sp.default_rng(1), u.copy()
        for _ in range(3):
            v[1:] += dpnp.tanh(v[:-1]) * rng.random(N - 1, dtype="f4")
            v -= v.mean() if v[0] > 0 else dpnp.sort(v)[3]
        return v, dpnp.cumsum(v), v[v > 0]

    for function in (program, sp.fuse(program), sp.fuse(heavy_and_light)):
        plain = [function(x) for _ in range(3)][-1]
        with sp.profile():
            watched = [function(x) for _ in range(3)]
        for results in watched:
            pairs = zip(results, plain, strict=True) if type(plain) is tuple else [(results, plain)]
            assert all(a.asnumpy().tobytes() == b.asnumpy().tobytes() for a, b in pairs)


def test_afterwards_every_function_has_its_own_code_again(x):
    def program():
        with sp.profile():
            assert all(each.__code__ is codes[1] for each, codes in monitors._probes.items())
            raise KeyError

    with pytest.raises(KeyError):
        program()
    assert all(each.__code__ is codes[0] for each, codes in monitors._probes.items())
    assert not monitors.monitors


def test_within_a_fused_call_and_within_another_profile(x):
    @sp.fuse
    def program(u):
        before = u[:600, None] + u[:600]  # before
        with sp.profile() as inner:
            within = dpnp.cos(before)  # within
        return inner, within + 1  # after

    with sp.profile() as outer:
        inner, _ = program(x)
    assert {mark for mark, each in by_mark(inner).items() if each.kernels} == {"within"}
    assert min(by_mark(outer)[mark].kernels for mark in ("before", "within", "after")) > 0
    assert by_mark(program(x)[0])["within"].kernels > 0


def test_another_thread_is_left_alone(x):
    results = []
    worker = threading.Thread(target=lambda: results.append(sp.fuse(heavy_and_light)(x)))
    with sp.profile() as report:
        worker.start()
        worker.join()
    assert len(results) == 1
    assert not any(each.kernels for each in report.lines)


def test_ctrl_c_while_it_waits_leaves_whole_steps(x):
    @sp.fuse
    def step(u, v):
        u += v.max() * 0 + 1
        v += u.min() * 0 + 1

    u, v = dpnp.zeros(N, dtype="f4"), dpnp.zeros(N, dtype="f4")
    for turn in range(1, 5):
        ctrl_c = mock.patch.object(Submitter, "time_newest", side_effect=KeyboardInterrupt)
        with pytest.raises(KeyboardInterrupt), sp.profile(), ctrl_c:
            step(u, v)
        assert float(u.min()) == float(u.max()) == float(v.max()) == turn


def test_it_prints_and_shows_in_a_notebook(x):
    with sp.profile() as report:
        sp.fuse(lambda: (x < 0) & (x > -1))()
    header, *rows = str(report).splitlines()
    assert header.split()[:3] == ["line", "calls", "ms"]
    assert {*profile.KINDS_OF_TIME, "GB/s"} < {*header.split()}
    assert rows[0].startswith(f"test_profile.py:{report.lines[0].line} ")
    table = ElementTree.fromstring(f"<div>{report._repr_html_()}</div>").find("table")
    assert len(table) == len(report.lines) + 2
    assert "(x < 0) & (x > -1)" in "".join(table.itertext())


def test_a_trace_is_bounded_and_says_so(x, tmp_path):
    def traced(turns):
        with sp.profile() as report:
            for _ in range(turns):
                sp.tile(x[:99], 2)
        report.save(tmp_path / "trace.json")
        return report, json.loads((tmp_path / "trace.json").read_text())["traceEvents"]

    report, events = traced(3)
    spans = [each for each in events if each["ph"] == "X"]
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(spans))
    assert sum(each["dur"] for each in spans) == pytest.approx(report.seconds * 1e6, abs=9)
    assert [each["cat"] for each in spans].count("kernels") == 3
    assert "cut" not in str(report) + json.dumps([each["name"] for each in events])

    with mock.patch.object(profile, "MOST_SPANS", 20):
        report, events = traced(30)
        assert "cut after 20 spans" in str(report)
    assert len(events) == 2 + 20 + 1
    assert "cut here" in events[-1]["name"]
    assert max(each.calls for each in report.lines) == 60
