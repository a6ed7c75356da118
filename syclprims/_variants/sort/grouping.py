"""A grouping: the radix sort of a scatter's entries, and the search for where each key starts."""

from collections.abc import Iterator
from dataclasses import replace

from syclprims._ir import loops
from syclprims._ir.loops import ceil_div
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Problem
from syclprims._ir.scatter_problems import GroupingProblem, ordinal_dtype
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.launching import RANKS, group_size, launch
from syclprims._variants.params import Value
from syclprims._variants.sort.passes import GPU_GROUP, LEAST_PART_ENTRIES, Keys, Sort, new_buffer
from syclprims._variants.variant import Arena, Steps

# Neighbouring searches probe the same places, but for their last few.
_PROBES_FOR_A_MISS = 8


def grouped(sort: Sort, problem: GroupingProblem, caps: DeviceCaps, scratch: Arena) -> Steps:
    entries = loops.count(problem.nest)
    word = ordinal_dtype(problem.key_count, entries)

    def passes(count: int) -> Iterator[Problem]:
        """They go to and fro between two pairs of buffers, and end in the problem's own."""
        pairs = [[problem.keys, problem.order]] * 2
        if count > 1:
            pairs[1] = [new_buffer("", word.itemsize, entries, scratch) for _ in range(2)]
        for number in range(count):
            buffers = (*pairs[(count - number) % 2], *pairs[(count - number - 1) % 2])
            names = ("keys", "order", "sorted_keys", "sorted_order")
            named = [each._replace(name=name) for each, name in zip(buffers, names, strict=True)]
            yield replace(problem, buffers=(*problem.buffers, *named))

    fields: dict[str, Value] = {
        "axes": loops.padded(problem.nest, RANKS, len(problem.operands)),
        "key_count": problem.key_count,
        "row_keys": problem.row_keys,
    }
    bits, inner = max(1, problem.key_count.bit_length()), access.scalar_access(problem.nest[0])
    keys = Keys(problem, 1, entries, bits, word, word.itemsize, True, passes, fields, inner)
    return [*sort(keys, caps, scratch), *_finding_offsets(problem, caps)]


def _finding_offsets(problem: GroupingProblem, caps: DeviceCaps) -> list[Launch]:
    if problem.offsets is None:
        return []
    count = problem.key_count + 1
    tasks = min(16 * caps.compute_units, ceil_div(count, LEAST_PART_ENTRIES))
    chunk, items = (1, count) if caps.is_gpu else cpu.chunks(count, tasks)
    group = group_size(caps, GPU_GROUP) if caps.is_gpu else 1
    buffers = problem.keys._replace(name="keys"), problem.offsets._replace(name="offsets")
    fields = {"entries": loops.count(problem.nest), "offset_count": count}
    return [
        launch(
            replace(problem, buffers=(*problem.buffers, *buffers)),
            caps,
            "sort/sort_offsets",
            fields=fields | {"chunk": chunk, "items": items},
            groups=ceil_div(items, group),
            group=group,
            steps=count * problem.total_steps.bit_length() // _PROBES_FOR_A_MISS,
        )
    ]
