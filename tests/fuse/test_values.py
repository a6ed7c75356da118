"""Values and dtypes under `fuse`, at the edges."""

import dpnp
import dpnp.scipy.special
import numpy as np
import pytest
from support.fusing import floats, same_as_plain
from support.outcomes import HAS_FP64, assert_close, attempt, form_of

import syclprims as sp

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


@pytest.mark.always
@pytest.mark.parametrize(
    ("source", "x"),
    [
        ("x * np.float64(1e5), x / np.sqrt(2)", floats(9, dtype="f2")),
        ("x == np.int64(2**62 + 1), x < np.int64(2**62 + 1)", np.arange(3, dtype="u8") + 2**62),
        ("x == np.int64(2**24 + 1), np.int8(-1) < x", np.arange(3, dtype="u8") + 2**24),
        ("dpnp.rint(x)", np.int64([1700000000123456789])),
        ("dpnp.rint(x), dpnp.signbit(x)", np.int32([2**24 + 1, -5])),
        ("dpnp.arange(*np.int32([0, 9, 2])) * 10**9, dpnp.full(3, np.uint8(200)) * 2", floats(1)),
        ("dpnp.tril(x, k=2**63 - 1), dpnp.triu(x, k=-(2**70)), dpnp.eye(2, k=2**70)", floats(6, 7)),
        ("dpnp.zeros_like(x), dpnp.nan_to_num(x), x.swapaxes(0, 3) + x", floats(*[2] * 10)),
        ("dpnp.pad(x, 1), x[dpnp.ix_(*[dpnp.array([1, 0])] * 9)]", floats(*[2] * 9)),
        ("x[(dpnp.array([0, -1]),) * 28]", floats(2, 3, *[1] * 26)),
        ("dpnp.flip(x, (1, 3, 5, 7, 9, 11)).sum(0)", floats(8, *[2] * 12)),
        ("dpnp.exp(x)", np.complex64([complex(-np.inf, np.inf), complex(-np.inf, np.nan)])),
        ("x[x.real > 5].prod().real", np.complex64([np.inf, 2])),
        ("x + 1, x.sum(-1), x[..., ::-1] * x", floats(*[1] * 40, 3)),
        ("dpnp.arange(np.float32(2), 1j, dtype='i8')", floats(1)),
        ("setattr((y := x + 1).reshape(12), 'shape', (3, 4)), y", floats(12)),
        ("setattr((y := x + 1).squeeze(), 'shape', (3, 4)), y", floats(12)),
        ("setattr(dpnp.broadcast_arrays(x, -x)[0], 'shape', (3, 4)), x", floats(12)),
        ("x.astype(float)", floats(3)),
        ("dpnp.zeros(3, dtype=float)", floats(3)),
        ("x.sum(dtype=float)", floats(3)),
        ("dpnp.full(2, 2**63)", floats(3)),
        ("x[:, (i := dpnp.arange(2)), ..., i]", floats(2, 3, 4)),
        ("dpnp.argmax(x, None, None, True)", floats(3)),
        ("dpnp.roll(x, 1, axis=()), dpnp.arange(1, 2, 1e39, dtype='f4')", floats(3)),
        ("x.astype('u8'), x.astype('i4')", np.float32([-40.2, 3e9, np.inf, np.nan])),
        ("(y := dpnp.nan_to_num(x[::-1])).reshape(-1).__setitem__(0, 99), y", floats(3, 4)),
        ("dpnp.log(x**-8), dpnp.log((x * 1e22) ** -1.5)", np.float32([1e5, 2e4, 0.5])),
    ],
)
def test_a_call_that_is_easy_to_get_wrong(source, x):
    def outcome(decorate):
        scope = {"dpnp": dpnp, "np": np, "x": dpnp.asarray(x)}
        return attempt(decorate(lambda: eval(f"[{source}]", scope)))

    got, wanted = outcome(sp.fuse), outcome(lambda plain: plain)
    assert form_of(got) == form_of(wanted)
    for ours, theirs in zip(got, wanted, strict=True):
        if isinstance(theirs, dpnp.ndarray):
            assert_close(ours, theirs, source)


@pytest.mark.always
@pytest.mark.parametrize("dtype", ["u1", "u4", "u8", "i4"])
def test_our_sum_casts_as_astype_does(dtype):
    x = dpnp.asarray(np.float32([-40.2, 7.9]))
    assert sp.sum(x, dtype=dtype) == x.astype(dtype).sum(dtype=dtype)


@pytest.mark.always
def test_the_products_within_a_complex_product_are_rounded():
    z = floats(999) + 1j * floats(999, seed=1)
    assert not fused(lambda z: (z * z.conj()).imag, z).any()


@pytest.mark.always
def test_a_complex_exponential_keeps_the_part_that_fits():
    """Without fp64, dpnp's overflows in both."""
    z = np.complex64([89 + 1.6j])
    np.testing.assert_allclose(
        fused(lambda z: dpnp.exp(z).real, z), np.exp(z.astype("D")).real, 1e-5
    )


@pytest.mark.parametrize("dtype", ["f4", "c8"])
@pytest.mark.parametrize("shape", [(4, 1), (4, 3), (64, 3), (3, 64)], ids=str)
def test_a_sum_of_negative_zeros_is_positive(shape, dtype):
    x = -np.zeros(shape, dtype)
    assert not any(fused(lambda x: x.sum(1), x).tobytes())
    assert not any(sp.sum(dpnp.asarray(x), 1).asnumpy().tobytes())


def test_an_error_is_dpnps_although_its_arguments_had_to_be_launched():
    def program(x):
        y = x + 1
        return y[y.argmax() :, 99]

    with pytest.raises(IndexError, match="Index 99 is out of range"):
        fused(program, floats(3, 4))


@pytest.mark.always
def test_the_lowest_integer_wraps_and_a_mean_of_equal_values_is_exact():
    assert fused(lambda x: abs(x).sum(), np.int16([-32768, 5])) == -32763
    assert fused(lambda x: x.mean(), np.full(1000, 3, "f4")) == 3
