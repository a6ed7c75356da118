"""What the gathers make of each kind of index."""

import numpy as np
import pytest
from support import oracles
from support.cases import Array, Move
from support.strategies import INDEX_DTYPES
from support.views import DTYPES, View, assert_same, put

import syclprims as sp

SEVEN = np.arange(7, dtype="i4")
GRID = np.arange(12, dtype="i4").reshape(3, 4)
on_host_and_device = pytest.mark.parametrize("place", [np.asarray, put], ids=["host", "device"])


def test_wrap_is_a_true_modulo():
    assert_same(sp.gather(put(SEVEN), [-8, 7, 9], mode="wrap"), np.int32([6, 0, 2]))


def test_clip_takes_negative_indices_to_the_start():
    assert_same(sp.gather(put(SEVEN[1:6]), [-1, -2], mode="clip"), np.int32([1, 1]))


@pytest.mark.parametrize("dtype", INDEX_DTYPES)
def test_the_extremes_of_each_index_dtype_wrap(dtype):
    limits = (-2047, 2047) if dtype[0] == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    indices = np.array([*limits, 0, 6, 7], dtype)
    expected = np.int32([int(index) % 7 for index in indices])
    assert_same(sp.gather(put(SEVEN), put(indices), mode="wrap"), expected)


def test_a_narrow_negative_index_counts_from_the_end_of_a_long_axis():
    x = np.arange(70_000, dtype="i4")
    assert_same(sp.gather(put(x), put([-1, -128, 127], "i1")), x[[-1, -128, 127]])


@on_host_and_device
def test_the_greatest_uint64_is_not_minus_one(place):
    x, indices = put(SEVEN), place([3, 2**64 - 1], "u8")
    with pytest.raises(IndexError, match=f"index {2**64 - 1} is out of bounds"):
        sp.gather(x, indices)
    assert_same(sp.gather(x, indices, mode="fill", fill_value=-5), np.int32([3, -5]))
    assert_same(sp.gather(x, indices, mode="clip"), np.int32([3, 6]))


@on_host_and_device
def test_floats_are_truncated_toward_zero(place):
    x, indices = put(SEVEN), place([1.9, -0.9, -1.9, 7.5, np.inf, -np.inf, np.nan], "f4")
    filled = sp.gather(x, indices, mode="fill", fill_value=-5)
    assert_same(filled, np.int32([1, 0, 6, -5, -5, -5, -5]))
    assert_same(sp.gather(x, indices, mode="clip"), np.int32([1, 0, 0, 6, 6, 0, 0]))
    wrapped = sp.gather(x, indices, mode="wrap").asnumpy()
    assert wrapped[:4].tolist() == [1, 0, 6, 0]
    assert np.isin(wrapped, SEVEN).all()


@on_host_and_device
@pytest.mark.parametrize(
    ("index", "message"),
    [
        (1.5, r"indices\[1\] is 1.5, which is not a whole number"),
        (np.nan, r"indices\[1\] is nan, which is not a whole number"),
        (np.inf, "index inf is out of bounds"),
        (-8.0, "index -8.0 is out of bounds"),
    ],
)
def test_raise_refuses_floats_that_name_no_element(place, index, message):
    with pytest.raises(IndexError, match=message):
        sp.gather(put(SEVEN), place([2, index], "f4"))


def test_float64_on_the_host_keeps_its_digits_on_any_device():
    with pytest.raises(IndexError, match=r"is 1\.0000000001, which is not a whole"):
        sp.gather(put(SEVEN), [1.0000000001])
    wrapped = sp.gather(put(SEVEN), [0.5, 2.0**40 + 1.5], mode="wrap")
    assert_same(wrapped, np.int32([0, (2**40 + 1) % 7]))


def read_only(values):
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    "indices",
    [
        2,
        -1,
        np.int64(2),
        np.array(1),
        [],
        [[]],
        [2, 0],
        (2, 0),
        range(3),
        [[0, 1], [2, -3]],
        [np.int8(1), 2],
        np.array([2, 0], object),
        np.array([2, 0], ">i8"),
        np.array([[0, 1], [2, 0]]).T,
        np.broadcast_to(2, (3,)),
        read_only(np.array([1, 2])),
    ],
    ids=repr,
)
def test_host_indices(indices):
    assert_same(sp.gather(put(GRID), indices), GRID[np.asarray(indices, np.intp)])


def test_host_indices_may_change_once_the_call_returns():
    indices = np.array([2, 0])
    result = sp.gather(put(GRID), indices, mode="clip")
    indices[:] = 1
    assert_same(result, GRID[[2, 0]])


