"""Every kernel, forced by name and with any of its knobs, against NumPy on random calls."""

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support import strategies
from support.strategies import examples
from support.views import QUEUE

from syclprims._variants import VARIANTS

pytestmark = [pytest.mark.slow, pytest.mark.once]
# Few small calls are transposed far enough for these. test_paths.py has some that are.
SELDOM_ABLE = {
    ("copy", "via_transpose"),
    ("gather", "via_transpose"),
    ("reduce", "via_transpose"),
    ("bag", "via_transpose"),
    ("rowwise", "via_transpose"),
    ("scan", "via_transpose"),
    ("gather", "move_tiles_cpu"),
}


def kernels_of(family):
    runs_here = (None, "gpu", "cpu") if QUEUE.sycl_device.is_cpu else (None, "gpu")
    variants = [v for v in VARIANTS if family in v.families and v.device in runs_here]
    variants = [v for v in variants if (family, v.name) not in SELDOM_ABLE]
    return pytest.mark.parametrize("variant", variants, ids=lambda variant: variant.name)


def check(variant, case, data):
    """Hypothesis fails a test all of whose examples are refused."""
    trial = case.trial()
    assume(variant.name in trial.explain().candidates)
    knobs = {name: st.sampled_from(values) for name, values in variant.knobs.items()}
    trial.check(variant.name, data.draw(st.fixed_dictionaries(knobs)))


@kernels_of("copy")
@examples(6)
@given(case=strategies.copies(), data=st.data())
def test_copies(variant, case, data):
    check(variant, case, data)


@kernels_of("gather")
@examples(8)
@given(case=strategies.gathers(), data=st.data())
def test_gathers(variant, case, data):
    check(variant, case, data)


@kernels_of("reduce")
@examples(8)
@given(case=strategies.contractions(), data=st.data())
def test_contractions(variant, case, data):
    check(variant, case, data)


@kernels_of("bag")
@examples(6)
@given(case=strategies.bags(), data=st.data())
def test_bags(variant, case, data):
    check(variant, case, data)


@kernels_of("rowwise")
@examples(5)
@given(case=strategies.rowwise(), data=st.data())
def test_softmaxes_and_norms(variant, case, data):
    check(variant, case, data)


@kernels_of("scan")
@examples(5)
@given(case=strategies.scans(), data=st.data())
def test_scans(variant, case, data):
    check(variant, case, data)


@kernels_of("top_k")
@examples(5)
@given(case=strategies.top_ks(), data=st.data())
def test_top_k(variant, case, data):
    check(variant, case, data)


@kernels_of("sort")
@examples(5)
@given(case=strategies.sorts(), data=st.data())
def test_sorts(variant, case, data):
    check(variant, case, data)


@kernels_of("quantile")
@examples(4)
@given(case=strategies.quantiles(), data=st.data())
def test_quantiles(variant, case, data):
    check(variant, case, data)


@kernels_of("scatter")
@examples(5)
@given(case=strategies.scatters() | strategies.segment_reductions(), data=st.data())
def test_scatters(variant, case, data):
    check(variant, case, data)


@kernels_of("bag")
@examples(4)
@given(
    case=strategies.scatters(grouped=True) | strategies.segment_reductions(("ids", "offsets")),
    data=st.data(),
)
def test_prepared_segments(variant, case, data):
    check(variant, case, data)
