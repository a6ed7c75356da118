"""What `syclprims devices` says of a machine whose Intel GPU can't be used."""

from dataclasses import replace
from pathlib import Path

import pytest

from syclprims._runtime.sycl.level_zero import Loader
from syclprims._tools.cli import first_aid
from syclprims._tools.cli.first_aid import Gpu, System, findings, inspect_system
from syclprims._tools.cli.main import main

NODE = Path("/dev/dri/renderD128")
HEALTHY = System([Gpu("0xe20b", NODE, True)], Loader("1.32.0", True), True, True, None)
BOTH = {"opencl", "level_zero"}


@pytest.mark.parametrize(
    ("change", "backends", "cause", "cure"),
    [
        ({"gpus": [Gpu("0xe20b", NODE, False)]}, (), "may not use /dev/dri/renderD128", "usermod"),
        ({"gpus": [Gpu("0xe20b", None, False)]}, (), "no render node", "--device /dev/dri"),
        ({}, (), "older than the GPU", "Install a current one"),
        ({"has_opencl_driver": False, "has_level_zero_driver": False}, (), "no compute", "-icd"),
        ({"has_opencl_driver": False, "loader": None}, (), "loader is missing", "libze1"),
        ({"loader": None}, {"opencl"}, "loader is missing", "libze1"),
        ({"has_level_zero_driver": False}, {"opencl"}, "driver is missing", "libze-intel-gpu1"),
        ({"loader": Loader("1.8.0", False)}, {"opencl"}, "1.8.0", "Install current"),
        ({"loader": Loader("1.20.6", False)}, BOTH, "1.20.6 is older", "LEVEL_ZERO_V2=0"),
        ({"selector": "*:cpu"}, (), "may hide", "Unset"),
    ],
)
def test_each_fault_is_named_with_its_cure(change, backends, cause, cure):
    (finding,) = findings(replace(HEALTHY, **change), backends)
    assert cause in finding
    assert cure in finding


def test_a_healthy_machine_gets_no_advice():
    assert not list(findings(HEALTHY, BOTH))
    assert not list(findings(replace(HEALTHY, selector="opencl:gpu"), {"opencl"}))
    assert not list(findings(System([], None, False, False, None), ()))


def test_intels_gpus_are_read_from_sysfs(tmp_path, monkeypatch):
    devices = [
        ("0x8086", "0x030000", "0x9a49", "renderD128"),
        ("0x8086", "0x038000", "0x0bd5", "renderD129"),
        ("0x8086", "0x030000", "0xe20b", "card2"),
        ("0x10de", "0x030000", "0x2330", "renderD130"),
        ("0x8086", "0x020000", "0x15f3", "none"),
    ]
    nodes, vendors = tmp_path / "dev/dri", tmp_path / "etc/OpenCL/vendors"
    nodes.mkdir(parents=True)
    vendors.mkdir(parents=True)
    (vendors / "intel.icd").write_text("/usr/lib/intel-opencl/libigdrcl.so\n")
    for number, (*facts, node) in enumerate(devices):
        folder = tmp_path / f"sys/bus/pci/devices/0000:00:0{number}.0"
        (folder / "drm" / node).mkdir(parents=True)
        (nodes / node).touch()
        for name, fact in zip(("vendor", "class", "device"), facts, strict=True):
            (folder / name).write_text(f"{fact}\n")
    monkeypatch.setattr(first_aid.os, "access", lambda path, _: path.name == "renderD128")
    system = inspect_system(tmp_path)
    assert system.has_opencl_driver
    assert system.gpus == [
        Gpu("0x9a49", nodes / "renderD128", True),
        Gpu("0x0bd5", nodes / "renderD129", False),
        Gpu("0xe20b", None, False),
    ]


def test_a_stack_that_crashes_on_every_backend_gives_a_message(monkeypatch, capsys):
    monkeypatch.setattr(first_aid, "_PROBE", "import os; os.kill(os.getpid(), 9)")
    monkeypatch.setenv(first_aid.SELECTOR, "*:*")
    assert main(["devices"]) == 1
    assert "(Killed), even on OpenCL alone" in capsys.readouterr().err
