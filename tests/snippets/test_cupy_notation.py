"""The forms that kernels written for CuPy use, beyond plain C."""

import pickle

import dpnp
import numpy as np
import pytest
from snippets.views import FP64, candidates, on_device

import syclprims as sp

X = np.array([-2.5, 0, 0.5, 3, 8], "f4")
TABLE = np.arange(24, dtype="f4").reshape(4, 6)
PICKS = np.array([5, 0, 2, 2], "i4")
Z = np.array([1 + 2j, -3j, -0.5 + 0.25j, -4 - 1e-9j, 2], "c8")


def mapped(operation, x=X, **keywords):
    return sp.ElementwiseKernel("T x", "T y", operation, **keywords)(on_device(x)).asnumpy()


def is_cpp(kernel, *arguments, **keywords):
    return "namespace" in sp.explain(kernel, *arguments, **keywords).source


@pytest.mark.always
def test_loop_prep_and_after_loop():
    ramp = sp.ElementwiseKernel(
        *("T x, T top", "T y, raw int32 positives"),
        "if (x <= 0) continue; y = i * step; seen++",
        loop_prep="const T step = top / (_ind.size() - 1); int seen = 0",
        after_loop="atomicAdd(&positives[0], seen)",
    )
    for kernel in (ramp, pickle.loads(pickle.dumps(ramp))):
        y, positives = kernel(on_device(X), 2, out=(None, dpnp.zeros(1, dtype="i4")), block_size=64)
        assert (y.tolist(), positives.tolist()) == ([0, 0, 1, 1.5, 2], [3])


CPP = {
    "braces": ("T v { x / 2 }, none {}; const int k { i }; y = v + none + k", "", X / 2 + range(5)),
    "a template": (
        "y = clipped(x, T(1)) + power<3>(i)",
        """template <typename V> __device__ V clipped(V v, V top) { return v > top ? top : v; }
        template <int N> __device__ long power(long k) { return k * power<N - 1>(k); }
        template <> __device__ long power<0>(long k) { return 1; }""",
        np.minimum(X, 1) + np.arange(5) ** 3,
    ),
    "references": (
        "T low = x, high = 1; order(low, high); T &result = y; result = high - low",
        """template <class V> void exchange(V &a, V &b) { V kept = a; a = b; b = kept; }
        __device__ void order(T &a, T &b) { if (a > b) { const T was = a; a = b; b = was; } }""",
        abs(X - 1),
    ),
    "a class with operators": (
        "y = (dual(x, 1) * dual(x, 1)).slope",
        """struct dual { T value, slope; __device__ dual(T v, T s) : value(v), slope(s) {} };
        __device__ dual operator*(const dual &a, const dual &b)
        { return {a.value * b.value, a.value * b.slope + a.slope * b.value}; }""",
        2 * X,
    ),
    "return": (
        "y = 1; for (int k = 0; k < 3; k++) { if (x < k) return; y++; } y = -1",
        "",
        [1, 2, 2, -1, -1],
    ),
    "a macro returns": ("y = 1; END(x < 0); y = 2", "#define END(c) if (c) return", 2 - (X < 0)),
    "constants at file scope": (
        "y = horner(x, TERMS, 3) * SCALE",
        """#include <cupy/math_constants.h>
        using namespace std;
        const float SCALE = 2;
        __constant__ float TERMS[] = {1, 0, 3};
        template <typename V> V horner(V x, const V *terms, int n)
        { V sum = 0; while (n--) sum = sum * x + terms[n]; return sum; }""",
        2 + 6 * X**2,
    ),
    "an overload of a maths function": (
        "y = max(pair{x, 1}) + max(x, 0) + std::min<T>(1, 2) + normcdf(x)",
        """struct pair { T a, b; };
        T max(pair p) { return max(p.a, p.b); }
        template <class V> V normcdf(V v) { return 10; }""",
        np.maximum(X, 1) + np.maximum(X, 0) + 11,
    ),
    "OpenCL's keywords": ("T half = x / 2, local[1] = {1}; y = half + local[0]", "", X / 2 + 1),
    "words and casts": (
        "assert(i >= 0); y = (x > 0 and not (i == 3)) + *reinterpret_cast<const float *>(&x)",
        "",
        X + np.array([0, 0, 1, 0, 1]),
    ),
    "CuPy's float16": ("y = static_cast<float16>(x + 1e-4f)", "", (X + 1e-4).astype("f2")),
}  # fmt: skip


