"""Plans fit the work-items that a GPU holds, and every knob can change one."""

from collections import Counter
from dataclasses import replace

import pytest
from gpu_checks import calls
from support.intel_gpus import INTEL_GPUS
from support.planning import (
    CPU,
    AbsentDevice,
    bag_job,
    contract_job,
    gather_job,
    permute_job,
    spec,
    tile_job,
)

from syclprims._ir.specs import DeviceCaps
from syclprims._variants import VARIANTS
from syclprims.selector import Choice, Selection

H100 = DeviceCaps(True, 1024, 48 << 10, 132, fp64=True)
on_every_intel_gpu = pytest.mark.parametrize("caps", INTEL_GPUS.values(), ids=INTEL_GPUS)


def reduction(shape, axis):
    return lambda caps: contract_job(caps, spec(shape), None, "sum", axis)


def bags(indices, offsets=None):
    offsets = offsets and spec([offsets], "i8")
    return lambda caps: bag_job(caps, spec((9999, 64)), spec(indices, "i4"), offsets, *[None] * 3)


def lowered(call):
    return lambda caps: call.planner(AbsentDevice(caps)).job()


JOBS = {
    "whole": reduction([1 << 26], None),
    "rows": reduction((64, 1 << 20), (1,)),
    "columns": reduction((1 << 14, 4096), (0,)),
    "short rows": reduction((1 << 24, 3), (1,)),
    "tile": lambda caps: tile_job(caps, spec((2048, 1024)), None, (4, 1)),
    "many tiles": lambda caps: tile_job(caps, spec((4096, 1024)), None, (64, 1)),
    "permute": lambda caps: permute_job(caps, spec((2048, 2048), "i2"), None),
    "gather": lambda caps: gather_job(caps, spec((256, 4096)), spec([2048], "i4"), None, 1),
    "gather rows": lambda caps: gather_job(caps, spec((10**5, 64)), spec([10**6], "i4"), None),
    "map": lowered(calls.saxpy(*[spec([1 << 24])] * 2)),
    "bags": bags((4096, 32)),
    "scatter": lowered(calls.scatter(spec([99]), spec([10**6], "i4"), spec([10**6]))),
    "softmax": lowered(calls.softmax(spec((4096, 256)))),
    "cumsum": lowered(calls.cumsum(spec((4096, 256)), 1)),
    "top_k": lowered(calls.top_k(spec((4096, 256)), 4)),
    "sort": lowered(calls.sort(spec((4096, 32)))),
}


def explained(job_of, caps, choice=None):
    return Selection(job_of(caps), caps, choice).explanation


@on_every_intel_gpu
@pytest.mark.parametrize("name", ["whole", "rows"])
def test_a_split_reduction_has_the_waves_that_were_tuned(name, caps):
    waves, tuned = (explained(JOBS[name], on).gws[0] / on.resident_items for on in (caps, H100))
    assert tuned / 1.5 < waves < tuned * 1.5


@on_every_intel_gpu
def test_the_paths_that_were_tuned_are_taken(caps):
    assert "#define COARSENED 1" in explained(JOBS["tile"], caps).source
    assert explained(JOBS["tile"], caps).gws[0] <= explained(JOBS["tile"], H100).gws[0]
    assert explained(JOBS["gather"], caps).kernel in ("move_blocks_gpu", "gather_staged_gpu")


@pytest.mark.parametrize(
    ("job_of", "stages", "megabytes"),
    [
        (bags((1, 10**7)), 2, 8),
        (bags([10**7], 1), 2, 8),
        # Any of these bags may be the long one, so every 64 entries leave a row of partials. They
        # are pooled in three more levels, and then into the bags.
        (bags([10**7], 10**6), 5, 40),
        # 10**11 entries: parts that keep each launch short take all the scratch that is allowed.
        (bags((10**4, 10**7)), 2, 64),
    ],
)
@pytest.mark.parametrize("kernel", ["bag_packs_gpu", "bag_general"])
def test_a_bag_that_may_be_long_is_split(job_of, stages, megabytes, kernel):
    caps = INTEL_GPUS["tgllp"]
    plan = Selection(job_of(caps), caps, kernel).plan
    # A long stage is launched in pieces, which differ only in their fields.
    launches = [each for each in plan.launches if each.program.entry == "bag_packs"]
    pieces = Counter(each._replace(fields=b"", moved_bytes=0) for each in launches)
    assert len(pieces) == stages
    first, count = next(iter(pieces.items()))
    assert first.gws[0] * count >= min(caps.resident_items, 10**4)
    assert sum(plan.scratch_bytes) <= megabytes << 20


@on_every_intel_gpu
def test_a_hot_row_is_shared_out_in_levels(caps):
    call = calls.scatter(spec((999, 64)), spec([10**6], "i4"), spec((10**6, 64)), reduce="sum")
    plan = Selection(lowered(call)(caps), caps).plan
    first, second, *_ = (each for each in plan.launches if each.program.entry == "bag_packs")
    assert first.gws[0] >= 16 * second.gws[0] >= 10**6 // 8


def test_short_bags_take_one_launch():
    assert len(explained(JOBS["bags"], H100).launches) == 1


@pytest.mark.parametrize(
    ("variant", "knob"),
    [pytest.param(v, knob, id=f"{v.name}-{knob}") for v in VARIANTS for knob in v.knobs],
)
def test_each_value_of_a_knob_makes_a_plan_of_its_own(variant, knob):
    caps = replace(CPU, compute_units=2) if variant.device == "cpu" else INTEL_GPUS["bmg"]
    served = [job for job in JOBS.values() if variant.name in explained(job, caps).candidates]
    plans = {
        tuple(
            Selection(job(caps), caps, Choice(variant.name, {knob: value})).plan for job in served
        )
        for value in variant.knobs[knob]
    }
    assert len(plans) == len(variant.knobs[knob])
