"""Scans on GPUs."""

from syclprims._ir.axis_problems import SOURCE, ScanProblem
from syclprims._ir.loops import ceil_div, ceil_power_of_two, floor_power_of_two
from syclprims._ir.specs import DeviceCaps
from syclprims._variants.launching import group_size
from syclprims._variants.params import Divisor, Value
from syclprims._variants.row_threads import RowThreads, vector_width
from syclprims._variants.scan.splits import RowSplits, launches
from syclprims._variants.variant import Arena, Knobs, Steps, Variant
from syclprims._variants.work_limits import least_parts

_MOST_SUM_BYTES = 64
_LEAST_HELD = 4
_LINE_BYTES = 128


def _layout(problem: ScanProblem, caps: DeviceCaps, knobs: Knobs) -> RowThreads:
    size, group = problem.operands[SOURCE].element.size, group_size(caps, knobs["group"])
    most_values = _MOST_SUM_BYTES // problem.reducer.size
    if problem.inner_rows == 1:
        values = min(most_values, max(knobs["bytes"] // size, _LEAST_HELD))
        width = vector_width(problem, values)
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
    parts = least_parts(problem, caps, problem.length * layout.vector_rows)
    needed = ceil_div(parts, layout.threads)
    splits = RowSplits.of(problem, wanted if wanted >= 6 else 1, layout.held_steps, needed)
    groups = layout.row_groups * splits.number
    adjacent = layout.pitch if layout.is_across_rows else 1
    stages = layout.would_scatter(adjacent) and layout.can_stage(caps)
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
        defines={**layout.defines, "STAGED": stages},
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
