"""The scatters and segments: faults that other libraries have had, and what the manual promises."""

import dpnp
import numpy as np
import pytest
from support.views import Placed, assert_same, put

import syclprims as sp


def each_kernel(operation, *args, **kwargs):
    """The result of each kernel that the device would consider, and of the GPU's atomics."""
    names = sp.explain(operation, *args, **kwargs).candidates
    return [
        operation(*args, **kwargs, kernel=name).asnumpy() for name in names if "sorted" not in name
    ]


def test_the_last_of_equal_indices_wins():
    arguments = put([7], "f4"), put(np.zeros(1000), "i8"), put(np.arange(1000), "f4")
    assert {float(result[0]) for result in each_kernel(sp.scatter, *arguments)} == {999}


def test_elements_are_summed_where_a_gather_would_read():
    updates = put([[1, 2, 3], [4, 5, 6]], "f4")
    result = sp.scatter_elements(
        put(np.zeros((3, 3)), "f4"), [[0, 1, 2], [0, 1, 1]], updates, reduce="sum"
    )
    assert_same(result, np.array([[5, 0, 0], [0, 7, 6], [0, 0, 3]], "f4"))


def test_the_least_of_unsigned_updates_wins_on_every_kernel():
    arrays = put([60], "u4"), put([0, 0], "i8"), put([7, 9], "u4")
    for kernel in sp.explain(sp.scatter, *arrays, reduce="min").candidates:
        assert_same(sp.scatter(*arrays, reduce="min", kernel=kernel), np.array([7], "u4"))


def test_nan_wins_a_max():
    x, updates = put([0, 0], "f4"), put([1, np.nan, 2, 3], "f4")
    for result in each_kernel(sp.scatter, x, [0, 0, 0, 1], updates, reduce="max"):
        np.testing.assert_array_equal(result, [np.nan, 3])


@pytest.mark.parametrize(("include_self", "want"), [(False, [2, 5, 10]), (True, [14 / 3, 7.5, 10])])
def test_a_mean_counts_the_old_value_only_if_asked(include_self, want):
    x, updates = put([10, 10, 10], "f4"), put([1, 3, 5], "f4")
    result = sp.scatter(x, [0, 0, 1], updates, reduce="mean", include_self=include_self)
    assert_same(result, np.array(want, "f4"))


@pytest.mark.slow
def test_a_sum_in_one_slot_does_not_stall():
    indices = dpnp.broadcast_to(put([0], "i8"), (20_000_000,))
    for result in each_kernel(sp.scatter, put([0], "f4"), indices, 1, reduce="sum"):
        assert result == [2e7]


def test_sums_keep_small_rows_beside_large_ones_and_repeat_their_bits():
    rng = np.random.default_rng(0)
    indices = rng.integers(0, 60, 150_001)
    updates = (rng.random(indices.size) * 10.0 ** (indices - 30)).astype("f4")
    arguments = put(np.zeros(60), "f4"), put(indices), put(updates)
    first, second = (each_kernel(sp.scatter, *arguments, reduce="sum") for _ in range(2))
    np.testing.assert_array_equal(first, second)
    for result in first:
        np.testing.assert_allclose(result, np.bincount(indices, updates), rtol=3e-7)


def test_other_places_keep_their_bits():
    x = put([-0.0, 1, -0.0], "f4")
    for result in each_kernel(sp.scatter, x, [1], 1, reduce="sum"):
        assert result.tobytes() == np.array([-0.0, 2, -0.0], "f4").tobytes()


def held_bytes():
    stats = sp.memory_stats()
    return stats.used_bytes + stats.cached_bytes


def test_in_place_takes_no_memory_that_follows_x():
    x, updates = dpnp.empty((1 << 22, 4), dtype="f4"), put(np.ones((5, 4)), "f4")
    sp.empty_cache()
    before = held_bytes()
    result = sp.scatter(x, [9, 3, 9, -1, 3], updates, reduce="sum", include_self=False, out=x)
    assert result is x
    assert held_bytes() - before < 1 << 16
    assert_same(sp.gather(x, [3, 9, -1]), np.array([[2] * 4, [2] * 4, [1] * 4], "f4"))


def test_updates_that_overlap_out_are_read_first():
    x = put(np.arange(6), "f4")
    assert_same(sp.scatter(x, [1, 2, 3], x[:3], out=x), np.array([0, 0, 1, 2, 4, 5], "f4"))


def test_a_bad_index_is_named_and_leaves_out_untouched():
    x = Placed(np.arange(4, dtype="f4"))
    with pytest.raises(IndexError, match=r"index 4 is out of bounds .* indices\[1\]"):
        sp.scatter(x.device, put([0, 4], "i8"), 1, out=x.device)
    assert x.is_untouched()


