import dpnp
import numpy as np
import pytest

import syclprims as sp

copy = sp.ElementwiseKernel("T x", "T y", "y = x", "copy")
add = sp.ElementwiseKernel("T x, T k", "T y", "y = x + k", "add")
pair = sp.ElementwiseKernel("T x", "T y, T z", "y = z = x")
raw = sp.ElementwiseKernel("raw T x", "raw T y", "y[i] = *x")
total = sp.ReductionKernel("T x", "T y", "x", "sum")


def ones(shape=3, dtype="f4"):
    return dpnp.ones(shape, dtype=dtype)


def reduced(*snippets, **keywords):
    return sp.ReductionKernel("T x, T k", "T y", "x", *snippets, **keywords)(ones(), 1)


def elementwise(in_params, out_params="T y", **keywords):
    return sp.ElementwiseKernel(in_params, out_params, "y = 1", **keywords)


def into_halves_that_meet():
    out = ones(4)
    pair(ones(), out[:3], out[1:])


CASES = [
    (lambda: elementwise("x"), ValueError, "in_params has 'x'; each entry"),
    (lambda: elementwise("raw x"), ValueError, "in_params has 'raw x'"),
    (lambda: elementwise("T __x"), ValueError, "in_params has 'T __x'"),
    (lambda: elementwise("T(n) x"), ValueError, "core dimensions, use a raw array"),
    (lambda: elementwise("float x"), ValueError, "the type 'float'.*float32"),
    (lambda: elementwise("T y"), ValueError, "'y' names two"),
    (lambda: elementwise("T i"), ValueError, "'i' is reserved"),
    (lambda: elementwise("T _ind"), ValueError, "'_ind' is reserved"),
    (lambda: elementwise("T x", ""), ValueError, "out_params is empty"),
    (lambda: elementwise(["T x"]), TypeError, "in_params is .* must be a str"),
    (lambda: elementwise("T x", name='a"b'), ValueError, "one word"),
    (lambda: elementwise("T x", preamble="\0"), ValueError, "NUL"),
    (lambda: elementwise("T x", options=["-O3"]), ValueError, "options has '-O3'"),
    (lambda: elementwise("T x", "U y")(ones()), TypeError, "no argument says what U is"),
    (lambda: elementwise("int32 x", "int32 y")(ones()), TypeError, "x has dtype float32.*int32"),
    (lambda: copy(), TypeError, r"copy takes \(x\) or \(x, y\)"),
    (lambda: copy(np.ones(3)), TypeError, r"dpnp.asarray\(x\)"),
    (lambda: copy("1"), TypeError, "not a str"),
    (lambda: copy(1.0), ValueError, "pass size="),
    (lambda: copy(ones(), size=3), ValueError, "leave size out"),
    (lambda: copy(1, size=-1), ValueError, "size is -1"),
    (lambda: copy(1, size=2**61), MemoryError, "too large"),
    (lambda: copy(ones(), 0), TypeError, "y must be a dpnp.ndarray"),
    (lambda: copy(ones(), ones(), out=ones()), TypeError, "pass them once"),
    (lambda: copy(ones(), out=ones(3, "i4")), TypeError, "y has dtype int32, but x makes T"),
    (lambda: copy(ones(), out=ones(1)), ValueError, r"out has shape \(1,\)"),
    (lambda: copy(ones(), out=dpnp.broadcast_to(ones(1), 3)), ValueError, "overlaps itself"),
    (lambda: copy(ones(), kernel="fastest"), ValueError, "no kernel of that name"),
    (lambda: add(ones(2), ones(3)), ValueError, r"x \(2,\), k \(3,\)"),
    (lambda: add(ones(3, "u1"), 256), ValueError, "k is 256, outside the range of uint8: 0 to 255"),
    (lambda: add(ones(3, "u8"), np.int8(-1)), ValueError, "k is -1, outside"),
    (lambda: add(ones(3, "?"), 2), ValueError, "0 to 1"),
    (lambda: add(ones(), 1e39), ValueError, "outside the range of float32"),
    (lambda: add(ones(), 10**400), ValueError, "outside the range of float32"),
    (lambda: add(ones(3, "i4"), 0.5), TypeError, "k is a float.*pass an integer"),
    (lambda: add(ones(), 1j), TypeError, "pass a real number"),
    (lambda: pair(ones(), out=ones()), ValueError, "one for each of y, z"),
    (into_halves_that_meet, ValueError, "share memory"),
    (lambda: raw(1, ones(), size=3), TypeError, "x is raw, so it must be an array"),
    (lambda: raw(ones(6)[::2], size=3), ValueError, "raw array x as a pointer"),
    (lambda: elementwise("T x", "raw T y")(ones()), ValueError, "y is raw, so its size"),
    (lambda: total(ones(), axis=1), np.exceptions.AxisError, "axis 1"),
    (lambda: total(1.0), ValueError, "nothing to reduce"),
    (lambda: total(ones(), out=ones(1)), ValueError, "out has shape"),
    (lambda: reduced("total"), ValueError, "must come with an identity.*or be one of sum"),
    (lambda: reduced("sum", identity=0), ValueError, "sum has its own"),
    (lambda: reduced("a + k * b", "y = a", 0), ValueError, "reduce_expr uses the parameter k"),
    (lambda: reduced("sum", reduce_type="U"), ValueError, "reduce_type is 'U'"),
    (lambda: reduced("sum", reduce_type="float2"), ValueError, "one number"),
    (lambda: reduced("a + b", "y = a.x", 0, reduce_type="long16"), ValueError, "the most is 64"),
    (
        lambda: reduced("a", "y = 0", "", reduce_type="s", preamble="struct s { int k[2]; };"),
        ValueError,
        r"the member 'int k\[2\]'",
    ),
]


@pytest.mark.parametrize(("action", "error", "message"), CASES, ids=[case[2] for case in CASES])
def test_bad_input_is_named(action, error, message):
    with pytest.raises(error, match=message):
        action()
