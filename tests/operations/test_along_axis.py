"""softmax, the norms, cumsum and top_k: faults that other libraries have had, and bad arguments."""

import numpy as np
import pytest
from support.views import assert_same, put

import syclprims as sp

INF, NAN = np.inf, np.nan


def each_kernel(operation, *args, **kwargs):
    names = sp.explain(operation, *args, **kwargs).candidates
    return [operation(*args, **kwargs, kernel=name) for name in names if "columns" not in name]


@pytest.mark.parametrize(
    ("operation", "x", "dtype", "want"),
    [
        (sp.log_softmax, [1e8, 1e8], "f4", [-np.log(2)] * 2),
        (sp.softmax, [-INF] * 2048 + [0, 0], "f4", [0] * 2048 + [0.5, 0.5]),
        (sp.softmax, [-INF, -INF], "f4", [NAN, NAN]),
        (sp.softmax, [INF, 0], "f4", [NAN, NAN]),
        (sp.softmax, [0, NAN], "f4", [NAN, NAN]),
        (sp.layer_norm, range(40000, 40004), "f4", np.array([-3, -1, 1, 3]) / np.sqrt(5 + 4e-5)),
        (sp.layer_norm, [1234] * 256, "f4", [0] * 256),
        (sp.rms_norm, [8000] * 4, "f2", [1] * 4),
    ],
)
def test_extreme_rows(operation, x, dtype, want):
    for result in each_kernel(operation, put(x, dtype)):
        np.testing.assert_allclose(result.asnumpy(), want, rtol=1e-6)


def test_a_running_sum_never_falls_or_drifts():
    x = np.random.default_rng(0).random(100_000, "f4")
    x[1::2] = 0
    for result in each_kernel(sp.cumsum, put(x)):
        sums = result.asnumpy()
        assert (np.diff(sums) >= 0).all()
        np.testing.assert_allclose(sums, x.cumsum(dtype="f8"), rtol=5e-7)


def test_cumsum_casts_first():
    assert_same(sp.cumsum(put([100.9, 100.9], "f4"), dtype="i1"), np.array([100, -56], "i1"))


@pytest.mark.parametrize(
    ("x", "order"),
    [
        ([NAN] * 9, [0, 1, 2, 3]),
        ([NAN, -INF, INF, 0], [0, 2, 3]),
        ([1, 2, 5, 4, 5], [2, 4, 3, 1, 0]),
        ([-0.0, 0.0, -0.0], [0, 1, 2]),
    ],
)
def test_top_k_gives_a_prefix_of_one_order(x, order):
    for k in range(len(order) + 1):
        values, indices = sp.top_k(put(x, "f4"), k)
        assert_same(indices, np.array(order[:k], "i8"))
        assert_same(values, np.array(x, "f4")[order[:k]])


def test_top_k_can_be_tuned():
    x = put([1, 2, 5, 4, 5], "f4")
    assert sp.tune(sp.top_k, x, 2).tuned
    assert_same(sp.top_k(x, 2)[1], np.array([2, 4]))


def test_out_may_be_the_input():
    x = put([1, 2, 3], "f4")
    assert sp.cumsum(x, out=x) is x
    assert_same(x, np.array([1, 3, 6], "f4"))


X, COMPLEX, PAIRS = put(np.zeros((3, 2)), "f4"), put([0], "c8"), put(np.zeros((2, 2)), "i8")
REFUSED = [
    (np.exceptions.AxisError, "axis 2", lambda: sp.softmax(X, 2)),
    (TypeError, "softmax takes real", lambda: sp.softmax(COMPLEX)),
    (ValueError, "eps is -1", lambda: sp.rms_norm(X, eps=-1)),
    (TypeError, "eps is None", lambda: sp.layer_norm(X, eps=None)),
    (ValueError, r"weight has shape \(3,\)", lambda: sp.layer_norm(X, X[:, 0])),
    (ValueError, "repeats an axis", lambda: sp.layer_norm(X, axis=(1, -1))),
    (ValueError, "k is 3; it must be from 0 to 2", lambda: sp.top_k(X, 3)),
    (TypeError, "needs an ordering", lambda: sp.top_k(COMPLEX, 1)),
    (TypeError, "must be a pair", lambda: sp.top_k(X, 2, out=X)),
    (ValueError, "share memory", lambda: sp.top_k(PAIRS, 2, out=(PAIRS, PAIRS))),
    (TypeError, r"axis is \(0, 1\)", lambda: sp.cumsum(X, (0, 1))),
]


@pytest.mark.parametrize(("error", "message", "call"), REFUSED, ids=[row[1] for row in REFUSED])
def test_bad_arguments_are_named(error, message, call):
    with pytest.raises(error, match=message):
        call()
