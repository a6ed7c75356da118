"""Maps and transposes on CPUs."""

from syclprims._ir import loops
from syclprims._ir.problems import MapProblem, Role
from syclprims._ir.specs import MAX_ALIGNMENT, DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.cpu import CPU_INDEX_BITS, CPU_RANKS
from syclprims._variants.launching import launch
from syclprims._variants.map import tiling, widening
from syclprims._variants.variant import BEST, SUITED, UNSUITED, Arena, Knobs, Steps, Variant

_BLOCK_SIDE = 8
"""Of the squares that move_tiles_cpu transposes in registers."""
# Lines this far apart compete for a few sets of the cache, so only a small tile of them stays.
_ALIASING_BYTES = 512


def _plan_runs(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    nest = loops.padded(problem.nest, CPU_RANKS, len(problem.operands))
    widest = max(operand.element.size for operand in problem.operands)
    lanes = cpu.lanes_for(problem, widest, nest[0], caps)
    is_all_tails = nest[0].extent < lanes < loops.count(nest)
    # The compiler's own vector loop needs no masks at the edges of an interior.
    has_own_lanes = problem.functors.has_interior and problem.functors.is_plain
    if is_all_tails or has_own_lanes or problem.functors.scatters:
        lanes = 1
    count = loops.count(nest)
    wanted = cpu.chunk_count(problem, caps)
    if wanted > caps.compute_units:  # three tasks would keep two cores as long as four
        wanted += -wanted % caps.compute_units
    chunk, groups = cpu.chunks(count, wanted, cpu.CACHE_LINE)
    return [
        launch(
            problem,
            caps,
            "map/map_runs_cpu",
            fields={"axes": nest, "count": count, "chunk": chunk},
            groups=groups,
            group=lanes,
            sub_group=lanes,
            access=access.scalar_access(nest[0]),
            bits=CPU_INDEX_BITS,
        )
    ]


def _streams_unsupported(problem: MapProblem, caps: DeviceCaps) -> str | None:
    flat = len(problem.nest) == 1 and problem.nest[0].strides[0] == 1
    if (
        flat
        and problem.having(Role.OUTPUT) == [0]
        and problem.operands[0].alignment == MAX_ALIGNMENT
    ):
        return None
    return f"needs one loop, and one contiguous output aligned to {MAX_ALIGNMENT} bytes"


def _rank_streams(problem: MapProblem, caps: DeviceCaps) -> int:
    target, *others = problem.operands
    reads_target = any(other.slot == target.slot for other in others)
    in_step = set(problem.nest[0].strides) <= {0, 1}
    large = problem.nest[0].extent * target.element.size >= cpu.NON_TEMPORAL_BYTES
    return (
        BEST if problem.functors.is_plain and large and in_step and not reads_target else UNSUITED
    )


def _plan_streams(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    (axis,) = problem.nest
    chunk, groups = cpu.chunks(axis.extent, cpu.chunk_count(problem, caps), knobs["block"])
    return [
        launch(
            problem,
            caps,
            "map/map_streams_cpu",
            fields={"axis": axis, "chunk": chunk},
            groups=groups,
            group=1,
            defines={"TARGET": problem.operands[0].name, "BLOCK": knobs["block"]},
            access=access.scalar_access(axis),
            bits=CPU_INDEX_BITS,
        )
    ]


def _tiles_unsupported(problem: MapProblem, caps: DeviceCaps) -> str | None:
    if not tiling.read_axis(problem):
        return "needs a source that is contiguous along an outer axis"
    if "fill_value" in problem.functors.scalars:
        return 'has no mode "fill"'
    if problem.operands[widening.TARGET].element.size > 8:
        return "needs elements of at most 8 bytes"
    if problem.nest[0].strides[widening.TARGET] != 1:
        return "needs contiguous output rows"
    if tiling.shorter_side(problem) < _BLOCK_SIDE:
        return f"needs {_BLOCK_SIDE} elements along both transposed axes"
    return None


def _rank_tiles(problem: MapProblem, caps: DeviceCaps) -> int:
    """A block of 8-byte elements doesn't fit in the registers, and move_blocks_cpu is faster."""
    size = problem.operands[widening.TARGET].element.size
    shares_sets = problem.nest[0].strides[widening.SOURCE] * size % _ALIASING_BYTES == 0
    return BEST if size < 8 or shares_sets else SUITED


def _plan_tiles(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    side = knobs["side"]
    tiles = tiling.tiling(problem, side, lambda extent: max(1, extent // side))
    chunk, groups = cpu.chunks(tiles.tile_count, cpu.chunk_count(problem, caps))
    return [
        launch(
            problem,
            caps,
            "map/move_tiles_cpu",
            fields=tiles._asdict() | {"chunk": chunk},
            groups=groups,
            group=1,
            defines={
                "TILE": side,
                "OUTER_INDICES": bool(problem.table_axes),
                "ROW_T": f"{problem.operands[widening.TARGET].element.ctype}{_BLOCK_SIDE}",
            },
            bits=CPU_INDEX_BITS,
        )
    ]


VARIANTS: tuple[Variant[MapProblem], ...] = (
    Variant(
        name="move_tiles_cpu",
        families=widening.MOVES,
        layouts=("transposed", "strided"),
        device="cpu",
        unsupported=_tiles_unsupported,
        rank=_rank_tiles,
        knobs={"side": (64, 32, 128)},
        plan=_plan_tiles,
    ),
    Variant(
        name="map_runs_cpu",
        families=(*widening.MOVES, "map"),
        device="cpu",
        rank=lambda problem, _: SUITED if problem.family == "map" else UNSUITED,
        plan=_plan_runs,
    ),
    Variant(
        name="map_streams_cpu",
        families=("map",),
        device="cpu",
        unsupported=_streams_unsupported,
        rank=_rank_streams,
        knobs={"block": (64, 32, 256)},
        plan=_plan_streams,
    ),
)
