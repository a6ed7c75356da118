"""Runs under Oclgrind: `python -m gpu_checks.simulate FAMILY`, or the name of a planted fault.

It also takes a `.pickle` file of fused programs.
Each run's name goes to stderr, ahead of anything that Oclgrind or the comparison says of it.
"""

import pickle
import re
import sys
from dataclasses import replace
from pathlib import Path

import pyopencl as cl
from gpu_checks.runs import SMALL_CPU, SMALL_GPU, check, runs
from opencl_backend import OpenCLQueue
from recordings import require_close

from syclprims._ir.bytecode import GPU_STEPS

MARK = "running: "
INTERPRETED = "interpreted.pickle"
"""A file of this name is replayed with its small statements left to the interpreter."""

_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
# The family whose kernels to break, the text to replace in them, and what with.
PLANTED = {
    "race": ("copies", _BARRIER, ""),
    "divergence": ("copies", _BARRIER, f"if (get_local_id(0)) {_BARRIER}"),
    "stray": ("gathers", "_base + p.", "_base + 16 + p."),
    "mismatch": ("fused", "z = a * x + y", "z = a * x - y"),
}


class SimulatedQueue(OpenCLQueue):
    def __init__(self, caps, old="", new=""):
        (platform,) = cl.get_platforms()
        assert platform.name == "Oclgrind"
        super().__init__(platform.get_devices()[0], caps)
        self._edit = old, new

    def build(self, program, large_buffers=False):
        # Oclgrind has no prefetch instruction. A prefetch neither reads nor faults.
        source = f"#define __builtin_prefetch(...)\n{program.source.replace(*self._edit)}"
        # Nor can it run the reduction that ends a vectorised loop.
        source = re.sub(
            r"vectorize\(assume_safety\)( vectorize_width\S+)?", "vectorize(disable)", source
        )
        return super().build(replace(program, source=source))


def simulate(queue, run):
    print(MARK + run.name, file=sys.stderr, flush=True)
    try:
        check(queue, run)
    except AssertionError as error:
        print(f"Wrong result: {error}", file=sys.stderr, flush=True)
    queue.wait()


def replay_all(path):
    """The file has, by name, each fused program's recording, its inputs and its results."""
    for caps in (SMALL_GPU, SMALL_CPU):
        steps = GPU_STEPS if path.name == INTERPRETED else 0
        queue = SimulatedQueue(replace(caps, interpreted_steps=steps))
        for name, (recording, inputs, wanted) in pickle.loads(path.read_bytes()).items():
            print(MARK + name, file=sys.stderr, flush=True)
            try:
                require_close(name, [*map(queue.download, recording.replay(queue, inputs))], wanted)
            except SystemExit as error:
                print(f"Wrong result: {error}", file=sys.stderr, flush=True)


def main(name):
    if name.endswith(".pickle"):
        replay_all(Path(name))
        return
    if name in PLANTED:
        family, old, new = PLANTED[name]
        changed = (
            run for run in runs(family, SMALL_GPU) if old in run.plan.launches[0].program.source
        )
        simulate(SimulatedQueue(SMALL_GPU, old, new), next(changed))
        return
    for caps in (SMALL_GPU, SMALL_CPU):
        queue = SimulatedQueue(caps)
        for run in runs(name, caps):
            simulate(queue, run)


if __name__ == "__main__":
    main(sys.argv[1])
