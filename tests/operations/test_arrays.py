"""The rules on arrays that every operation shares: out=, overlap, USM types and queues."""

import dpctl
import dpnp
import numpy as np
import pytest
from dpnp.exceptions import ExecutionPlacementError
from dpnp.tensor import usm_ndarray
from support.views import QUEUE, Placed, View, assert_same, guarded, put

import syclprims as sp

SIDE = 64
SQUARE = np.random.default_rng(0).integers(0, SIDE, (SIDE, SIDE))
ROWS = np.arange(SIDE)[::-1]
PICKS = np.stack([SQUARE, SQUARE.T], axis=-1)

# Each makes a square of a square, and gives NumPy's answer beside it.
OPERATIONS = {
    "gather": (lambda x, **k: sp.gather(x, ROWS, **k), lambda x: x[ROWS]),
    "gather_elements": (
        lambda x, **k: sp.gather_elements(x, SQUARE, **k),
        lambda x: np.take_along_axis(x, SQUARE, 0),
    ),
    "gather_nd": (lambda x, **k: sp.gather_nd(x, PICKS, **k), lambda x: x[SQUARE, SQUARE.T]),
    "gather_reduce": (lambda x, **k: sp.gather_reduce(x, SQUARE, **k), lambda x: x[SQUARE].sum(1)),
    "tile": (lambda x, **k: sp.tile(x[::-2], (2, 1), **k), lambda x: np.tile(x[::-2], (2, 1))),
    "broadcast": (
        lambda x, **k: sp.broadcast(x[:, 1], (SIDE, SIDE), **k),
        lambda x: np.broadcast_to(x[:, 1], (SIDE, SIDE)),
    ),
    "permute": (lambda x, **k: sp.permute(x, **k), np.transpose),
    "contract": (lambda x, **k: sp.contract(x.T[None], "sum", 0, **k), np.transpose),
}
every_operation = pytest.mark.parametrize(("ours", "numpys"), OPERATIONS.values(), ids=OPERATIONS)


@every_operation
@pytest.mark.parametrize("usm_type", ["device", "shared", "host"])
def test_results_are_placed_as_their_inputs(ours, numpys, usm_type):
    result = ours(put(SQUARE, usm_type=usm_type))
    assert type(result) is dpnp.ndarray
    assert (result.usm_type, result.sycl_queue) == (usm_type, QUEUE)
    assert result.flags.c_contiguous
    assert result.flags.writable
    assert_same(result, numpys(SQUARE))


@pytest.mark.parametrize("kinds", [("host", "shared"), ("device", "host"), ("shared", "device")])
def test_mixed_usm_types_follow_dpnps_rule(kinds):
    result = sp.gather(put(SQUARE, usm_type=kinds[0]), put(ROWS, usm_type=kinds[1]))
    assert result.usm_type == ("device" if "device" in kinds else "shared")


@every_operation
def test_usm_ndarrays_serve_as_input_and_as_out(ours, numpys):
    x, out = put(SQUARE).get_array(), guarded(SQUARE.shape, "i8").device.get_array()
    assert type(ours(x)) is dpnp.ndarray
    assert ours(x, out=out) is out
    assert_same(out, numpys(SQUARE))


@every_operation
def test_a_read_only_input(ours, numpys):
    x = put(SQUARE)
    x.flags.writable = False
    assert_same(ours(x), numpys(SQUARE))


@every_operation
@pytest.mark.parametrize("shift", [0, 1, SIDE - 1])
def test_out_may_overlap_the_input(ours, numpys, shift):
    whole = put(np.vstack([SQUARE, SQUARE]))
    assert_same(ours(whole[:SIDE], out=whole[shift : shift + SIDE]), numpys(SQUARE))


def test_out_may_be_the_indices_or_the_weights():
    x, other = put(SQUARE), put(SQUARE)
    sp.gather_elements(x, other.T, out=other)
    assert_same(other, np.take_along_axis(SQUARE, SQUARE.T, 0))
    other = put(SQUARE)
    sp.gather_reduce(x, x, weights=other, out=other)
    assert_same(other, (SQUARE[SQUARE] * SQUARE[..., None]).sum(1))


