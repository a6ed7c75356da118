"""After a reset of the device, our waits raise, and don't return as if the work were done."""

from unittest import mock

import dpctl
import pytest
from support.processes import run_python
from support.views import QUEUE

import syclprims as sp
from syclprims._runtime.sycl import launches, private

LOSING = """
    import ctypes, os, dpnp, syclprims as sp
    from syclprims._runtime.sycl.backend import queue_for

    x, indices = dpnp.linspace(0, 1, 99, dtype="f4"), dpnp.asarray([5, 7])
    queue = queue_for(x.sycl_queue)
    queue.wait()
    ctypes.c_bool.in_dll(ctypes.CDLL("libze_loader.so.1"), "ze_double_is_lost").value = True
    for name, call in {
        "dpnp's work": lambda: (dpnp.empty_like(x).fill(1), queue.wait()),
        "a check of indices": lambda: sp.gather(x, indices),
        "many launches": lambda: [sp.sum(x) for _ in range(99)],
        "the pool": sp.empty_cache,
        "the program's wait": x.sycl_queue.wait,
        "a fused result": lambda: sp.fuse(lambda: x * x)().asnumpy(),
    }.items():
        try:
            call()
        except sp.DeviceError as error:
            print(name, "reset or lost" in str(error), "DEVICE_LOST" in str(error), flush=True)
    os._exit(0)  # or dpctl would report it too
"""


@pytest.mark.skipif("test double" not in QUEUE.sycl_device.name, reason="only it can be lost")
def test_a_lost_level_zero_device_is_reported_by_every_wait():
    names = ["dpnp's work", "a check of indices", "many launches", "the pool"]
    names += ["the program's wait", "a fused result"]
    assert run_python(LOSING).splitlines() == [f"{name} True True" for name in names]


def test_a_launch_with_opencls_error_status_is_kept_for_a_wait_to_report(monkeypatch):
    event = mock.Mock()
    type(event).execution_status = mock.PropertyMock(side_effect=ValueError("Unknown event status"))
    monkeypatch.setattr(launches, "error_of_waiting", lambda event: "the driver's words")
    monkeypatch.setattr(launches, "all_in_flight", {})
    submitter = launches.Submitter(QUEUE)
    submitter.in_flight[event] = "its arguments"
    launches.release_all_finished()  # in the background thread, which an error would end
    with pytest.raises(sp.DeviceError, match=r"reset or lost.*the driver's words"):
        submitter.drain()


def test_a_finished_event_has_no_error():
    assert private.error_of_waiting(dpctl.SyclEvent()) is None
