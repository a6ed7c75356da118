"""List the devices and say why one is missing, or test every kernel on one of them."""

import argparse
import json
import os
import sys
from dataclasses import asdict

from syclprims import DeviceError
from syclprims._tools.cli import first_aid


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--check",
        action="store_true",
        help="test every kernel against NumPy, in about a minute, and print a report for a bug",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")


def run(arguments: argparse.Namespace) -> int:
    system = first_aid.inspect_system()
    crash = first_aid.crash_of_stack()
    if crash:
        os.environ[first_aid.SELECTOR] = "opencl:*"
        if first_aid.crash_of_stack():
            raise DeviceError(
                f"SYCL crashes while it looks for devices ({crash}), even on OpenCL alone. A "
                "broken driver in /etc/OpenCL/vendors is the usual cause: remove or reinstall it"
            )
        _report(first_aid.level_zero_crash(system, crash))
    else:
        for finding in first_aid.findings(system, _gpu_backends()):
            _report(finding)
    status = _check(arguments) if arguments.check else _list(arguments)
    return 1 if crash else status


def _report(problem: str) -> None:
    print(f"problem: {problem}\n", file=sys.stderr)


def _gpu_backends() -> set[str]:
    from syclprims._runtime.sycl.devices import intel_gpu_backends

    return intel_gpu_backends()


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
