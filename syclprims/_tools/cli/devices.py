"""List the devices and say why one is missing, or test every kernel on one of them."""

import argparse
import importlib
import json
import os
import subprocess
import sys
from dataclasses import asdict

from syclprims._errors import DeviceError
from syclprims._runtime.sycl.level_zero import SELECTOR
from syclprims._runtime.systems import system

_PROBE = """
from syclprims._runtime.systems import system
system.crash_quietly()
from syclprims._runtime.sycl.devices import list_devices
list_devices(None)
"""
_PROBE_SECONDS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--check",
        action="store_true",
        help="test every kernel against NumPy, in about a minute, and print a report for a bug",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")


def run(arguments: argparse.Namespace) -> int:
    first_aid = importlib.import_module(f"syclprims._runtime.systems.{system.NAME}_first_aid")
    found, crash = first_aid.inspect_system(), _crash_of_stack()
    if crash:
        os.environ[SELECTOR] = "opencl:*"
        if _crash_of_stack():
            raise DeviceError(
                f"SYCL crashes while it looks for devices ({crash}), even on OpenCL alone. "
                + first_aid.BROKEN_OPENCL
            )
        _report(first_aid.level_zero_crash(found, crash))
    else:
        from syclprims._runtime.sycl.devices import has_cpu, intel_gpu_backends

        for finding in first_aid.findings(found, intel_gpu_backends(), has_cpu()):
            _report(finding)
    status = _check(arguments) if arguments.check else _list(arguments)
    return 1 if crash else status


def _report(problem: str) -> None:
    print(f"problem: {problem}\n", file=sys.stderr)


def _crash_of_stack() -> str | None:
    """Looks for devices in a child process. If that dies or hangs, says how."""
    try:
        command = [sys.executable, "-c", _PROBE]
        status = subprocess.run(command, capture_output=True, timeout=_PROBE_SECONDS).returncode
    except subprocess.TimeoutExpired:
        return f"no answer in {_PROBE_SECONDS} seconds"
    return system.crash_of(status)


def _list(arguments: argparse.Namespace) -> int:
    from syclprims._runtime.sycl.devices import list_devices

    listed = list_devices(arguments.device)
    if arguments.json:
        records = [asdict(facts) | {"default": is_default} for facts, is_default in listed]
        print(json.dumps(records, indent=1))
    else:
        print("\n\n".join(facts.table(is_default) for facts, is_default in listed))
    return 0


def _check(arguments: argparse.Namespace) -> int:
    from syclprims._runtime.sycl.backend import open_queue
    from syclprims._tools.selftest.report import self_test

    report = self_test(open_queue(arguments.device))
    print(json.dumps(asdict(report), indent=1) if arguments.json else report)
    return 1 if report.failures else 0
