from dataclasses import replace

import dpnp
import numpy as np
import pytest

import syclprims as sp
from syclprims import selector
from syclprims._dispatch import tuning_file as file
from syclprims._ir.views import View
from syclprims._runtime.arrays import view_of
from syclprims._runtime.sycl.backend import queue_for
from syclprims._tools.tuner.outputs import StandIn, same_but_for_rounding
from syclprims._tools.tuner.trials import Trials
from syclprims._tools.tuner.tune import described
from syclprims._variants import VARIANTS
from syclprims._variants.variant import BEST, UNSUITED
from syclprims.selector import Choice

pytestmark = pytest.mark.filterwarnings("error:syclprims")

HOST = np.random.default_rng(0).standard_normal((300, 200), np.float32)
REPS = (1, 3)
GENERAL = next(variant for variant in VARIANTS if variant.name == "map_general")


@pytest.fixture
def x():
    return dpnp.asarray(HOST)


@pytest.fixture
def few_knobs(monkeypatch):
    """Spares the builds of all but each knob's default."""
    plain = [replace(v, knobs={k: values[:1] for k, values in v.knobs.items()}) for v in VARIANTS]
    monkeypatch.setattr(selector, "VARIANTS", plain)


def plant(monkeypatch, change, rank=UNSUITED):
    """Leaves the general kernel and one named "planted", which is given `change(problem)`."""
    planted = replace(
        GENERAL,
        name="planted",
        rank=lambda *_: rank,
        plan=lambda problem, *rest: GENERAL.plan(change(problem), *rest),
    )
    monkeypatch.setattr(selector, "VARIANTS", (GENERAL, planted))


def all_but_the_last_row(problem):
    *inner, outer = problem.nest
    return replace(problem, nest=(*inner, outer._replace(extent=outer.extent - 1)))


def test_the_winner_is_returned_saved_and_used(x, path, restart, capsys):
    best = sp.tune(sp.tile, x, REPS)
    assert best.tuned
    assert "tuning" in capsys.readouterr().err
    (entry,) = file.read(path).entries
    assert (entry.kernel, entry.knobs) == (best.kernel, best.knobs)
    restart()
    assert sp.explain(sp.tile, x, REPS) == best
    assert np.array_equal(sp.tile(x, REPS).asnumpy(), np.tile(HOST, REPS))


def test_a_clearly_faster_kernel_replaces_the_default(x, few_knobs, monkeypatch):
    last, prepare = sp.explain(sp.tile, x, REPS).candidates[-1], Trials.prepare

    def with_set_times(self, choice):
        return replace(prepare(self, choice), seconds=lambda: 1 if choice.kernel == last else 2)

    monkeypatch.setattr(Trials, "prepare", with_set_times)
    assert sp.tune(sp.tile, x, REPS).kernel == last


@pytest.mark.parametrize(
    "call",
    [
        lambda x: (sp.gather, (x, [5, -1, 7] * 20), {}),
        lambda x: (sp.gather_reduce, (x, [5, -1, 7] * 20, [0, 9, 9]), {}),
        lambda x: (sp.sum, (x,), {"axis": 0}),
    ],
    ids=["gather", "bag", "sum"],
)
def test_every_family_tunes(x, few_knobs, call):
    operation, args, kwargs = call(x)
    before = operation(*args, **kwargs).asnumpy()
    assert sp.tune(operation, *args, **kwargs) == sp.explain(operation, *args, **kwargs)
    assert sp.explain(operation, *args, **kwargs).tuned
    np.testing.assert_allclose(operation(*args, **kwargs).asnumpy(), before, atol=1e-4)


def test_fused_kernels_tune_each_for_its_own_code(x, few_knobs):
    l1, peak = (sp.ReductionKernel("T x", "T y", code, "sum") for code in ("fabs(x)", "exp(x)"))
    assert sp.tune(l1, x, axis=1).tuned
    assert not sp.explain(peak, x, axis=1).tuned
    np.testing.assert_allclose(l1(x, axis=1).asnumpy(), abs(HOST).sum(1), rtol=1e-5)


def test_a_kernel_that_works_in_place_leaves_the_users_array_alone(x, few_knobs):
    add = sp.ElementwiseKernel("T x", "T y", "y += x")
    y = dpnp.asarray(HOST)
    assert sp.tune(add, x, y).tuned
    assert sp.tune(add, y, out=y).tuned
    assert np.array_equal(y.asnumpy(), HOST)


