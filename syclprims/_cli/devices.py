"""List the devices, or test every kernel on one of them."""

import argparse
import json
from dataclasses import asdict
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from syclprims._runtime.device_facts import DeviceFacts


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")


def run(arguments: argparse.Namespace) -> int:
    from syclprims._runtime.device_facts import facts_of
    from syclprims._runtime.devices import all_devices, find_queue

    default = find_queue().sycl_device
    shown = [find_queue(arguments.device).sycl_device] if arguments.device else all_devices()
    listed = [(facts_of(device), device == default) for device in shown]
    if arguments.json:
        records = [asdict(facts) | {"default": is_default} for facts, is_default in listed]
        print(json.dumps(records, indent=1))
    else:
        print("\n\n".join(described(*entry) for entry in listed))
    return 0


def described(facts: "DeviceFacts", is_default: bool = False) -> str:
    caps = facts.caps
    floats = ["fp16"] * caps.fp16 + ["fp32"] + ["fp64"] * caps.fp64
    rows = {
        "vendor": facts.vendor,
        "backend": facts.backend,
        "driver": facts.driver,
        "compute units": caps.compute_units,
        "memory": f"{facts.memory_bytes / 2**30:.1f} GiB, "
        f"{facts.max_array_bytes / 2**30:.1f} GiB in one array",
        "work-groups": f"up to {caps.max_group_size} items, "
        f"{caps.local_bytes >> 10} KiB of local memory",
        "sub-groups": ", ".join(map(str, caps.sub_group_sizes)) or "none",
        "floats": ", ".join(floats),
    }
    title = f"{facts.filter}  {facts.name}" + "  (default)" * is_default
    return "\n".join([title, *(f"  {label:<14} {value}" for label, value in rows.items())])
