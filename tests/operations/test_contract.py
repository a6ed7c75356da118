"""contract and NumPy's spellings: every mode, empty input, special values and casts."""

import warnings

import numpy as np
import pytest
from support import oracles
from support.cases import Array, Contract
from support.views import DEFAULT_FLOAT, assert_same, put

import syclprims as sp
from syclprims._ir.reducers import MODES, ORDERED_MODES

NAN, INF = np.nan, np.inf
SPELLINGS = ("sum", "prod", "max", "min", "mean", "var", "std", "all", "any", "argmax", "argmin")
GRID = np.float32([[1, 5, 3, 7], [4, 0, 6, 2]])


def test_there_are_sixteen_modes():
    assert set(MODES) == {*SPELLINGS, "l1", "l2", "sum_square", "log_sum", "log_sum_exp"}


@pytest.mark.parametrize(
    ("mode", "dtype"),
    [(mode, "f4") for mode in MODES]
    + [(mode, "c8") for mode in MODES if mode not in ORDERED_MODES]
    + [(mode, "i2") for mode in ("prod", "min", "l1", "l2", "sum_square", "log_sum_exp")],
)
def test_every_mode(mode, dtype):
    Contract(Array((40, 300), dtype), mode, 1).trial().check()


@pytest.mark.parametrize("name", SPELLINGS)
def test_numpys_spellings(name):
    result = getattr(sp, name)(put(GRID), axis=1, keepdims=True).asnumpy()
    np.testing.assert_allclose(
        result, getattr(np, name)(GRID, axis=1, keepdims=True), 1e-6, strict=True
    )


@pytest.mark.parametrize("ddof", [1, 0.5, -1, 4, 9, np.int64(2)])
@pytest.mark.parametrize("name", ["var", "std"])
def test_ddof(name, ddof):
    with warnings.catch_warnings(action="ignore"):
        expected = getattr(np, name)(GRID, axis=1, ddof=ddof)
    result = getattr(sp, name)(put(GRID), axis=1, ddof=ddof).asnumpy()
    np.testing.assert_allclose(result, expected, 1e-6, strict=True)


@pytest.mark.parametrize("axis", [[1, 0], (-1,), np.int8(1), np.array([0]), ()], ids=repr)
def test_the_forms_of_axis(axis):
    assert_same(sp.sum(put(GRID), axis), GRID.sum(tuple(np.ravel(axis))))


@pytest.mark.parametrize("axis", [None, (), 0, -1])
def test_a_0d_array(axis):
    assert_same(sp.sum(put(5, "f4"), axis), np.float32(5))


def test_reversed_axes():
    x = put(np.arange(6).reshape(1, 2, 3), "i4").transpose()
    assert_same(sp.sum(x, 2), np.int64([[0, 3], [1, 4], [2, 5]]))


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode not in ORDERED_MODES])
def test_reducing_nothing_gives_the_identity(mode):
    x = np.empty((0, 3, 4), "f4")
    expected = oracles.contract(x, mode, 0).astype(oracles.result_dtype(mode, "f4"))
    assert_same(sp.contract(put(x), mode, 0), expected)


@pytest.mark.parametrize("mode", ORDERED_MODES)
def test_an_ordering_needs_an_element_but_not_an_output(mode):
    empty = np.empty((0, 2), "f4")
    assert_same(sp.contract(put(empty), mode, 1), getattr(np, mode)(empty, 1))
    assert sp.explain(sp.contract, put(empty), mode, 1).launches == ()
    for shape in [(2, 0), (0, 0)]:
        with pytest.raises(ValueError, match=f"the {mode} of nothing is undefined"):
            sp.contract(put(np.empty(shape, "f4")), mode, 1)


def test_nan_wins():
    assert_same(sp.argmax(put([3, NAN, 1, 5], "f4")), np.int64(1))
    assert_same(sp.min(put([2, 8, NAN, 5, 6], "f4")), np.float32(NAN))


