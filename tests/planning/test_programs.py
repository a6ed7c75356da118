"""Which programs plans ask for."""

import math
import random
import re
import sys
from dataclasses import replace

import numpy as np
import pytest
from gpu_checks import calls
from support import oracles
from support.planning import (
    CPU,
    GPU,
    JOBS,
    AbsentDevice,
    bag_job,
    contract_job,
    every_plan,
    gather_job,
    spec,
)
from support.processes import run_python

import syclprims as sp
from syclprims._ir.plan import MAX_WORK_ITEMS
from syclprims._ir.reducers import MODES, ORDERED_MODES
from syclprims._ops.bags import POOLINGS
from syclprims.selector import Selection

NARROW_DTYPES = ("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "c8")
on_both_devices = pytest.mark.parametrize("caps", [CPU, GPU], ids=["cpu", "gpu"])


def test_planning_needs_neither_dpctl_nor_dpnp():
    code = f"""
        import sys
        sys.modules["dpctl"] = sys.modules["dpnp"] = None  # importing either now fails
        sys.path += {sys.path!r}
        from support.planning import CPU, GPU, JOBS, every_plan, spec
        for caps in (CPU, GPU):
            for job_of in JOBS.values():
                plans = every_plan(job_of(caps, spec((64, 300)), lambda most: most), caps)
                print(all(plan.launches for plan in plans))
    """
    assert run_python(code).split() == ["True"] * 2 * len(JOBS)


def distinct_programs(name, caps, rank, dtype):
    rng, programs = random.Random(0), set()
    for _ in range(1000):
        shape = [int(2 ** rng.uniform(0, 26 / rank)) for _ in range(rank)]
        job = JOBS[name](caps, spec(shape, dtype), lambda most: rng.randint(1, most))
        programs.update(launch.program for launch in Selection(job, caps).plan.launches)
    return len(programs)


@on_both_devices
@pytest.mark.parametrize("name", JOBS)
def test_a_thousand_shapes_share_a_few_dozen_programs(name, caps):
    assert distinct_programs(name, caps, 3, "f4") <= 60


def reductions(caps, dtype, shapes):
    for mode in MODES:
        if not (mode in ORDERED_MODES and dtype[0] == "c"):
            for shape, axis in shapes:
                yield contract_job(caps, spec(shape, dtype), None, mode, axis)


def jobs_of_every_kind(caps, dtype):
    x = spec((4096, 512), dtype)
    yield from (job_of(caps, x, lambda most: most) for job_of in JOBS.values())
    yield from reductions(caps, dtype, [((3, 1 << 20), (1,)), ((1 << 20, 32), (0,))])
    for reduce in POOLINGS[: 2 if dtype[0] == "c" else 3]:
        offsets, weights = spec([9], "i4"), spec([99], "f4")
        yield bag_job(caps, x, spec([99], "i8"), offsets, weights, None, None, reduce)
    picks, device = spec([4096], "i8"), AbsentDevice(caps)
    others = [
        calls.scatter(x, picks, x, reduce="sum"),
        calls.segment_reduce(x, picks, 9),
        calls.cumsum(x),
    ]
    others += [] if dtype[0] == "c" else [calls.layer_norm(x), calls.top_k(x, 5)]
    others += [] if dtype[0] == "c" else [calls.sort(x), calls.argsort(x), calls.quantile(x, 0.5)]
    others += [calls.draw(x, "random normal", 1, 0, (9,), x.dtype, 0, 1)] * (dtype == "f4")
    yield from (call.planner(device).job() for call in others)
    if dtype[0] in "iuf":
        yield gather_job(caps, spec([99]), x, None, 0, 0, "wrap")


def mentions_double(source):
    """Also a literal such as 0.5, which is a double."""
    code = re.sub(r"//.*|#line.*", "", source)
    return re.search(r"\bdouble|#define FP64|(?<![\w.])(\d+\.\d*|\.\d+|\d+e-?\d+)(?![\w.])", code)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", NARROW_DTYPES)
def test_no_double_without_float64_data(dtype):
    caps = replace(CPU, fp64=False)  # on which every kernel is a candidate
    plans = [plan for job in jobs_of_every_kind(caps, dtype) for plan in every_plan(job, caps)]
    sources = {launch.program.source for plan in plans for launch in plan.launches}
    assert not any(map(mentions_double, sources))


def test_only_float64_data_brings_double_on_a_device_that_has_it():
    def uses_double(dtype):
        plans = [Selection(job, CPU).plan for job in reductions(CPU, dtype, [((9, 99), (1,))])]
        return any(mentions_double(plan.launches[0].program.source) for plan in plans)

    assert [uses_double(dtype) for dtype in ("f2", "f4", "c8", "f8")] == [False] * 3 + [True]


@on_both_devices
@pytest.mark.parametrize("dtype", [*NARROW_DTYPES, "f8", "c16"])
def test_result_dtypes_are_numpys(caps, dtype):
    for mode in MODES:
        if not (mode in ORDERED_MODES and dtype[0] == "c"):
            (result,) = contract_job(caps, spec([4], dtype), None, mode).outputs
            expected = oracles.result_dtype(mode, dtype, None, "f8" if caps.fp64 else "f4")
            assert result.dtype == expected, mode


@on_both_devices
@pytest.mark.parametrize("dtype", ["u1", "f2", "f4"])
def test_scratch_is_a_twentieth_of_the_input_or_a_megabyte(caps, dtype):
    rng = random.Random(1)
    for _ in range(60):
        x = spec([int(2 ** rng.uniform(0, 16)) for _ in range(2)], dtype)
        mode, axis = rng.choice(["sum", "var", "argmax"]), rng.choice([None, (0,), (1,)])
        for plan in every_plan(contract_job(caps, x, None, mode, axis), caps):
            assert sum(plan.scratch_bytes) <= max(x.nbytes // 20, 10**6)


@on_both_devices
@pytest.mark.parametrize("name", JOBS)
def test_launches_keep_to_the_devices_limits_at_any_size(name, caps):
    for shape in [(1, 1), (3, 5), (2**33, 2), (2, 2**33), (2**17, 2**17)]:
        for plan in every_plan(JOBS[name](caps, spec(shape, "u1"), lambda most: 2), caps):
            for launch in plan.launches:
                assert 0 < math.prod(launch.gws) <= MAX_WORK_ITEMS, (shape, launch.program.entry)
                assert math.prod(launch.lws) <= caps.max_group_size
                assert not np.mod(launch.gws, launch.lws).any()


@on_both_devices
@pytest.mark.parametrize("name", ["gather_elements", "gather_reduce", "tile", "permute", "sum"])
def test_an_empty_result_launches_nothing_but_checks(name, caps):
    job = JOBS[name](caps, spec((3, 0)), lambda most: 1)
    assert {len(plan.launches) for plan in every_plan(job, caps)} == {len(job.checks)}


@on_both_devices
@pytest.mark.parametrize("name", JOBS)
def test_a_new_shape_of_the_same_layout_generates_no_c(name, caps):
    first, second = (
        Selection(JOBS[name](caps, spec((rows, 64)), lambda most: 2), caps).plan.launches
        for rows in (5000, 5008)
    )
    assert first != second
    assert all(a.program is b.program for a, b in zip(first, second, strict=True))


def test_a_call_of_max_gets_the_kernel_that_its_spelling_out_gets():
    x = AbsentDevice(CPU).upload(spec([1 << 24]))
    relus = (sp.ElementwiseKernel("T x", "T y", f"y = {y}") for y in ("max(x, 0)", "x > 0 ? x : 0"))
    assert [sp.explain(relu, x).kernel for relu in relus] == ["map_streams_cpu"] * 2