@pytest.mark.parametrize("name", CPP)
@pytest.mark.always
def test_cpp(name):
    operation, preamble, expected = CPP[name]
    results = mapped(operation, preamble=preamble, options=["--std=c++17"])
    np.testing.assert_allclose(results, expected, rtol=1e-6)


@pytest.mark.always
def test_c_stays_c_and_both_give_the_same_bits():
    text, x = "y = max(pow(abs(x), 1.5), 0.1) * M_PI + T(i) / 3", on_device(X)
    in_c, in_cpp = (sp.ElementwiseKernel("T x", "T y", text + end) for end in ("", "; return"))
    assert not is_cpp(in_c, x)
    assert is_cpp(in_cpp, x)
    assert in_c(x).tolist() == in_cpp(x).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f4", "f2", "u1", "?"])
def test_every_map_kernel_builds_as_cpp(dtype):
    kernel = sp.ElementwiseKernel("T x, T k", "T y", "T v { x }; y = v * k")
    values = (np.arange(32 * 40) % 7).reshape(32, 40).astype(dtype)
    for view in (lambda x: x, lambda x: x.T):
        x = view(on_device(values))
        for name in candidates(kernel, x, 1):
            np.testing.assert_array_equal(kernel(x, 1, kernel=name).asnumpy(), view(values))


@pytest.mark.parametrize("dtype", ["f4", "f2"])
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x[::-1, ::-1], lambda x: x.T.copy().T])
@pytest.mark.always
def test_a_raw_array_takes_coordinates(view, dtype):
    table, picks = view(on_device(TABLE.astype(dtype))), on_device(PICKS)
    expected = view(TABLE)[range(4), PICKS]
    pick = sp.ElementwiseKernel(
        "S k, raw T x",
        "T y, T z, T flat",
        "int at[] = {i, k}; y = x[at]; z = x[{i, k}]; flat = x[i * x.shape()[1] + k]",
    )
    for result in pick(picks, table):
        np.testing.assert_array_equal(result.asnumpy(), expected)
    negate = sp.ElementwiseKernel("S k", "raw T x", "ptrdiff_t at[] = {i, k}; x[at] *= -1")
    negate(picks, table)
    np.testing.assert_array_equal(table.asnumpy()[range(4), PICKS], -expected)
    np.testing.assert_array_equal(abs(table.asnumpy()), view(TABLE))


@pytest.mark.always
def test_the_members_of_a_raw_array():
    facts = sp.ElementwiseKernel(
        "raw T x, raw T one",
        "int64 y",
        """using index_t = decltype(x)::index_t;
        const index_t all[] = {x.ndim, x.size(), x.shape()[0], x.strides()[1], one.size(), one[0]};
        y = all[i]""",
    )
    view = on_device(TABLE)[1:, ::2]
    assert facts(view, dpnp.asarray(7, dtype="f4"), size=6).tolist() == [2, 9, 3, 8, 1, 7]


def test_a_new_shape_of_a_raw_array_is_the_same_program():
    last = sp.ElementwiseKernel("raw T x", "T y", "y = x.shape()[1]")
    tables = [dpnp.ones(shape, dtype="f4") for shape in ((2, 3), (5, 7))]
    assert len({sp.explain(last, x, size=2).source for x in tables}) == 1
    assert [last(x, size=2).tolist() for x in tables] == [[3, 3], [7, 7]]


@pytest.mark.parametrize("shape", [(4, 6), (2, 1, 3, 4)])
@pytest.mark.always
def test_the_indexer_gives_coordinates(shape):
    lower = sp.ElementwiseKernel(
        "T x",
        "T y",
        "const auto at = _ind.get(); y = at[_ind.ndim - 1] <= at[_ind.ndim - 2] ? x : _ind.size()",
        reduce_dims=False,
    )
    values = TABLE.reshape(shape)
    expected = np.where(np.tril(np.ones(shape)), values[..., ::-1], 24)
    np.testing.assert_array_equal(lower(on_device(values)[..., ::-1]).asnumpy(), expected)


@pytest.mark.always
def test_pointers_to_raw_arrays_and_to_variables():
    preamble = """
        __device__ T first(const T *p) { return *p; }
        template <typename V> __device__ V total(V start, const V *p, int n)
        { V sum = start; while (n--) sum += p[n]; return sum; }"""
    sums = sp.ElementwiseKernel(
        "raw T x",
        "raw T y",
        """T *in = &x[0], *out = &(y[0]); T own[] = {100};
        out[i] = total(first(own), &x[6 * i], 6) + first(x + 1) + in[2]""",
        preamble=preamble,
    )
    assert sums(on_device(TABLE), size=4).tolist() == (TABLE.sum(1) + 103).tolist()


