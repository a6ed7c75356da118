"""Finding a device with no set-up, exiting, and forking."""

import os

import pytest
from support.processes import clean_environment, run_python
from support.systems import needs_linux
from support.views import QUEUE

import syclprims as sp
from syclprims._runtime.sycl import level_zero
from syclprims._runtime.sycl.devices import find_queue
from syclprims._runtime.systems import system


@pytest.mark.parametrize("imports", ["syclprims as sp, dpnp", "dpnp, syclprims as sp"])
def test_there_is_a_device_with_no_set_up(imports):
    code = f"import {imports}; print(sp.tile(dpnp.asarray([1, 2]), 2))"
    assert run_python(code, clean_environment()) == "[1 2 1 2]"


@pytest.mark.parametrize("selector", ["opencl:cpu", "opencl:*"])
def test_the_opencl_backend_can_be_selected(selector):
    code = "import syclprims as sp, dpnp; print(sp.tile(dpnp.asarray([1, 2]), 2))"
    assert run_python(code, clean_environment(ONEAPI_DEVICE_SELECTOR=selector)) == "[1 2 1 2]"


def test_another_library_may_look_for_opencl_devices_first():
    code = f"""
        import ctypes, syclprims as sp, dpnp
        loader = ctypes.CDLL("{system.OPENCL_LOADER}")
        loader.clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))
        print(sp.tile(dpnp.asarray([1, 2]), 2))
    """
    assert run_python(code, clean_environment()) == "[1 2 1 2]"


@pytest.mark.parametrize(
    ("loader", "chosen", "expected"),
    [(None, None, None), (True, None, None), (False, None, "0"), (False, "1", "1")],
)
def test_an_old_level_zero_loader_gets_the_first_adapter(loader, chosen, expected, monkeypatch):
    found = None if loader is None else level_zero.Loader("1.2.3", has_graphs=loader)
    monkeypatch.setattr(level_zero, "find_loader", lambda: found)
    monkeypatch.setattr(os, "environ", {level_zero.ADAPTER_SETTING: chosen} if chosen else {})
    level_zero.choose_adapter()
    assert os.environ.get(level_zero.ADAPTER_SETTING) == expected


@pytest.mark.parametrize("name", ["OCL_ICD_FILENAMES", "OCL_ICD_VENDORS"])
def test_a_users_choice_of_drivers_wins(name, tmp_path):
    code = "import os, syclprims; print({k: v for k, v in os.environ.items() if 'OCL_' in k})"
    setting = {name: str(tmp_path)}
    assert run_python(code, clean_environment(**setting)) == str(setting)


def test_with_no_device_the_error_says_what_to_do():
    code = """
        import syclprims as sp
        from syclprims._runtime.sycl.devices import find_queue
        try:
            find_queue()
        except sp.DeviceError as error:
            print(error)
    """
    message = run_python(code, clean_environment(ONEAPI_DEVICE_SELECTOR="!*:*"))
    for advice in ("no device", "intel-opencl-rt", system.GPU_ADVICE, "ONEAPI_DEVICE_SELECTOR"):
        assert advice in message


def test_a_filter_that_matches_nothing_lists_the_devices():
    with pytest.raises(sp.DeviceError, match=f"'cuda:gpu:7'; .*{QUEUE.sycl_device.filter_string}"):
        find_queue("cuda:gpu:7")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("queue", "source"), [("dpctl.SyclQueue()", "sp.tile(x, 2)"), ("None", "x + 1")]
)
def test_threads_that_wait_at_once_do_not_deadlock(queue, source):
    code = f"""
        import syclprims as sp, dpctl, dpnp
        from concurrent.futures import ThreadPoolExecutor

        def work(x, turns=300):
            picks = x[::2]
            return [sp.gather({source}, picks).size for _ in range(turns)]

        xs = [dpnp.arange(100_000, sycl_queue={queue}) for _ in range(8)]
        for x in xs:
            work(x, 1)
        print(sum(map(len, ThreadPoolExecutor(8).map(work, xs))))
    """
    assert run_python(code) == "2400"


def test_exit_with_work_in_flight():
    code = """
        import atexit
        atexit.register(lambda: print(sp.tile(x[:2], 1)))  # runs after syclprims' own handler
        import syclprims as sp, dpnp
        x = dpnp.asarray([1] * 1024, dtype="u1")
        sp.tile(x[:2], 1)
        for _ in range(6):
            sp.max(sp.tile(x, 20_000))
    """
    assert run_python(code) == "[1 1]"


def test_a_program_may_join_all_its_threads():
    code = """
        import threading, syclprims as sp, dpnp
        from syclprims._runtime.compiler import process
        with sp.profile():
            sp.tile(dpnp.asarray([1]), 2)
            process.to_spirv("kernel void k() {}", "", fp64=False, fp16=False)
            print([each.name for each in threading.enumerate()])
    """
    assert run_python(code) == "['MainThread']"


@needs_linux("fork")
def test_a_forked_child_gets_an_error_and_the_parent_goes_on():
    code = """
        import os, signal, warnings, syclprims as sp, dpnp
        warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
        x = dpnp.asarray([1, 2])
        sp.tile(x, 2)
        if not os.fork():
            signal.alarm(30)
            for call in (lambda: sp.tile(x, 2), lambda: sp.gather(x, [0])):
                try:
                    call()
                except sp.DeviceError as error:
                    print(error, flush=True)
            os._exit(0)
        print(os.wait()[1], sp.tile(x, 2))
    """
    *errors, parent = run_python(code).splitlines()
    assert ['get_context("spawn")' in error for error in errors] == [True, True]
    assert parent == "0 [1 2 1 2]"
