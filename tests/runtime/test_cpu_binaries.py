"""The CPU's compiled programs are kept on disk, and a build from source stands behind them."""

import dpctl
import dpnp
import pytest
from support.systems import IS_WINDOWS

import syclprims as sp
from syclprims._dispatch.plan_cache import plans
from syclprims._runtime.compiler import cache, disk_cache, opencl
from syclprims._runtime.sycl import cpu_binaries, private, programs

pytestmark = pytest.mark.once


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Runs a copy as a new process would, and says what was compiled for it."""
    monkeypatch.setenv("SYCLPRIMS_CACHE_DIR", str(tmp_path))
    calls = []

    def spy_on(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args: calls.append(name) or function(*args))

    spy_on(opencl, "binary_of")
    spy_on(dpctl.program, "create_program_from_source")

    def run():
        for memory in (calls, programs._built, cache._results, plans):
            memory.clear()
        assert sp.tile(dpnp.arange(3, device="opencl:cpu"), 2).asnumpy().tolist() == [0, 1, 2] * 2
        return calls

    return run


def test_a_later_process_compiles_nothing(compiles):
    assert compiles() == ["binary_of"]
    assert compiles() == []


def test_another_cpus_binary_is_not_loaded(compiles, monkeypatch):
    compiles()
    monkeypatch.setattr(cpu_binaries, "cpu_identity", lambda: "flags: avx10")
    assert compiles() == ["binary_of"]


def test_a_cpu_is_known_by_its_instructions_and_the_drivers_settings(monkeypatch):
    monkeypatch.setenv("CL_CONFIG_CPU_TARGET_ARCH", "corei7")
    identity = cpu_binaries.cpu_identity.__wrapped__()
    assert ("Model" if IS_WINDOWS else " sse2 ") in identity
    assert "=corei7" in identity
    assert "MHz" not in identity


def test_a_binary_that_the_driver_refuses_is_built_from_source(compiles, tmp_path):
    compiles()
    (entry,) = tmp_path.iterdir()
    disk_cache.store(entry.name, b"no program")
    assert compiles() == ["create_program_from_source"]


def test_another_sycl_runtime_builds_from_source(compiles, monkeypatch):
    monkeypatch.setattr(private, "sycl_library", lambda: None)
    assert compiles() == ["create_program_from_source"]