def test_ids_may_be_negative_and_give_the_count():
    x = put([1, 2, 4], "f4")
    assert_same(sp.segment_reduce(x, [0, 1, -1], 3), np.array([1, 2, 4], "f4"))
    assert_same(sp.segment_reduce(x, put([0, 3, 3], "i8")), np.array([1, 0, 0, 6], "f4"))
    assert sp.segment_reduce(x[:0], []).shape == (0,)


def test_segments_keep_their_own_copy():
    ids, indptr, x = put([2, 0, 2, 9], "i8"), put([0, 1, 1, 4], "i8"), put([1, 2, 4, 8], "f4")
    grouped, in_order = sp.Segments(ids, 3, mode="drop"), sp.Segments.from_offsets(indptr)
    for array in (ids, indptr, grouped.counts):
        sp.scatter(array, [0, 1, 2], 0, out=array)
    assert_same(grouped.counts, np.array([1, 0, 2]))
    assert_same(sp.segment_reduce(x, grouped, reduce="prod"), np.array([2, 1, 4], "f4"))
    assert_same(sp.segment_reduce(x, in_order, reduce="prod"), np.array([1, 1, 64], "f4"))


def test_padding_counts_toward_nothing():
    table = put([[np.nan], [2], [4]], "f4")
    result = sp.gather_reduce(table, [[1, 0, 2], [0, 0, 0]], reduce="mean", padding_index=-3)
    assert_same(result, np.array([[3], [0]], "f4"))


def test_tuning_in_place_changes_nothing():
    x = Placed(np.arange(40, dtype="f4"))
    assert sp.tune(sp.scatter, x.device, [3, 3, 7], 1, reduce="max", out=x.device).tuned
    assert x.is_untouched()


X, WHOLE = put(np.zeros((3, 2)), "f4"), put([0, 0], "i1")
REFUSED = [
    (ValueError, "reduce is 'add'", lambda: sp.scatter(X, [0], 1, reduce="add")),
    (ValueError, "mode is 'fill'.*drop", lambda: sp.scatter(X, [0], 1, mode="fill")),
    (ValueError, r"updates has shape \(3, 2\).*\(2, 2\)", lambda: sp.scatter(X, [0, 1], X)),
    (TypeError, "can't hold a mean", lambda: sp.scatter(WHOLE, [0], 1, reduce="mean")),
    (TypeError, "updates is 0.5", lambda: sp.scatter(WHOLE, [0], 0.5)),
    (ValueError, "updates is 300", lambda: sp.scatter(WHOLE, [0], 300)),
    (TypeError, "updates has dtype float32", lambda: sp.scatter(WHOLE, [0, 1], X[0])),
    (TypeError, "updates must be a dpnp", lambda: sp.scatter(X, [0], [1.0, 2.0])),
    (IndexError, "size 0", lambda: sp.scatter(X[:0], [0], 1)),
    (ValueError, "as many axes as x", lambda: sp.scatter_elements(X, [0], 1)),
    (ValueError, "holds coordinates", lambda: sp.scatter_nd(X, [[0, 0, 0]], 1)),
    (ValueError, "2 segments; there must be 3", lambda: sp.scatter(X, sp.Segments([0], 2), 1)),
    (TypeError, "only scatter takes", lambda: sp.scatter_nd(X, sp.Segments([0], 3), 1)),
    (ValueError, "start with that of the ids", lambda: sp.segment_reduce(X, [0, 1])),
    (ValueError, "count is -1", lambda: sp.segment_reduce(X, [0, 1, 1], -1)),
    (ValueError, "count is 5", lambda: sp.segment_reduce(X, sp.Segments([0, 1, 1], 2), 5)),
    (IndexError, "index 2 is out of bounds", lambda: sp.Segments([0, 2], 2)),
    (ValueError, r"offsets\[0\] is 1", lambda: sp.Segments.from_offsets([1, 2])),
    (ValueError, r"offsets\[2\] is 1", lambda: sp.Segments.from_offsets([0, 2, 1])),
    (ValueError, "not empty", lambda: sp.Segments.from_offsets([])),
    (IndexError, "padding_index is 3", lambda: sp.gather_reduce(X, [[0]], padding_index=3)),
    (ValueError, "weights has shape", lambda: sp.gather_reduce(X[:, :1], [0] * 3, [0], weights=X)),
]


@pytest.mark.parametrize(("error", "message", "call"), REFUSED, ids=[row[1] for row in REFUSED])
def test_bad_arguments_are_named(error, message, call):
    with pytest.raises(error, match=message):
        call()
