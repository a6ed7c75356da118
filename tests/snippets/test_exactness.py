"""Snippets that could lose a value in silence: identities, macros, headers and wide integers."""

import dpnp
import numpy as np
import pytest
from support.views import FP64, View, assert_same, put

import syclprims as sp


@pytest.mark.parametrize(
    ("dtype", "reduce_expr", "identity", "expected"),
    [
        ("i4", "min(a, b)", np.inf, 3),
        ("i4", "min(a, b)", "INFINITY", 3),
        ("i4", "min(a, b)", "(T)INFINITY", 3),
        ("i4", "min(a, b)", 2**63 - 1, 3),
        ("i1", "min(a, b)", 1e30, 3),
        ("u8", "min(a, b)", "1.0 / 0.0", 3),
        ("u1", "max(a, b)", -1, 6),
        ("u4", "max(a, b)", -np.inf, 6),
        ("u2", "a & b", -1, 2),
        ("i4", "a & b", "0xFFFFFFFF", 2),
    ],
)
def test_an_identity_that_the_integers_cannot_hold(dtype, reduce_expr, identity, expected):
    kernel = sp.ReductionKernel("T x", "T y", "x", reduce_expr, "y = a", identity)
    assert_same(kernel(put([3, 6], dtype)), np.array(expected, dtype))


@pytest.mark.parametrize("identity", [-np.inf, -1])
def test_the_lowest_identity_of_bools_is_false(identity):
    kernel = sp.ReductionKernel("T x", "T y", "x", "max(a, b)", "y = a", identity)
    assert not kernel(put([False, False]))


def ends(members, identity):
    return sp.ReductionKernel(
        "T x",
        "T low, T high",
        "(ends){x, x}",
        "(ends){min(a.low, b.low), max(a.high, b.high)}",
        "low = a.low; high = a.high",
        identity,
        reduce_type="ends",
        preamble=f"struct ends {{ {members} }};",
    )


@pytest.mark.parametrize("values", [np.int32([3, 4]), np.int64([-(2**63)] * 2), np.uint8([3, 4])])
def test_infinities_in_a_struct_of_integers_are_its_limits(values):
    low, high = ends("T low, high;", "(ends){INFINITY, -INFINITY}")(put(values))
    assert (int(low), int(high)) == (values.min(), values.max())


@pytest.mark.parametrize("first", ["INFINITY", "1e30", "9223372036854775807"])
def test_a_member_that_cannot_hold_its_identity_is_an_error(first):
    with pytest.raises(sp.BuildError, match=r"identity>:1:\d+: error: implicit conversion"):
        ends("T low; float high;", f"(ends){{{first}, -INFINITY}}")(put([3, 4], "i4"))


@pytest.mark.parametrize(("dtype", "step"), [("i4", 2), ("i4", -1), ("f2", 1)])
def test_a_macro_subscripts_a_raw_view(dtype, step):
    preamble = "#define AT(k) \\\n x[k]\n#define FIRST(x) x[0]"
    operation = "T one[] = {1}; y = AT(i) * FIRST(one)"
    kernel = sp.ElementwiseKernel("raw T x", "T y", operation, preamble=preamble)
    values = np.array([0, 2, 4, 6], dtype)
    assert_same(kernel(put(values, view=View(steps=(step,))), size=4), values)


def test_a_subscript_hidden_in_a_header_follows_a_view(tmp_path):
    (tmp_path / "at.h").write_text("#define AT(k) x[k]\n")
    preamble = f'#include "{tmp_path}/at.h"'
    kernel = sp.ElementwiseKernel("raw T x", "T y", "y = AT(i)", preamble=preamble)
    assert_same(kernel(put([5, 6]), size=2), np.array([5, 6]))
    assert_same(kernel(put([5, 6], view=View(steps=(2,))), size=2), np.array([5, 6]))


@pytest.mark.parametrize("in_header", [False, True])
def test_continue_in_a_macro_keeps_the_old_value(in_header, tmp_path):
    preamble = "#define SKIP_IF(test) if (test) continue\n"
    if in_header:
        (tmp_path / "skip.h").write_text(preamble)
        preamble = f'#include "{tmp_path}/skip.h"'
    kernel = sp.ElementwiseKernel("T x", "T y", "SKIP_IF(x < 0); y = x", preamble=preamble)
    assert_same(kernel(put([1, -1]), put([7, 7])), np.array([1, 7]))


