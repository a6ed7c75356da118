"""Rowwise problems on GPUs."""

from syclprims._ir.axis_problems import SOURCE, TARGET, RowwiseProblem
from syclprims._ir.loops import ceil_div, ceil_power_of_two, floor_power_of_two
from syclprims._ir.problems import Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access
from syclprims._variants.launching import SUB_GROUP, group_size, launch, narrow_sub_group
from syclprims._variants.row_threads import RowThreads, peels_alike, vector_width
from syclprims._variants.variant import SUITED, UNSUITED, Arena, Knobs, Steps, Variant
from syclprims._variants.work_limits import least_parts

_KNOBS = {"group": (128, 256, 64), "bytes": (64, 32)}
# With more in registers, a large group would spill.
_MOST_HELD_BYTES, _MOST_HELD = 128, 16
_HELD = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 32)
_MOST_VECTOR_ROWS, _MOST_GROUP = 4, 1024
# A longer row may have left the cache by the time that it is read again.
_MOST_OVERFLOW = 4
_LEAST_PEELED_VECTORS = 24
# Of a row that overflows.
_LEAST_THREADS = 32
# With more, the threads of a row read whole sectors anyway.
_MOST_DENSE_THREADS = 4


def _peeled_width(problem: RowwiseProblem) -> int:
    """Of vectors into which rows can be cut, each at its own place. It is 1 if there are none."""
    (along, *others), size = problem.along, problem.operands[SOURCE].element.size
    width, is_run = access.VECTOR_BYTES // size, problem.inner_rows == 1 and not others
    is_long = along.extent >= _LEAST_PEELED_VECTORS * width
    in_step = peels_alike(problem, SOURCE) and peels_alike(problem, TARGET)
    return width if in_step and is_run and is_long else 1


