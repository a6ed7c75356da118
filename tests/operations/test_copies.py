"""tile, broadcast and permute, at the edges of their arguments."""

import numpy as np
import pytest
from support.cases import Array, Move
from support.views import DTYPES, assert_same, put

import syclprims as sp

GRID = np.arange(6, dtype="i4").reshape(2, 3)


@pytest.mark.parametrize(
    "reps", [(), 1, 2, 0, [2, 1], (2, 0), (3, 1, 2), np.array([1, 2]), np.int8(2)], ids=repr
)
@pytest.mark.parametrize("x", [np.int32(5), GRID, GRID[:0]], ids=["0-d", "2-D", "empty"])
def test_tile_is_numpys(x, reps):
    assert_same(sp.tile(put(x), reps), np.tile(x, reps))


@pytest.mark.parametrize("axis", [0, 1, -1, -2])
def test_tile_along_one_axis(axis):
    assert_same(sp.tile(put(GRID), 3, axis), np.concatenate([GRID] * 3, axis))


@pytest.mark.parametrize("shape", [(2, 3), (4, 2, 3), (0, 2, 3), (2, 0)])
def test_broadcast_contains_numpys_rule(shape):
    assert_same(sp.broadcast(put(GRID[:, :1]), shape), np.broadcast_to(GRID[:, :1], shape))


def test_broadcast_repeats_up_to_a_multiple():
    assert_same(sp.broadcast(put(GRID), (4, 9)), GRID[np.arange(4)[:, None] % 2, np.arange(9) % 3])


def test_broadcast_along_named_axes():
    expected = np.broadcast_to(GRID[None, :, :, None], (5, 2, 3, 4))
    assert_same(sp.broadcast(put(GRID), (5, 2, 3, 4), axes=(-1, 0)), expected)


@pytest.mark.parametrize(
    "copy",
    [lambda x: sp.tile(x, 1), lambda x: sp.broadcast(x, x.shape), lambda x: sp.permute(x, (0, 1))],
)
def test_a_copy_that_changes_nothing_is_still_new(copy):
    x = put(GRID)
    result = copy(x)
    sp.tile(put(0, "i4"), (2, 3), out=x)
    assert_same(result, GRID)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_bit_of_every_dtype_is_moved(dtype):
    Move("permute", Array((33, 35), dtype)).trial().check()


def test_the_highest_rank():
    x = np.arange(2**9, dtype="i4").reshape((2,) * 9 + (1,) * 55)
    assert_same(sp.permute(put(x)), x.T)
    assert_same(
        sp.tile(put(x), (2,) * 9 + (1,) * 55),
        np.tile(x.squeeze(), (2,) * 9).reshape((4,) * 9 + (1,) * 55),
    )
    assert_same(sp.gather(put(x), [1], 3), np.take(x, [1], 3))
    assert_same(sp.sum(put(x), (0, 2, 4, 6, 8, 63)), x.sum((0, 2, 4, 6, 8, 63)))
