"""Embedding bags: the general kernel, and the same with vector loads for GPUs."""

from syclprims._ir import loops
from syclprims._ir.loops import ceil_div
from syclprims._ir.plan import Launch
from syclprims._ir.problems import BagProblem
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access
from syclprims._variants.bag.chunks import split_into_chunks
from syclprims._variants.bag.fields import common_fields
from syclprims._variants.launching import group_size, index_bits, launch
from syclprims._variants.variant import GENERAL, Knobs, Scratch, Steps, Variant

_TABLE = 1


def _launches(
    problem: BagProblem, caps: DeviceCaps, scratch: Scratch, width: int, unroll: int, group: int
) -> Steps:
    group, chunks = group_size(caps, group), split_into_chunks(problem, caps, width, scratch)

    def launch_of(stage: BagProblem, writes: bool = False, reads: bool = False) -> Launch:
        items = loops.count(stage.nest) // width
        return launch(
            stage,
            caps,
            "bag/bag_packs",
            fields={
                **common_fields(stage, problem.nest[-1].extent),
                "items": items,
                "chunk_log2": chunks.log2 if chunks else 0,
                "chunk_stride": chunks.stride if chunks else 0,
            },
            groups=ceil_div(items, group),
            group=group,
            defines={"UNROLL": unroll, "WRITES_CHUNKS": writes, "READS_CHUNKS": reads},
            access=access.vector_access(stage, width, stage.nest),
            width=width,
            bits=max(index_bits(problem), index_bits(stage)),
        )

    if chunks is None:
        return [launch_of(problem)]
    return [launch_of(chunks.writing, writes=True), launch_of(chunks.reading, reads=True)]


def _plan_general(problem: BagProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    return _launches(problem, caps, scratch, width=1, unroll=4, group=64)


def _plan_vectors(problem: BagProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    size = problem.operands[_TABLE].element.size
    width = max(
        1, min(access.VECTOR_BYTES // size, access.MOST_ACCUMULATOR_BYTES // problem.reducer.size)
    )
    while width > 1 and not access.is_vectorizable(problem, _TABLE, width, problem.nest):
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