@pytest.mark.always
def test_templates_take_references_to_variables_and_to_raw_elements():
    preamble = """
        template <class V> V add(V &sum, const V &term, V scale);
        template <class V> V add(V &sum, const V &term, V scale) { return sum += term * scale; }
        template <class V> void exchange(V &a, V &b) { V kept = a; a = b; b = kept; }
        template <class V> struct box { V value; void take(V &from); };
        template <class V> void box<V>::take(V &from) { value = from; }"""
    kernel = sp.ElementwiseKernel(
        "T x, raw T all",
        "raw T y, T z",
        """T own = 1; add(y[i], x, T(2)); add(own, all[i], x); exchange(own, y[i]);
        box<T> held; held.take(own); z = held.value""",
        preamble=preamble,
    )
    y, z = kernel(on_device(X), on_device(X), out=(dpnp.ones(5, dtype="f4"), None))
    assert (y.tolist(), z.tolist()) == ((1 + X**2).tolist(), (1 + 2 * X).tolist())


@pytest.mark.parametrize("dtype", ["i1", "u2", "i8", "u8", "f4", "f8"][: 5 + FP64])
def test_numeric_limits(dtype):
    kernel = sp.ElementwiseKernel(
        "T x",
        "T y",
        """typedef std::numeric_limits<T> limits;
        const T all[] = {limits::max(), limits::lowest(), limits::min(), limits::epsilon()};
        y = all[i]""",
        preamble="#include <limits>",
    )
    limits = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    rest = [limits.tiny, limits.eps] if dtype[0] == "f" else [limits.min, 0]
    assert kernel(dpnp.ones(4, dtype=dtype)).tolist() == [limits.max, limits.min, *rest]


@pytest.mark.always
def test_printf(capfd):
    mapped('const int k{7}; if (i == 0) printf("seen %d\\n", k); y = x')
    assert "seen 7" in capfd.readouterr().out


@pytest.mark.always
def test_names_that_start_with_an_underscore_or_look_like_ours():
    kernel = sp.ElementwiseKernel(
        "T _x, T _y, int32 _n, raw T ind, raw T _B",
        "T _m",
        "_m = max(_y, _x) + pow(_y, _x) + ind.size() * _ind.size() + _B[_n]",
    )
    arguments = (dpnp.full(3, 2, dtype="f4"), 3, 1, on_device(X), on_device(TABLE).T)
    assert not is_cpp(kernel, *arguments)
    assert kernel(*arguments).tolist() == [3 + 9 + 15 + 6] * 3
    convolve = sp.ElementwiseKernel("raw T kernel, T half", "T global", "global = kernel[i] * half")
    assert convolve(on_device(X), 0.5, size=5).tolist() == (X / 2).tolist()


@pytest.mark.always
def test_complex_numbers():
    wide = Z.astype("c16")
    expected = {
        "T(z.imag(), 1) + thrust::complex<float>(2) + T{0, 1}": wide.imag + 2 + 2j,
        "(z * z - 1) / (2 * conj(z) + 0.5)": (wide**2 - 1) / (2 * wide.conj() + 0.5),
        "z / 4": wide / 4,
        "1 / z + (1 - z) * -z + (z == 2) + (z != z)": 1 / wide + (wide - 1) * wide + (wide == 2),
        "exp(z) + log(z)": np.exp(wide) + np.log(wide),
        "sqrt(z)": np.sqrt(wide),
        "pow(z, 2.5) + pow(z, z) + pow(T(0), 0)": wide**2.5 + wide**wide + 1,
        "sin(z) + 2 * cos(z)": np.sin(wide) + 2 * np.cos(wide),
        "sinh(z) + 2 * cosh(z)": np.sinh(wide) + 2 * np.cosh(wide),
        "polar(abs(z), arg(z)) + norm(z) + cmul(z, 2)": 3 * wide + abs(wide) ** 2,
    }  # fmt: skip
    outputs = ", ".join(f"T y{k}" for k in range(len(expected)))
    operation = ";".join(f"y{k} += {text}" for k, text in enumerate(expected))
    kernel = sp.ElementwiseKernel("T z", outputs, operation)
    for dtype in ("c8", "c16")[: 1 + FP64]:
        results = kernel(on_device(Z.astype(dtype)))
        for text, result in zip(expected, results, strict=True):
            tolerance = 100 * np.finfo(dtype).eps
            np.testing.assert_allclose(result.asnumpy(), expected[text], tolerance, err_msg=text)