def special_rows(length):
    """Each pair of special values at several places, in rows of one ordinary or special value."""
    specials = (NAN, -NAN, INF, -INF, 0.0, -0.0, 2.0)
    rows = []
    for rest in (1.0, -INF, INF, -0.0):
        for places in ([0, length - 1], [length - 2, 17], [33, 34]):
            for pair in np.ndindex(len(specials), len(specials)):
                rows.append(np.full(length, rest, "f4"))
                rows[-1][places] = [specials[k] for k in pair]
    return np.array(rows)


@pytest.mark.parametrize("mode", MODES)
def test_special_values(mode):
    x = special_rows(300)
    np.testing.assert_allclose(
        sp.contract(put(x), mode, 1).asnumpy(), oracles.contract(x, mode, 1), 1e-5
    )


@pytest.mark.parametrize("mode", ["sum", "max", "argmin", "var"])
def test_special_values_on_every_kernel(mode):
    x = special_rows(300)
    rows, columns = (put(x), mode, 1), (put(x.T), mode, 0)
    calls = dict.fromkeys(sp.explain(sp.contract, *columns).candidates, columns)
    calls |= {k: rows for k in sp.explain(sp.contract, *rows).candidates if "columns" not in k}
    for kernel, arguments in calls.items():
        result = sp.contract(*arguments, kernel=kernel).asnumpy()
        np.testing.assert_allclose(result, oracles.contract(x, mode, 1), 1e-5, err_msg=kernel)


def test_negative_zeros():
    zeros = put(np.full((2, 300), -0.0, "f4"))
    signs = {
        mode: np.signbit(sp.contract(zeros, mode, 1).asnumpy()).all()
        for mode in ("sum", "max", "min")
    }
    assert signs == {"sum": False, "max": True, "min": True}


@pytest.mark.parametrize("mode", ["argmax", "argmin"])
def test_the_first_tie_is_first_in_the_view_not_in_memory(mode):
    x = np.zeros((6, 50), "f4")
    x[[1, 4], [40, 3]] = 1 if mode == "argmax" else -1
    for view in (lambda a: a[::-1, ::-1], lambda a: a.T):
        assert_same(sp.contract(view(put(x)), mode), getattr(np, mode)(view(x)))


@pytest.mark.parametrize("dtype", ["i8", "u8"])
def test_64_bit_integers_are_exact(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.array([[high - 1, high, high], [low, low, low], [high, low, 3]], dtype)
    for mode in ("sum", "argmax", "min"):
        assert_same(sp.contract(put(x), mode, 1), getattr(np, mode)(x, 1))


def test_any_nonzero_byte_is_true():
    x = np.zeros((3, 4096), "u1")
    x[0], x[1, 777] = np.tile([1, 2, 128, 64], 1024), 2
    flags = put(x.view("?"))
    assert_same(sp.all(flags, 1), np.array([True, False, False]))
    assert sp.any(flags, 1).asnumpy().view("u1").tolist() == [1, 1, 0]
    assert_same(sp.sum(flags, 1), np.int64([4096, 1, 0]))


@pytest.mark.parametrize(
    ("name", "values", "source", "dtype"),
    [
        ("sum", [100, 100, 100], "i4", "i1"),
        ("sum", [1.7, -2.7, 300], "f4", "u1"),
        ("sum", [0.5, -0.5], "f4", "?"),
        ("sum", [60_000, 60_000], "f2", "f4"),
        ("sum", [1, 2], "i4", "c8"),
        ("prod", [1.5, 2.5, -3.5], "f4", "i4"),
        ("prod", [2, 0], "i4", "?"),
        ("mean", [-1, -2, -4], "i4", "i4"),
        ("mean", [1, 2], "u1", "f2"),
        ("var", [1, 3], "i4", "f4"),
    ],
)
def test_dtype_casts_first_as_numpy_does(name, values, source, dtype):
    x = np.array(values, source)
    whole = x.astype("i8") if dtype == "u1" else x  # NumPy leaves this cast to the C compiler
    assert_same(getattr(sp, name)(put(x), dtype=dtype), getattr(np, name)(whole, dtype=dtype))


def test_integers_are_averaged_in_the_devices_widest_float():
    assert_same(sp.mean(put([1, 2], "i4")), np.array(1.5, DEFAULT_FLOAT))
