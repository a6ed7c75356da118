"""Runs Oclgrind's cases on a real GPU, with every kernel that is not for a CPU.

PYTHONPATH=.:tests:benchmarks python -m gpu_checks.on_gpu
"""

import sys
from collections import Counter

import opencl_host
from gpu_checks import simulate
from gpu_checks.awkward import FAMILIES

from syclprims._variants import VARIANTS


def main():
    host = opencl_host.Host(opencl_host.first_gpu())
    passed = Counter({variant.name: 0 for variant in VARIANTS if variant.device != "cpu"})
    failed = 0
    for run in (run for family in FAMILIES for run in simulate.runs(family)):
        if run.kernel in passed:
            try:
                simulate.check(host, run)
                passed[run.kernel] += 1
            except AssertionError as error:
                failed += 1
                print(f"{run.name}: {error}")
    print(f"{host.device.name}: {dict(passed)}\n{passed.total()} passed, {failed} failed")
    return bool(failed) or not all(passed.values())


if __name__ == "__main__":
    sys.exit(main())
