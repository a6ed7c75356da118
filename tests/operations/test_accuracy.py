"""Long float reductions, on every kernel and along either axis, against float64."""

import numpy as np
import pytest
from support import oracles
from support.views import FP64, assert_same, put

import syclprims as sp

EPSILON = float(np.finfo("f4").eps)
LONG = 1 << 19
along_either_axis = pytest.mark.parametrize("axis", [1, 0], ids=["rows", "columns"])


def on_every_kernel(rows, mode, axis):
    """Reduces each of `rows`, laid out along `axis`."""
    x = put(rows if axis else rows.T)
    for kernel in sp.explain(sp.contract, x, mode, axis).candidates:
        yield kernel, sp.contract(x, mode, axis, kernel=kernel).asnumpy()


@pytest.fixture(scope="module")
def hard_sums():
    rng = np.random.default_rng(0)
    rows = [np.full(LONG, 0.1), rng.random(LONG), 1000 + rng.random(LONG), np.full(LONG, 0.7)]
    rows += [rng.lognormal(0, 3, LONG), 1 / np.arange(1, LONG + 1), np.ones(LONG), np.arange(LONG)]
    rows[6][0] = 2**25  # to which adding 1 does nothing
    return np.float32(rows)


@along_either_axis
def test_a_long_sum_is_as_accurate_as_numpys_pairwise_one(hard_sums, axis):
    exact = hard_sums.sum(1, "f8")
    pairwise = abs(hard_sums.sum(1) - exact)
    allowed = 3 * np.maximum(pairwise, EPSILON * exact)
    assert (abs(np.cumsum(hard_sums, 1)[:, -1] - exact) > allowed).sum() >= 6  # a plain loop fails
    for kernel, result in on_every_kernel(hard_sums, "sum", axis):
        assert (abs(result - exact) <= allowed).all(), (kernel, abs(result - exact) / allowed)


def test_a_long_bag_is_too(hard_sums):
    table, indices = put(hard_sums.T), put(np.arange(LONG)[None])
    for kernel in sp.explain(sp.gather_reduce, table, indices).candidates:
        result = sp.gather_reduce(table, indices, kernel=kernel).asnumpy()
        np.testing.assert_allclose(result[0], hard_sums.sum(1, "f8"), 8 * EPSILON, err_msg=kernel)


def test_float16_accumulates_in_float32():
    assert_same(sp.mean(put(np.full(1000, 100, "f2"))), np.float16(100))
    assert_same(sp.sum(put(np.ones((6000, 4), "f2")), 0), np.full(4, 6000, "f2"))
    assert_same(sp.contract(put([300, 400], "f2"), "l2"), np.float16(500))
    assert_same(sp.std(put([-1000, 1000], "f2")), np.float16(1000))


@along_either_axis
def test_variance_survives_a_large_mean_and_an_outlier(axis):
    rng = np.random.default_rng(1)
    rows = rng.standard_normal((8, LONG)) + np.array([[0, 1e3, 1e6, -1e6, 0, 0, 1e4, 0]]).T
    rows[4, 0], rows[5, -1], rows[6, 0], rows[7] = 1e4, 1e4, 0, 0.1
    rows = rows.astype("f4")
    for kernel, result in on_every_kernel(rows, "var", axis):
        np.testing.assert_allclose(result, rows.var(1, "f8"), 1e-6, 1e-20, err_msg=kernel)


@pytest.mark.slow
@along_either_axis
@pytest.mark.parametrize("length", [3, 2**15 - 1, 2**15, 300_001])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4"])
def test_the_variance_of_integers_loses_no_digit(dtype, length, axis):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    rows = np.array([[low], [high], [high], [low]], dtype).repeat(length, 1)
    rows[2, 0], rows[3, ::2] = high - 1, high
    exact = [(length * (row * row).sum() - row.sum() ** 2) / length**2 for row in rows.astype("O")]
    for kernel, result in on_every_kernel(rows, "var", axis):
        np.testing.assert_allclose(result, exact, 4 * np.finfo(result.dtype).eps, err_msg=kernel)


