"""Each awkward case with each kernel and setting, and the check of one such run on a queue."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
from gpu_checks.awkward import FAMILIES, FAULT, Case
from opencl_backend import base_of
from support.knobs import as_defaults, replanned
from support.planning import AbsentDevice

from syclprims._ir.plan import Plan
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import cpu, launching
from syclprims._variants.map import rows_gpu
from syclprims.selector import Choice, candidates_for

# Oclgrind has no sub-groups and no half arithmetic. One unit makes small arrays look large.
SMALL_GPU = DeviceCaps(True, 512, 32 << 10, 1, fp64=True, atomic64=True)
SMALL_CPU = replace(SMALL_GPU, is_gpu=False, compute_units=2)
_WITH_CPU_PATHS = ("scatter_serial", "compact_general", "quantile_selection", "sort_general")


class Run(NamedTuple):
    """`setting` gives the context in which the case gets `plan`."""

    name: str
    case: Case
    kernel: str
    setting: Callable
    plan: Plan


def _as_if_huge(caps):
    """64-bit indices, and so few groups that each goes round its loop again. No cache."""
    return replanned(
        mock.patch.object(rows_gpu, "_REUSE_BYTES", 0),
        mock.patch.object(launching, "index_bits", return_value=64),
        mock.patch.object(launching, "MAX_WORK_ITEMS", 2 * caps.max_group_size),
    )


def _on_every_core():
    return replanned(mock.patch.object(cpu, "_LEAST_CHUNK_BYTES", 1))


def runs(family, caps):
    """Each case on each kernel that can serve it; and each knob, where its kernel is chosen."""
    knobs_tried = set()
    for name, case in FAMILIES[family]().items():
        planner = case.call.planner(AbsentDevice(caps))
        for rank, variant in enumerate(candidates_for(planner.job().work, caps).able.values()):
            kernel, knobs = variant.name, [{}]
            has_cpu_tables = kernel == "scatter_serial" and not caps.is_gpu
            has_cpu_path = kernel in _WITH_CPU_PATHS and not caps.is_gpu
            if (variant.device == "cpu") == caps.is_gpu and not has_cpu_path:
                continue
            if caps.is_gpu and rank == 0 and kernel not in knobs_tried:
                knobs_tried.add(kernel)
                knobs += [{k: v} for k, each in variant.knobs.items() for v in each[1:]]
            settings = {str(each or ""): partial(as_defaults, kernel, each) for each in knobs}
            if caps.is_gpu and rank == 0:
                settings["as if huge"] = partial(_as_if_huge, caps)
            if has_cpu_tables:
                settings["on every core"] = _on_every_core
            distinct = {}
            for label, setting in settings.items():
                with setting():
                    plan = planner.select(Choice(kernel, {})).plan
                distinct.setdefault(
                    plan, Run(f"{name}, {kernel} {label}", case, kernel, setting, plan)
                )
            yield from distinct.values()


def check(queue, run):
    call, expected = run.case
    operation, args, kwargs = call.placed(queue.upload)
    try:
        with run.setting():
            outputs = operation(*args, **kwargs, kernel=run.kernel)
    except (IndexError, ValueError) as error:
        if expected is FAULT:
            return
        raise AssertionError(f"the call raised {error!r}") from error
    assert expected is not FAULT, "no kernel set the fault flag"
    output = outputs[0] if isinstance(outputs, tuple) else outputs
    result = queue.download(output)
    if expected is not None:
        assert result.shape == np.shape(expected)
        np.testing.assert_allclose(result, expected, rtol=1e-3 if result.dtype == "f2" else 1e-5)
    if (out := call.kwargs.get("out")) is not None:  # the gaps of a strided out stay as they were
        before, after = base_of(out).copy(), result.base.view(out.dtype)
        start = queue.backend.offset_of(output)
        np.ndarray(out.shape, out.dtype, before, start, out.strides)[...] = result
        np.testing.assert_array_equal(after, before.ravel())
