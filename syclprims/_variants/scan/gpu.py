"""Scans on GPUs."""

from syclprims._ir.axis_problems import SOURCE, TARGET, ScanProblem
from syclprims._ir.loops import ceil_div, ceil_power_of_two, floor_power_of_two
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access
from syclprims._variants.launching import group_size
from syclprims._variants.params import Divisor, Value
from syclprims._variants.row_threads import RowThreads, vector_width
from syclprims._variants.scan.splits import MOST_SPLITS, RowSplits, launches
from syclprims._variants.variant import Arena, Knobs, Steps, Variant
from syclprims._variants.work_limits import least_parts

_MOST_SUM_BYTES = 64
_LEAST_HELD = 4
_LINE_BYTES = 128


def _ragged_width(problem: ScanProblem, caps: DeviceCaps, group: int, values: int) -> int:
    """That of vectors of which the last may be cut short, in a problem with one row."""
    width = min(values, access.widest_vector(problem, SOURCE))
    layout = RowThreads(problem, width, values // width, group, 1, group)
    is_long = len(problem.along) == 1 and problem.length > layout.held_steps
    is_aligned = access.is_vectorizable(problem, SOURCE, width, problem.along)
    return width if is_long and is_aligned and layout.can_stage(caps) else 1


def _layout(problem: ScanProblem, caps: DeviceCaps, knobs: Knobs) -> RowThreads:
    size, group = problem.operands[SOURCE].element.size, group_size(caps, knobs["group"])
    most_values = _MOST_SUM_BYTES // problem.reducer.size
    if problem.inner_rows == 1:
        values = min(most_values, max(knobs["bytes"] // size, _LEAST_HELD))
        width = vector_width(problem, values)
        if problem.row_count == 1 and problem.along[0].strides[TARGET] == 1:
            width = max(width, _ragged_width(problem, caps, group, values))
        threads = min(ceil_power_of_two(ceil_div(problem.length, values)), group)
        return RowThreads(problem, width, values // width, threads, 1, group)

    width = vector_width(problem, max(1, most_values // _LEAST_HELD))
    held = min(most_values // width, ceil_power_of_two(problem.length))
    columns = problem.inner_rows // width
    least_pitch = min(columns, ceil_div(_LINE_BYTES, width * size), group)
    threads = min(
        ceil_power_of_two(ceil_div(problem.length, held)), floor_power_of_two(group // least_pitch)
    )
    if columns > least_pitch:  # one thread per row is best, if rows are enough to fill the device
        threads = min(threads, ceil_power_of_two(caps.resident_items * width // problem.row_count))
    return RowThreads(problem, width, held, threads, min(columns, group // threads), group)


def _plan(problem: ScanProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    layout = _layout(problem, caps, knobs)
    # Splitting reads the source twice, so it is done only if most of the device would be idle.
    wanted = caps.resident_items // (layout.row_groups * layout.group)
    if wanted > 2 * MOST_SPLITS:  # even the most splits leave it so, unless groups are larger
        layout = _layout(problem, caps, {**knobs, "group": 2 * knobs["group"]})
    parts = least_parts(problem, caps, problem.length * layout.vector_rows)
    needed = ceil_div(parts, layout.threads)
    splits = RowSplits.of(problem, wanted if wanted >= 6 else 1, layout.held_steps, needed)
    groups = layout.row_groups * splits.number
    adjacent = layout.pitch if layout.is_across_rows else 1
    is_ragged = not layout.is_across_rows and problem.length % layout.width != 0
    stages = is_ragged or (layout.would_scatter(adjacent) and layout.can_stage(caps))
    fields: dict[str, Value] = {
        "split_steps": splits.steps,
        "groups": groups,
        "row_groups": Divisor(layout.row_groups),
    }
    return launches(
        problem,
        caps,
        "scan/scan_tiles_gpu",
        splits,
        scratch,
        fields=layout.fields | fields,
        groups=groups,
        group=layout.group,
        defines={
            **layout.defines,
            "STAGED": stages,
            "RAGGED": is_ragged,
            "READS_AHEAD": splits.steps > layout.held_steps,
        },
        access=layout.access,
        width=layout.width,
    )


VARIANTS: tuple[Variant[ScanProblem], ...] = (
    Variant(
        name="scan_tiles_gpu",
        families=("scan",),
        device="gpu",
        knobs={"group": (128, 256, 64), "bytes": (32, 16)},
        plan=_plan,
    ),
)
