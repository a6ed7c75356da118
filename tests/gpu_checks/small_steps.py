"""Recordings of programs whose statements are small, for the interpreter on other devices.

`python -m gpu_checks.small_steps FILE` writes them for `gpu_checks.on_gpu FILE`.
"""

import itertools
import pickle
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import syclprims as sp
from syclprims._ir.statements import Extern

# isort: split
import dpnp
import numpy as np
from recorder import IdleQueue, recorded
from recordings import results_of
from support.random_loops import Loop
from support.random_programs import Program

from syclprims._ir.ufuncs import FUNCTIONS


def every_function(x, y):
    """Each that has a form for their dtype. Floats are between 0 and 1."""
    names = [name for name, each in FUNCTIONS.items() if x.dtype.kind in each.forms]
    functions = [getattr(dpnp, name) for name in names if hasattr(dpnp, name)]
    return [f(*(x + (f is dpnp.arccosh), y)[: f.nin]) for f in functions]


def every_walk(x, i):
    x[1:, ::-2] = x[:-1, ::2]
    picked = x[i, i[::-1]] + dpnp.take(x, i, axis=0, mode="clip")[:, 1]
    return x.T.copy(), x.max(0), x.sum(1), x.any(), picked, dpnp.arange(x.shape[1]) > x


def _looped(loop, *arrays):
    loop.whole(dpnp, *arrays)
    return arrays


def _case(function, values):
    wanted = results_of(sp.fuse(function)(*map(dpnp.asarray, values)))
    recording = recorded(function, [*map(dpnp.asarray, values)])
    return recording, values, [each.asnumpy() for each in wanted]


def functions_and_walks(dtypes):
    numbers = np.random.default_rng(0)
    for dtype in map(np.dtype, dtypes):
        values = numbers.uniform(0.2, 0.9, (2, 5, 60)) * (9 if dtype.kind in "iu" else 1)
        x, y = (values > 0.5 if dtype.kind == "b" else values).astype(dtype)
        yield f"every function of {dtype}", _case(every_function, [x[0], y[0]])
        if dtype.kind != "c":
            yield f"every walk of {dtype}", _case(every_walk, [x, np.array([3, -1, 9, 0])])


def random_loops(seeds, side=None):
    for seed in seeds:
        loop = Loop(seed, side)
        yield f"loop {seed}", _case(partial(_looped, loop), loop.inputs)


def _recording_of(program):
    """None unless a replay needs only the inputs: calls are statements, and none reads data."""
    function, early_launch = program.with_arguments_returned(), mock.Mock()

    def watched(*arguments):
        with mock.patch.object(IdleQueue, "submit", early_launch):
            return function(*arguments)

    try:
        recording = recorded(watched, program.arguments())
    except Exception as error:  # a recording launches nothing, so what is read is garbage
        if not (early_launch.called or isinstance(error, sp.FusionError)):
            raise
        return None
    statements = [each for run in recording.runs for each in run.batch.statements]
    if early_launch.called or Extern in map(type, statements):
        return None
    used = {k for run in recording.runs for k in run.given} | {k for k, *_ in recording.outputs}
    made = {k for run in recording.runs for k in set(run.kept) - set(run.given)}
    return recording if used - made <= {None, *range(len(program.inputs))} else None


def random_programs(first_seed):
    for seed in itertools.count(first_seed):
        if recording := _recording_of(program := Program(seed, lines=6)):
            wanted = [x.asnumpy() for x in program.with_arguments_returned()(*program.arguments())]
            yield f"seed {seed}", (recording, program.inputs, wanted)


if __name__ == "__main__":
    cases = dict(functions_and_walks(["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8", "c8", "c16"]))
    cases |= dict(random_loops(range(30))) | dict(itertools.islice(random_programs(0), 30))
    Path(sys.argv[1]).write_bytes(pickle.dumps(cases))
