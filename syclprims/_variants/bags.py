"""Embedding bags."""

from syclprims._core import loops
from syclprims._core.loops import Nest, ceil_div
from syclprims._core.plan import Launch
from syclprims._core.problems import BagProblem, Role
from syclprims._core.specs import DeviceCaps
from syclprims._variants import access, bag_chunks, cpu
from syclprims._variants.launching import RANKS, Field, group_size, index_bits, launch
from syclprims._variants.variant import GENERAL, Knobs, Pass, Variant

_TABLE = 1
_MOST_VECTORS = 8
"""Half of the SIMD registers that a CPU with AVX2 has."""


def _nest(problem: BagProblem) -> Nest:
    return loops.padded(problem.nest, RANKS, len(problem.operands))


def _pooling(problem: BagProblem, bags: int) -> list[Field]:
    """A pooling_t."""
    entries = problem.entries
    return [_nest(problem), entries.strides, entries.extent, bags, problem.offset_stride or 0]


def _defines(problem: BagProblem, unroll: int) -> dict[str, object]:
    """The settings of lib/bags.cl."""
    ragged = problem.offset_stride is not None
    return {"RANK": len(_nest(problem)), "RAGGED": ragged, "UNROLL": unroll}


def _in_packs(
    problem: BagProblem, caps: DeviceCaps, slot: int, width: int, unroll: int, group: int
) -> Pass:
    group, chunks = group_size(caps, group), bag_chunks.cut(problem, caps, width, slot)

    def launch_of(part: BagProblem, writes: bool = False, reads: bool = False) -> Launch:
        items = loops.count(part.nest) // width
        chunking = (chunks.shift, chunks.stride) if chunks else (0, 0)
        return launch(
            part,
            caps,
            "bag_packs",
            fields=[_pooling(part, problem.nest[-1].extent), items, chunking],
            groups=ceil_div(items, group),
            group=group,
            defines=_defines(part, unroll) | {"WRITES_CHUNKS": writes, "READS_CHUNKS": reads},
            access=access.pack_classes(part, width, part.nest),
            width=width,
            bits=max(index_bits(problem), index_bits(part)),
        )

    if chunks is None:
        return Pass(launch_of(problem))
    return Pass(
        launch_of(chunks.writing, writes=True), launch_of(chunks.reading, reads=True), chunks.nbytes
    )


def _plan_packs(problem: BagProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    size = problem.operands[_TABLE].element.size
    width = max(
        1, min(access.PACK_BYTES // size, access.MOST_ACCUMULATOR_BYTES // problem.reducer.size)
    )
    while width > 1 and not access.is_packed(problem, _TABLE, width, problem.nest):
        width //= 2
    while problem.nest[0].extent % width:
        width //= 2
    unroll = knobs["unroll"] * (2 if width * size <= 4 else 1)  # narrow loads need more in flight
    return _in_packs(problem, caps, slot, width, unroll, knobs["group"])


def _plan_rows(problem: BagProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    row, *_, bags = problem.nest
    entries, fitting = problem.entries, loops.floor_power_of_two(row.extent)
    lanes = min(cpu.lane_count(caps, problem.reducer.size), fitting)
    registers = max(1, lanes * problem.reducer.size // caps.vector_bytes)
    vectors = min(max(1, _MOST_VECTORS // registers), fitting // lanes)
    runs = loops.count(problem.nest[1:])
    piece, groups = cpu.pieces(runs, cpu.piece_count(problem, caps))
    flat = all(
        bags.strides[k] == entries.extent * entries.strides[k] for k in problem.having(Role.INPUT)
    )
    return Pass(
        launch(
            problem,
            caps,
            "bag_rows_cpu",
            fields=[
                _pooling(problem, bags.extent),
                runs,
                piece,
                int(flat and problem.offset_stride is None),
            ],
            groups=groups,
            group=lanes,
            sub_group=lanes,
            defines=_defines(problem, 32) | {"VECTORS": vectors, "AHEAD": knobs["ahead"]},
            access=access.stride_classes(row),
            bits=cpu.CPU_INDEX_BITS,
        )
    )


VARIANTS: tuple[Variant[BagProblem], ...] = (
    Variant(
        name="bag_general",
        families=("bag",),
        rank=lambda *_: GENERAL,
        plan=lambda problem, caps, _, slot: _in_packs(
            problem, caps, slot, width=1, unroll=4, group=64
        ),
    ),
    Variant(
        name="bag_packs_gpu",
        families=("bag",),
        device="gpu",
        knobs={"group": (128, 64, 256), "unroll": (4, 2, 8)},
        plan=_plan_packs,
    ),
    Variant(
        name="bag_rows_cpu",
        families=("bag",),
        layouts=("contiguous",),
        device="cpu",
        knobs={"ahead": (16, 8, 32)},
        plan=_plan_rows,
    ),
)
