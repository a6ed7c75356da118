"""Runs the self-test and the demo on a driver that executes nothing. Prints what was launched."""

import json
import math
from contextlib import suppress
from dataclasses import asdict

from syclprims._cli import embedding
from syclprims._cli.selftest.cases import all_cases
from syclprims._cli.selftest.checks import WrongResultError, can_run, checks_on
from syclprims._runtime import launches
from syclprims._runtime.device_facts import facts_of
from syclprims._runtime.devices import find_queue


def main():
    queue, entries, launch = find_queue(), [], launches.launch

    def noting(queue, kernel, *arguments):
        event = launch(queue, kernel, *arguments)
        entries.append(kernel.get_function_name())
        return event

    launches.launch = noting
    served = set()
    for check in checks_on(queue, [case for case in all_cases() if can_run(case, queue)]):
        before = len(entries)
        with suppress(WrongResultError):
            check.run()
        assert len(entries) > before, check
        served.add(check.kernel)

    before = len(entries)
    embedding._require_match = lambda got, want: math.nan
    steps = embedding.check_and_time(queue)[1]
    report = {
        "device": asdict(facts_of(queue.sycl_device)),
        "kernels": sorted(served),
        "demo_planned": sorted({step.kernel for step in steps if step.kernel}),
        "demo_launched": sorted(set(entries[before:])),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()
