"""Runs under Oclgrind: `python -m gpu_checks.simulate FAMILY`, or the name of a planted fault.

Each run's name goes to stderr, ahead of anything that Oclgrind or the comparison says of it.
"""

import contextlib
import sys
from dataclasses import replace
from typing import NamedTuple
from unittest import mock

import numpy as np
import opencl_host
import pyopencl as cl
from gpu_checks.awkward import FAMILIES, FAULT

from syclprims._core.specs import MAX_ALIGNMENT, ArraySpec, DeviceCaps
from syclprims._variants import launching
from syclprims.selector import Choice, select, sift

MARK = "running: "
# Oclgrind has no sub-groups and no half arithmetic. One unit makes small arrays look large.
GPU = DeviceCaps(True, 512, 32 << 10, 1, fp64=True)
CPU = replace(GPU, is_gpu=False, compute_units=2)


class Run(NamedTuple):
    name: str
    kernel: str
    plan: object
    scalars: bytes
    case: object


def _spec_of(view):
    if view is None:
        return None
    offset = view.ctypes.data - _base_of(view).ctypes.data if view.size else 0
    aligned = offset | MAX_ALIGNMENT
    strides = tuple(stride // view.itemsize for stride in view.strides)
    return ArraySpec(view.dtype, view.shape, strides, aligned & -aligned)


def _base_of(view):
    return view.base if isinstance(view.base, np.ndarray) else view


@contextlib.contextmanager
def _as_if_huge():
    """64-bit indices, and so few groups that each goes round its loop again."""
    with (
        mock.patch.object(launching, "index_bits", return_value=64),
        mock.patch.object(launching, "MAX_WORK_ITEMS", 2 * GPU.max_group_size),
    ):
        yield


def runs(family):
    """Each case on each kernel that can serve it; and each knob, where its kernel is chosen."""
    knobs_tried = set()
    for name, case in FAMILIES[family]().items():
        for caps in (GPU, CPU):
            job, scalars = case.call.job_of(caps, *map(_spec_of, case.call.arrays))
            for rank, variant in enumerate(sift(job.problem, caps)[0].values()):
                if (variant.device == "cpu") == caps.is_gpu:
                    continue
                settings = [{}]
                if caps.is_gpu and rank == 0 and variant.name not in knobs_tried:
                    knobs_tried.add(variant.name)
                    settings += [{k: v} for k, each in variant.knobs.items() for v in each[1:]]
                plans = {
                    str(k or ""): select(job, caps, Choice(variant.name, k))[0] for k in settings
                }
                if caps.is_gpu and rank == 0:
                    with _as_if_huge():
                        plans["as if huge"] = select(job, caps, variant.name)[0]
                for plan, label in {plan: label for label, plan in reversed(plans.items())}.items():
                    yield Run(f"{name}, {variant.name} {label}", variant.name, plan, scalars, case)


def _with_source(plan, edit):
    launches = [
        replace(launch, program=replace(launch.program, source=edit(launch.program.source)))
        for launch in plan.launches
    ]
    return replace(plan, launches=tuple(launches))


def _for_oclgrind(source):
    """It has no prefetch instruction; a prefetch neither reads nor faults."""
    return f"#define __builtin_prefetch(...)\n{source}"


def check(host, run):
    views, expected = run.case.call.arrays, run.case.expected
    arrays = [None if view is None else host.upload(view) for view in views]
    try:
        outputs, _ = host.bind(_with_source(run.plan, _for_oclgrind), arrays, run.scalars)
    except opencl_host.FaultError:
        assert expected is FAULT, "a kernel set the fault flag"
        return
    assert expected is not FAULT, "no kernel set the fault flag"
    result = host.download(outputs[0])
    if expected is not None:
        assert result.shape == np.shape(expected)
        np.testing.assert_allclose(result, expected, rtol=1e-3 if result.dtype == "f2" else 1e-5)
    if (out := views[-len(outputs)]) is not None:  # the gaps of a strided out stay as they were
        before, after = _base_of(out).copy(), result.base.view(out.dtype)
        start = outputs[0].offset
        np.ndarray(out.shape, out.dtype, before, start, out.strides)[...] = result
        np.testing.assert_array_equal(after, before.ravel())


def _replacing(old, new):
    return lambda plan: _with_source(plan, lambda source: source.replace(old, new))


def _one_pack_late(plan):
    launches = [replace(k, shifts=tuple(shift + 16 for shift in k.shifts)) for k in plan.launches]
    return replace(plan, launches=tuple(launches))


_BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
# The family whose plans to break, and how.
PLANTED = {
    "race": ("copies", _replacing(_BARRIER, "")),
    "divergence": ("copies", _replacing(_BARRIER, f"if (get_local_id(0)) {_BARRIER}")),
    "stray": ("gathers", _one_pack_late),
    "mismatch": ("fused", _replacing("z = a * x + y", "z = a * x - y")),
}


def _planted_runs(family, broken):
    """The first run that the fault changes."""
    changed = (run for run in runs(family) if broken(run.plan) != run.plan)
    return [(run := next(changed))._replace(plan=broken(run.plan))]


def main(name):
    (platform,) = cl.get_platforms()
    assert platform.name == "Oclgrind"
    host = opencl_host.Host(platform.get_devices()[0])
    for run in _planted_runs(*PLANTED[name]) if name in PLANTED else runs(name):
        print(MARK + run.name, file=sys.stderr, flush=True)
        try:
            check(host, run)
        except AssertionError as error:
            print(f"Wrong result: {error}", file=sys.stderr, flush=True)
        host.queue.finish()


if __name__ == "__main__":
    main(sys.argv[1])
