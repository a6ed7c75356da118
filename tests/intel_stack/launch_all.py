"""Runs the self-test and the demo on a driver that executes nothing. Prints what was launched.

`python -m intel_stack.launch_all N TURN` runs each kernel's first check, and one in N of the rest.
"""

import json
import math
import sys
from contextlib import nullcontext, suppress
from dataclasses import asdict
from unittest import mock

import numpy as np

from syclprims._runtime.sycl.backend import DpctlQueue, open_queue
from syclprims._tools.bench.workloads import parse
from syclprims._tools.cli import embedding
from syclprims._tools.selftest.cases import CASES
from syclprims._tools.selftest.checks import checks_on


def _once_each(ways):
    """Times mean nothing here, and a loop of dpnp's own calls can crash the OpenCL driver."""
    for way in ways.values():
        way()
    return dict.fromkeys(ways, math.nan)


def main(one_in=1, turn=0):
    queue, entries, submit = open_queue(), [], DpctlQueue.submit

    def noting(self, kernel, *arguments):
        submit(self, kernel, *arguments)
        entries.append(kernel.get_function_name())

    DpctlQueue.submit = noting
    served = set()
    # What the driver leaves in a selection's counts would size its result.
    counted = mock.patch.object(DpctlQueue, "download", lambda _, counts: np.ones(counts.shape))
    cases = {k: parse(x) for k, x in CASES.items() if queue.caps.fp64 or "float64" not in x}
    checks = checks_on(queue, cases)
    for number, check in enumerate(checks):
        if check.kernel in served and number % one_in != turn % one_in:
            continue
        before = len(entries)
        with (
            suppress(ArithmeticError),
            counted if check.kernel == "compact_general" else nullcontext(),
        ):
            check.run()
        assert len(entries) > before, check
        served.add(check.kernel)

    before = len(entries)
    embedding._require_match = lambda got, want: math.nan
    embedding.best_times = _once_each
    steps = embedding.check_and_time(queue)[1]
    report = {
        "device": asdict(queue.facts),
        "kernels": sorted(served),
        "demo_planned": sorted({step.kernel for step in steps if step.kernel}),
        "demo_launched": sorted(set(entries[before:])),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