def test_out_and_an_input_that_it_overlaps_are_unchanged(x, few_knobs):
    sp.tune(sp.tile, x[:, :50], REPS, out=x[::-1, 1:151])
    assert np.array_equal(x.asnumpy(), HOST)
    assert sp.explain(sp.tile, dpnp.asarray(HOST[:, :50].copy()), REPS, out=x[::-1, 1:151]).tuned


@pytest.mark.parametrize("alignment", [2, 4, 8, 16, 32])
@pytest.mark.parametrize("strides", [(7, 1), (-7, 1), (1, -6), (-20, -2)])
def test_a_stand_in_has_the_layout_of_out(x, strides, alignment):
    spec = View(0, np.dtype("i2"), (5, 7), strides, 0, alignment)
    assert view_of(StandIn(queue_for(x.sycl_queue), spec, "device", None).array) == spec


def test_a_sum_that_cancels_passes_its_check(few_knobs):
    x = dpnp.asarray(1000 * (HOST - HOST.mean(0)))
    assert sp.tune(sp.sum, x, axis=0).tuned


def test_rounding_is_told_from_a_fault():
    want = np.array([100, 0, np.nan, np.inf], "f4")
    assert same_but_for_rounding(want + np.float32(1e-5), want, lambda: 0)
    for wrong in ([101, 0, np.nan, np.inf], [100, 0.1, np.nan, np.inf], [100, 0, 0, np.inf]):
        assert not same_but_for_rounding(np.array(wrong, "f4"), want, lambda: 100)
    assert not same_but_for_rounding(np.array([10**9 + 1]), np.array([10**9]), lambda: 10**9)


def test_a_plan_is_prepared_once(x):
    trials = Trials(described(sp.tile, x, REPS))
    assert trials.prepare(Choice("map_general", {})) is not None
    assert trials.prepare(Choice("map_general", {"idle": 1})) is None


def test_a_kernel_that_skips_work_is_left_out_even_if_out_holds_the_answer(x, monkeypatch):
    out = sp.tile(x, REPS)
    plant(monkeypatch, all_but_the_last_row)
    with pytest.warns(RuntimeWarning, match="leaves out planted, as its result differs"):
        assert sp.tune(sp.tile, x, REPS, out=out).kernel == "map_general"


def test_a_kernel_that_does_not_build_is_left_out(x, monkeypatch):
    plant(
        monkeypatch,
        lambda problem: replace(problem, functors=replace(problem.functors, user_code="not C")),
    )
    with pytest.warns(RuntimeWarning, match="leaves out planted"):
        assert sp.tune(sp.tile, x, REPS).kernel == "map_general"


def test_nothing_is_saved_if_the_default_is_wrong(x, path, monkeypatch):
    plant(monkeypatch, all_but_the_last_row, BEST)
    with pytest.warns(RuntimeWarning, match="devices --check"):
        assert not sp.tune(sp.tile, x, REPS).tuned
    assert not path.exists()


def test_a_damaged_file_is_set_aside_with_a_warning(x, path, few_knobs, restart):
    path.parent.mkdir()
    path.write_text("{oops")
    with pytest.warns(RuntimeWarning, match="it is kept as") as caught:
        sp.tune(sp.tile, x, REPS)
    (copy,) = path.parent.glob("*.damaged-*")
    assert (len(caught), copy.read_text()) == (1, "{oops")
    restart()
    assert sp.explain(sp.tile, x, REPS).tuned


def test_a_winner_that_cannot_be_saved_serves_this_process(x, path, few_knobs):
    path.parent.mkdir()
    path.write_text(text := '{"format": 2}')
    with pytest.warns(RuntimeWarning, match="can't be saved.*format 2") as caught:
        assert sp.tune(sp.tile, x, REPS).tuned
    assert (len(caught), path.read_text()) == (1, text)


def test_an_empty_result_has_nothing_to_tune(x, path):
    assert not sp.tune(sp.tile, x, (0, 1)).tuned
    assert not path.exists()


def test_bad_calls_get_their_usual_errors(x, path):
    with pytest.raises(IndexError, match="index 300 is out of bounds"):
        sp.tune(sp.gather, x, [5, 300, 7] * 20)
    with pytest.raises(TypeError, match=r"dpnp\.asarray"):
        sp.tune(sp.tile, HOST, REPS)
    with pytest.raises(ValueError, match="kernel is 'map_general'; leave it out"):
        sp.tune(sp.tile, x, REPS, kernel="map_general")
    with pytest.raises(TypeError, match="no kernels to choose from"):
        sp.tune(np.tile, x, REPS)
    assert not path.exists()