def with_outliers(bulk, outlier):
    """A row for each of several places of the outlier."""
    length = bulk.shape[1]
    bulk[range(len(bulk)), [0, 1, 8, length // 2, -1]] = outlier
    return bulk.astype("f4")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("length", "axis"),
    [pytest.param(10**6 + 1, 1, marks=pytest.mark.always), (30_000, 0), (768, 1), (16, 0)],
)
def test_layer_norm_is_as_accurate_as_two_passes_wherever_an_outlier_stands(length, axis):
    rows = with_outliers(0.01 * np.random.default_rng(5).standard_normal((5, length)), 1e4)
    exact, x = oracles.layer_norm(rows), put(rows if axis else rows.T)
    # Two passes round the mean, and then each deviation from it.
    allowed = 4 * EPSILON * (abs(exact) + abs(exact).mean(1, keepdims=True))
    for kernel in sp.explain(sp.layer_norm, x, axis=axis).candidates:
        result = sp.layer_norm(x, axis=axis, kernel=kernel).asnumpy()
        assert (abs((result if axis else result.T) - exact) <= allowed).all(), kernel


@pytest.mark.always
def test_layer_norm_loses_nothing_to_a_large_mean():
    rows = np.float32(1e4 + np.random.default_rng(6).standard_normal((5, 768)))
    rows[0] = 1234.567
    x = put(rows)
    for kernel in sp.explain(sp.layer_norm, x).candidates:
        result = sp.layer_norm(x, kernel=kernel).asnumpy()
        assert not result[0].any(), kernel
        np.testing.assert_allclose(result, oracles.layer_norm(rows), 0, 6e-7, err_msg=kernel)


@along_either_axis
def test_variance_loses_nothing_to_an_outlier_among_few_distinct_values(axis):
    """Measured from the outlier, each value would round the same way every time."""
    rows = with_outliers(np.random.default_rng(7).choice([-7.3, 7.3], (5, LONG)), 1e4)
    rows = np.concatenate([rows, np.sort(rows[:1])[:, ::-1], 1e4 + rows[:2]])
    for kernel, result in on_every_kernel(rows, "var", axis):
        np.testing.assert_allclose(result, rows.var(1, "f8"), 3 * EPSILON, err_msg=kernel)


@pytest.mark.slow
def test_variance_of_thirty_million_after_an_outlier():
    row = np.random.default_rng(4).standard_normal((1, 30_000_000), "f4")
    row[0, 0] = -9999
    for kernel, result in on_every_kernel(row, "var", 1):
        np.testing.assert_allclose(result, row.var(1, "f8"), 1e-6, err_msg=kernel)


@along_either_axis
def test_log_sum_exp_keeps_terms_below_the_peaks_last_digit(axis):
    rows = np.full((8, 50_000), -17, "f4")
    rows[range(8), [0, 1, 9, 100, 7777, 25_000, -2, -1]] = 0
    for kernel, result in on_every_kernel(rows, "log_sum_exp", axis):
        np.testing.assert_allclose(result, np.log1p(49_999 * np.exp(-17)), 0, 5e-7, err_msg=kernel)


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_log_sum_exp_of_nothing_but_minus_infinity(dtype):
    for _, result in on_every_kernel(np.full((2, 99), -np.inf, dtype), "log_sum_exp", 1):
        assert (result == -np.inf).all()


@pytest.mark.skipif(not FP64, reason="the device has no fp64")
def test_float64_is_rounded_to_float16_once():
    halfway = np.array([1 + 2**-11, 1 + 3 * 2**-11, 2**-25, 65520])
    values = np.outer([1 + 2**-30, 1, 1 - 2**-30, -1 - 2**-30], halfway).reshape(-1, 1)
    with np.errstate(over="ignore"):
        assert_same(sp.sum(put(values), 1, dtype="f2"), values[:, 0].astype("f2"))


def test_the_deviation_of_equal_values_is_zero():
    assert_same(sp.std(put(np.full(1000, 1e30, "f4"))), np.float32(0))
    assert_same(sp.var(put(np.full(64, 3e37, "f4"))), np.float32(0))


@along_either_axis
def test_log_sum_exp_neither_overflows_nor_underflows(axis):
    rng = np.random.default_rng(2)
    rows = rng.standard_normal((8, LONG)) + np.array([[0, 1e3, -1e3, 1e30, -1e30, 0, 0, 0]]).T
    rows[5], rows[6], rows[7] = np.linspace(-200, 200, LONG), -0.1, np.linspace(0, 1, LONG)
    rows = rows.astype("f4")
    expected = oracles.contract(rows, "log_sum_exp", 1)
    for kernel, result in on_every_kernel(rows, "log_sum_exp", axis):
        np.testing.assert_allclose(result, expected, 2e-6, err_msg=kernel)


@along_either_axis
def test_the_same_call_gives_the_same_bits(axis):
    rows = np.random.default_rng(3).standard_normal((8, LONG), "f4")
    first, *others = (
        [(kernel, result.tobytes()) for kernel, result in on_every_kernel(rows, "sum", axis)]
        for _ in range(3)
    )
    assert others == [first, first]
