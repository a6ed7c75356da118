"""CUDA's special functions, intrinsics and atomics, against SciPy and NumPy."""

from dataclasses import replace

import dpnp
import numpy as np
import pytest
from scipy import special
from snippets.views import FP64, on_device

import syclprims as sp
from syclprims._dispatch.calls import Planner
from syclprims._runtime.compiler.cache import spirv_of

pytestmark = pytest.mark.always

ATOMIC64 = dpnp.empty(0).sycl_device.has_aspect_atomic64
REALS = ["f4", "f8"][: 1 + FP64]


def _whole_range(dtype):
    """Every magnitude, the places where a function changes its method, and the special values."""
    limits, unit = np.finfo(dtype), np.linspace(0, 1, 4001)
    magnitudes = np.geomspace(float(limits.tiny), float(limits.max) / 2, 4000)
    near_ends = [end - np.geomspace(limits.eps, 1, 500) for end in (1, 2)]
    points = np.concatenate([magnitudes, *near_ends, *(top * unit for top in (2, 40, 100, 720))])
    return np.concatenate([points, -points, [np.inf, -np.inf, np.nan]]).astype(dtype)


def _normcdf(x):
    """SciPy's ndtr loses digits in the left tail, where it rounds x / sqrt(2)."""
    tail = np.exp(-(x.astype(np.longdouble) ** 2) / 2) * special.erfcx(-x / np.sqrt(2)) / 2
    return np.where(x < -1, tail, special.ndtr(x))


def _erfcx(x):
    """Nor does it make up for rounding x * x."""
    return np.where(
        x < -1, np.exp(x.astype(np.longdouble) ** 2) * special.erfc(x), special.erfcx(x)
    )


def _bessel(scaled):
    """SciPy's i0 and i1 overflow early, and are NaN at infinity."""

    def function(x):
        grown = scaled(x) * np.exp(abs(x).astype(np.longdouble))
        return np.where(np.isinf(x), np.inf * scaled(np.sign(x)), grown)

    return function


SPECIAL = {
    "erfinv": special.erfinv,
    "erfcinv": special.erfcinv,
    "erfcx": _erfcx,
    "normcdf": _normcdf,
    "normcdfinv": special.ndtri,
    "cyl_bessel_i0": _bessel(special.i0e),
    "cyl_bessel_i1": _bessel(special.i1e),
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "nearbyint": np.rint,
}


@pytest.mark.parametrize("dtype", REALS)
def test_special_functions_over_their_range(dtype):
    if np.finfo(dtype).eps == np.finfo(np.longdouble).eps:
        pytest.skip("Windows has no long double that is wider, to work out the right values in")
    outputs = ", ".join(f"T y{name}" for name in SPECIAL)
    kernel = sp.ElementwiseKernel("T x", outputs, "".join(f"y{f} = {f}(x);" for f in SPECIAL))
    x, limits = _whole_range(dtype), np.finfo(dtype)
    for name, result in zip(SPECIAL, kernel(on_device(x)), strict=True):
        with np.errstate(all="ignore"):
            expected = SPECIAL[name](x.astype("f8")).astype(dtype)
        np.testing.assert_allclose(
            result.asnumpy(), expected, rtol=10 * limits.eps, atol=limits.tiny, err_msg=name
        )


def test_intrinsics():
    x = np.array([-2.5, -0.5, 0.5, 1.75, 3e9], "f4")
    bits, most = x.view("u4"), 2**31 - 1
    expected = {
        "__float2int_rd(x)": [-3, -1, 0, 1, most],
        "__float2int_ru(x)": [-2, 0, 1, 2, most],
        "__float2int_rz(x)": [-2, 0, 0, 1, most],
        "__float2uint_rn(x)": [0, 0, 0, 2, 3e9],
        "__float2ll_rn(x) + llroundf(x)": [-5, -1, 1, 4, 6e9],
        "__int2float_ru(16777217) - __int2float_rd(16777217)": [2] * 5,
        "__float_as_uint(x)": bits,
        "4 * __uint_as_float(__float_as_uint(x) ^ 0x80000000)": -4 * x,
        "__ffs(i) + 10 * __clzll(i)": [640, 631, 622, 621, 613],
        "__umulhi(1u << 31, 4 * i)": [0, 2, 4, 6, 8],
        "__fadd_rn(__fmul_rn(4097 + 0 * x, 4097), -16785408)": [0] * 5,  # an fma would give 1
        "__fmaf_rn(4097 + 0 * x, 4097, -16785408)": [1] * 5,
        "rint(norm3df(2, 3, 6) / rhypot(3, 4) + erfcxf(0) + normcdf(100))": [37] * 5,
        '({ float s, c; sincosf(0, &s, &c); s + 2 * c + isnan(nanf("")) + isnan(i); })': [3] * 5,
    }
    outputs = ", ".join(f"int64 y{k}" for k in range(len(expected)))
    operation = "".join(f"y{k} = {text};" for k, text in enumerate(expected))
    results = sp.ElementwiseKernel("float32 x", outputs, operation)(on_device(x))
    for text, result in zip(expected, results, strict=True):
        np.testing.assert_array_equal(result.asnumpy(), expected[text], err_msg=text)


