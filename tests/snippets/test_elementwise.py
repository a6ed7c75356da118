import pickle

import dpnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from snippets.views import FP64, broadcast_shapes, candidates, on_device, views

import syclprims as sp
from syclprims._dispatch import calls

saxpy = sp.ElementwiseKernel("T a, T x, T y", "T z", "z = a * x + y", "saxpy")


def floats(*values):
    return dpnp.asarray(values, dtype="f4")


def assert_equal(actual, expected):
    np.testing.assert_array_equal(actual.asnumpy(), expected, strict=True)


@settings(max_examples=8, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_every_kernel_matches_numpy_on_broadcast_views(data):
    (x, dx), (y, dy) = (data.draw(views(shape)) for shape in data.draw(broadcast_shapes(2)))
    expected = np.asarray(np.float32(3) * x + y)
    for kernel in candidates(saxpy, 3, dx, dy):
        assert_equal(saxpy(3, dx, dy, kernel=kernel), expected)


def test_every_kernel_numbers_elements_and_fills_outputs_of_several_types():
    split = sp.ElementwiseKernel(
        "T x", "int64 place, float16 scaled, bool odd", "place = i; scaled = x / 4.0; odd = x & 1"
    )
    x = np.arange(37 * 41, dtype="i2").reshape(37, 41)
    view = on_device(x).T[::-1]
    x = x.T[::-1]
    for kernel in candidates(split, view):
        place, scaled, odd = split(view, kernel=kernel)
        assert_equal(place, np.arange(x.size).reshape(x.shape))
        assert_equal(scaled, (x / 4).astype("f2"))
        assert_equal(odd, x % 2 == 1)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "u8", "f2", "c8", *["f8", "c16"] * FP64])
def test_arrays_and_scalars_of_each_dtype_pass_through(dtype):
    choose = sp.ElementwiseKernel("T x, T other", "T y", "y = i % 2 ? x : other")
    x = np.arange(9).astype(dtype)
    kind = x.dtype.kind
    other = np.iinfo(dtype).max if kind in "iu" else {"b": True, "f": 0.1, "c": 0.1 - 2j}[kind]
    expected = np.where(np.arange(9) % 2, x, np.array(other, dtype))
    assert_equal(choose(on_device(x), other), expected)


def test_an_output_that_is_read_or_left_alone_keeps_its_values():
    add = sp.ElementwiseKernel("T x", "T y, T z", "y += x; if (x > 1) z = x")
    y, z = floats(10, 0, 20, 0)[::-2], floats(7, 7)
    results = add(floats(1, 2), y, z)
    assert results[0] is y
    assert results[1] is z
    assert [y.tolist(), z.tolist()] == [[1, 2], [7, 2]]
    add(floats(1, 2), y, z)
    assert y.tolist() == [2, 4]
    assert [new.tolist() for new in add(floats(1, 2))] == [[1, 2], [0, 2]]


def test_every_kernel_updates_each_element_once():
    add = sp.ElementwiseKernel("T x", "T y", "y += x")
    x = np.arange(37 * 41, dtype="f4").reshape(37, 41)
    turned, y = on_device(x).T, dpnp.zeros((41, 37), dtype="f4")
    for kernel in (names := candidates(add, turned, y)):
        add(turned, y, kernel=kernel)
    assert_equal(y, len(names) * x.T)


def test_an_output_that_is_overwritten_costs_no_load():
    x = floats(1, 2)
    assert sp.explain(saxpy, 2, x, x, out=floats(0, 0)).source == sp.explain(saxpy, 2, x, x).source


def test_inputs_broadcast_to_a_given_output():
    out = dpnp.empty((2, 2), dtype="f4")
    assert saxpy(2, floats(1, 2), 1, out=out).tolist() == [[3, 5], [3, 5]]


def test_overlap_with_the_output_is_as_if_the_input_were_copied(monkeypatch):
    x = dpnp.arange(5000, dtype="f4")
    saxpy(1, x[:-1], x[:-1], out=x[1:])
    assert_equal(x[1:], 2 * np.arange(4999, dtype="f4"))
    monkeypatch.delattr(calls, "contiguous_copy")  # the very same view needs none
    assert saxpy(0, x, x, out=x)[-1] == 2 * 4998


