"""Runs the self-test and the demo on a driver that executes nothing. Prints what was launched."""

import json
import math
from contextlib import suppress
from dataclasses import asdict

from syclprims._cli import embedding
from syclprims._cli.selftest.cases import all_cases
from syclprims._cli.selftest.checks import WrongResultError, can_run, checks_on
from syclprims._runtime.device_facts import facts_of
from syclprims._runtime.devices import find_queue
from syclprims._runtime.stream import Stream


def main():
    queue, entries, submit = find_queue(), [], Stream.submit

    def noting(stream, kernel, *arguments):
        submit(stream, kernel, *arguments)
        entries.append(kernel.get_function_name())

    Stream.submit = noting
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
