"""Gathers on GPUs from tables that fit in local memory."""

from syclprims._ir import dtypes, loops
from syclprims._ir.problems import MapProblem
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access
from syclprims._variants.launching import RANKS, group_size, launch
from syclprims._variants.map.widening import SOURCE, TARGET
from syclprims._variants.variant import BEST, UNSUITED, Arena, Knobs, Steps, Variant
from syclprims._variants.work_limits import least_parts

_CAPACITIES = (4 << 10, 16 << 10, 32 << 10)
"""In bytes. Few, as each is a program."""
_LEAST_RUN = 256
_LEAST_GROUP = 64
# Each table gets one group, and fewer groups than this would leave cores idle.
_RESIDENT_ITEMS_PER_TABLE = 2048


def _capacity(problem: MapProblem, caps: DeviceCaps) -> int | None:
    needed = problem.table_axes[0].extent * problem.operands[SOURCE].element.size
    return next((size for size in _CAPACITIES if needed <= size < caps.local_bytes), None)


def _unsupported(problem: MapProblem, caps: DeviceCaps) -> str | None:
    if len(problem.table_axes) > 1 or problem.nest[0].strides[SOURCE]:
        return "needs one indexed axis, and one table for each row of the output"
    if least_parts(problem, caps, problem.nest[0].extent) > _LEAST_GROUP:
        return "a row of the output is too long for one group"
    return None if _capacity(problem, caps) else "the indexed axis doesn't fit in local memory"


def _rank(problem: MapProblem, caps: DeviceCaps) -> int:
    run, *outer = problem.nest
    table_bytes = problem.table_axes[0].extent * problem.operands[SOURCE].element.size
    reads_it_all = run.extent >= max(_LEAST_RUN, table_bytes // access.SECTOR_BYTES)
    tables = loops.footprint(outer, SOURCE)
    fills_device = tables * _RESIDENT_ITEMS_PER_TABLE >= caps.resident_items
    return BEST if reads_it_all and fills_device else UNSUITED


def _plan(problem: MapProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    nest = loops.padded(problem.nest, RANKS, len(problem.operands))
    run, outer, source = nest[0], nest[1:], problem.operands[SOURCE]
    size, extent = source.element.size, problem.table_axes[0].extent
    width = access.widest_vector(problem, TARGET)
    if run.extent % width or not access.is_vectorizable(problem, TARGET, width, (run,), outer):
        width = 1
    jumps = (extent, *(axis.strides[SOURCE] for axis in outer))
    in_vectors = source.alignment >= access.VECTOR_BYTES and not any(
        jump * size % access.VECTOR_BYTES for jump in jumps
    )
    capacity = _capacity(problem, caps) or 0
    # A small table leaves room for many groups, and would leave most of a large one idle.
    group = knobs["group"] if capacity > _CAPACITIES[0] else _LEAST_GROUP
    runs = loops.count(outer)
    return [
        launch(
            problem,
            caps,
            "map/gather_staged_gpu",
            fields={"axes": nest, "runs": runs},
            groups=runs,
            group=group_size(caps, group),
            defines={
                "CAPACITY": capacity // size,
                "BULK_T": dtypes.bits(access.VECTOR_BYTES if in_vectors else size).ctype,
            },
            access=access.vector_access(problem, width, (run,), outer),
            width=width,
            steps=runs * (extent + run.extent),
        )
    ]


VARIANTS: tuple[Variant[MapProblem], ...] = (
    Variant(
        name="gather_staged_gpu",
        families=("gather",),
        layouts=("contiguous",),
        axes=("inner",),
        device="gpu",
        unsupported=_unsupported,
        rank=_rank,
        knobs={"group": (256, 128, 512)},
        plan=_plan,
    ),
)
