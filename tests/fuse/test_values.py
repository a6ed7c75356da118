"""Values and dtypes under `fuse`, at the edges."""

import dpnp
import dpnp.scipy.special
import numpy as np
import pytest
from support.fusing import floats, same_as_plain

import syclprims as sp

HAS_FP64 = dpnp.ones(0).dtype == np.float64
FLOATS = ["f4", *["f8"] * HAS_FP64]


def fused(function, *values):
    return sp.fuse(function, strict=True)(*map(dpnp.asarray, values)).asnumpy()


def test_a_python_float_keeps_float32():
    h = 0.1
    assert fused(lambda x: x * (2.0 * h), floats(3)).dtype == np.float32


@pytest.mark.parametrize("k", [1, True, 1.0, 1j, np.int8(1), np.float32(1)], ids=repr)
def test_a_scalars_type_sets_the_dtype(k):
    same_as_plain(lambda x: x + k, np.array([True]))


def test_floor_division_does_not_round_up():
    assert fused(lambda x: x // 0.1, np.ones(1, FLOATS[-1])) == 9


def test_a_cast_to_float16_rounds():
    assert fused(lambda x: x.astype("f2").astype("f4"), np.float32([2049])) == 2048


def test_nan_wins_a_maximum():
    x = np.float32([np.nan, 1])
    assert np.isnan(fused(lambda x: dpnp.maximum(x, x[::-1]), x)).all()
    assert np.isnan(fused(lambda x: x.max() + x.min() * 0, x))
    rows = np.tile(x, (40, 20))
    assert np.isnan(fused(lambda x: x - x.max(1, keepdims=True), rows)).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_captured_scalar_keeps_every_bit(dtype):
    third, x = 1 / 3, floats(99, dtype=dtype)
    np.testing.assert_array_equal(fused(lambda x: x * third, x), x * third)


@pytest.mark.parametrize("length", [1, 100_000])
def test_a_product_is_rounded_before_it_is_added_to(length):
    s, x = 0.3, np.full(length, 1.1e10, "f4")
    assert (fused(lambda x: dpnp.exp(x * s - (x * s).max()), x) == 1).all()


@pytest.mark.parametrize("dtype", FLOATS)
def test_exp_over_its_whole_range(dtype):
    limits = np.finfo(dtype)
    ends = np.log([limits.smallest_subnormal, limits.max]) + np.array([-3, 3])
    x = np.concatenate([np.linspace(*ends, 20_001), [np.nan, np.inf, -np.inf, 0, 1e30, -1e30]])
    x = x.astype(dtype)
    with np.errstate(over="ignore", under="ignore"):
        wanted = np.exp(x.astype(np.longdouble)).astype(dtype)
    np.testing.assert_allclose(fused(dpnp.exp, x), wanted, 3 * limits.eps, limits.tiny)


def test_powers_that_are_compiled_in():
    x = np.float32([0, -0.0, 1, -1, 0.3, -2.5, 7, np.inf, -np.inf, np.nan])
    exponents = [0, 1, 2, 3, 7, -1, -2, 0.5, 1.5, -0.5, -1.5, 2.2]
    same_as_plain(lambda x: [x**n for n in exponents], x, rtol=1e-6)


def test_powers_of_integers():
    same_as_plain(lambda x: (x**3, x**-1, x ** x[::-1], 2**x), np.arange(-3, 6, dtype="i4"))


def _unary(*names):
    return lambda x: [getattr(dpnp, name)(x) for name in names]


def _binary(*names):
    return lambda x, y: [getattr(dpnp, name)(x, y) for name in names]


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f4", "f2", "i2"])
def test_functions_of_one_array(dtype):
    names = """abs acos acosh asin asinh atan atanh cbrt ceil conj cos cosh deg2rad degrees exp exp2
    expm1 fabs floor imag isfinite isinf isnan log log10 log1p log2 logical_not negative positive
    rad2deg radians reciprocal rint round rsqrt sign signbit sin sinh sqrt square tan tanh trunc"""
    x = (floats(50) * 1.7).astype(dtype)
    same_as_plain(_unary(*names.split()), x, rtol=2e-3 if dtype == "f2" else 1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("dtypes", [("f4", "f4"), ("i4", "u1"), ("i8", "u8"), ("?", "f4")], ids=str)
def test_functions_of_two(dtypes):
    names = """add atan2 copysign divide equal float_power floor_divide fmax fmin fmod greater
    greater_equal heaviside hypot less less_equal logaddexp logical_and logical_or logical_xor
    maximum minimum multiply not_equal remainder subtract"""
    x, y = np.arange(-20, 20).astype(dtypes[0]), (np.arange(40) % 7).astype(dtypes[1])
    same_as_plain(_binary(*names.split()), x, y)


@pytest.mark.slow
def test_complex_numbers():
    def program(x, y):
        z = x + 1j * y
        return z * z / (z + 3), z**2, abs(z), dpnp.exp(z), dpnp.angle(z), z.conj().sum(), z == z

    same_as_plain(program, floats(30), floats(30, seed=1))


@pytest.mark.slow
def test_the_error_function():
    same_as_plain(lambda x: (dpnp.scipy.special.erf(x), dpnp.scipy.special.erfc(x)), floats(99))


def test_a_float16_mean_does_not_overflow():
    assert fused(lambda x: x.mean(), np.full(4000, 100, "f2")) == 100


def test_several_long_sums_at_once_are_compensated():
    x = np.full(3_000_000, 0.1, "f4")
    total = fused(lambda x: dpnp.stack([x.sum(), (x * 2).sum(), x.max()]), x)
    np.testing.assert_allclose(total, [3e5, 6e5, 0.1], 1e-6)


def test_arrays_with_no_elements():
    same_as_plain(lambda x: (x * 2, x.sum(0), x.prod(), x.T[1:], x.any(1)), floats(0, 3))