def test_out_may_be_a_column_of_what_is_reduced():
    x = put(SQUARE)
    assert_same(sp.sum(x, 0, out=x[:, 0]), SQUARE.sum(0))


def test_overlap_is_seen_through_another_wrapper_of_the_memory():
    x = put(SQUARE)
    alias = usm_ndarray(x.shape, x.dtype, buffer=dpctl.memory.as_usm_memory(x.get_array()))
    assert_same(sp.permute(x, out=alias), SQUARE.T)


@every_operation
def test_a_read_only_or_self_overlapping_out_is_refused(ours, numpys):
    x, out = put(SQUARE), guarded(SQUARE.shape, "i8")
    ours(x, out=out.device)  # a plan that is kept must not skip the checks
    out.device.flags.writable = False
    with pytest.raises(ValueError, match="out is read-only"):
        ours(x, out=out.device)
    for strides in [(0, 1), (1, 1), (SIDE - 1, 1), (-3, 2)]:
        with pytest.raises(ValueError, match="out overlaps itself"):
            ours(x, out=usm_ndarray(SQUARE.shape, "i8", strides))


def test_interleaved_strides_are_not_overlap():
    out = usm_ndarray((3, 2), "i8", (2, 3))  # elements 0, 3, 2, 5, 4, 7
    assert_same(sp.tile(put(SQUARE[:3, :2]), 1, out=out), SQUARE[:3, :2])


@pytest.mark.parametrize(
    "operation",
    [
        lambda x, last, out: sp.gather(x, [*ROWS[1:], last], out=out),
        lambda x, last, out: sp.gather_elements(x, np.where(SQUARE, SQUARE, last), out=out),
        lambda x, last, out: sp.gather_nd(x, np.where(PICKS, PICKS, last), out=out),
        lambda x, last, out: sp.gather_reduce(x, np.where(SQUARE, SQUARE, last), out=out),
    ],
)
def test_out_is_untouched_after_a_bad_index(operation):
    out = guarded(SQUARE.shape, "i8", View(gap=1))
    with pytest.raises(IndexError, match=f"index {SIDE} is out of bounds"):
        operation(put(SQUARE), SIDE, out.device)
    assert out.is_untouched()


def test_an_array_that_starts_between_elements_is_refused():
    memory = dpctl.memory.as_usm_memory(put(np.zeros(20, "u1"))[1:].get_array())
    with pytest.raises(ValueError, match="not a multiple of 4; pass an aligned array"):
        sp.sum(usm_ndarray(4, "f4", buffer=memory))


def test_views_of_one_shape_at_every_offset_share_no_wrong_plan():
    whole = Placed(np.arange(200, dtype="u1"))
    for start in range(33):
        window = slice(start, start + 128)
        assert_same(sp.tile(whole.device[window], 2), np.tile(whole.host[window], 2))


@pytest.fixture(scope="module")
def other_queue():
    return dpctl.SyclQueue(QUEUE.sycl_context, QUEUE.sycl_device)


@every_operation
def test_another_queue(ours, numpys, other_queue):
    result = ours(put(SQUARE, queue=other_queue))
    assert result.sycl_queue == other_queue
    assert_same(result, numpys(SQUARE))
    with pytest.raises(ExecutionPlacementError, match="different queues"):
        ours(put(SQUARE), out=result)


def test_inputs_on_different_queues(other_queue):
    with pytest.raises(ExecutionPlacementError, match="different queues"):
        sp.gather(put(SQUARE), put(ROWS, queue=other_queue))


def test_a_queue_with_a_context_of_its_own():
    queue = dpctl.SyclQueue(dpctl.SyclContext(QUEUE.sycl_device), QUEUE.sycl_device)
    assert_same(sp.gather(put(SQUARE, queue=queue), ROWS), SQUARE[ROWS])
