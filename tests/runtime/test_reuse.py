"""Outputs reuse freed blocks, and never one that something can still reach."""

import dpctl
import dpctl.memory
import dpnp
import numpy as np
import pytest
from support.views import QUEUE, put

import syclprims as sp
from syclprims._runtime.private import address_of
from syclprims._runtime.stream import stream_of

SMALL, LARGE = 16, 1 << 19
# More than it takes to fill the ring of small blocks and go round it.
CALLS = 200

HOLDERS = {
    "view": lambda array: array[1:],
    "dlpack": dpnp.from_dlpack,
    "memory": lambda array: dpctl.memory.as_usm_memory(array.get_array().usm_data),
    "alias of the memory": lambda array: dpctl.memory.MemoryUSMDevice(array.get_array().usm_data),
    "another queue": lambda array: array.to_device(
        dpctl.SyclQueue(QUEUE.sycl_context, QUEUE.sycl_device)
    ),
}


def filled(value, size):
    result = sp.broadcast(put([value], "i4"), (size,))
    stream_of(QUEUE).drain()
    return result


def address(array):
    return address_of(array.get_array())


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_a_dropped_output_is_reused(size, monkeypatch):
    if size == LARGE and QUEUE.sycl_device.is_gpu:
        pytest.skip("only a CPU keeps large blocks")
    seed = put([1], "i4")
    for _ in range(CALLS):
        sp.broadcast(seed, (size,))
        stream_of(QUEUE).drain()
    monkeypatch.setattr("syclprims._runtime.memory._new_block", None)
    assert sp.broadcast(seed, (size,)).shape == (size,)


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_a_block_that_can_still_be_reached_is_not_reused(size, holder):
    calls = CALLS if size == SMALL else 3
    for _ in range(calls):
        filled(0, size)
    result = filled(7, size)
    taken, held = address(result), HOLDERS[holder](result)
    del result
    assert taken not in {address(filled(0, size)) for _ in range(calls)}
    if isinstance(held, dpnp.ndarray):
        assert (held.asnumpy() == 7).all()
    else:
        assert (held.copy_to_host().view(np.int32)[:size] == 7).all()
