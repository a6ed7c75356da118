"""Makes a Launch from a problem and a kernel's settings."""

from collections.abc import Mapping, Sequence

from syclprims._ir import dtypes, loops, symbols
from syclprims._ir.plan import MAX_ARGUMENT_BYTES, MAX_WORK_ITEMS, Launch
from syclprims._ir.problems import Problem, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import params
from syclprims._variants.declarations import Structure, program_of
from syclprims._variants.work_limits import piece_count

RANKS = (1, 2, 3, 4, 6, 8, 16)
"""A GPU divides once for each axis of each vector, so a nest is padded little."""

SUB_GROUP = 16
"""The one size that all of Intel's GPUs have. Unless it is told a size, their compiler may take 32
even if that spills."""

# This leaves room for a loop counter to overshoot its end.
_NARROW_INDEX_LIMIT = 2**30
_POINTER_AND_OFFSET_BYTES = 16
# `pieces_of` gives them their values.
_PIECE_FIELDS = (("long", "piece_number", 0), ("long", "piece_count", 0))


def index_bits(problem: Problem) -> int:
    """32 if every count and position fits, as 64-bit arithmetic is slow on a GPU."""
    reach = max([loops.reach(problem.axes, k) for k in range(len(problem.operands))])
    greatest = max(reach + problem.looked_up_span, problem.flat_steps)
    return 32 if greatest < _NARROW_INDEX_LIMIT else 64


def group_size(caps: DeviceCaps, wanted: int) -> int:
    return min(wanted, loops.floor_power_of_two(caps.max_group_size))


def narrow_sub_group(caps: DeviceCaps, group: int) -> int | None:
    """The size to require of a kernel with many registers. A GPU that has 8 falls back to that."""
    return SUB_GROUP if min(caps.sub_group_sizes, default=0) == SUB_GROUP <= group else None


def launch(
    problem: Problem,
    caps: DeviceCaps,
    kernel: str,
    *,
    fields: Mapping[str, params.Value],
    groups: int | tuple[int, int],
    group: int,
    defines: Mapping[str, object] = {},
    access: Sequence[str] = (),
    width: int = 0,
    loaders: Mapping[str, tuple[str, ...]] = {},
    bits: int | None = None,
    sub_group: int | None = None,
    steps: int | None = None,
) -> Launch:
    """A launch of `kernel`, such as "map/map_general". `Structure` describes most arguments.

    Args:
        fields: What the kernel reads as `p.name`.
        groups: Work-groups along one dimension or two. A kernel that is given one number must have
            a grid-stride loop, as the number may be cut to what a launch can have. A GPU's
            kernel that is given two must add GROUPS_BEFORE(1) to its place along the second.
        group: Work-items in each.
        bits: The width of an index. By default, it is the least that fits.
        sub_group: The sub-group size to require, if the device has it.
        steps: The most that all its work-items take together, if those aren't the problem's steps.
    """
    bits = bits or index_bits(problem)
    operands = (*problem.operands, *problem.buffers)
    arrays = [operand for operand in operands if operand.role is not Role.COUNTER]
    layout, packed = params.pack(fields, bits)
    for extent, stride in reversed(problem.table_axes):
        packed = symbols.pack("qqQ", extent, stride, (2**64 - 1) // max(extent, 1)) + packed
    packed = problem.constants + packed

    most, steps = MAX_WORK_ITEMS // 2 // group, problem.total_steps if steps is None else steps
    if not isinstance(groups, tuple):
        pieces = piece_count(problem, caps, steps, groups)
        across, down = min(loops.ceil_div(groups, pieces), most), 1
    else:
        pieces = piece_count(problem, caps, steps, groups[1])
        across, down = groups[0], loops.ceil_div(groups[1], pieces)
    piece_fields = _PIECE_FIELDS if pieces > 1 else ()

    scalars = problem.scalars or tuple(range(len(problem.functors.scalars)))
    size = _POINTER_AND_OFFSET_BYTES * len(arrays) + dtypes.SCALAR_BYTES * len(scalars)
    size += len(packed) + 8 * len(piece_fields)
    if size > MAX_ARGUMENT_BYTES:
        raise ValueError(
            f"{len(arrays)} arrays over {len(problem.axes)} axes that can't be merged need {size} "
            f"bytes of arguments, and a kernel takes {MAX_ARGUMENT_BYTES}; use fewer of either"
        )

    settings = {
        "INDEX_BITS": bits,
        "NATIVE_HALF": "" if caps.fp16 else None,
        "GROUP_SIZE": group,
        "SUB_GROUP_SIZE": sub_group if sub_group in caps.sub_group_sizes else None,
        "IN_PIECES": "" if piece_fields else None,
        **problem.defines,
        **defines,
    }
    structure = Structure(
        kernel,
        problem.functors,
        tuple([(operand.name, operand.role, operand.element) for operand in operands]),
        len(problem.table_axes),
        tuple(access) or ("STRIDED",) * len(problem.operands),
        width,
        tuple(loaders.items()),
        layout + piece_fields,
        tuple(settings.items()),
    )
    dimensions = 1 if down == 1 else 2
    return Launch(
        program_of(structure),
        tuple([array.slot for array in arrays]),
        tuple([array.shift for array in arrays]),
        packed,
        (across * group, down)[:dimensions],
        (group, 1)[:dimensions],
        scalars,
        pieces,
    )