def test_a_new_kernel_reads_an_edited_header(tmp_path):
    header, x = tmp_path / "factor.h", put([1], "i4")
    preamble = f'#include "{header}"'
    for factor in (2, 3):
        header.write_text(f"#define FACTOR {factor}\n")
        scale = sp.ElementwiseKernel("T x", "T y", "y = x * FACTOR", preamble=preamble)
        total = sp.ReductionKernel("T x", "T y", "x * FACTOR", "sum", preamble=preamble)
        assert (int(scale(x)[0]), int(total(x))) == (factor, factor)


L1 = sp.ReductionKernel("T x", "T y", "fabs(x - 0)", "a + b", "y = a", "0")


@pytest.mark.parametrize(
    ("kernel", "x", "expected"),
    [
        (sp.ElementwiseKernel("T x", "T y", "y = pow(x, 2)"), np.int64(4097), 16785409),
        (sp.ElementwiseKernel("T x", "int32 y", "y = pow(x, 2)"), np.int16(4097), 16785409),
        (sp.ElementwiseKernel("T x", "T y", "y = x * 0.5"), np.int64(2**26 + 2), 33554433),
        (sp.ElementwiseKernel("T x", "bool y", "y = x > 16777216.5"), np.int32(2**24 + 1), True),
        (L1, np.int64(1700000001), 1700000001),
    ],
)
def test_maths_on_wide_integers_is_exact_or_refused(kernel, x, expected):
    if FP64:
        assert kernel(put([x])).asnumpy().item() == expected
    else:
        with pytest.raises(sp.DeviceError, match=r"needs fp64.* write \S+f to accept float32"):
            kernel(put([x]))


@pytest.mark.parametrize(
    ("in_params", "operation", "arguments"),
    [
        ("int32 x", "y = x * 0.5f + sqrtf(0)", [put([6], "i4")]),
        ("uint8 x", "y = x * 0.5", [put([6], "u1")]),
        ("float32 x, int32 n", "y = floor(x * n * 0.5)", [put([2], "f4"), 3]),
    ],
)
def test_maths_that_float_serves_needs_no_fp64(in_params, operation, arguments):
    assert_same(sp.ElementwiseKernel(in_params, "int32 y", operation)(*arguments), np.int32([3]))


def test_complex_functions_at_the_ends_of_the_range():
    exp = sp.ElementwiseKernel("T z", "T y", "y = cexp(z)")
    z = np.array([100, 89 + 1j, -200 + 1j, complex(-np.inf, np.inf), 1 + 1j], "c8")
    with np.errstate(all="ignore"):
        wanted = np.exp(z.astype("c16")).astype("c8")  # on Windows, its complex64 overflows early
    np.testing.assert_allclose(exp(put(z)).asnumpy().view("f4"), wanted.view("f4"), 1e-6)
    divide = sp.ElementwiseKernel("T a, T b", "T y", "y = cdiv(a, b)")
    b = np.array([np.inf, complex(1, -np.inf), 1e30 + 2e30j, 3 - 4j], "c8")
    np.testing.assert_allclose(divide(put([1 + 1j], "c8"), put(b)).asnumpy(), (1 + 1j) / b, 1e-6)


def test_outputs_may_interleave_but_not_overlap():
    both = sp.ElementwiseKernel("T x", "T y, T z", "y = x; z = -x")
    x, y = put([1, 2, 3], "i4"), dpnp.asarray(np.zeros(12, "i4"))
    halves = y.view("i2")
    for first, second in [(y[:3], y[2::-1]), (y[:6:2], y[4:10:2]), (y[:9:3], y[2:8:2])]:
        with pytest.raises(ValueError, match="share memory"):
            both(x, first, second)
    with pytest.raises(ValueError, match="share memory"):
        sp.ElementwiseKernel("T x", "T y, U z", "y = x; z = x")(x, y[:6:2], halves[1:12:4])
    both(x, y[:6:2], y[5:0:-2])
    assert_same(y[:6], np.int32([1, -3, 2, -2, 3, -1]))
