"""gather_reduce: empty bags, bad offsets and bad indices."""

import numpy as np
import pytest
from support import oracles
from support.views import DEFAULT_FLOAT, assert_same, guarded, put

import syclprims as sp

TABLE = -np.arange(1, 41, dtype="f4").reshape(5, 8)
INDICES = np.array([4, 0, 2, 2, 1, 3])
BAD_OFFSETS = {
    "a late start": ([1, 3], "i8", r"offsets\[0\] is 1"),
    "a negative start": ([-2, 3], "i8", r"offsets\[0\] is -2"),
    "falling": ([0, 4, 2], "i8", r"offsets\[2\] is 2"),
    "past the end": ([0, 7], "i8", r"offsets\[1\] is 7"),
    "far outside": ([0, -(2**63), 2**63 - 1], "i8", rf"offsets\[1\] is {-(2**63)}"),
    "the greatest uint64": ([0, 2**64 - 1], "u8", rf"offsets\[1\] is {2**64 - 1}"),
}


def on_every_kernel(*args, **options):
    kernels = sp.explain(sp.gather_reduce, *args, **options).candidates
    return [sp.gather_reduce(*args, **options, kernel=kernel) for kernel in kernels]


@pytest.mark.parametrize("reduce", ["sum", "mean", "max"])
def test_an_empty_bag_gives_zeros(reduce):
    offsets = [0, 0, 4, 4, 6]
    expected = oracles.gather_reduce(TABLE, INDICES, offsets, reduce).astype("f4")
    assert not expected[::2].any()
    for result in on_every_kernel(put(TABLE), INDICES, offsets, reduce=reduce):
        assert_same(result, expected)


@pytest.mark.parametrize("rows", [5, 0])
def test_no_indices_at_all(rows):
    table = put(TABLE[:rows])
    assert_same(sp.gather_reduce(table, [], [0, 0]), np.zeros((2, 8), "f4"))
    assert_same(sp.gather_reduce(table, [[], [], []]), np.zeros((3, 8), "f4"))


def test_no_bags():
    assert_same(sp.gather_reduce(put(TABLE), INDICES, []), np.zeros((0, 8), "f4"))


@pytest.mark.parametrize("kind", BAD_OFFSETS)
def test_bad_offsets_are_named_and_leave_out_untouched(kind):
    offsets, dtype, message = BAD_OFFSETS[kind]
    out = guarded((len(offsets), 8), "f4")
    for given in (None, out.device):
        with pytest.raises(ValueError, match=f"{message}; offsets must start at 0, never fall"):
            sp.gather_reduce(put(TABLE), INDICES, put(offsets, dtype), out=given)
    assert out.is_untouched()


@pytest.mark.parametrize("mode", ["fill", "wrap", "clip"])
@pytest.mark.parametrize("kind", BAD_OFFSETS)
def test_other_modes_clamp_bad_offsets(kind, mode):
    offsets, dtype, _ = BAD_OFFSETS[kind]
    expected = oracles.gather_reduce(TABLE, INDICES, offsets).astype("f4")
    for result in on_every_kernel(put(TABLE), put(INDICES), put(offsets, dtype), mode=mode):
        assert_same(result, expected)


def test_a_huge_python_int_as_an_offset():
    with pytest.raises(ValueError, match=rf"offsets\[1\] is {10**30};"):
        sp.gather_reduce(put(TABLE), INDICES, [0, 10**30])


def test_every_kernel_reports_a_bad_index():
    table, indices = put(TABLE), [[0, 1], [5, 2]]
    for kernel in sp.explain(sp.gather_reduce, table, indices).candidates:
        with pytest.raises(IndexError, match=r"index 5 is out .* indices\[1, 0\] must be from -5"):
            sp.gather_reduce(table, indices, kernel=kernel)


def test_a_filled_row_is_zeros_and_counts():
    table = put(TABLE)
    assert_same(sp.gather_reduce(table, [[1, 9]], reduce="mean", mode="fill"), TABLE[1:2] / 2)
    assert_same(
        sp.gather_reduce(table, [[1, 9]], reduce="max", mode="fill"), np.zeros((1, 8), "f4")
    )


def test_max_keeps_nan():
    table = np.float32([[1, 2], [np.nan, 0], [3, -np.inf]])
    for result in on_every_kernel(put(table), [[0, 1, 2]], reduce="max"):
        assert_same(result, np.float32([[np.nan, 2]]))


def test_float16_is_pooled_in_float32():
    result = sp.gather_reduce(put([[100]], "f2"), np.zeros((1, 1000), "i8"), reduce="mean")
    assert_same(result, np.float16([[100]]))


def test_integers_widen_as_in_contract():
    table = put([[100], [101]], "i1")
    assert_same(sp.gather_reduce(table, [[0, 1]]), np.int64([[201]]))
    assert_same(
        sp.gather_reduce(table, [[0, 1]], reduce="mean"), np.array([[100.5]], DEFAULT_FLOAT)
    )
