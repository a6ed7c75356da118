"""Installations that pip didn't choose: conda's runtime, and other releases of dpnp and dpctl."""

import ctypes
import importlib
import os
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from support.processes import run_python
from support.systems import needs_windows

from syclprims._runtime.sycl import icd, versions
from syclprims._runtime.systems import system

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


@pytest.fixture
def no_wheel(monkeypatch, tmp_path):
    def missing(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "files", missing)
    monkeypatch.setattr(os, "environ", {})
    for name in ("prefix", "base_prefix"):
        monkeypatch.setattr(sys, name, str(tmp_path / name))


def test_without_a_runtime_nothing_is_set(no_wheel):
    icd.register_cpu_runtime()
    assert "OCL_ICD_FILENAMES" not in os.environ


@pytest.mark.parametrize("folder", system.RUNTIME_FOLDERS)
@pytest.mark.parametrize("prefix", ["prefix", "base_prefix"])
def test_condas_runtime_is_found(no_wheel, tmp_path, prefix, folder):
    (place := tmp_path / prefix / folder).mkdir(parents=True)
    for name in (system.CLANG, system.CPU_RUNTIME):
        (place / name).touch()
    icd.register_cpu_runtime()
    assert icd.runtime_library(system.CLANG) == place / system.CLANG
    assert os.environ["OCL_ICD_FILENAMES"] == str(place / system.CPU_RUNTIME)


@needs_windows("code pages")
def test_the_loader_can_open_a_runtime_whose_folder_it_cannot_spell(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", os.environ["PATH"])
    (runtime := tmp_path / "李/runtime.dll").parent.mkdir()
    runtime.write_bytes(icd.runtime_library(system.OPENCL_LOADER).read_bytes())
    assert ctypes.windll.kernel32.LoadLibraryA(system.prepare_opencl(runtime).encode("ascii"))


def test_the_releases_that_are_checked_are_those_that_pip_picks():
    checked = {f"{name}>={least},<{end}" for name, (least, end) in versions.SUPPORTED.items()}
    assert checked == {each for each in PROJECT["dependencies"] if each.startswith("dp")}


@pytest.mark.parametrize(
    ("name", "version", "serves"),
    [
        ("dpnp", "0.20.12+3.gabc", True),
        ("dpnp", "0.21.0dev0", False),
        ("dpnp", "0.19.1", False),
        ("dpnp", "1.20.0", False),
        ("dpctl", "0.22.10", True),
        ("dpctl", "0.22.0", False),
        ("dpctl", "0.23.0rc1", False),
    ],
)
def test_which_releases_serve(name, version, serves, monkeypatch):
    monkeypatch.setattr(f"{name}.__version__", version)
    if serves:
        assert importlib.reload(versions) is versions
    else:
        with pytest.raises(ImportError, match=rf"{name} is {version}.*pip install \"{name}>="):
            importlib.reload(versions)


def test_each_first_use_refuses_another_release_before_it_misses_a_name():
    code = """
        import sys, dpnp
        dpnp.__version__ = "0.19.1"
        sys.modules["dpnp.exceptions"] = sys.modules["dpctl.program"] = None
        import syclprims as sp
        x = dpnp.ones(3, dtype="f4")
        for use in (lambda: sp.sum(x), lambda: sp.fuse(abs)(x), sp.memory_stats, sp.empty_cache):
            try:
                use()
            except ImportError as error:
                print(str(error).partition(";")[0])
    """
    assert run_python(code).splitlines() == ["dpnp is 0.19.1"] * 4


def test_the_manual_states_the_pythons_that_pip_accepts():
    first, *_, last = SpecifierSet(PROJECT["requires-python"]).filter(f"3.{n}" for n in range(99))
    assert f"Python {first} to {last} " in (ROOT / "docs/installing.md").read_text()
