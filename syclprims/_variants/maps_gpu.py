"""Maps, copies and gathers: the general kernel, and those for GPUs."""

from syclprims._core import loops
from syclprims._core.loops import Axis, Nest, ceil_div
from syclprims._core.problems import MapProblem, Role
from syclprims._core.specs import DeviceCaps
from syclprims._variants import access, tiling, words
from syclprims._variants.launching import RANKS, Divisor, Field, group_size, launch
from syclprims._variants.variant import BEST, GENERAL, UNSUITED, Knobs, Pass, Variant

_MAPS = (*words.MOVES, "map")
# With fewer contiguous bytes inside it, sweeping an axis would scatter a sub-group's stores.
_LEAST_SWEPT_RUN_BYTES = 512
# A pack that straddles runs has a position for each lane, and more would spill registers.
_MOST_STRADDLING_LANES = 8
# A tile any emptier than this wastes more than turning it saves.
_LEAST_TILE_SIDE = 16


def _plan_general(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    nest = loops.padded(problem.nest, RANKS, len(problem.operands))
    count, group = loops.count(nest), group_size(caps, 256)
    return Pass(
        launch(
            problem,
            caps,
            "map_general",
            fields=[nest, count],
            groups=ceil_div(count, group),
            group=group,
            defines={"RANK": len(nest)},
        )
    )


def _straddles(nest: Nest, width: int) -> bool:
    return len(nest) > 1 and nest[0].extent % width != 0


def _pack_width(problem: MapProblem, nest: Nest, others: Nest = ()) -> int:
    """The most elements that every output takes as one aligned word."""
    width = access.widest_pack(problem, 0)
    if _straddles(nest, width):
        width = min(width, _MOST_STRADDLING_LANES)
    outputs = problem.having(Role.OUTPUT)
    packed = all(access.is_packed(problem, k, width, nest, others) for k in outputs)
    return width if packed else 1


def _swept_axis(problem: MapProblem, width: int) -> int | None:
    """The outermost axis along which the inputs are read again, or are read from the same lines."""
    nest, inputs = problem.nest, problem.having(Role.INPUT)
    for index in range(len(nest) - 1, 0, -1):
        axis, rest = nest[index], nest[:index] + nest[index + 1 :]
        if loops.count(nest[:index]) * problem.operands[0].element.size < _LEAST_SWEPT_RUN_BYTES:
            break
        reuses = index == tiling.read_axis(problem) or not any(axis.strides[k] for k in inputs)
        keeps_packs = (
            loops.count(rest) % width == 0 and _pack_width(problem, rest, (axis,)) == width
        )
        if reuses and keeps_packs:
            return index
    return None


def _plan_packs(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    factor, size = words.word_factor(problem), problem.operands[0].element.size
    # Otherwise a wider word would only add programs, as packs are as fast.
    saves_lookups = size < 4 and bool(problem.lookups)
    if saves_lookups or size * factor == access.PACK_BYTES or factor == problem.nest[0].extent:
        problem = words.in_words(problem, factor)
    nest, width = problem.nest, _pack_width(problem, problem.nest)
    swept = _swept_axis(problem, width) if knobs["steps"] > 1 else None
    sweep: tuple[Axis, ...] = ()
    if swept is not None:
        nest, sweep = nest[:swept] + nest[swept + 1 :], (nest[swept],)

    count = loops.count(nest)
    items = packs = ceil_div(count, width)
    sweep_fields: list[Field] = []
    for axis in sweep:
        filling = packs * axis.extent // caps.resident_items  # longer sweeps would idle the GPU
        blocks = ceil_div(axis.extent, max(1, min(knobs["steps"], filling)))
        items, sweep_fields = packs * blocks, [axis, Divisor(packs), ceil_div(axis.extent, blocks)]

    axes = loops.padded(nest, RANKS, len(problem.operands))
    group = group_size(caps, knobs["group"])
    return Pass(
        launch(
            problem,
            caps,
            "map_packs_gpu",
            fields=[axes, count, items, sweep_fields],
            groups=ceil_div(items, group),
            group=group,
            defines={
                "RANK": len(axes),
                "STRADDLES": _straddles(nest, width),
                "SWEEPS": bool(sweep),
                "STILL": ", ".join(str(int(not k)) for axis in sweep for k in axis.strides),
            },
            access=access.pack_classes(problem, width, nest, sweep),
            width=width,
        )
    )


def _tile_bytes(problem: MapProblem, side: int) -> int:
    sizes = [problem.operands[k].element.size for k in problem.having(Role.OUTPUT)]
    return side * (side + 1) * max(sizes, default=1) * max(len(sizes), 1)


def _tiles_objection(problem: MapProblem, caps: DeviceCaps) -> str | None:
    if _tile_bytes(problem, _LEAST_TILE_SIDE) > caps.local_bytes:
        return "a tile doesn't fit in local memory"
    return f"needs groups of {_LEAST_TILE_SIDE}" if caps.max_group_size < _LEAST_TILE_SIDE else None


def _plan_tiles(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    side, group = knobs["side"], group_size(caps, 256)
    # A third of local memory, so that several groups share a compute unit.
    while side > _LEAST_TILE_SIDE and (
        side > min(group, 2 * tiling.shorter_side(problem) - 1)
        or _tile_bytes(problem, side) > caps.local_bytes * 3 // 8
    ):
        side //= 2
    tiles = tiling.tiling(problem, side, lambda extent: ceil_div(extent, side))
    count = loops.count(tiles.tiles)
    return Pass(
        launch(
            problem,
            caps,
            "map_tiles_gpu",
            fields=[tiles, count],
            groups=count,
            group=group,
            defines={"RANK": len(tiles.tiles), "TILE": side},
            access=access.stride_classes(tiles.read),
        )
    )


VARIANTS: tuple[Variant[MapProblem], ...] = (
    Variant(name="map_general", families=_MAPS, plan=_plan_general, rank=lambda *_: GENERAL),
    Variant(
        name="map_packs_gpu",
        families=_MAPS,
        device="gpu",
        knobs={"group": (256, 128, 512), "steps": (8, 1, 4, 32)},
        plan=_plan_packs,
    ),
    Variant(
        name="map_tiles_gpu",
        families=("copy", "map"),
        layouts=("transposed",),
        device="gpu",
        objection=_tiles_objection,
        rank=lambda problem, _: (
            BEST if tiling.shorter_side(problem) >= _LEAST_TILE_SIDE else UNSUITED
        ),
        knobs={"side": (64, 32, 16)},
        plan=_plan_tiles,
    ),
)
