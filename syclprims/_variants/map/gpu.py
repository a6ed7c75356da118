"""Maps, copies and gathers: the general kernel, and those for GPUs."""

from syclprims._ir import loops
from syclprims._ir.loops import Nest, ceil_div
from syclprims._ir.problems import MapProblem, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access
from syclprims._variants.launching import RANKS, group_size, launch, narrow_sub_group
from syclprims._variants.map import tiling, widening
from syclprims._variants.params import Divisor, Value
from syclprims._variants.variant import BEST, GENERAL, UNSUITED, Arena, Knobs, Steps, Variant

_MAPS = (*widening.MOVES, "map")
# Coarsening along an axis with fewer contiguous bytes inside it would scatter the stores.
_LEAST_COARSENED_RUN_BYTES = 512
# A vector that straddles runs has a position for each component. More would spill registers.
_MOST_STRADDLING_WIDTH = 8
_MOST_HEAVY_WIDTH = 4
_GAP = 32
"""As in the kernel."""
# With fewer bundles' spans in a run, most sub-groups would meet its end, and take both paths.
_LEAST_SPANS = 4
_BUNDLE_BYTES, _MOST_BUNDLE = 32, 4
_STENCIL_ELEMENTS = 8
# A smaller problem would not fill the device with bundles, and isn't worth a program of its own.
_LEAST_WAVES = 4
_L1_BYTES, _CACHE_BYTES = 32 << 10, 16 << 20
# With a shorter side, most of a tile is empty, and local memory costs more than it saves.
_LEAST_TILE_SIDE = 16


