"""top_k by sorted lists: one for each split of a row, which further launches merge."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from syclprims._ir import dtypes, loops
from syclprims._ir.axis_problems import SOURCE, TopKProblem
from syclprims._ir.loops import ceil_div
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Operand, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.launching import RANKS, group_size, index_bits, launch
from syclprims._variants.params import Divisor, Value
from syclprims._variants.variant import GENERAL, SUITED, UNSUITED, Knobs, Scratch, Steps, Variant

MOST_REGISTER_K = 64
"""Each further round in registers reads the candidates again, so a greater k takes a heap."""
_MOST_FILTER_K = 128
_KEPT = (2, 8)
_WIDE_FAN_IN = 8
_GPU_HEAP_STEPS = 16


class _Lists(NamedTuple):
    """Sorted lists of `length`, a `number` for each row. If there is one, it is the outputs."""

    number: int
    length: int
    buffers: tuple[Operand, ...]


def _ranked_size(problem: TopKProblem) -> int:
    position_size = next(size for size in (2, 4, 8) if problem.length < (1 << 8 * size) - 2)
    return 2 * max(problem.operands[SOURCE].element.size, position_size)


def _buffer(name: str, problem: TopKProblem, elements: int, scratch: Scratch) -> Operand:
    size = _ranked_size(problem)
    return Operand(name, Role.BUFFER, scratch.add(elements * size), dtypes.bits(size))


def _lists(problem: TopKProblem, number: int, most_length: int, scratch: Scratch) -> _Lists:
    length = min(problem.k, most_length)
    elements = problem.row_count * number * length
    return _Lists(
        number, length, () if number == 1 else (_buffer("lists", problem, elements, scratch),)
    )


def _launch(
    problem: TopKProblem,
    caps: DeviceCaps,
    kernel: str,
    lists: _Lists,
    *,
    items: int,
    group: int,
    fields: Mapping[str, Value],
    defines: Mapping[str, object] = {},
    buffers: tuple[Operand, ...] = (),
) -> Launch:
    (along,) = problem.along
    return launch(
        replace(problem, buffers=(*lists.buffers, *buffers)),
        caps,
        f"top_k/{kernel}",
        fields={
            "rows": loops.padded(problem.rows, RANKS, len(problem.operands)),
            "along": along,
            "k": problem.k,
            "candidates": problem.candidates,
            "block_log2": problem.block_log2 or 0,
            "lists": Divisor(lists.number),
            "list_length": lists.length,
            "items": items,
            **fields,
        },
        groups=ceil_div(items, group),
        group=group,
        defines={
            "RANKED_BITS": 8 * _ranked_size(problem),
            "WRITES_LISTS": lists.number > 1,
            "PICKS_BLOCKS": problem.block_log2 is not None,
            **defines,
        },
        access=access.scalar_access(along),
        bits=64 if items >= 2**30 or group == 1 else index_bits(problem),
    )


def _merges(problem: TopKProblem, caps: DeviceCaps, lists: _Lists, scratch: Scratch) -> Steps:
    """A wide merge does more work for each element, so it is for when launches cost the most."""
    if lists.number == 1:
        return []
    elements = problem.row_count * lists.number * lists.length
    is_small = elements <= (4 * caps.resident_items if caps.is_gpu else 1024)
    fan_in = _WIDE_FAN_IN if is_small and lists.number > 2 else 2
    merged = _lists(problem, ceil_div(lists.number, fan_in), lists.length * fan_in, scratch)
    merge = _launch(
        problem,
        caps,
        "top_k_merge",
        merged,
        items=problem.row_count * merged.number * fan_in * lists.length,
        group=group_size(caps, 128),
        fields={
            "merged_lists": lists.number,
            "merged_length": Divisor(lists.length),
            "first_jump": loops.floor_power_of_two(lists.length),
        },
        defines={"FAN_IN": fan_in},
        buffers=(lists.buffers[0]._replace(name="merged"),),
    )
    return [merge, *_merges(problem, caps, merged, scratch)]


def _cpu_tasks(problem: TopKProblem, caps: DeviceCaps) -> int:
    """An element costs about as much as streaming 32 bytes."""
    return max(1, min(16 * caps.compute_units, problem.row_count * problem.candidates >> 12))


def _plan_registers(
    problem: TopKProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch
) -> Steps:
    rows, candidates = problem.row_count, problem.candidates
    group = group_size(caps, knobs["group"] if caps.is_gpu else 8)
    filling = (
        caps.resident_items // 2
        if caps.is_gpu
        else min(_cpu_tasks(problem, caps), caps.compute_units) * group
    )
    splits = max(1, min(filling // rows, candidates // max(problem.k, 8)))
    steps = ceil_div(candidates, splits)
    lists = _lists(problem, splits, steps, scratch)
    first = _launch(
        problem,
        caps,
        "top_k_registers",
        lists,
        items=rows * splits,
        group=group,
        fields={"inner": Divisor(problem.inner_rows), "split_steps": steps},
        defines={"KEPT": _KEPT[problem.k > _KEPT[0]]},
    )
    return [first, *_merges(problem, caps, lists, scratch)]


def _cpu_split_steps(problem: TopKProblem, caps: DeviceCaps) -> int:
    """Rows are split only so that each core has one."""
    tasks = min(_cpu_tasks(problem, caps), caps.compute_units)
    return ceil_div(problem.candidates, ceil_div(tasks, problem.row_count))


def _plan_filter(problem: TopKProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    steps = _cpu_split_steps(problem, caps)
    lists = _lists(problem, ceil_div(problem.candidates, steps), steps, scratch)
    tasks = problem.row_count * lists.number
    chunk, items = cpu.chunks(tasks, _cpu_tasks(problem, caps))
    lanes = max(cpu.LEAST_LANES, caps.vector_bytes // max(4, _ranked_size(problem) // 2))
    classes = ceil_div(2 * lists.length, lanes) * lanes
    first = _launch(
        problem,
        caps,
        "top_k_filter_cpu",
        lists,
        items=items,
        group=1,
        fields={"classes": classes, "split_steps": steps, "tasks": tasks, "chunk": chunk},
        defines={"LANES": lanes, "MOST_K": _MOST_FILTER_K},
    )
    return [first, *_merges(problem, caps, lists, scratch)]


def _plan_general(problem: TopKProblem, caps: DeviceCaps, knobs: Knobs, scratch: Scratch) -> Steps:
    rows, candidates = problem.row_count, problem.candidates
    steps = min(_GPU_HEAP_STEPS, candidates) if caps.is_gpu else _cpu_split_steps(problem, caps)
    lists = _lists(problem, ceil_div(candidates, steps), steps, scratch)
    tasks = rows * lists.number
    chunk, items = cpu.chunks(
        tasks, caps.resident_items if caps.is_gpu else _cpu_tasks(problem, caps)
    )
    first = _launch(
        problem,
        caps,
        "top_k_general",
        lists,
        items=items,
        group=group_size(caps, 64) if caps.is_gpu else 1,
        fields={"split_steps": steps, "tasks": tasks, "chunk": chunk},
        buffers=(_buffer("heaps", problem, items * lists.length, scratch),),
    )
    return [first, *_merges(problem, caps, lists, scratch)]


def _needs_k_within(most: int) -> Callable[[TopKProblem, DeviceCaps], str | None]:
    return lambda problem, caps: None if problem.k <= most else f"needs a k of at most {most}"


VARIANTS: tuple[Variant[TopKProblem], ...] = (
    Variant(
        name="top_k_filter_cpu",
        families=("top_k",),
        device="cpu",
        unsupported=_needs_k_within(_MOST_FILTER_K),
        plan=_plan_filter,
    ),
    Variant(
        name="top_k_registers",
        families=("top_k",),
        unsupported=_needs_k_within(MOST_REGISTER_K),
        rank=lambda problem, caps: SUITED if caps.is_gpu or problem.k <= 32 else UNSUITED,
        knobs={"group": (128, 64, 256)},
        plan=_plan_registers,
    ),
    Variant(name="top_k_general", families=("top_k",), rank=lambda *_: GENERAL, plan=_plan_general),
)
