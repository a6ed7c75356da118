"""Runs Oclgrind's cases on a real GPU, with every kernel that is not for a CPU.

PYTHONPATH=.:tests:benchmarks python -m gpu_checks.on_gpu
"""

import sys
from collections import Counter

from gpu_checks.awkward import FAMILIES
from gpu_checks.runs import SMALL_GPU, check, runs
from opencl_backend import OpenCLQueue, first_gpu

from syclprims._variants import VARIANTS


def main():
    passed = Counter({variant.name: 0 for variant in VARIANTS if variant.device != "cpu"})
    failed = 0
    # Planned for a small GPU, these small arrays take the paths that large ones take on this one.
    for queue in (OpenCLQueue(first_gpu()), OpenCLQueue(first_gpu(), SMALL_GPU)):
        for run in (run for family in FAMILIES for run in runs(family, queue.caps)):
            try:
                check(queue, run)
                passed[run.kernel] += 1
            except AssertionError as error:
                failed += 1
                print(f"{run.name}: {error}")
    print(f"{queue.device.name}: {dict(passed)}\n{passed.total()} passed, {failed} failed")
    return bool(failed) or not all(passed.values())


if __name__ == "__main__":
    sys.exit(main())
