"""Norms and deviations, on every kernel, of values whose squares their dtype can't hold."""

import functools

import numpy as np
import pytest
from support import oracles
from support.systems import needs_long_double
from support.views import FP64, put

import syclprims as sp

always = pytest.mark.always
needs_fp64 = pytest.mark.skipif(not FP64, reason="the device has no fp64")
SHORT, LONG = 13, 40_003


@functools.cache
def rows_of_every_size(dtype, length):
    """From subnormals to the greatest, amid ordinary rows, equal values, infinities and NaN."""
    rng, limits = np.random.default_rng(length), np.finfo(dtype)
    count = 60 if length == SHORT else 8

    def drawn(exponents):
        values = rng.uniform(-1, 1, (2, length)) * np.longdouble(2) ** exponents
        return values[0] + 1j * values[1] if np.dtype(dtype).kind == "c" else values[0]

    least, most = limits.minexp - limits.nmant + 3, limits.maxexp - 0.1
    rows = [drawn(exponent) for exponent in np.linspace(least, most, count)]
    rows += [
        drawn(0),
        drawn(np.linspace(least, most - 9, length)),
        drawn(most - 9) + limits.max / 2,
    ]
    rows += [np.full(length, value) for value in (0, limits.max / 3, limits.smallest_normal / 3)]
    for place, value in enumerate([np.inf, np.nan, limits.max]):
        rows.append(drawn(0))
        rows[-1][place * (length - 1) // 2] = value
    return rng.permutation(np.array(rows).astype(dtype))


def results(operation, rows, axis, *args, **options):
    """Of each kernel, with `rows` laid out along `axis`."""
    x = put(rows if axis else rows.T)
    for kernel in sp.explain(operation, x, *args, axis=axis, **options).candidates:
        result = operation(x, *args, axis=axis, **options, kernel=kernel).asnumpy()
        yield kernel, result if axis else result.T


def assert_near(result, exact, kernel, slack=0):
    """Within a few roundings of each element, however small it is, and `slack` more."""
    limits = np.finfo(result.dtype)
    with np.errstate(all="ignore"):
        rounded = exact.astype(result.dtype)
        allowed = limits.eps * (4 * abs(exact) + slack) + limits.smallest_subnormal
        is_near = np.isfinite(rounded) & (abs(result - exact) <= allowed)
    np.testing.assert_array_equal(result[~is_near], rounded[~is_near], kernel)


@always
def test_huge_and_tiny_pairs():
    x = put([[3e20, 4e20], [3e-25, 4e-25]], "f4")
    close = functools.partial(np.testing.assert_allclose, rtol=3e-7)
    close(sp.rms_norm(x, eps=0).asnumpy(), np.array([[3, 4]] * 2) / np.sqrt(12.5))
    close(sp.layer_norm(x, eps=0).asnumpy(), [[-1, 1]] * 2)
    close(sp.contract(x, "l2", 1).asnumpy(), [5e20, 5e-25])
    close(sp.std(x, 1).asnumpy(), [5e19, 5e-26])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("modes", "dtype", "length", "axis"),
    [
        pytest.param(["l2", "std"], "f4", SHORT, 1, marks=always),
        pytest.param(["l2", "std"], "f4", LONG, 0, marks=always),
        (["var", "sum_square"], "f4", SHORT, 0),
        (["std"], "f4", LONG, 1),
        (["l2", "std"], "c8", SHORT, 1),
        (["std"], "f2", SHORT, 1),
        pytest.param(["l2", "std"], "f8", SHORT, 0, marks=[needs_fp64, needs_long_double]),
        pytest.param(["std"], "c16", LONG, 1, marks=[needs_fp64, needs_long_double]),
    ],
    ids=str,
)
def test_a_reduction_is_right_wherever_it_fits(modes, dtype, length, axis):
    rows = rows_of_every_size(dtype, length)
    for mode in modes:
        # Measured from an element, the equal values have no spread in the oracle either.
        with np.errstate(invalid="ignore"):
            wide = rows.astype(np.clongdouble)
            exact = oracles.contract(
                wide - wide[:, :1] if mode in ("var", "std") else wide, mode, 1
            )
        for kernel, result in results(sp.contract, rows, axis, mode):
            assert_near(result, exact, f"{mode}, {kernel}")
            assert not np.signbit(result[result == 0]).any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "dtype", "length", "axis"),
    [
        pytest.param("layer_norm", "f4", SHORT, 1, marks=always),
        pytest.param("rms_norm", "f4", SHORT, 0, marks=always),
        ("layer_norm", "f4", LONG, 0),
        ("rms_norm", "f4", LONG, 1),
        pytest.param("layer_norm", "f8", SHORT, 1, marks=[needs_fp64, needs_long_double]),
    ],
)
def test_a_norm_is_right_for_any_size_and_eps(name, dtype, length, axis):
    rows, is_centred = rows_of_every_size(dtype, length), name == "layer_norm"
    for eps in (0, 1e-5, 1e-50 if dtype == "f4" else 1e-320, 3e38):
        with np.errstate(all="ignore"):
            wide = rows.astype(np.longdouble)
            exact = getattr(oracles, name)(wide - wide[:, :1] if is_centred else wide, eps=eps)
        # A deviation has the mean's error. Beside a usual eps, that may be a subnormal's last bit.
        slack = 3 * abs(exact).mean(1, keepdims=True)
        slack += np.finfo(dtype).smallest_normal / eps**0.5 if eps > 1e-30 else 0
        for kernel, result in results(getattr(sp, name), rows, axis, eps=eps):
            assert_near(result, exact, f"eps {eps}, {kernel}", slack if is_centred else 0)


@pytest.mark.parametrize("mode", ["l2", "std"])
def test_partial_results_may_fit_where_their_total_does_not(mode):
    rng = np.random.default_rng(5)
    row = (rng.standard_normal((1, 1 << 18)) * 6e16).astype("f4")
    assert (row[0, : 1 << 16].astype("f8") ** 2).sum() < np.finfo("f4").max
    for kernel, result in results(sp.contract, row, 1, mode):
        assert_near(result, oracles.contract(row, mode, 1), kernel)


def test_integers_whose_squares_overflow_a_float():
    rows = np.random.default_rng(6).integers(2**62, 2**63, (9, SHORT))
    result = sp.contract(put(rows), "l2", 1, dtype="f4").asnumpy()
    assert_near(result, oracles.contract(rows, "l2", 1), "")


@pytest.mark.parametrize("preamble", ["", "template <class U> U same(U u) { return u; }"])
def test_a_reduction_kernel_has_the_same_range(preamble):
    rows, term = rows_of_every_size("f4", SHORT), "same(x)" if preamble else "x"
    deviation = sp.ReductionKernel("T x", "T y", term, "std", preamble=preamble)
    assert_near(deviation(put(rows), axis=1).asnumpy(), oracles.contract(rows, "std", 1), "")
