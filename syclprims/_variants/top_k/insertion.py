"""top_k in which each work-item keeps the best so far: in registers, or in a heap."""

from syclprims._ir.axis_problems import TopKProblem
from syclprims._ir.loops import ceil_div
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import cpu
from syclprims._variants.launching import group_size
from syclprims._variants.params import Divisor
from syclprims._variants.top_k.lists import launch_lists, merges, new_lists, ranked_buffer
from syclprims._variants.variant import GENERAL, SUITED, UNSUITED, Arena, Knobs, Steps, Variant
from syclprims._variants.work_limits import least_launches, least_parts

# Each round in registers reads the candidates again.
_MOST_ROUNDS = 4
_KEPT = (2, 8)
_GPU_HEAP_STEPS = 16


def cpu_tasks(problem: TopKProblem, caps: DeviceCaps) -> int:
    """An element costs about as much as reading 32 bytes."""
    return max(1, min(16 * caps.compute_units, problem.row_count * problem.candidates >> 12))


def _plan_registers(problem: TopKProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    rows, candidates = problem.row_count, problem.candidates
    group = group_size(caps, 128 if caps.is_gpu else 8)
    filling = (
        caps.resident_items // 2
        if caps.is_gpu
        else min(cpu_tasks(problem, caps), caps.compute_units) * group
    )
    splits = max(1, min(filling // rows, candidates // max(problem.k, _KEPT[-1])))
    rounds = ceil_div(problem.k, _KEPT[-1])
    if rounds > _MOST_ROUNDS:  # one round sorts each split, and merges do the rest
        splits, rounds = ceil_div(candidates, _KEPT[-1]), 1
    splits = max(splits, least_parts(problem, caps, rounds * candidates))
    steps = ceil_div(candidates, splits)
    lists = new_lists(problem, splits, steps, scratch)
    first = launch_lists(
        problem,
        caps,
        "top_k_registers",
        lists,
        items=rows * splits,
        group=group,
        steps=rows * rounds * candidates,
        fields={"inner": Divisor(problem.inner_rows), "split_steps": steps},
        defines={"KEPT": _KEPT[problem.k > _KEPT[0]]},
    )
    return [first, *merges(problem, caps, lists, scratch)]


def cpu_split_steps(problem: TopKProblem, caps: DeviceCaps) -> int:
    """Rows are split only so that each core has one."""
    tasks = min(cpu_tasks(problem, caps), caps.compute_units)
    return ceil_div(problem.candidates, ceil_div(tasks, problem.row_count))


def _plan_general(problem: TopKProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    rows, candidates = problem.row_count, problem.candidates
    steps = min(_GPU_HEAP_STEPS, candidates) if caps.is_gpu else cpu_split_steps(problem, caps)
    lists = new_lists(problem, ceil_div(candidates, steps), steps, scratch)
    tasks = rows * lists.number
    heap_steps = rows * candidates * lists.length.bit_length()
    wanted = caps.resident_items if caps.is_gpu else cpu_tasks(problem, caps)
    chunk, items = cpu.chunks(tasks, wanted * least_launches(problem, caps, heap_steps))
    first = launch_lists(
        problem,
        caps,
        "top_k_general",
        lists,
        items=items,
        group=group_size(caps, 64) if caps.is_gpu else 1,
        steps=heap_steps,
        fields={"split_steps": steps, "tasks": tasks, "chunk": chunk},
        buffers=(ranked_buffer("heaps", problem, items * lists.length, scratch),),
    )
    return [first, *merges(problem, caps, lists, scratch)]


VARIANTS: tuple[Variant[TopKProblem], ...] = (
    Variant(
        name="top_k_registers",
        families=("top_k",),
        rank=lambda problem, caps: SUITED if caps.is_gpu or problem.k <= 8 else UNSUITED,
        plan=_plan_registers,
    ),
    Variant(name="top_k_general", families=("top_k",), rank=lambda *_: GENERAL, plan=_plan_general),
)