@pytest.mark.parametrize("axis", [0, 1, None])
@pytest.mark.always
def test_j_counts_with_the_reduced_axes_first(axis):
    kernel = sp.ReductionKernel("T x, raw T w", "T y", "x * w[_j]", "a + b", "y = a", "0")
    weights = np.arange(24, dtype="f4") ** 2
    laid_out = weights.reshape(6, 4).T if axis == 1 else weights.reshape(4, 6)
    result = kernel(on_device(TABLE), on_device(weights), axis=axis)
    np.testing.assert_array_equal(result.asnumpy(), (TABLE * laid_out).sum(axis))


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "axis"), [((70, 21), 0), ((21, 70), 1), ((300_000,), 0)])
@pytest.mark.parametrize(
    "reducer", [pytest.param(("a + b", "0"), marks=pytest.mark.always), ("mean", None)]
)
def test_post_map_expr_updates_its_output(shape, axis, reducer):
    kernel = sp.ReductionKernel(
        "T x, T k", "T y, T z", "x", reducer[0], "y += a * k; z = a", reducer[1]
    )
    values = (np.arange(np.prod(shape)) % 3).reshape(shape).astype("f4")
    x, reduced = on_device(values), (np.mean if reducer[0] == "mean" else np.sum)(values, axis)
    np.testing.assert_allclose(kernel(x, 2, axis=axis)[0].asnumpy(), 2 * reduced, 1e-6)
    for name in candidates(kernel, x, 2, axis=axis):
        y = dpnp.full((*reduced.shape, 2), 10, dtype="f4")
        _, z = kernel(x, 2, axis=axis, out=(y[..., 1], None), kernel=name)
        np.testing.assert_allclose(y[..., 1].asnumpy(), 10 + 2 * reduced, 1e-6)
        np.testing.assert_allclose(z.asnumpy(), reduced, 1e-6)
        assert (y[..., 0] == 10).all()


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "axis"), [((70, 21), 0), ((21, 70), 1), ((400, 3), 1)])
def test_a_reduction_of_a_class(shape, axis):
    preamble = """
        template <typename V> struct best {
            V value;
            long index;
            __device__ best() : value(0), index(-1) {}
            __device__ best(V v, long k) : value(v), index(k) {}
            __device__ bool beats(const best &other) const {
                if (index < 0 || other.index < 0) { return other.index < 0; }
                return value > other.value;
            }
        };"""
    kernel = sp.ReductionKernel(
        *("T x", "int64 k", "best<T>(x, _J)", "a.beats(b) ? a : b", "k += a.index", ""),
        reduce_type="best<T>",
        preamble=preamble,
    )
    values = np.random.default_rng(0).permutation(np.prod(shape)).reshape(shape).astype("f4")
    x, expected = on_device(values), values.argmax(axis)
    for name in candidates(kernel, x, axis=axis):
        np.testing.assert_array_equal(kernel(x, axis=axis, kernel=name).asnumpy(), expected)
    updated = kernel(x, dpnp.ones(expected.shape, dtype="i8"), axis=axis)
    np.testing.assert_array_equal(updated.asnumpy(), expected + 1)


@pytest.mark.parametrize(
    ("operation", "preamble", "message"),
    [
        ("y = tex2D<T>(0, x, x)", "", "operation>:1:5: error: tex2D: .*pass the data as a raw"),
        ("y = threadIdx.x", "", "no threads or blocks; use i, or write an sp.Kernel"),
        ("complex<T> z = x; y = abs(x ? z * z : z)", "", "copy the variable, as in"),
        ("y = cupy::helper(x)", "", "namespace doesn't port; copy"),
        ("y = j0(x)", "", "Bessel functions J and Y don't port; define"),
        ("y = x", "#include <cub/cub.cuh>", "cub.cuh is for CUDA; copy"),
        (
            "T v {x};\ny = v * gain",
            "",
            "operation>:2:9: error: use of undeclared identifier 'gain'",
        ),
    ],
)
def test_what_does_not_port_names_its_cure(operation, preamble, message):
    with pytest.raises(sp.BuildError, match=message):
        mapped(operation, preamble=preamble)


def test_misused_raw_arrays_are_named():
    table = on_device(TABLE)
    with pytest.raises(sp.BuildError, match="one coordinate for each of its axes"):
        sp.ElementwiseKernel("raw T x", "T y", "int at[] = {0, 0, 0}; y = x[at]")(table, size=1)
    with pytest.raises(sp.BuildError, match="not assignable"):
        sp.ElementwiseKernel("raw T x", "T y", "x[0] = y = 1")(table, size=1)
