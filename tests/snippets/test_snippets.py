"""The language of snippets: what ports from CUDA C, whose names are whose, and errors."""

import dpnp
import numpy as np
import pytest
from snippets.views import FP64, candidates, on_device

import syclprims as sp
from syclprims._snippets import tokens as reading

X = np.array([-2.5, -0.0, 0.5, 3, np.nan], "f4")
K = np.array([-7, 0, 1, 2, 9], "i4")
Z = np.array([1 + 2j, -3j, 1e30 - 2e30j], "c8")


def evaluated(in_params, dtype, expressions, *arrays, **keywords):
    """Each expression's values, all from one program."""
    outputs = ", ".join(f"{dtype} y{k}" for k in range(len(expressions)))
    operation = ";\n".join(f"y{k} = {text}" for k, text in enumerate(expressions))
    kernel = sp.ElementwiseKernel(in_params, outputs, operation, return_tuple=True, **keywords)
    return zip(expressions, map(dpnp.asnumpy, kernel(*map(on_device, arrays))), strict=True)


def test_cuda_spellings():
    expected = {
        "abs(x)": abs(X),
        "abs(k) - 8": abs(K) - 8,  # OpenCL's own would be unsigned
        "max(x, 0)": np.fmax(X, 0),
        "min(k, min(x, 1.5))": np.fmin(K, np.fmin(X, 1.5)),
        "sqrtf(abs(k)) + sqrt(k * k)": np.sqrt(abs(K)) + abs(K),
        "pow(fabs(x), 0.5) + powf(k, 2)": np.sqrt(abs(X)) + K**2,
        "T(k) / 2 + float(1) + static_cast<T>(k) / 4": K * 0.75 + 1,
        "max(0, fmin(x, " * 30 + "1" + "))" * 30: np.fmax(0, np.fmin(X, 1)),
        "(long long)k * 3000000000LL": K * 3e9,
        "M_PI * 1e-1 + 0x1p-1": np.full(5, np.pi / 10 + 0.5),
        "twice(x) /* y = 'no' */ + std::max(k, SHIFT)": 2 * X + np.maximum(K, 2),
    }
    preamble = "__device__ inline T twice(T v) { auto w = v; return w + v; } // }"
    for text, values in evaluated(
        "T x, int32 k", "float32", expected, X, K, preamble=preamble, options=["-DSHIFT=2"]
    ):
        np.testing.assert_allclose(values, expected[text], rtol=1e-6, err_msg=text)


def test_a_literal_is_a_float_only_without_fp64():
    tenth = sp.ElementwiseKernel("T x", "T y", "y = pow(x, 1) * 0.1")
    assert ("0.1f" in sp.explain(tenth, dpnp.ones(1, dtype="f4")).source) == (not FP64)
    if FP64:
        assert tenth(dpnp.ones(1, dtype="f8")).tolist() == [0.1]
    else:
        with pytest.raises(sp.BuildError, match="no fp64"):
            sp.ElementwiseKernel("T x", "T y", "y = (double)x")(dpnp.ones(1, dtype="f4"))
        with pytest.raises(sp.DeviceError, match="y is float64"):
            sp.ElementwiseKernel("T x", "float64 y", "y = x")(dpnp.ones(1, dtype="f4"))


def test_complex_functions():
    wide = Z.astype("c16")
    expected = {
        "cmul(z, T(0, 1))": wide * 1j,
        "cdiv(conj(z), z)": wide.conj() / wide,
        "csub(cadd(z, 1), cmul(2, z))": 1 - wide,
        "T(abs(z), z.real() + imag(z))": abs(wide) + 1j * (wide.real + wide.imag),
        "cexp(complex<float>(0, arg(z)))": wide / abs(wide),
    }
    for text, values in evaluated("T z", "T", expected, Z):
        np.testing.assert_allclose(values, expected[text], rtol=1e-5, err_msg=text)


def test_a_users_names_are_not_the_kernels():
    preamble = """
        #define WIDTH 3
        #define GROUP 5
        #define lane 1
        typedef float index_t, acc_t;
        enum access { SAME = 2, UNIT };
        struct position_t { acc_t of; };
        constant float origin = 100;
        index_t load(index_t v) { position_t at = {v}; return at.of * WIDTH; }
        float merge(float u, float v) { return u + v; }
        float clamp(float v) { return v + UNIT + GROUP + lane; }
    """
    kernel = sp.ReductionKernel(
        *("X c, X p, X in", "X map", "clamp(load(c)) + p * in", "merge(a, b)", "map = a + origin"),
        identity=0,
        preamble=preamble,
    )
    x = dpnp.ones((3, 40), dtype="f4")
    for name in candidates(kernel, x, 2, x, axis=1):
        assert kernel(x, 2, x, axis=1, kernel=name).tolist() == [40 * 14 + 100] * 3


@pytest.mark.parametrize(
    ("snippets", "place"),
    [
        ({"map_expr": "x +\n  w"}, "<total map_expr>:2:3: error: use of undeclared identifier 'w'"),
        ({"reduce_expr": "a + c"}, "<total reduce_expr>:1:5: error"),
        ({"post_map_expr": "/* two\nlines */ y = at"}, "<total post_map_expr>:2:14: error"),
        ({"post_map_expr": "y = a *"}, "<total post_map_expr>:1:8: error"),
        ({"identity": "WIDTH"}, "<total identity>:1:1: error"),
        ({"preamble": "\nint f() { return g; }", "options": ["-DA"]}, "<total preamble>:2:18"),
        ({"post_map_expr": "if (a) { y = a;"}, "<total post_map_expr>:1:8: error: this '{'"),
        ({"map_expr": "x)"}, "<total map_expr>:1:2: error: this ')'"),
    ],
)
def test_an_error_points_at_the_snippet(snippets, place):
    texts = {"map_expr": "x", "reduce_expr": "a + b", "post_map_expr": "y = a", "identity": "0"}
    with pytest.raises(sp.BuildError) as caught:
        sp.ReductionKernel("T x", "T y", name="total", **texts | snippets)(on_device(X))
    assert place in next(line for line in caught.value.log.splitlines() if "error" in line)


def test_text_as_editors_save_it_and_an_early_continue():
    operation = "\ufeffy = 1; // one\r\nif (x > 0) continue;\r\ny = 2 // two"
    assert sp.ElementwiseKernel("T x,", "T y", operation)(on_device(K)).tolist() == [2, 2, 1, 1, 1]


@pytest.mark.parametrize(
    ("statements", "overwrites"),
    [
        ("y = x", True),
        ("T t = x; if (t) { t = 0; } y = t; y += y", True),
        ("y += x", False),
        ("y = y * 2", False),
        ("y = ({ T t = 1; t + y; })", False),
        ("if (x) y = 1", False),
        ("if (x) { ; y = 1; }", False),
        ("if (x) z = 1; else y = 1", False),
        ("if (x) continue; y = 1", False),
        ("y == 1", False),
        ("z = x", False),
    ],
)
def test_an_output_is_only_left_unloaded_if_surely_overwritten(statements, overwrites):
    assert reading.overwrites("y", statements) == overwrites
