"""List the devices, or test every kernel on one of them."""

import argparse
import json
from dataclasses import asdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--check",
        action="store_true",
        help="test every kernel against NumPy, in about a minute, and print a report for a bug",
    )
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")


def run(arguments: argparse.Namespace) -> int:
    return _check(arguments) if arguments.check else _list(arguments)


def _list(arguments: argparse.Namespace) -> int:
    from syclprims._runtime.device_facts import facts_of
    from syclprims._runtime.devices import all_devices, find_queue

    default = find_queue().sycl_device
    shown = [find_queue(arguments.device).sycl_device] if arguments.device else all_devices()
    listed = [(facts_of(device), device == default) for device in shown]
    if arguments.json:
        records = [asdict(facts) | {"default": is_default} for facts, is_default in listed]
        print(json.dumps(records, indent=1))
    else:
        print("\n\n".join(facts.table(is_default) for facts, is_default in listed))
    return 0


def _check(arguments: argparse.Namespace) -> int:
    from syclprims._cli.selftest.report import self_test
    from syclprims._runtime.devices import find_queue

    report = self_test(find_queue(arguments.device))
    print(json.dumps(asdict(report), indent=1) if arguments.json else report)
    return 1 if report.failures else 0
