"""The launches of a grouping, as sort/common.cl describes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from syclprims._ir import loops
from syclprims._ir.axis_problems import ScanProblem
from syclprims._ir.loops import Axis, ceil_div
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Operand, Problem, Role
from syclprims._ir.reducers import ANY_STEP_BITS, plain_functors, reduction_for
from syclprims._ir.scatter_problems import GroupingProblem, ordinal_dtype
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.launching import RANKS, group_size, launch
from syclprims._variants.params import Value
from syclprims._variants.variant import Arena, Steps
from syclprims._variants.work_limits import least_launches, least_parts

Sort = Callable[[GroupingProblem, DeviceCaps, Arena], Steps]

BAND = 32
_GPU_GROUP, _HELD_BYTES = 256, 32
# A CPU's first-level cache keeps about this many sequences of stores going.
_CPU_DIGIT_BITS = 11
_LEAST_PART_ENTRIES = 1 << 14
_MOST_SERIAL_PARTS = 256
# So few work-items leave a GPU nearly idle, and each runs this much faster than in a full one.
_LONGER_PARTS = 16
# Neighbouring searches probe the same places, but for their last few.
_PROBES_FOR_A_MISS = 8


class _Pass(NamedTuple):
    """`problem` has the pass's buffers, other than `counts`."""

    problem: GroupingProblem
    fields: dict[str, Value]

    def launch(
        self,
        caps: DeviceCaps,
        kernel: str,
        counts: Operand,
        groups: int,
        group: int,
        defines: Mapping[str, object],
    ) -> Launch:
        return launch(
            replace(self.problem, buffers=(*self.problem.buffers, counts)),
            caps,
            f"sort/{kernel}",
            fields=self.fields,
            groups=groups,
            group=group,
            defines=defines,
            access=access.scalar_access(self.problem.nest[0]),
            bits=None if caps.is_gpu else cpu.CPU_INDEX_BITS,
        )


def _buffer(problem: GroupingProblem, name: str, length: int, scratch: Arena) -> Operand:
    word = problem.order.element
    return Operand(name, Role.BUFFER, scratch.add(length * word.size), word)


def _passes(
    problem: GroupingProblem, most_bits: int, part_entries: int, scratch: Arena
) -> Iterator[_Pass]:
    """They go to and fro between two pairs of buffers, and end in the problem's own."""
    entries, key_bits = loops.count(problem.nest), max(1, problem.key_count.bit_length())
    count = ceil_div(key_bits, most_bits) if entries else 0
    bits = ceil_div(key_bits, max(count, 1))
    pairs = [(problem.keys, problem.order)] * 2
    if count > 1:
        pairs[1] = _buffer(problem, "", entries, scratch), _buffer(problem, "", entries, scratch)
    for number in range(count):
        buffers = (*pairs[(count - number) % 2], *pairs[(count - number - 1) % 2])
        names = ("keys", "order", "sorted_keys", "sorted_order")
        named = [each._replace(name=name) for each, name in zip(buffers, names, strict=True)]
        yield _Pass(
            replace(problem, buffers=(*problem.buffers, *named)),
            {
                "axes": loops.padded(problem.nest, RANKS, len(problem.operands)),
                "entries": entries,
                "key_count": problem.key_count,
                "row_keys": problem.row_keys,
                "shift": number * bits,
                "digits": 1 << bits,
                "parts": ceil_div(entries, part_entries),
                "part_entries": part_entries,
            },
        )


def _finding_offsets(problem: GroupingProblem, caps: DeviceCaps) -> list[Launch]:
    if problem.offsets is None:
        return []
    count = problem.key_count + 1
    tasks = min(16 * caps.compute_units, ceil_div(count, _LEAST_PART_ENTRIES))
    chunk, items = (1, count) if caps.is_gpu else cpu.chunks(count, tasks)
    group = group_size(caps, _GPU_GROUP) if caps.is_gpu else 1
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


def in_serial_parts(problem: GroupingProblem, caps: DeviceCaps, scratch: Arena) -> Steps:
    entries = loops.count(problem.nest)
    most_parts = _MOST_SERIAL_PARTS if caps.is_gpu else caps.compute_units
    part_entries, parts = cpu.chunks(
        entries, max(1, min(most_parts, entries // _LEAST_PART_ENTRIES))
    )
    if least_parts(problem, caps, part_entries) > _LONGER_PARTS and caps.max_group_size >= BAND:
        return in_tiles(problem, caps, scratch)
    # Each part reads every part's counts, which must take less time than its entries do.
    bits = min(_CPU_DIGIT_BITS, max(8, (part_entries // parts).bit_length() - 1))
    counts = _buffer(problem, "counts", 2 * parts << bits, scratch)
    phases = [(True, True)] if parts == 1 else [(True, False), (False, True)]
    launches = [
        each.launch(caps, "sort_general", counts, parts, 1, {"COUNTS": counting, "MOVES": moving})
        for each in _passes(problem, bits, part_entries, scratch)
        for counting, moving in phases
    ]
    return [*launches, *_finding_offsets(problem, caps)]


def in_tiles(problem: GroupingProblem, caps: DeviceCaps, scratch: Arena) -> Steps:
    entries, group = loops.count(problem.nest), group_size(caps, _GPU_GROUP)
    held = _HELD_BYTES // problem.order.element.size
    wanted = (caps.resident_items // (2 * group) or 1) * least_launches(problem, caps, entries)
    part_entries, parts = cpu.chunks(entries, wanted, held * group)
    counts, sums = (_buffer(problem, "counts", group * parts, scratch) for _ in range(2))
    word = ordinal_dtype(problem.key_count, entries)
    summing = ScanProblem.over(
        [Axis(group, (parts, parts))],
        [Axis(parts, (1, 1))],
        [
            counts._replace(name="source", role=Role.INPUT),
            sums._replace(name="target", role=Role.OUTPUT),
        ],
        dtype=word,
        functors=plain_functors(reduction_for("sum", word, word, ANY_STEP_BITS, caps), word),
    )
    steps: list[Launch | Problem] = []
    for each in _passes(problem, group.bit_length() - 1, part_entries, scratch):
        steps.append(each.launch(caps, "sort_counts_gpu", counts, parts, group, {"HELD": held}))
        steps += [summing] if parts > 1 else []
        summed = sums if parts > 1 else counts
        steps.append(each.launch(caps, "sort_moves_gpu", summed, parts, group, {"HELD": held}))
    return [*steps, *_finding_offsets(problem, caps)]
