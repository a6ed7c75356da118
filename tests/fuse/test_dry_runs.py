"""`explain` undoes a fused function wholly, or not at all."""

import contextlib
from types import ModuleType

import dpnp
import numpy as np
import pytest
from support.fusing import floats

import syclprims as sp
from syclprims._dpnp.dry_run import _reachable

pytestmark = pytest.mark.always
START = floats(9)


class Log:
    entries, old, new = (), dpnp.asarray(START), dpnp.asarray(START)


def _in_place(p):
    p["b"] -= 0.5
    scratch = dpnp.ldexp(p["b"], 2)
    scratch[...] = 4
    dpnp.put(p["b"], dpnp.arange(2), scratch[:2])
    p["b"].sort(kind="radixsort")
    return scratch


def _raising(p):
    p["b"] -= (half := dpnp.full(9, 0.5, dtype="f4"))
    raise KeyError(half)


def _rebinding(p):
    p["b"] = p["b"] - 0.5


def _swapping(p):
    p["w"], p["b"] = p["b"], p["w"]


def _swapping_on_a_class(p):
    Log.old, Log.new = Log.new, Log.old


def _storing_raw_data(p):
    Log.entries = [(p["w"] * 2).get_array()]


def _logging(p):
    Log.entries = [dpnp.ldexp(p["b"], 2)]


def explained(rest):
    @sp.fuse
    def train(p):
        p["w"] -= 0.5
        return rest(p)

    p = {name: dpnp.asarray(START) for name in "wb"}
    with contextlib.suppress(KeyError):
        return p, sp.explain(train, p)
    return p, None


@pytest.mark.parametrize("rest", [_in_place, _raising, lambda p: p["b"].get_array().__imul__(2)])
def test_writes_in_place_are_undone(rest):
    p, why = explained(rest)
    assert why is None or why.undone
    np.testing.assert_array_equal([p["w"].asnumpy(), p["b"].asnumpy()], [START, START])


@pytest.mark.parametrize(
    ("rest", "wanted"),
    [
        (_rebinding, [START - 0.5, START - 0.5]),
        (_swapping, [START, START - 0.5]),
        (_logging, [START - 0.5, START]),
        (_swapping_on_a_class, [START - 0.5, START]),
        (_storing_raw_data, [START - 0.5, START]),
    ],
)
def test_a_step_that_stores_an_array_is_taken_whole(rest, wanted):
    p, why = explained(rest)
    assert not why.undone
    assert "it has run for real" in str(why)
    np.testing.assert_array_equal([p["w"].asnumpy(), p["b"].asnumpy()], wanted)


@pytest.mark.parametrize(
    "step",
    [
        "def step(): advance(objects)",
        "def step(*, default=pair): advance(default)",
        "def step(): (lambda: advance(pair))()",
        "def step(): advance(step.pair)\nstep.pair = pair",
        "def step(): advance(globals()['pair'])",
        "def step(): advance(package.module.Grid.pair)",
    ],
)
def test_a_swap_is_seen_wherever_the_arrays_are_kept(step):
    def advance(pair):
        pair[1][:] = pair[0] + 1
        pair[0], pair[1] = pair[1], pair[0]

    pair, objects, package = [dpnp.zeros(2), dpnp.ones(2)], np.empty(2, object), ModuleType("mine")
    objects[0], objects[1] = pair
    package.module = ModuleType("mine.module")
    package.module.Grid = type("Grid", (), {"pair": pair})
    exec(step, scope := {"advance": advance, "pair": pair, "objects": objects, "package": package})
    assert not sp.explain(sp.fuse(scope["step"])).undone


def test_the_search_for_arrays_stays_out_of_libraries(monkeypatch):
    monkeypatch.setattr(contextlib, "unrelated", dpnp.ones(1), raising=False)
    own = dpnp.ones(1)
    (found,) = _reachable([sp.fuse(lambda: (contextlib.nullcontext(), sp.sum(own)))])
    assert found is own
