"""`explain` of any callable, by source line."""

import contextlib
import copy
import functools
import pickle

import dpnp
import numpy as np
import pytest
from support.fusing import floats
from support.lines import mark_of, marks_of

import syclprims as sp


@pytest.fixture
def x():
    return dpnp.asarray(floats(600, 500))


def two_kernels(x):
    doubled = x * 2  # double
    unused = x - 1  # noqa: F841
    largest = doubled.max(axis=0)  # max
    flipped = x.T.copy()  # copy
    return largest, flipped


def test_a_plain_function_is_explained_as_if_it_were_fused(x):
    why = sp.explain(two_kernels, x)
    assert why.launches == sp.explain(sp.fuse(two_kernels), x).launches
    assert {(*marks_of(each.lines),) for each in why.launches} == {("double", "max"), ("copy",)}
    for launch in why.launches:
        entry, gws, lws = launch
        assert f" {entry}(" in launch.source
        assert len(gws) == len(lws)
        assert launch.lines[0] == (__file__, launch.lines[0].line)
    assert (why.replayed, why.cuts, why.host_reads) == (True, (), ())


def test_lines_follow_a_plan_that_other_lines_made(x):
    def first(u):
        return dpnp.exp(u)  # first

    def second(u):
        return dpnp.exp(u)  # second

    for rows in range(590, 600):  # the later ones come from a template
        for function in (first, second):
            (launch,) = sp.explain(function, x[:rows]).launches
            assert marks_of(launch.lines) == [function.__name__]


def test_lines_come_through_the_rewrites(x):
    def program(u):
        framed = dpnp.zeros_like(u)  # border
        framed[1:-1, 1:-1] = u[2:, 1:-1] - u[:-2, 1:-1]  # interior
        for k in range(20):
            u[0, k] += 1  # small
        u += u[::-1]  # overlapping
        short = u.reshape(-1, 3).sum(axis=1)  # short
        return framed, short

    found = [{*marks_of(each.lines)} for each in sp.explain(program, x).launches]
    assert {"border", "interior"} in found
    assert {"small"} in found
    assert set().union(*found) == {"border", "interior", "small", "overlapping", "short"}


class Model:
    def __call__(self, x):
        return x + 1

    def method(self, x):
        return x + 1


@pytest.mark.parametrize(
    "callee", [Model(), Model().method, functools.partial(dpnp.add, 1), dpnp.exp, abs]
)
def test_any_callable(x, callee):
    assert len(sp.explain(callee, x).launches) == 1


def test_reads_and_cuts_are_listed_and_printed_once(x):
    def program(u):
        for _ in range(3):
            u = u * 0.5  # step
            if u[0, 0] > 9:  # test
                break
        u = dpnp.nextafter(u + 1, 0)  # unfused
        count = len(u[u > 0])  # mask
        u = u * count
        u.sycl_queue.wait()  # wait
        return u.asnumpy()  # copy

    why = sp.explain(program, x)
    assert marks_of(why.host_reads) == ["test"] * 3 + ["mask", "copy"]
    reasons = {mark_of(cut): cut.reason for cut in why.cuts}
    assert [*reasons] == ["test", "unfused", "mask", "wait"]
    assert "reads a value" in reasons["test"]
    assert "isn't recorded" in reasons["unfused"]
    assert "waits" in reasons["wait"]

    printed = str(why).splitlines()
    start = printed.index(f"{why.host_reads[0]}  if u[0, 0] > 9:  # test")
    assert printed[0].endswith("# step")
    assert "    host read   it waits for a value (3 times)" in printed[start:]
    assert str(why).count("it reads a value on the host (3 times)") == 1


def test_a_long_loop_is_cut_when_its_batch_is_full(x):
    def program(u):
        for _ in range(3000):
            u += 1  # loop

    assert {(mark_of(x), x.reason) for x in sp.explain(program, x[0]).cuts} == {
        ("loop", "the batch is full")
    }


def test_it_says_if_nothing_was_recorded(x):
    assert "nothing     was recorded" in str(sp.explain(two_kernels, np.ones((2, 2))))
    assert "nothing" not in str(sp.explain(two_kernels, x))


def test_an_operations_launches_have_their_source_too(x):
    why = sp.explain(sp.sum, x)
    assert why.launches[0].source == why.source
    own = sp.Kernel("kernel void own(global float *x) {}")
    assert "kernel void own" in sp.explain(own, x, gws=64).launches[0].source
    assert sp.explain(lambda u: own(u, gws=64, lws=8), x).launches == (("own", (64,), (8,)),)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda why: pickle.loads(pickle.dumps(why))])
def test_a_copy_keeps_the_lines(x, clone):
    why = sp.explain(two_kernels, x)
    assert str(clone(why)) == str(why)


def test_within_a_fused_call(x):
    @sp.fuse
    def program(u):
        v = u + 1
        return sp.explain(lambda: v.fill(0)), v * 2

    why, result = program(x)
    assert len(why.launches) == 1
    np.testing.assert_array_equal(result.asnumpy(), (x.asnumpy() + 1) * 2)


@pytest.mark.parametrize("put_off", [dpnp.sort, dpnp.argsort, lambda u: u[u > 0] * 2])
@pytest.mark.parametrize("has_raised", [False, True])
def test_a_result_that_was_put_off_before_is_not_undone(x, put_off, has_raised):
    kept = []

    @sp.fuse
    def program(u):
        kept.append(put_off(u))
        if has_raised:
            raise KeyError
        assert sp.explain(dpnp.sum, kept[0]).undone

    with contextlib.suppress(KeyError):
        program(x)
    assert sp.explain(dpnp.sum, kept[0]).undone
    np.testing.assert_array_equal(kept[0].asnumpy(), put_off(x).asnumpy())


def test_fuse_can_be_switched_off(x, monkeypatch):
    def strict(u):
        return dpnp.nextafter(u, 0)

    functions = [sp.fuse(each, strict=True) for each in (strict, functools.partial(strict))]
    monkeypatch.setenv("SYCLPRIMS_FUSE", "0")
    assert all(function(x).shape == x.shape for function in functions)
    assert len(sp.explain(sp.fuse(two_kernels), x).launches) > 1
    monkeypatch.setenv("SYCLPRIMS_FUSE", "1")
    for function in functions:
        with pytest.raises(sp.FusionError):
            function(x)
