"""Outputs reuse freed blocks, and never one that something can still reach."""

import gc
from types import SimpleNamespace

import dpctl
import dpctl.memory
import dpnp
import numpy as np
import pytest
from support.views import QUEUE, put

import syclprims as sp
from syclprims._runtime.sycl.backend import queue_for
from syclprims._runtime.sycl.private import address_of

SMALL, LARGE = 16, 1 << 19
CALLS = 20

HOLDERS = {
    "view": lambda array: array[1:],
    "dlpack": dpnp.from_dlpack,
    "memory": lambda array: dpctl.memory.as_usm_memory(array.get_array().usm_data),
    "alias of the memory": lambda array: dpctl.memory.MemoryUSMDevice(array.get_array().usm_data),
    "array interface": lambda array: dpctl.memory.as_usm_memory(
        SimpleNamespace(__sycl_usm_array_interface__=array.__sycl_usm_array_interface__, of=array)
    ),
    "another queue": lambda array: array.to_device(
        dpctl.SyclQueue(QUEUE.sycl_context, QUEUE.sycl_device)
    ),
}


def filled(value, size):
    result = sp.broadcast(put([value], "i4"), (size,))
    queue_for(QUEUE).drain()
    return result


def address(array):
    return address_of(array.get_array())


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_a_dropped_output_is_reused(size, monkeypatch):
    seed = put([1], "i4")
    sp.broadcast(seed, (size,))
    queue_for(QUEUE).drain()
    monkeypatch.setattr("syclprims._runtime.sycl.memory.new_block", None)
    assert sp.broadcast(seed, (size,)).shape == (size,)


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_a_block_that_can_still_be_reached_is_not_reused(size, holder):
    result = filled(7, size)
    taken, held = address(result), HOLDERS[holder](result)
    del result
    assert taken not in {address(filled(0, size)) for _ in range(CALLS)}
    if isinstance(held, dpnp.ndarray):
        assert (held.asnumpy() == 7).all()
    else:
        assert (held.copy_to_host().view(np.int32)[:size] == 7).all()


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_a_result_that_a_finalizer_saves_from_a_cycle_is_not_reused(size):
    saved = []

    class Saver:
        def __del__(self):
            saved.append(self.result)

    saver = Saver()
    saver.cycle, saver.result = saver, filled(7, size)
    del saver
    gc.collect()
    others = [filled(0, size) for _ in range(CALLS)]
    assert address(saved[0]) not in map(address, others)
    assert (saved[0].asnumpy() == 7).all()
