"""What `syclprims devices` says of a machine whose Intel GPU can't be used."""

import subprocess
from dataclasses import replace
from pathlib import PurePosixPath

import pytest
from support.systems import IS_WINDOWS, needs_linux, needs_windows

from syclprims._runtime.sycl.level_zero import SELECTOR, Loader
from syclprims._runtime.systems import linux_first_aid, windows_first_aid
from syclprims._runtime.systems.linux_first_aid import Gpu, System, findings, inspect_system
from syclprims._runtime.systems.windows_first_aid import WindowsGpu, WindowsSystem
from syclprims._tools.cli import devices
from syclprims._tools.cli.main import main

NODE = PurePosixPath("/dev/dri/renderD128")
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


@needs_linux("sysfs")
def test_intels_gpus_are_read_from_sysfs(tmp_path, monkeypatch):
    found = [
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
    for number, (*facts, node) in enumerate(found):
        folder = tmp_path / f"sys/bus/pci/devices/0000:00:0{number}.0"
        (folder / "drm" / node).mkdir(parents=True)
        (nodes / node).touch()
        for name, fact in zip(("vendor", "class", "device"), facts, strict=True):
            (folder / name).write_text(f"{fact}\n")
    monkeypatch.setattr(linux_first_aid.os, "access", lambda path, _: path.name == "renderD128")
    system = inspect_system(tmp_path)
    assert system.has_opencl_driver
    assert system.gpus == [
        Gpu("0x9a49", nodes / "renderD128", True),
        Gpu("0x0bd5", nodes / "renderD129", False),
        Gpu("0xe20b", None, False),
    ]


ARC = WindowsGpu("0x56a0", "Intel(R) Arc(TM) A770 Graphics, 32.0.101.6078", True, True)
DESKTOP = WindowsSystem([ARC], Loader("", True), r"C:\env\intelocl64.dll", False, None)


@pytest.mark.parametrize(
    ("change", "backends", "cause"),
    [
        ({"gpus": [WindowsGpu("0x56a0", "Basic Display", False, False)]}, (), "neither OpenCL"),
        ({}, (), "Device Manager"),
        ({}, {"opencl"}, "too old for Level Zero"),
        ({"loader": None}, {"opencl"}, "lacks Level Zero"),
        ({"selector": "*:cpu"}, (), "may hide"),
        ({"is_elevated": True}, BOTH, r'/v "C:\env\intelocl64.dll"'),
    ],
)
def test_each_fault_on_windows_is_named(change, backends, cause):
    (finding,) = windows_first_aid.findings(replace(DESKTOP, **change), backends, has_cpu=False)
    assert cause in finding
    assert not list(windows_first_aid.findings(replace(DESKTOP, is_elevated=True), BOTH, True))


@needs_windows("a registry")
def test_intels_gpus_are_read_from_the_registry(request):
    import winreg

    top, display = r"Software\syclprims-tests", "{4d36e968-e325-11ce-bfc1-08002be10318}"
    pci, drivers = r"SYSTEM\CurrentControlSet\Enum\PCI", r"SYSTEM\CurrentControlSet\Control\Class"
    keys = {
        rf"{pci}\VEN_8086&DEV_56A0&REV_08\1": {"Driver": rf"{display}\0001"},
        rf"{pci}\VEN_8086&DEV_15F3\1": {"Driver": r"{4d36e972-e325-11ce-bfc1-08002be10318}\0001"},
        rf"{pci}\VEN_10DE&DEV_2330\1": {"Driver": rf"{display}\0000"},
        rf"{drivers}\{display}\0001": {
            "DriverDesc": "Arc",
            "DriverVersion": "32.0",
            "OpenCLDriverName": "igdrcl64.dll",
        },
    }
    request.addfinalizer(lambda: subprocess.run(["reg", "delete", rf"HKCU\{top}", "/f"]))
    with winreg.CreateKey(winreg.HKEY_CURRENT_USER, top) as root:
        for path, values in keys.items():
            with winreg.CreateKey(root, path) as key:
                for name, value in values.items():
                    winreg.SetValueEx(key, name, 0, winreg.REG_SZ, value)
        system = windows_first_aid.inspect_system(root)
    assert system.gpus == [WindowsGpu("0x56a0", "Arc, 32.0", True, False)]


def test_a_stack_that_crashes_on_every_backend_gives_a_message(monkeypatch, capsys):
    crash = "import ctypes; ctypes.windll.kernel32.ExitProcess(0xC0000005)"
    monkeypatch.setattr(
        devices, "_PROBE", crash if IS_WINDOWS else "import os; os.kill(os.getpid(), 9)"
    )
    monkeypatch.setenv(SELECTOR, "*:*")
    assert main(["devices"]) == 1
    cause = "access violation" if IS_WINDOWS else "Killed"
    assert f"({cause}), even on OpenCL alone" in capsys.readouterr().err
