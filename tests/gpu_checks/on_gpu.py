"""Runs Oclgrind's cases on a real GPU, with every kernel that is not for a CPU.

PYTHONPATH=.:tests:benchmarks python -m gpu_checks.on_gpu [FILE]

With a file from `gpu_checks.small_steps`, it runs the interpreter on that instead.
"""

import pickle
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from gpu_checks.awkward import FAMILIES
from gpu_checks.runs import SMALL_GPU, check, runs
from opencl_backend import OpenCLQueue, first_gpu
from recordings import require_close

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


def interpret(path):
    """Each function must also give the bits that a kernel of its own gives."""
    interpreting, cases = OpenCLQueue(first_gpu()), pickle.loads(path.read_bytes())
    compiling = OpenCLQueue(first_gpu(), replace(interpreting.caps, interpreted_steps=0))
    for name, (recording, inputs, wanted) in cases.items():
        results = [*map(interpreting.download, recording.replay(interpreting, inputs))]
        require_close(name, results, wanted)
        if name.startswith("every function"):
            compiled = map(compiling.download, recording.replay(compiling, inputs))
            assert [x.tobytes() for x in results] == [x.tobytes() for x in compiled], name
    print(f"{interpreting.device.name}: {len(cases)} passed")


if __name__ == "__main__":
    sys.exit(interpret(Path(sys.argv[1])) if sys.argv[1:] else main())