def _plan_general(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    nest = loops.padded(problem.nest, RANKS, len(problem.operands))
    count, group = loops.count(nest), group_size(caps, 256)
    return [
        launch(
            problem,
            caps,
            "map/map_general",
            fields={"axes": nest, "count": count},
            groups=ceil_div(count, group),
            group=group,
        )
    ]


def _straddles(nest: Nest, width: int) -> bool:
    return len(nest) > 1 and nest[0].extent % width != 0


def _vector_width(problem: MapProblem, nest: Nest, others: Nest = ()) -> int:
    """The most elements that every output takes as one aligned vector."""
    width = access.widest_vector(problem, 0)
    if problem.functors.is_heavy:
        width = min(width, _MOST_HEAVY_WIDTH)
    if _straddles(nest, width):
        width = min(width, _MOST_STRADDLING_WIDTH)
    outputs = problem.having(Role.OUTPUT)
    aligned = all(access.is_vectorizable(problem, k, width, nest, others) for k in outputs)
    return width if aligned else 1


def _table_bytes(problem: MapProblem) -> int:
    span = sum([extent * abs(stride) for extent, stride in problem.table_axes])
    return max(span, 1) * problem.operands[0].element.size


def _coarse_axis(problem: MapProblem, width: int) -> int | None:
    """The outermost axis along which the inputs are read again, or are read from the same lines."""
    nest, inputs, size = problem.nest, problem.having(Role.INPUT), problem.operands[0].element.size
    moves_vectors = size == access.VECTOR_BYTES and problem.is_exact and widening.has_rows(problem)
    if problem.table_axes and (moves_vectors or (size >= 8 and _table_bytes(problem) > _L1_BYTES)):
        return None  # indices are a small part, and one table at a time stays in the cache
    for index in range(len(nest) - 1, 0, -1):
        axis, rest = nest[index], nest[:index] + nest[index + 1 :]
        if loops.count(nest[:index]) * size < _LEAST_COARSENED_RUN_BYTES:
            break
        reuses = index == problem.transposed_axis or not any(axis.strides[k] for k in inputs)
        whole_vectors = loops.count(rest) % width == 0
        if (
            moves_vectors
            and loops.footprint(nest[:index], problem.lead) * size <= _CACHE_BYTES // 4
        ):
            break  # it comes from the cache, and stores are faster in order
        if reuses and whole_vectors and _vector_width(problem, rest, (axis,)) == width:
            return index
    return None


def _widened(problem: MapProblem) -> MapProblem:
    factor, size = widening.widest_factor(problem), problem.operands[0].element.size
    # In other cases vectors are as fast as wider elements, which would only add programs.
    saves_lookups = size < 4 and bool(problem.table_axes)
    if saves_lookups or size * factor == access.VECTOR_BYTES or factor == problem.nest[0].extent:
        return widening.widened(problem, factor)
    return problem


def coarsened_bytes(problem: MapProblem) -> int:
    """The size of map_packs_gpu's stores if it can coarsen its work-items, or else 0."""
    problem = _widened(problem)
    width = _vector_width(problem, problem.nest)
    return width * problem.operands[0].element.size if _coarse_axis(problem, width) else 0


def _is_large(problem: MapProblem, caps: DeviceCaps, width: int) -> bool:
    return loops.count(problem.nest) >= _LEAST_WAVES * width * caps.resident_items


def _bundling(problem: MapProblem, caps: DeviceCaps, width: int) -> tuple[int, int]:
    """The vector width, which may be less than the outputs allow, and the vectors in a bundle.

    Where inputs are loaded singly, as a stencil's are, wide vectors would spread each load of a
    sub-group over many lines. Narrow ones make up the same bytes in a longer bundle.
    """
    nest, functors, size = problem.nest, problem.functors, problem.operands[0].element.size
    is_light = problem.family in widening.MOVES or functors.is_light
    if not (is_light and _is_large(problem, caps, width)):
        return width, 1
    kinds = access.run_access(problem, width, nest)
    singles = [kinds[k] for k in problem.having(Role.INPUT)].count("UNIT")
    if width > 1 and (singles > 1 or functors.has_interior):
        width, share = 2 if size == 4 else 1, 2 if caps.has_few_registers else 1
        return width, max(1, _STENCIL_ELEMENTS // share // width // ceil_div(size, 4))
    if functors.is_heavy:
        return width, 1
    return width, max(1, min(_MOST_BUNDLE, _BUNDLE_BYTES // max(width * size, 1)))


def _plan_vectors(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    problem = _widened(problem)
    nest, width = problem.nest, _vector_width(problem, problem.nest)
    index = _coarse_axis(problem, width) if knobs["steps"] > 1 else None
    coarse: Nest = ()
    if index is None:
        width, bundle = _bundling(problem, caps, width)
    else:
        nest, coarse, bundle = nest[:index] + nest[index + 1 :], (nest[index],), 1

    count = loops.count(nest)
    items = vectors = ceil_div(count, width)
    coarsening: dict[str, Value] = {}
    loaders = {}
    if coarse:
        (axis,) = coarse
        most_steps = vectors * axis.extent // caps.resident_items  # more would idle the GPU
        if problem.table_axes:  # each step reads a table of its own, and they share the cache
            most_steps = min(most_steps, knobs["steps"] // 2, _CACHE_BYTES // _table_bytes(problem))
        blocks = ceil_div(axis.extent, max(1, min(knobs["steps"], most_steps)))
        items, steps = vectors * blocks, ceil_div(axis.extent, blocks)
        coarsening = {"coarse_axis": axis, "coarse_steps": steps, "vectors": Divisor(vectors)}
        strides = {problem.operands[k].name: axis.strides[k] for k in problem.having(Role.INPUT)}
        loaders = {
            "load_invariant": tuple(name for name in strides if not strides[name]),
            "load_varying": tuple(name for name in strides if strides[name]),
        }

    axes = loops.padded(nest, RANKS, len(problem.operands))
    group = group_size(caps, knobs["group"])
    if bundle > 1:
        items = ceil_div(vectors, bundle * _GAP) * _GAP
    straddles, is_large = _straddles(nest, width), _is_large(problem, caps, width)
    has_long_runs = (
        not coarse
        and (bundle > 1 or (straddles and is_large) or problem.functors.has_interior)
        and nest[0].extent >= _LEAST_SPANS * _GAP * bundle * width
    )
    accesses = access.run_access if has_long_runs or not straddles else access.vector_access
    passes_one_end = is_large and not has_long_runs and nest[0].extent >= width
    return [
        launch(
            problem,
            caps,
            "map/map_packs_gpu",
            fields={"axes": axes, "count": count, "items": items, **coarsening},
            groups=ceil_div(items, group),
            group=group,
            defines={
                "STRADDLES": straddles * (1 if passes_one_end else 2),
                "COARSENED": bool(coarse),
                "BUNDLE": bundle,
                "LONG_RUNS": has_long_runs,
                "DIVIDES_DOUBLES": problem.functors.divides_doubles,
            },
            access=accesses(problem, width, nest, coarse),
            width=width,
            loaders=loaders,
            sub_group=narrow_sub_group(caps, group) if problem.functors.is_heavy else None,
        )
    ]


def _tile_bytes(problem: MapProblem, side: int) -> int:
    sizes = [problem.operands[k].element.size for k in problem.having(Role.OUTPUT)]
    return side * (side + 4) * max(sizes, default=1) * max(len(sizes), 1)


def _tiles_unsupported(problem: MapProblem, caps: DeviceCaps) -> str | None:
    if _tile_bytes(problem, _LEAST_TILE_SIDE) > caps.local_bytes:
        return "a tile doesn't fit in local memory"
    return f"needs groups of {_LEAST_TILE_SIDE}" if caps.max_group_size < _LEAST_TILE_SIDE else None


def _plan_tiles(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    side, group = knobs["side"], group_size(caps, 256)
    # A tile takes about a third of local memory at most, so that groups can share a compute unit.
    while side > _LEAST_TILE_SIDE and (
        side > min(group, 2 * tiling.shorter_side(problem) - 1)
        or _tile_bytes(problem, side) > caps.local_bytes * 3 // 8
    ):
        side //= 2
    tiles = tiling.tiling(problem, side, lambda extent: ceil_div(extent, side))
    return [
        launch(
            problem,
            caps,
            "map/map_tiles_gpu",
            fields=tiles._asdict(),
            groups=tiles.tile_count,
            group=group,
            defines={"TILE": side},
            access=access.scalar_access(tiles.read),
        )
    ]


VARIANTS: tuple[Variant[MapProblem], ...] = (
    Variant(name="map_general", families=_MAPS, plan=_plan_general, rank=lambda *_: GENERAL),
    Variant(
        name="map_packs_gpu",
        families=_MAPS,
        device="gpu",
        knobs={"group": (256, 128, 512), "steps": (16, 1, 4, 8, 32)},
        plan=_plan_vectors,
    ),
    Variant(
        name="map_tiles_gpu",
        families=("copy", "map"),
        layouts=("transposed",),
        device="gpu",
        unsupported=_tiles_unsupported,
        rank=lambda problem, _: (
            BEST if tiling.shorter_side(problem) >= _LEAST_TILE_SIDE else UNSUITED
        ),
        knobs={"side": (64, 32, 16)},
        plan=_plan_tiles,
    ),
)
