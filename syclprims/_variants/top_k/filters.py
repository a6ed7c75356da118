"""top_k that finds a floor for the winners, and then ranks the few candidates that reach it."""

from syclprims._ir.axis_problems import TopKProblem
from syclprims._ir.loops import ceil_div, ceil_power_of_two
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import cpu
from syclprims._variants.launching import group_size
from syclprims._variants.top_k.insertion import cpu_split_steps, cpu_tasks
from syclprims._variants.top_k.lists import (
    launch_lists,
    merges,
    needs_k_within,
    new_lists,
    ranked_size,
)
from syclprims._variants.variant import GENERAL, SUITED, UNSUITED, Arena, Knobs, Steps, Variant

MOST_K = 128
GPU_GROUP, _HELD_BYTES, _MOST_HELD = 256, 128, 16
# In rows as short as this times k, inserting each candidate into a list of two is quicker.
_SHORT_ROW = 40
# At worst, half of a split's candidates are compared with half, in local memory. For this many
# candidates, that adds about as much to each as reading it costs.
_RANKED_IN_A_STEP = 1024


def _is_short(problem: TopKProblem) -> bool:
    return problem.k <= 2 and problem.candidates <= _SHORT_ROW


def _rank_cpu(problem: TopKProblem, caps: DeviceCaps) -> int:
    return UNSUITED if _is_short(problem) and ranked_size(problem) <= 8 else SUITED


def _plan_cpu(problem: TopKProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    steps = cpu_split_steps(problem, caps)
    lists = new_lists(problem, ceil_div(problem.candidates, steps), steps, scratch)
    tasks = problem.row_count * lists.number
    chunk, items = cpu.chunks(tasks, cpu_tasks(problem, caps))
    lanes = max(cpu.LEAST_LANES, caps.vector_bytes // max(4, ranked_size(problem) // 2))
    classes = ceil_div(2 * lists.length, lanes) * lanes
    first = launch_lists(
        problem,
        caps,
        "top_k_filter_cpu",
        lists,
        items=items,
        group=1,
        steps=problem.row_count * problem.candidates,
        fields={"classes": classes, "split_steps": steps, "tasks": tasks, "chunk": chunk},
        defines={"LANES": lanes, "MOST_K": MOST_K},
    )
    return [first, *merges(problem, caps, lists, scratch)]


def _classes(problem: TopKProblem) -> int:
    return max(4, ceil_power_of_two(2 * problem.k))


def _unsupported_gpu(problem: TopKProblem, caps: DeviceCaps) -> str | None:
    return needs_k_within(group_size(caps, GPU_GROUP) // 2)(problem, caps)


def _rank_gpu(problem: TopKProblem, caps: DeviceCaps) -> int:
    """Work-items that share a row read far apart if rows are interleaved."""
    is_small = problem.row_count * problem.candidates <= 16 * caps.resident_items
    is_coalesced = problem.inner_rows <= 4 and problem.candidates > _SHORT_ROW
    return SUITED if is_small or is_coalesced or problem.k > 16 else GENERAL


def _plan_gpu(problem: TopKProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    classes, most_held = _classes(problem), min(_MOST_HELD, _HELD_BYTES // ranked_size(problem))
    threads = max(classes, ceil_power_of_two(ceil_div(problem.candidates, most_held)))
    threads = min(threads, group_size(caps, GPU_GROUP))
    held = min(most_held, 2 * ceil_div(problem.candidates, 2 * threads))
    lists = new_lists(problem, ceil_div(problem.candidates, held * threads), problem.k, scratch)
    tasks, group = problem.row_count * lists.number, max(threads, group_size(caps, knobs["group"]))
    first = launch_lists(
        problem,
        caps,
        "top_k_filter_gpu",
        lists,
        items=tasks * threads,
        group=group,
        steps=tasks * threads * held * ceil_div(held * threads, _RANKED_IN_A_STEP),
        fields={
            "threads_log2": threads.bit_length() - 1,
            "classes": classes,
            "tasks": tasks,
            "groups": ceil_div(tasks * threads, group),
        },
        defines={"HELD": held},
    )
    return [first, *merges(problem, caps, lists, scratch)]


VARIANTS: tuple[Variant[TopKProblem], ...] = (
    Variant(
        name="top_k_filter_cpu",
        families=("top_k",),
        device="cpu",
        unsupported=needs_k_within(MOST_K),
        rank=_rank_cpu,
        plan=_plan_cpu,
    ),
    Variant(
        name="top_k_filter_gpu",
        families=("top_k",),
        device="gpu",
        unsupported=_unsupported_gpu,
        rank=_rank_gpu,
        knobs={"group": (128, 64, 256)},
        plan=_plan_gpu,
    ),
)
