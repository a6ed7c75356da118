"""A literal is a double, as in CUDA. Without fp64 it is a float where that serves, or an error."""

import numpy as np
import pytest
from snippets.views import FP64, on_device

import syclprims as sp

pytestmark = pytest.mark.always

random = np.random.default_rng()
X = np.append(random.uniform(0.1, 1, 7), 0).astype("f4")
T = 1_700_000_000 + random.integers(1, 64, 8)
K = random.integers(1, 1000, 8, "i4")
x, t, u, k, i = X.astype("f8"), T.astype("f8"), T[::-1].astype("f8"), K.astype("f8"), np.arange(8)
PREAMBLE = """#define EPOCH 1.7e9
    float since(long when) { return when - EPOCH; }"""


def evaluated(operation, dtype="f4", preamble=""):
    inputs = "float32 x, int64 t, uint32 u, int32 k, raw int64 all"
    kernel = sp.ElementwiseKernel(inputs, "T y", operation, preamble=preamble)
    arrays = map(on_device, (X, T, T[::-1].astype("u4"), K, T, np.zeros(8, dtype)))
    return kernel(*arrays).asnumpy()


def right_or_refused(compute, expected):
    if FP64:
        np.testing.assert_allclose(compute(), expected, rtol=1e-6)
    else:
        with pytest.raises(sp.DeviceError, match=r"needs fp64.* to accept float32"):
            compute()


NEED_DOUBLES = {
    "y = t - 1.7e9": t - 1.7e9,
    "y = log(x + 1e-50)": np.log(x + 1e-50),
    "y = u > 1.70000003e9": u > 1.70000003e9,
    "const auto scaled = all[i] * 1e-3; y = 1.7e6 - scaled; return": 1.7e6 - t * 1e-3,
    "y = x * 1e60 / 3e59": x / 0.3,
    "y = log(x + 1e-30 * 1e-30)": np.log(x + 1e-60),
    "y = x * 0 + (1.0 - 0.99999999)": np.full(8, 1 - 0.99999999),
    "y = log(1 - min(x + 1, 0.99999999))": np.full(8, np.log(1 - 0.99999999)),
    "y = x + 1e8 - 1e8": x + 1e8 - 1e8,
    "y = x * 1e-30 * 1e-30 * 1e30 * 1e30": x,
    "y = t * 0.5 - u * 0.5": (t - u) / 2,
    "y = fmod(t, 60.0)": t % 60,
    "y = t - floor(t / 60.0) * 60.0": t % 60,
    "y = t * 1000 - (long)1.7e12": t * 1000 - 1.7e12,
}


@pytest.mark.parametrize("operation", NEED_DOUBLES)
def test_what_needs_doubles_is_right_or_refused(operation):
    right_or_refused(lambda: evaluated(operation), NEED_DOUBLES[operation])


@pytest.mark.parametrize("in_header", [False, True])
def test_a_literal_behind_a_function_and_a_macro(in_header, tmp_path):
    (header := tmp_path / "since.h").write_text(PREAMBLE)
    preamble = f'#include "{header}"' if in_header else PREAMBLE
    right_or_refused(lambda: evaluated("y = since(t)", preamble=preamble), t - 1.7e9)


def test_integers_beside_floats_stay_exact():
    right_or_refused(lambda: evaluated("y = t * 0.5 + x", "i8") - T // 2, (t / 2 + x) // 1 - T // 2)


def test_a_reduction():
    total = sp.ReductionKernel("int32 t", "float32 y", "t - 1.7e9", "sum")
    right_or_refused(lambda: total(on_device(T.astype("i4"))).asnumpy(), (t - 1.7e9).sum())


@pytest.mark.parametrize("ending", ["", "; return"], ids=["C", "C++"])
def test_everyday_float32_code_needs_no_fp64(ending):
    expected = {
        "x * 0.5 + x * 0.1 + 1e-5": x * 0.6 + 1e-5,
        "0.5 * x * (1.0 + tanh(0.7978845608028654 * x))": x / 2 * (1 + np.tanh(0.79788456 * x)),
        "log(max(x, 1e-30)) + M_PI": np.log(np.maximum(x, 1e-30)) + np.pi,
        "(1.0 - 0.999) * x + 1": x / 1000 + 1,
        "k > 500 ? x : -1e9": np.where(k > 500, x, -1e9),
        "x + (k & 1) * -1e9": x + (K & 1) * -1e9,
        "min(x, 3.402823466e38) * 6.02214076e23 / 299792458.0": x * 6.02214076e23 / 299792458,
        "t * 1e-9 + sqrt(k) + x / (k + 1.0)": t * 1e-9 + np.sqrt(k) + x / (k + 1),
        "(i + 0.5) / _ind.size() - k / 2.0": (i + 0.5) / 8 - k / 2,
        "(t - 1700000000) * 0.1 + all[(int)(i * 0.5)] % 2": (t - 1.7e9) / 10 + T[i // 2] % 2,
        "({ const float least = -1e300; max(x, least); })": x,
    }
    if ending:
        expected["erfinv(x * 0.0) + normcdf(x + 1e3)"] = np.ones(8)
    outputs = ", ".join(f"float32 y{n}" for n in range(len(expected)))
    operation = "".join(f"y{n} = {text};" for n, text in enumerate(expected)) + ending
    kernel = sp.ElementwiseKernel("float32 x, int64 t, int32 k, raw int64 all", outputs, operation)
    for text, result in zip(expected, kernel(*map(on_device, (X, T, K, T))), strict=True):
        np.testing.assert_allclose(result.asnumpy(), expected[text], 2e-6, 1e-6, err_msg=text)


def test_opencls_own_functions_take_literals_as_floats():
    np.testing.assert_array_equal(evaluated("y = clamp(x, 0.25, 0.5)"), X.clip(0.25, 0.5))
    with pytest.raises(sp.BuildError, match="'clamp' is ambiguous"):
        evaluated("y = log(clamp(x, 1e-50, 0.5))")