def _dense_layout(problem: RowwiseProblem, caps: DeviceCaps, knobs: Knobs) -> RowThreads | None:
    """That for rowwise/dense_rows.cl, if it suits."""
    (along, *others), (rows, *outer), length = problem.along, problem.rows, problem.length
    source, target, *_ = problem.operands
    is_dense = along.strides[:2] == (1, 1) and rows.strides[:2] == (length, length)
    is_aligned = min(source.alignment, target.alignment) >= access.VECTOR_BYTES
    if others or outer or not (is_dense and is_aligned) or source.element != target.element:
        return None
    size, group = source.element.size, group_size(caps, knobs["group"])
    width = vector_width(problem, access.VECTOR_BYTES)
    is_narrow = size <= 4 and width < 4
    if not is_narrow or len(problem.having(Role.OUTPUT)) > 1 or problem.functors.is_heavy:
        return None
    most_held = max(1, _most_values(problem, caps) // (2 if caps.has_few_registers else 1) // width)
    most_held = max([n for n in _HELD if n <= most_held])
    threads = ceil_power_of_two(ceil_div(length // width, most_held))
    if threads > _MOST_DENSE_THREADS or group < threads * access.VECTOR_BYTES:
        return None
    held = next(n for n in _HELD if n * threads * width >= length)
    if group * held * width * size > caps.local_bytes // 2:
        return None
    return RowThreads(problem, width, held, threads, 1, group)


def _most_values(problem: RowwiseProblem, caps: DeviceCaps) -> int:
    """The elements that a work-item can hold."""
    passes = problem.passes
    return _most_held_bytes(problem, caps) // (passes.real.itemsize * passes.held_values)


def _most_held_bytes(problem: RowwiseProblem, caps: DeviceCaps) -> int:
    """The passes for a rescaled row take registers too, the more so for two terms of doubles."""
    passes = problem.passes
    if not caps.has_few_registers:
        return _MOST_HELD_BYTES
    if not passes.rescales:
        return _MOST_HELD_BYTES * 3 // 4
    has_wide_terms = passes.last_terms * passes.real.itemsize > 8
    return _MOST_HELD_BYTES * 3 // 8 if has_wide_terms else _MOST_HELD_BYTES // 2


def _layout(problem: RowwiseProblem, caps: DeviceCaps, knobs: Knobs) -> RowThreads:
    """Work-items hold `bytes` of the source if a usual group then holds a row, and else more."""
    size, across = problem.operands[SOURCE].element.size, problem.inner_rows > 1
    most_values = _most_values(problem, caps)
    # Across rows, each component of a vector has statistics of its own.
    most_rows = _MOST_VECTOR_ROWS // 2 if caps.has_few_registers else _MOST_VECTOR_ROWS
    width = vector_width(problem, most_rows if across else floor_power_of_two(most_values // 2))
    peeled = _peeled_width(problem) if caps.max_group_size >= 2 * access.VECTOR_BYTES else 1
    peels = 4 * width <= peeled <= most_values // 2
    width = peeled if peels else width
    steps = problem.length if across else problem.length // width
    columns = problem.inner_rows // width if across else 1
    sector_vectors = ceil_div(access.SECTOR_BYTES, width * size)
    least_pitch = min(columns, sector_vectors)

    most_held = min(_MOST_HELD, max(2, most_values // width))
    usual_bytes = knobs["bytes"] if width > 1 else knobs["bytes"] * 3 // 4  # each has an address
    usual = min(max(2, usual_bytes // (width * size)), most_held)
    group, wanted = group_size(caps, knobs["group"]), ceil_power_of_two(ceil_div(steps, usual))
    if wanted * least_pitch > 2 * group:
        wanted = ceil_power_of_two(ceil_div(steps, most_held))
    if peels:
        wanted = max(wanted, 2 * width)
    elif not across:  # stores of whole sectors need no staging, and misaligned ones cut few
        adjacent = sector_vectors * (1 if width * size == access.VECTOR_BYTES else 2)
        adjacent = min(adjacent, floor_power_of_two((steps - 1) // 2))
        wanted = max(wanted, adjacent if adjacent >= sector_vectors else 1)
    group = group_size(caps, min(max(group, ceil_power_of_two(wanted * least_pitch)), _MOST_GROUP))
    threads = min(wanted, floor_power_of_two(group // least_pitch))
    held = next((n for n in _HELD if n * threads >= steps and n <= most_held), most_held // 2)
    return RowThreads(problem, width, held, threads, min(columns, group // threads), group, peels)


def _unsupported(problem: RowwiseProblem, caps: DeviceCaps) -> str | None:
    parts = least_parts(problem, caps, problem.length * problem.passes.count)
    return None if parts <= _LEAST_THREADS else "a row is too long for one group"


def _rank(problem: RowwiseProblem, caps: DeviceCaps) -> int:
    layout = _layout(problem, caps, {name: values[0] for name, values in _KNOBS.items()})
    fills = 4 * layout.row_groups * layout.group >= caps.resident_items
    most = layout.held_steps * (_MOST_OVERFLOW if fills else 1)
    return SUITED if problem.length <= most + layout.width - 1 else UNSUITED


def _plan(problem: RowwiseProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    dense = _dense_layout(problem, caps, knobs)
    layout = dense or _layout(problem, caps, knobs)
    overflows = problem.length - layout.held_steps >= layout.width // layout.vector_rows
    adjacent = layout.pitch if layout.is_across_rows else layout.threads
    scatters = layout.would_scatter(adjacent) and problem.length > layout.width
    shuffles = not layout.is_across_rows and layout.group >= SUB_GROUP
    sub_group = SUB_GROUP if shuffles else narrow_sub_group(caps, layout.group)
    totals = problem.passes.last_terms * layout.vector_rows * layout.group
    has_room = 3 * totals * problem.passes.real.itemsize <= caps.local_bytes
    defines = {
        "OVERFLOWS": overflows,
        "REREAD": max(2, layout.held // 2),
        "TERM_BY_TERM": caps.has_few_registers or not has_room,
        "PEELS": layout.peels,
        "DENSE": bool(dense),
        "STAGED": scatters and not (overflows or dense) and layout.can_stage(caps),
    }
    return [
        launch(
            problem,
            caps,
            "rowwise/rowwise_held_gpu",
            fields=layout.fields | {"groups": layout.row_groups},
            groups=layout.row_groups,
            group=layout.group,
            defines=layout.defines | defines,
            access=layout.access,
            width=layout.width,
            sub_group=sub_group,
        )
    ]


VARIANTS: tuple[Variant[RowwiseProblem], ...] = (
    Variant(
        name="rowwise_held_gpu",
        families=("rowwise",),
        device="gpu",
        unsupported=_unsupported,
        rank=_rank,
        knobs=_KNOBS,
        plan=_plan,
    ),
)
