"""A false `assert` is an error from the call."""

import re

import numpy as np
import pytest
from snippets.views import candidates, on_device

import syclprims as sp

pytestmark = pytest.mark.always

PREAMBLE = """
    #include <assert.h>
    #define CHECK(test) assert(test)
    template <class V> V at(const V *table, long k) { assert(k < 8); return table[k]; }
    static __attribute__((unused)) void load(T &value, const T *table, long k) {
        #pragma unroll
        for (int once = 0; once < 1; once++) { assert(k < 8); value = table[k]; }
    }
    struct index { long k; index(long k) : k(k) { assert(k < 8); } };"""


def positive(*shape):
    return np.random.default_rng().uniform(0.5, 1, shape).astype("f4")


@pytest.mark.parametrize(
    "operation",
    [
        "assert(k < 8); y = table[k]",
        "CHECK(k < 8); y = table[k]",
        "y = at(&table[0], k)",
        "load(y, table, k)",
        "y = table[index(k).k % 8]",
        "y = [&](long n) { assert(n < 8); return table[n % 8]; }(k)",
    ],
)
def test_a_false_assert_raises_and_guards_what_follows(operation):
    kernel = sp.ElementwiseKernel("int64 k, raw T table", "T y", operation, preamble=PREAMBLE)
    table, picks = positive(8), np.random.default_rng().integers(0, 8, 37)
    with pytest.raises(AssertionError, match=re.escape("assert(k < 8)")):
        kernel(on_device(np.append(picks[1:], 2**44)), on_device(table))
    np.testing.assert_array_equal(
        kernel(on_device(picks), on_device(table)).asnumpy(), table[picks]
    )


def test_a_reduction_asserts_on_its_elements_and_on_no_padding():
    total = sp.ReductionKernel(
        "T x", "T y", "(assert(x > 0), x)", "a + b", "assert(a > 0 && a < 1e6); y = a", "0"
    )
    good = positive(37, 21)
    for name in candidates(total, on_device(good), axis=1):
        result = total(on_device(good), axis=1, kernel=name)
        np.testing.assert_allclose(result.asnumpy(), good.sum(1), 1e-6)
        for value in (-0.5, 2e6):
            (bad := good.copy())[-1, -1] = value
            with pytest.raises(AssertionError, match="is false for an element"):
                total(on_device(bad), axis=1, kernel=name)


def test_ndebug_turns_them_off():
    copy = sp.ElementwiseKernel("T x", "T y", "assert(x < 0); y = x", options=["-DNDEBUG"])
    np.testing.assert_array_equal(copy(on_device(x := positive(3))).asnumpy(), x)


@pytest.mark.parametrize(
    ("reduce_expr", "preamble"),
    [("(assert(a < 0), a + b)", ""), ("add(a, b)", "T add(T a, T b) { assert(a); return a + b; }")],
)
def test_one_that_could_not_be_reported_is_refused(reduce_expr, preamble):
    total = sp.ReductionKernel("T x", "T y", "x", reduce_expr, "y = a", "0", preamble=preamble)
    with pytest.raises(ValueError, match="move it into map_expr"):
        total(on_device(positive(3)))
