"""A pointer to one element reaches no other, unless the elements are neighbours."""

import numpy as np
import pytest
from snippets.views import on_device

import syclprims as sp

pytestmark = pytest.mark.always

PREAMBLE = """
    #define AT(array, k) &array[k]
    #define AFTER(v) (&(v))[1]
    T first(int unused, const T *p) { return *p; }
    T second(int unused, const T *p) { return first(0, p + 1); }
    template <class V> void twice(V *p) { V *same = p; same[0] *= 2; }"""
HELPERS = PREAMBLE.replace("#define AFTER(v) (&(v))[1]", "")
STEPS = [
    "y = (&X)[1]",
    "y = *(&X + 1)",
    "y = *(1 + &(X))",
    "const T *p = &X, *q = p; q++; y = *q",
    "y = second(0, &X)",
    "y = ((const float *)&X)[1]",
    "y = reinterpret_cast<const float2 *>(&X)->y",
    "y = vload2(0, &X).y",
    "y = *((const ushort *)&X + 2)",
    "y = ((const uint16_t *)&X)[2]",
    "y = (*(const short4 *)&X).w",
    "auto next = [](const T *p) { return p[1]; }; y = next(&X)",
    "const T *p{&X}; y = p ? p[1] : 0",
    "const T &same = X; y = (&same)[1]",
    "y = AFTER(X)",
    "#define NEXT (&X)[1]\ny = NEXT",
]


def values():
    return np.random.default_rng().standard_normal(8, "f4")


@pytest.mark.parametrize("operation", [*STEPS, "y = (AT(x, 0))[1]", "y = (&(&X)[0])[1]"])
def test_a_step_in_a_strided_raw_array_is_refused(operation):
    preamble = PREAMBLE if "AFTER" in operation else HELPERS
    kernel = sp.ElementwiseKernel(
        "raw T x", "T y", operation.replace("X", "x[0]"), preamble=preamble
    )
    with pytest.raises(ValueError, match=r"an element of x.* pass a contiguous copy"):
        kernel(on_device(values())[::2], size=1)


@pytest.mark.parametrize("operation", STEPS)
def test_a_step_from_a_broadcast_parameter_is_refused(operation):
    preamble = PREAMBLE if "AFTER" in operation else HELPERS
    kernel = sp.ElementwiseKernel("T x", "T y", operation.replace("X", "x"), preamble=preamble)
    with pytest.raises(ValueError, match=r"address of x.* declare x raw"):
        kernel(on_device(values()))


def test_outputs_and_reductions_are_refused_too():
    x = on_device(values())
    with pytest.raises(ValueError, match="address of y"):
        sp.ElementwiseKernel("T x", "T y", "(&y)[1] = x")(x)
    with pytest.raises(ValueError, match="an element of y"):
        sp.ElementwiseKernel("T x", "raw T y", "atomicAdd(&y[0] + i, x)")(x[:4], x[::-2])
    with pytest.raises(ValueError, match="address of x"):
        sp.ReductionKernel("T x", "T y", "(&x)[1]", "sum")(x)


def test_a_step_in_a_contiguous_array_gives_the_element():
    kernel = sp.ElementwiseKernel("raw T x, raw T other", "T y", "y = (&x[i])[1] * other[i]")
    x = on_device(given := values())
    np.testing.assert_array_equal(kernel(x, x[::2], size=4).asnumpy(), given[1:5] * given[::2])


def test_a_pointer_that_stays_on_its_element_works_in_any_view():
    kernel = sp.ElementwiseKernel(
        "T x, raw T table",
        "raw T y, T z, T cosine, uint8 top",
        """T *own = &y[i], pair[] = {x, 1};
        *own = first(0, &table[i]) + first(0, &x); twice(&y[i]); atomicAdd(&(y[i]), 1);
        sincos(0.0f, &z, &cosine); z += second(0, &pair[0]) + *(const float *)&x;
        top = ((const uchar *)&x)[3]""",
        preamble=HELPERS,
    )
    x, table, out = values()[:4], values(), on_device(values())
    y, z, _, top = kernel(on_device(x), on_device(table)[::2], out=(out[::-2], None, None, None))
    np.testing.assert_array_equal(y.asnumpy(), 2 * (table[::2] + x) + 1)
    np.testing.assert_array_equal(z.asnumpy(), 1 + x)
    np.testing.assert_array_equal(top.asnumpy(), x.view("u1")[3::4])


@pytest.mark.parametrize(
    "operation",
    [
        "y = *((const unsigned short *)&x + 1)",
        "y = ((const uint16_t *)&x)[1]",
        "y = (*(const ushort2 *)&x).y",
        "const ushort *p = (const ushort *)&x; for (int k = 0; k < 2; k++) y = *p++",
        "ushort *p{&y}; *p = as_uint(x) >> 16",
        "store(&y, as_uint(x) >> 16)",
        "auto set = [](ushort *to, uint v) { *to = v; }; set(&y, as_uint(x) >> 16)",
    ],
)
def test_a_pointer_may_be_tested_and_may_take_its_element_apart(operation):
    store = "void store(ushort *to, uint v) { if (!to) return; if (to && v) *to = to ? v : 0; }"
    kernel = sp.ElementwiseKernel("float32 x", "uint16 y", operation, preamble=store)
    x = values()
    np.testing.assert_array_equal(kernel(on_device(x)).asnumpy(), x.view("u2")[1::2])
