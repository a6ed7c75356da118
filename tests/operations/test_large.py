"""Arrays and launches past 2^31 elements."""

import tracemalloc

import numpy as np
import pytest
from support.views import QUEUE, assert_same, put

import syclprims as sp

pytestmark = [pytest.mark.slow, pytest.mark.once]

WIDTH = 1 << 16
HEIGHT = (1 << 15) + 3
ROW = (np.arange(WIDTH) % 251).astype("u1")
LAST_ROW = np.where(np.arange(WIDTH) == WIDTH - 5, 255, ROW[::-1]).astype("u1")


@pytest.fixture(scope="module")
def large():
    """Every row is ROW, but for the last, which lies past 2^31."""
    x = sp.tile(put(ROW), (HEIGHT, 1))
    sp.tile(put(LAST_ROW), 1, out=x[-1])
    return x


def on_every_kernel(operation, *args, **options):
    for kernel in sp.explain(operation, *args, **options).candidates:
        yield operation(*args, **options, kernel=kernel)


def test_an_output(large):
    for row in (0, HEIGHT // 2, -4, -3, -2):
        assert_same(large[row], ROW)
    assert_same(large[-1], LAST_ROW)


def test_a_late_row_with_a_tiny_output(large):
    for result in on_every_kernel(sp.gather, large[:, :16], [HEIGHT - 1, 0]):
        assert_same(result, np.stack([LAST_ROW[:16], ROW[:16]]))
    for result in on_every_kernel(sp.gather_reduce, large[:, :16], [[-1, 1]]):
        assert_same(result, (LAST_ROW[None, :16] + ROW[:16].astype("u8")))


def test_an_axis_longer_than_an_int32_index(large):
    for result in on_every_kernel(sp.gather, large.reshape(-1), put([-5, 7], "i4")):
        assert_same(result, np.uint8([255, 7]))
    assert_same(sp.gather(large.T, [large.size - 1, 0], None), np.uint8([LAST_ROW[-1], 0]))


def test_a_sparse_view_that_reaches_far(large):
    corners = large[:: HEIGHT - 1, :16]
    expected = np.stack([ROW[:16], LAST_ROW[:16]])
    for result in on_every_kernel(sp.tile, corners[::-1], 1):
        assert_same(result, expected[::-1])
    for result in on_every_kernel(sp.max, corners, 0):
        assert_same(result, expected.max(0))


def test_reductions(large):
    columns = ROW.astype("u8") * (HEIGHT - 1) + LAST_ROW
    assert_same(sp.sum(large, 0), columns)
    assert_same(sp.sum(large), columns.sum())
    assert_same(sp.argmax(large), np.int64(large.size - 5))


def test_along_an_axis(large):
    assert_same(sp.top_k(large.reshape(-1), 2)[1], np.array([large.size - 5, 250]))
    corners = large[:: HEIGHT - 1, :16]
    assert_same(sp.cumsum(corners, 0)[1], ROW[:16].astype("u8") + LAST_ROW[:16])
    assert_same(sp.argmax(sp.softmax(corners, 0), 0), (LAST_ROW[:16] > ROW[:16]).astype("i8"))


def test_a_scatter_to_a_late_element(large):
    flat = large.reshape(-1)
    for kernel in sp.explain(sp.scatter, flat, [-5, 3], 0, out=flat).candidates:
        sp.scatter(flat, [-5, 3], 0, out=flat, kernel=kernel)
        assert_same(sp.gather(flat, [-6, -5, 3]), np.uint8([LAST_ROW[-6], 0, 0]))
        sp.scatter(flat, [-5, 3], put([255, 3], "u1"), reduce="sum", out=flat, kernel=kernel)


@pytest.mark.skipif(not QUEUE.sycl_device.is_cpu, reason="too slow on the Level Zero double")
def test_a_launch_of_more_elements_than_there_can_be_work_items(large):
    rows = large[:-1]  # fresh pages would cost more than the kernel
    try:
        sp.broadcast(put(9, "u1"), rows.shape, out=rows, kernel="map_general")
        for row in (0, HEIGHT // 2, -3, -2, -1):
            assert_same(rows[row], np.full(WIDTH, 9, "u1"))
        assert_same(large[-1], LAST_ROW)
    finally:
        sp.broadcast(put(ROW), rows.shape, out=rows)


def test_a_bad_index_among_billions_is_named_in_little_host_memory(large):
    table = put(np.zeros((255, 0), "u1"))
    tracemalloc.start()
    try:
        with pytest.raises(IndexError, match=rf"index 255 .*\[{HEIGHT - 1}, {WIDTH - 5}\]"):
            sp.gather(table, large)
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()