def test_raw_arrays_are_subscripted_in_c_order_whatever_the_view():
    reverse = sp.ElementwiseKernel("raw T x", "raw T y", "y[_ind.size() - 1 - i] = x[i] + x.size()")
    x = np.arange(24, dtype="i4").reshape(4, 6)
    assert_equal(reverse(on_device(x), size=24), x.ravel()[::-1] + 24)
    out = dpnp.zeros((6, 4), dtype="i4")
    reverse(on_device(x)[::-1, ::2], out.T[1:3], size=12)
    expected = np.zeros((6, 4), "i4")
    expected.T[1:3] = (x[::-1, ::2].ravel()[::-1] + 12).reshape(2, 6)
    assert_equal(out, expected)


def test_a_raw_float16_table_and_an_atomic_output():
    tally = sp.ElementwiseKernel(
        "int32 k, raw float16 weights", "raw float32 sums", "atomicAdd(&sums[k], weights[k])"
    )
    keys, sums = dpnp.arange(3000, dtype="i4") % 3, floats(0, 0, 1)
    for kernel in (names := candidates(tally, keys, on_device(np.ones(3, "f2")), sums)):
        tally(keys, on_device(np.array([0.5, 1, 2], "f2")), sums, kernel=kernel)
    assert sums.tolist() == [500 * len(names), 1000 * len(names), 1 + 2000 * len(names)]


def test_size_alone_places_the_output_as_dpnp_would():
    ramp = sp.ElementwiseKernel("int32 step", "int32 y", "y = i * step")
    assert ramp(3, size=4).tolist() == [0, 3, 6, 9]
    assert ramp(3, size=0).shape == (0,)


def test_results_follow_the_inputs_queue_and_usm_type():
    queue = type(dpnp.empty(0).sycl_queue)()
    x = dpnp.ones(3, dtype="f4", usm_type="shared", sycl_queue=queue)
    result = saxpy(1, x.get_array(), x)
    assert (type(result), result.usm_type, result.sycl_queue) == (dpnp.ndarray, "shared", queue)


def test_new_scalars_and_redeclared_kernels_neither_plan_nor_compile(monkeypatch):
    x = floats(1, 2)
    saxpy(1.0, x, x)
    monkeypatch.delattr(calls, "Planner")
    again = sp.ElementwiseKernel("T a, T x, T y", "T z", "z = a * x + y", "saxpy")
    assert again(-7.5, x, x).tolist() == [-6.5, -13]
    assert pickle.loads(pickle.dumps(saxpy))(2.0, x, x).tolist() == [3, 6]


def test_scalars_alone_give_a_placeholder_its_type():
    fill = sp.ElementwiseKernel("T x, S value", "S y", "y = value")
    assert fill(floats(0), np.uint8(200)).dtype == "u1"
    assert fill(floats(0), 2**40).tolist() == [2**40]
    assert fill(floats(0), 0.5).dtype == dpnp.empty(0).dtype


def test_what_a_call_returns():
    texts = ("T a, T x, T y", "T z", "z = a * x + y", "saxpy")
    x = floats(1)
    assert sp.ElementwiseKernel(*texts, no_return=True)(1, x, x) is None
    assert type(sp.ElementwiseKernel(*texts, return_tuple=True)(1, x, x)) is tuple


@pytest.mark.once
@pytest.mark.parametrize(
    ("snippet", "is_scalar"),
    [("w[n - 1 - i] = g", True), ("w[i] = g", False), ("w[n - 1 - i] = sqrt(g * g)", False)],
)
def test_a_snippet_that_only_scatters_is_scalar_code_on_a_cpu(snippet, is_scalar):
    kernel = sp.ElementwiseKernel("T g, int64 n", "raw T w", snippet)
    g = dpnp.arange(100, dtype="f4")
    assert (sp.explain(kernel, g, 100, g + 0, kernel="map_runs_cpu").lws == (1,)) == is_scalar
    assert sorted(kernel(g, 100, dpnp.zeros_like(g)).asnumpy()) == pytest.approx(range(100))
