"""Each bad argument gets the error that NumPy users catch, with its name and value."""

import re
from functools import partial as call

import numpy as np
import pytest
from numpy.exceptions import AxisError
from support.views import FP64, guarded, put

import syclprims as sp
from syclprims._ops import bad_indices

X = put(np.zeros((2, 3), "f4"))
Z = put(np.zeros(3, "c8"))
BYTES = put(np.zeros(3, "u1"))


ERRORS = {
    TypeError: {
        "x must be a dpnp.ndarray or a usm_ndarray, not list": call(sp.sum, [1, 2]),
        "weights must be a dpnp.ndarray": call(sp.gather_reduce, X, [[0]], weights=np.ones((1, 1))),
        "axis is 1.0; it must be an int": call(sp.gather, X, [0], 1.0),
        "axis is True; it must be an int": call(sp.sum, X, True),
        "axis is (0, 'a'); it must be an int or a sequence": call(sp.sum, X, (0, "a")),
        "batch_dims is None; it must be an int": call(sp.gather_nd, X, [0], batch_dims=None),
        "reps is 1.5; it must be an int": call(sp.tile, X, 1.5),
        "shape is None; it must be an int": call(sp.broadcast, X, None),
        "mode is 1; it must be a str": call(sp.contract, X, 1),
        "mode is ['clip']; it must be a str": call(sp.gather, X, [0], mode=["clip"]),
        "reduce is None; it must be a str": call(sp.gather_reduce, X, [[0]], reduce=None),
        "ddof is '1'; it must be a number": call(sp.var, X, ddof="1"),
        "indices is [True], of dtype bool; it must hold integers": call(sp.gather, X, [True]),
        "indices is None, of dtype object": call(sp.gather, X, None),
        "indices is '0', of dtype <U1": call(sp.gather, X, "0"),
        "indices has dtype complex64; it must be integer or float": call(sp.gather, X, Z),
        "offsets has dtype float64; it must be an integer": call(sp.gather_reduce, X, [0], [0.0]),
        "offsets has dtype float32": call(sp.gather_reduce, X, [0], X[0]),
        "fill_value is 1j; it must be a number that float32": call(
            sp.gather, X, [0], mode="fill", fill_value=1j
        ),
        "fill_value is None": call(sp.gather, X, [0], mode="fill", fill_value=None),
        "max needs an ordering, which complex numbers lack": call(sp.max, Z),
        "argmin needs an ordering": call(sp.argmin, Z),
        "dtype is 'flaot'; it must be a dtype": call(sp.sum, X, dtype="flaot"),
        "dtype is object; it must be bool, an integer": call(sp.sum, X, dtype=object),
        "dtype is >f4; it must be bool": call(sp.sum, X, dtype=">f4"),
        "dtype is int32, which can't hold a var": call(sp.var, X, dtype="i4"),
        "dtype is float32, but any gives bool": call(sp.contract, X, "any", dtype="f4"),
        "dtype is float32, which would drop imaginary parts": call(sp.sum, Z, dtype="f4"),
        "kernel is 3; it must be a kernel's name": call(sp.sum, X, kernel=3),
        "kernel is ['a']; it must be a kernel's name": call(sp.sum, X, kernel=["a"]),
    },
    AxisError: {
        "axis 2 is out of bounds for array of dimension 2": call(sp.gather, X, [0], 2),
        "axis -3 is out of bounds": call(sp.gather_elements, X, [[0]], -3),
        "axis 5 is out of bounds": call(sp.tile, X, 2, 5),
        f"axis {10**30} is out of bounds": call(sp.sum, X, (0, 10**30)),
        "axes: axis 3 is out of bounds": call(sp.broadcast, X, (4, 2, 3), [3]),
        "axes: axis 2 is out of bounds": call(sp.permute, X, (0, 2)),
    },
    ValueError: {
        "mode is 'nearest'; it must be one of raise, fill": call(sp.gather, X, [0], mode="nearest"),
        "mode is 'median'; it must be one of sum, prod": call(sp.contract, X, "median"),
        "reduce is 'var'; it must be one of sum": call(sp.gather_reduce, X, [[0]], reduce="var"),
        "axis is (0, -2), which repeats an axis": call(sp.sum, X, (0, -2)),
        "axes is (0, 0), which repeats an axis": call(sp.permute, X, (0, 0)),
        "axes is (1,); it must name each of x's 2 axes": call(sp.permute, X, [1]),
        "reps is (2, -1); no entry may be negative": call(sp.tile, X, (2, -1)),
        "reps is (2, 2); with axis, it must be one int": call(sp.tile, X, (2, 2), 0),
        "the result would have 65 axes; the most is 64": call(sp.tile, X, (1,) * 65),
        "shape is (-1, 3); no entry may be negative": call(sp.broadcast, X, (-1, 3)),
        "shape is (3,); it needs at least as many axes as x": call(sp.broadcast, X, 3),
        "on axis 1, 4 must be a multiple of 3": call(sp.broadcast, X, (2, 4)),
        "on axis 0, 2 must be a multiple of 0": call(sp.broadcast, X[:0], (2, 3)),
        "axes is (0, 1); it must list the 1 axes": call(sp.broadcast, X, (4, 2, 3), (0, 1)),
        "batch_dims is 1; here it must be from 0 to 0": call(sp.gather, X, [0, 0], 0, batch_dims=1),
        "batch_dims is 2; here it must be": call(sp.gather, X, [0, 0], None, batch_dims=2),
        "must agree on their first 1 axes": call(sp.gather, X, [0, 0, 0], 1, batch_dims=1),
        "indices is [[0], [0, 1]]; it must be one array": call(sp.gather, X, [[0], [0, 1]]),
        "indices has shape (1,); it must have as many axes": call(sp.gather_elements, X, [0]),
        "and be no larger except on axis 0": call(sp.gather_elements, X, [[0] * 4]),
        "with axis=None it must be 1-D": call(sp.gather_elements, X, [[0]], None),
        "must have an extent from 1 to 2": call(sp.gather_nd, X, [0, 0, 10**30], mode="wrap"),
        "and indices (); each needs an axis": call(sp.gather_nd, X, 0),
        "indices has shape (1,); it must be 2-D": call(sp.gather_reduce, X, [0]),
        "or 1-D together with offsets": call(sp.gather_reduce, X, [[0]], [0]),
        "offsets has shape (); it must be 1-D": call(sp.gather_reduce, X, [0], 0),
        "weights has shape (2, 3); it must be that of": call(sp.gather_reduce, X, [[0]], weights=X),
        "x has shape (); it must have an axis of rows": call(sp.gather_reduce, X[0, 0], [[0]]),
        "fill_value is -1, which uint8 can't hold": call(
            sp.gather, BYTES, [0], mode="fill", fill_value=-1
        ),
        "fill_value is nan, which uint8": call(
            sp.gather, BYTES, [0], mode="fill", fill_value=np.nan
        ),
        "fill_value is 1e+40, which float32": call(sp.gather, X, [0], mode="fill", fill_value=1e40),
    },
    IndexError: {
        "index 7 is out of bounds for axis 0 with size 2: indices must be from -2 to 1": call(
            sp.gather, X, 7
        ),
        "axis 1 with size 3: indices[1, 0] must be": call(sp.gather_elements, X, [[0], [-4]], -1),
        "index 3 is out of bounds for axis 1 with size 3": call(sp.gather_nd, X, [[1, 2], [0, 3]]),
        "axis 1 with size 3: indices[1, 0]": call(sp.gather_nd, X, [[2], [3]], batch_dims=1),
        "index 6 is out of bounds for the flattened array": call(sp.gather, X.T, [5, 6], None),
    },
    MemoryError: {
        "too large for any memory": call(sp.broadcast, BYTES[0], (2**32, 2**32)),
        f"a uint8 result of shape ({3 * 10**30},)": call(sp.tile, BYTES, 10**30),
        f"cannot allocate {3 * 2**50} bytes": call(sp.tile, BYTES, 2**50),
    },
}


