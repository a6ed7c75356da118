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
from syclprims._variants import access
from syclprims._variants.launching import RANKS, group_size, index_bits, launch, narrow_sub_group
from syclprims._variants.params import Divisor, Value
from syclprims._variants.variant import Arena, Steps

_WIDE_FAN_IN = 8


class Lists(NamedTuple):
    """Sorted lists of `length`, a `number` for each row. If there is one, it is the outputs."""

    number: int
    length: int
    buffers: tuple[Operand, ...]


def ranked_size(problem: TopKProblem) -> int:
    position_size = next(size for size in (2, 4, 8) if problem.length < (1 << 8 * size) - 2)
    return 2 * max(problem.operands[SOURCE].element.size, position_size)


def ranked_buffer(name: str, problem: TopKProblem, elements: int, scratch: Arena) -> Operand:
    size = ranked_size(problem)
    return Operand(name, Role.BUFFER, scratch.add(elements * size), dtypes.bits(size))


def new_lists(problem: TopKProblem, number: int, most_length: int, scratch: Arena) -> Lists:
    length = min(problem.k, most_length)
    elements = problem.row_count * number * length
    return Lists(
        number, length, () if number == 1 else (ranked_buffer("lists", problem, elements, scratch),)
    )


def launch_lists(
    problem: TopKProblem,
    caps: DeviceCaps,
    kernel: str,
    lists: Lists,
    *,
    items: int,
    group: int,
    steps: int,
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
        steps=steps,
        defines={
            "RANKED_BITS": 8 * ranked_size(problem),
            "WRITES_LISTS": lists.number > 1,
            "PICKS_BLOCKS": problem.block_log2 is not None,
            **defines,
        },
        access=access.scalar_access(along),
        sub_group=narrow_sub_group(caps, group),
        bits=64 if items >= 2**30 or group == 1 else index_bits(problem),
    )


def merges(problem: TopKProblem, caps: DeviceCaps, lists: Lists, scratch: Arena) -> Steps:
    """A wide merge does more work for each element, so it is for when launches cost the most."""
    if lists.number == 1:
        return []
    elements = problem.row_count * lists.number * lists.length
    is_small = elements <= (4 * caps.resident_items if caps.is_gpu else 1024)
    fan_in = _WIDE_FAN_IN if is_small and lists.number > 2 else 2
    merged = new_lists(problem, ceil_div(lists.number, fan_in), lists.length * fan_in, scratch)
    items = problem.row_count * merged.number * fan_in * lists.length
    merge = launch_lists(
        problem,
        caps,
        "top_k_merge",
        merged,
        items=items,
        group=group_size(caps, 128),
        steps=items * fan_in * lists.length.bit_length(),
        fields={
            "merged_lists": lists.number,
            "merged_length": Divisor(lists.length),
            "first_jump": loops.floor_power_of_two(lists.length),
        },
        defines={"FAN_IN": fan_in},
        buffers=(lists.buffers[0]._replace(name="merged"),),
    )
    return [merge, *merges(problem, caps, merged, scratch)]


def needs_k_within(most: int) -> Callable[[TopKProblem, DeviceCaps], str | None]:
    return lambda problem, caps: None if problem.k <= most else f"needs a k of at most {most}"
