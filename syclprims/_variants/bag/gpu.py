"""Bags: the general kernel, and the same with vector loads for GPUs."""

from collections.abc import Mapping

from syclprims._ir import loops
from syclprims._ir.bag_problem import TABLE, BagProblem
from syclprims._ir.loops import ceil_div
from syclprims._ir.plan import Launch
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access
from syclprims._variants.bag import chunks
from syclprims._variants.launching import group_size, index_bits, launch
from syclprims._variants.params import Value
from syclprims._variants.variant import GENERAL, Knobs, Scratch, Steps, Variant


def _launches(
    problem: BagProblem, caps: DeviceCaps, scratch: Scratch, width: int, unroll: int, group: int
) -> Steps:
    group = group_size(caps, group)

    def launch_of(
        stage: BagProblem, fields: Mapping[str, Value], defines: Mapping[str, object]
    ) -> Launch:
        items = loops.count(stage.nest) // width
        return launch(
            stage,
            caps,
            "bag/bag_packs",
            fields={**fields, "items": items},
            groups=ceil_div(items, group),
            group=group,
            defines={**defines, "UNROLL": 1 if problem.takes_last else unroll},
            access=access.vector_access(stage, width, stage.nest, stage.entries + stage.runs),
            width=width,
            bits=max(index_bits(problem), index_bits(stage)),
        )

    return chunks.launches(problem, caps, scratch, width, launch_of)


def _plan_general(problem: BagProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    return _launches(problem, caps, scratch, width=1, unroll=4, group=64)


def _plan_vectors(problem: BagProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    size = problem.operands[TABLE].element.size
    width = max(
        1, min(access.VECTOR_BYTES // size, access.MOST_ACCUMULATOR_BYTES // problem.reducer.size)
    )
    if problem.key.axis == "inner":
        width = 1
    while width > 1 and not access.is_vectorizable(
        problem, TABLE, width, problem.nest, problem.entries
    ):
        width //= 2
    while problem.nest[0].extent % width:
        width //= 2
    unroll = knobs["unroll"] * (2 if width * size <= 4 else 1)  # narrow loads need more in flight
    return _launches(problem, caps, scratch, width, unroll, knobs["group"])


VARIANTS: tuple[Variant[BagProblem], ...] = (
    Variant(name="bag_general", families=("bag",), rank=lambda *_: GENERAL, plan=_plan_general),
    Variant(
        name="bag_packs_gpu",
        families=("bag",),
        device="gpu",
        knobs={"group": (128, 64, 256), "unroll": (4, 2, 8)},
        plan=_plan_vectors,
    ),
)