@pytest.mark.parametrize(
    ("kind", "message"), [(kind, message) for kind in ERRORS for message in ERRORS[kind]]
)
def test_the_error_and_its_message(kind, message):
    with pytest.raises(kind, match=re.escape(message)):
        ERRORS[kind][message]()


@pytest.mark.parametrize(
    "operation",
    [
        lambda x: sp.gather(x, [0]),
        lambda x: sp.gather_elements(x, [0]),
        lambda x: sp.gather_nd(x, [0]),
        lambda x: sp.gather_reduce(x, [[0]]),
        lambda x: sp.tile(x, 2),
        lambda x: sp.broadcast(x, 2),
        lambda x: sp.permute(x),
        lambda x: sp.contract(x, "sum"),
        lambda x: sp.tile(X, 2, out=x),
    ],
)
def test_a_numpy_array_as_data_points_to_asarray(operation):
    with pytest.raises(TypeError, match=r"not a NumPy array; .* dpnp\.asarray\("):
        operation(np.ones(2))


def test_out_of_another_shape_or_dtype_is_refused_untouched():
    shaped, typed = guarded((1, 3), "f4"), guarded((3,), "i4")
    with pytest.raises(
        ValueError, match=re.escape("out has shape (1, 3); it must have the result's, (3,)")
    ):
        sp.sum(X, 0, out=shaped.device)
    with pytest.raises(TypeError, match="out has dtype int32; it must have the result's, float32"):
        sp.sum(X, 0, out=typed.device)
    assert shaped.is_untouched()
    assert typed.is_untouched()


@pytest.mark.always
@pytest.mark.skipif(FP64, reason="needs a device without fp64")
def test_float64_on_a_device_without_it():
    with pytest.raises(sp.DeviceError, match="dtype is float64, but the device has no fp64"):
        sp.sum(X, dtype="f8")


@pytest.mark.parametrize("operation", [sp.gather, sp.gather_elements, sp.gather_nd])
def test_fill_value_without_its_mode_warns_at_the_callers_line(operation):
    with pytest.warns(UserWarning, match='fill_value is ignored.*mode="fill"') as caught:
        operation(put([1, 2]), [0], fill_value=0)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("on_device", [True, False])
def test_a_bad_index_is_found_across_slabs(on_device, monkeypatch):
    monkeypatch.setattr(bad_indices, "_SLAB_ELEMENTS", 10)
    place = put if on_device else np.asarray
    pairs = np.zeros((3, 7, 2), "i4")
    pairs[1, 6], pairs[2, 0, 0] = (3, 3), 9
    with pytest.raises(IndexError, match=r"axis 1 with size 3: indices\[1, 6, 1\]"):
        sp.gather_nd(put(np.zeros((4, 3), "f4")), place(pairs))
    offsets = np.arange(25)
    offsets[20] = 18
    with pytest.raises(ValueError, match=r"offsets\[20\] is 18"):
        sp.gather_reduce(put([1]), [0] * 30, place(offsets))