ATOMICS = {"Add": np.add, "Sub": np.subtract, "Min": np.fmin, "Max": np.fmax}
BITWISE = {"And": np.bitwise_and, "Or": np.bitwise_or, "Xor": np.bitwise_xor}


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8", "u8", "f2", *REALS])
def test_atomics_under_contention(dtype):
    random, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.itemsize == 8 and not ATOMIC64:
        pytest.skip("needs 64-bit atomics")
    if dtype.kind == "f":  # whole numbers add exactly in any order
        values, functions = random.integers(-3, 4, 50_000).astype(dtype), ATOMICS
    else:
        limits, functions = np.iinfo(dtype), ATOMICS | BITWISE
        values = random.integers(limits.min, limits.max, 50_000, dtype)
    bins = random.integers(0, 301 if dtype == "f2" else 7, values.size).astype("i4")
    kernel = sp.ElementwiseKernel(
        "T v, int32 k",
        ", ".join(f"raw T y{name}" for name in functions),
        "".join(f"atomic{name}(&y{name}[k], v);" for name in functions),
    )
    start = values[:302]
    outs = [on_device(start.copy())[1:] for _ in functions]
    kernel(on_device(values), on_device(bins), *outs)
    for (name, function), out in zip(functions.items(), outs, strict=True):
        function.at(expected := start[1:].copy(), bins, values)
        np.testing.assert_array_equal(out.asnumpy(), expected, err_msg=name)


def test_atomics_return_the_old_value():
    kernel = sp.ElementwiseKernel(
        "float32 x",
        "raw uint32 counts, raw float32 slots, uint32 ticket, float32 previous, bool won",
        """ticket = atomicInc(&counts[0], 99); atomicDec(counts + 1, 6);
        previous = atomicExch(&slots[0], x); atomicMax(&slots[1], NAN);
        won = atomicCAS(&counts[2], 0, i + 1) == 0""",
    )
    x, given = (
        dpnp.arange(1, 1001, dtype="f4"),
        [dpnp.zeros(3, dtype=each) for each in ("u4", "f4")],
    )
    counts, slots, ticket, previous, won = map(dpnp.asnumpy, kernel(x, out=(*given, *[None] * 3)))
    assert np.bincount(ticket).tolist() == [10] * 100
    assert sorted([*previous, slots[0]]) == list(range(1001))
    assert (counts.tolist(), won.sum(), slots[1]) == ([0, -1000 % 7, won.argmax() + 1], 1, 0)


@pytest.mark.parametrize("dtype", ["f2", "i8"][: 1 + ATOMIC64])
def test_an_exchange_loses_no_value(dtype):
    swap = sp.ElementwiseKernel(
        "T x", "raw T slot, T previous", "previous = atomicExch(&slot[1], x)"
    )
    slots = dpnp.zeros(3, dtype=dtype)
    _, previous = swap(dpnp.arange(1, 1001).astype(dtype), out=(slots, None))
    assert sorted([*previous.tolist(), *slots.tolist()]) == [0, 0, *range(1001)]


def test_a_device_without_64_bit_atomics_says_so():
    kernel = sp.ElementwiseKernel("T x", "raw T y", "atomicAdd(&y[0], x)")
    planner = Planner(kernel._describe(*[dpnp.ones(2, dtype="i8")] * 2))
    caps = replace(planner.queue.caps, atomic64=False)
    with pytest.raises(sp.BuildError, match="the device has no 64-bit atomics; use"):
        spirv_of(caps, planner.select(caps=caps).plan.launches[0].program)


def test_an_atomic_on_bytes_is_refused():
    with pytest.raises(sp.BuildError, match="takes elements of 32 or 64 bits"):
        sp.ElementwiseKernel("T x", "raw T y", "atomicAdd(&y[0], x)")(
            dpnp.ones(2, dtype="u1"), dpnp.ones(2, dtype="u1")
        )
