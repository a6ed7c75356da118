"""Sorts, quantiles and windows: faults, edges and errors. test_properties.py has the fuzz."""

import dpnp
import numpy as np
import pytest
from gpu_checks import calls
from numpy.exceptions import AxisError
from numpy.lib.stride_tricks import sliding_window_view
from support.axis_cases import Quantile, Sort
from support.cases import Array
from support.planning import CPU, GPU, AbsentDevice, spec
from support.views import DEFAULT_FLOAT

import syclprims as sp

TIES = np.array([2, -np.nan, -0.0, 0, -np.inf, np.nan, 2, -0.0], "f4")


@pytest.mark.always
@pytest.mark.parametrize(
    ("descending", "order"), [(False, [4, 2, 3, 7, 0, 6, 1, 5]), (True, [0, 6, 2, 3, 7, 4, 1, 5])]
)
def test_zeros_tie_and_nans_come_last(descending, order):
    x = dpnp.asarray(TIES)
    assert sp.argsort(x, descending=descending).tolist() == order
    assert sp.sort(x, descending=descending).asnumpy().tobytes() == TIES[order].tobytes()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sort", "argsort"])
@pytest.mark.parametrize(
    ("x", "levels"),
    [(Array((70_001,)), None), (Array((3, 20_011), "i8"), 3), (Array((33, 999)), 9)],
)
def test_ties_within_large_arrays(name, x, levels):
    trial = Sort(name, x, levels=levels).trial()
    for kernel in trial.explain().candidates:
        trial.check(kernel)


@pytest.mark.parametrize("caps", [CPU, GPU], ids=["cpu", "gpu"])
@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8"])
@pytest.mark.parametrize("shape", [(10**7,), (10**6, 3), (3, 10**6), (10**4, 513), (4100, 4100)])
def test_a_sort_borrows_at_most_three_times_its_input_and_output(shape, dtype, caps):
    for call in (calls.sort, calls.argsort):
        for axis in range(len(shape)):
            plan = call(x := spec(shape, dtype), axis).planner(AbsentDevice(caps)).select().plan
            assert sum(plan.scratch_bytes) <= 3 * (x.nbytes + plan.outputs[0].nbytes)


@pytest.mark.parametrize(
    ("values", "dtype", "q", "wanted"),
    [
        ([np.inf, 5, 4], "f4", 0.5, 5),
        ([32767, -1], "i2", 0.5, 16383),
        ([4, np.inf], "f4", 0.5, np.inf),
        ([np.inf, np.inf], "f4", 0.3, np.inf),
        ([-np.inf, np.inf], "f4", 0.5, np.nan),
        ([-3e38, 3e38], "f4", 0.5, 0),
        ([6e4, 6e4, 1], "f2", 0.75, 6e4),
        ([1, np.nan, 3], "f4", 0, np.nan),
    ],
)
def test_a_quantile_at_the_ends_of_its_dtype(values, dtype, q, wanted):
    x = dpnp.asarray(np.array(values, dtype))
    for kernel in sp.explain(sp.quantile, x, q).candidates:
        np.testing.assert_equal(float(sp.quantile(x, q, kernel=kernel)), wanted)


@pytest.mark.parametrize("x", [Array((100_003,)), Array((2, 50_021), "i8"), Array((70_000,), "u1")])
def test_a_long_row_is_not_sorted(x):
    trial = Quantile(x, (0.0, 0.37), -1).trial()
    assert trial.explain().kernel == "quantile_selection"
    trial.check()


def test_the_axes_and_the_dtype_of_q():
    x = dpnp.arange(12, dtype="f4").reshape(3, 4)
    for q in (np.array([[0.0], [0.5]], "f4"), [], dpnp.asarray([0.25], "f4"), 1, [0, 1]):
        wanted = np.quantile(x.asnumpy(), dpnp.asnumpy(q), 1, keepdims=True)
        got = sp.quantile(x, q, 1, keepdims=True).asnumpy()
        np.testing.assert_array_equal(got, wanted)
    assert sp.quantile(x, 0.5).dtype == "f4"
    assert sp.quantile(x, [0.5]).dtype == DEFAULT_FLOAT


@pytest.mark.parametrize("decorate", [lambda f: f, sp.fuse])
@pytest.mark.parametrize(("shape", "axis"), [((2, 3), None), (3, -1), ((2, 2), (0, 0)), (0, 1)])
def test_windows_are_numpys_and_read_only(shape, axis, decorate):
    def program(x):
        y = (x * 2)[::-1, 1:]
        windows = sp.sliding_windows(y, shape, axis)
        y[0] = 7
        for view in (windows, windows.transpose(), dpnp.array_split(windows, 1)[0]):
            with pytest.raises(ValueError, match="read-only"):
                view += 1
        return windows

    host = np.arange(20).reshape(4, 5)
    wanted = (host * 2)[::-1, 1:]
    wanted[0] = 7
    got = decorate(program)(dpnp.asarray(host))
    np.testing.assert_array_equal(got.asnumpy(), sliding_window_view(wanted, shape, axis))
    assert not got.flags.writable


@pytest.mark.parametrize("decorate", [lambda f: f, sp.fuse])
@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda x: sp.sort(x, 2), AxisError, "axis 2"),
        (lambda x: sp.argsort(x, 1.0), TypeError, "axis is 1.0"),
        (lambda x: sp.sort(x.astype("c8")), TypeError, "ordering"),
        (lambda x: sp.sort([3, 1]), TypeError, "dpnp.asarray"),
        (lambda x: sp.quantile(x, 1.5), ValueError, "from 0 to 1"),
        (lambda x: sp.quantile(x, [0.5, np.nan]), ValueError, "from 0 to 1"),
        (lambda x: sp.quantile(x, "0.5"), TypeError, "q is '0.5'"),
        (lambda x: sp.quantile(x, [[0], [0, 1]]), TypeError, "an array of numbers"),
        (lambda x: sp.quantile(x, 0.5, (0, 0)), ValueError, "repeats an axis"),
        (lambda x: sp.quantile(x[:0], 0.5, 0), ValueError, "quantile of nothing"),
        (lambda x: sp.sliding_windows(x, 2), ValueError, "for each of 2 axes"),
        (lambda x: sp.sliding_windows(x, 4, 1), ValueError, "larger than x"),
        (lambda x: sp.sliding_windows(x, -1, 1), ValueError, "negative"),
    ],
)
def test_bad_input_gets_a_clear_error(call, error, text, decorate):
    with pytest.raises(error, match=text):
        decorate(call)(dpnp.ones((2, 3), dtype="f4"))