@pytest.mark.parametrize(
    "indices", [10**30, [1, -(10**30)], [-1, 2**63 + 1], [np.int8(1), 2**64]], ids=repr
)
def test_python_ints_of_any_size(indices):
    x, exact = put(SEVEN), np.array(indices, object)
    for mode in ("fill", "wrap", "clip"):
        assert_same(sp.gather(x, indices, mode=mode), oracles.gather(SEVEN, exact, mode=mode))
    with pytest.raises(IndexError, match=f"index {exact.flat[-1]} is out of bounds"):
        sp.gather(x, indices)


def test_huge_coordinates_wrap_each_on_its_own_axis():
    huge = 10**30 + 1
    assert_same(sp.gather_nd(put(GRID), [[huge, huge]], mode="wrap"), GRID[[huge % 3], [huge % 4]])


@pytest.mark.parametrize("bad", [7, -8, 2**31, -(2**63)])
@pytest.mark.parametrize("place", [0, 50_000, 99_999])
def test_every_kernel_finds_one_bad_index_among_many(bad, place):
    indices = np.zeros(100_000, "i8")
    indices[place] = bad
    x, indices = put(SEVEN), put(indices)
    for kernel in sp.explain(sp.gather, x, indices).candidates:
        with pytest.raises(IndexError, match=rf"index {bad} is out .* indices\[{place}\] must"):
            sp.gather(x, indices, kernel=kernel)


def test_a_fault_is_not_remembered():
    x = put(SEVEN)
    with pytest.raises(IndexError):
        sp.gather(x, [7])
    assert_same(sp.gather(x, [6]), SEVEN[6:])


@pytest.mark.parametrize("mode", ["raise", "wrap", "clip"])
def test_no_index_selects_from_an_empty_axis(mode):
    empty = np.empty((0, 3), "i4")
    with pytest.raises(IndexError, match="axis of size 0"):
        sp.gather(put(empty), [0, 1], mode=mode)
    assert_same(sp.gather(put(empty), [], mode=mode), empty)


def test_an_empty_axis_is_filled():
    result = sp.gather(put(np.empty((0, 3), "i4")), [0, -1], mode="fill", fill_value=9)
    assert_same(result, np.full((2, 3), 9, "i4"))


def test_a_bad_index_is_found_even_if_the_result_is_empty():
    with pytest.raises(IndexError, match="index 5 is out of bounds"):
        sp.gather(put(np.empty((3, 0), "i4")), [5])


@pytest.mark.parametrize("dtype", DTYPES)
def test_fill_value_in_each_dtype(dtype):
    value = {"f": -np.inf, "c": 1.5 - 2j, "?": True}.get(dtype[0]) or np.iinfo(dtype).max
    result = sp.gather(put([0], dtype), [1, 0], mode="fill", fill_value=value)
    assert_same(result, np.array([value, 0], dtype))


def test_each_call_has_its_own_fill_value():
    x, indices = put(SEVEN), put([9], "i8")
    results = [sp.gather(x, indices, mode="fill", fill_value=np.int32(k)) for k in range(3)]
    assert [result.asnumpy().item() for result in results] == [0, 1, 2]


def test_a_0d_array_is_one_element():
    for axis in (0, -1, None):
        assert_same(sp.gather(put(5, "i4"), [0, -1], axis), np.int32([5, 5]))


@pytest.mark.parametrize(
    "view", [View(), View(steps=(-1, -1, -1)), View(order=(2, 0, 1), steps=(0, -2, 1), gap=3)]
)
@pytest.mark.parametrize("mode", ["raise", "fill"])
def test_no_axis_takes_from_the_flattened_array(view, mode):
    options = {"axis": None, "mode": mode}
    trial = Move("gather", Array((5, 6, 7), "f4", view), options, Array((40, 9), "i8")).trial()
    assert len(trial.explain().launches) == 1
    for kernel in trial.explain().candidates:
        trial.check(kernel)


def test_gather_elements_with_no_axis_is_take_along_axis():
    indices = np.array([11, 0, 5])
    result = sp.gather_elements(put(GRID).T, indices, None)
    assert_same(result, np.take_along_axis(GRID.T, indices, None))


def test_negative_batch_dims_count_from_the_rank_of_indices():
    indices = np.array([[3, 0], [1, 1], [2, -1]])
    assert_same(
        sp.gather(put(GRID), indices, 1, batch_dims=-1), np.take_along_axis(GRID, indices, 1)
    )


def test_gather_nd_with_batches():
    x = put(np.arange(8).reshape(2, 2, 2), "i4")
    assert_same(sp.gather_nd(x, [[1], [0]], batch_dims=1), np.int32([[2, 3], [4, 5]]))
