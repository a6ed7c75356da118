"""What the runtime assumes of dpctl and dpnp, and how it meets a device's limits."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import dpnp
import numpy as np
import pytest
from dpctl.utils import SequentialOrderManager
from support.cases import Array, Contract, Move
from support.views import QUEUE, View, put

import syclprims as sp
from syclprims._dispatch.plan_cache import plans
from syclprims._runtime.sycl import blocks, launches, private
from syclprims._runtime.sycl.backend import DpctlQueue


def test_address_of_is_the_public_interfaces():
    array = put(np.zeros((4, 6), "f4"), view=View(steps=(-1, 2), offset=3)).get_array()
    interface = array.__sycl_usm_array_interface__
    assert private.address_of(array.usm_data) == interface["data"][0]
    assert private.address_of(array) == interface["data"][0] + 4 * interface["offset"]


def test_as_dpnp_wraps_without_a_copy():
    array = put([1, 2], "f4").get_array()
    wrapped = private.as_dpnp(array)
    assert type(wrapped) is dpnp.ndarray
    assert wrapped.get_array() is private.usm_array_of(wrapped) is array


@pytest.mark.parametrize("usm_type", ["device", "shared", "host"])
def test_a_block_counts_the_owners_of_its_memory(usm_type):
    block, returned = blocks.new_block(QUEUE, 256, usm_type), []
    memory = block.lend(returned.append)
    assert (memory.get_usm_type(), memory.nbytes) == (usm_type, 256)
    assert private.address_of(memory) == private.address_of(block.allocation)
    assert memory.reference_obj is None  # a Python owner would need the GIL
    alias = type(block.allocation)(memory)
    assert (block.owners.value, returned) == (3, [])
    del memory
    assert (block.owners.value, returned) == (2, [block.loan])
    del alias
    assert block.owners.value == 1


def test_all_threads_share_a_queues_order_manager():
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(SequentialOrderManager.__getitem__, QUEUE).result()
    assert other is SequentialOrderManager[QUEUE]
    assert type(other) is private.ORDER_MANAGER_CLASS
    assert private.order_managers()


@pytest.mark.parametrize("limit", [48, 4])
@pytest.mark.parametrize(
    "case",
    [Move("permute", Array((70, 90))), Contract(Array((70, 900)), "sum", 1)],
    ids=["permute", "sum"],
)
def test_kernels_whose_group_limit_is_below_the_devices(monkeypatch, request, case, limit):
    build, submit, groups = DpctlQueue.build, DpctlQueue.submit, []

    def submit_limited(queue, kernel, arguments, gws, lws, ticket):
        groups.append(np.prod(lws))
        return submit(queue, kernel, arguments, gws, lws, ticket)

    monkeypatch.setattr(DpctlQueue, "build", lambda *args: build(*args)._replace(group_limit=limit))
    monkeypatch.setattr(DpctlQueue, "submit", submit_limited)
    plans.clear()
    request.addfinalizer(plans.clear)
    trial = case.trial()
    for kernel in trial.explain().candidates if limit > 16 else [None]:
        trial.check(kernel)
    assert max(groups) <= limit


@pytest.mark.skipif(
    QUEUE.sycl_device.max_mem_alloc_size > 4 << 30, reason="needs a device that caps an allocation"
)
def test_an_output_past_the_cap_on_one_allocation():
    with pytest.raises(MemoryError, match="cannot allocate"):
        sp.broadcast(put(1, "u1"), QUEUE.sycl_device.max_mem_alloc_size + 1)


def test_no_python_runs_within_a_submission():
    """A signal or another thread could otherwise come between a ticket and its kernel."""
    x, calls, submit = put(np.zeros(9, "f4")), [], DpctlQueue.submit

    def profiled(queue, *arguments):
        def ticket():
            sys.setprofile(lambda frame, event, _: calls.append((event, frame.f_code.co_filename)))
            yield True

        gc.disable()  # Python 3.11 may collect at any allocation, and Hypothesis has a callback
        try:
            submit(queue, *arguments[:-1], ticket())
        finally:
            gc.enable()
            sys.setprofile(None)

    with mock.patch.object(DpctlQueue, "submit", profiled):
        sp.tile(x, 2)
    files = {file for event, file in calls if file.endswith(".py")}
    assert files == {__file__, launches.__file__}
