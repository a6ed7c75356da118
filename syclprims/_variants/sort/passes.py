"""The launches of a radix sort, as sort/radix.cl describes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from syclprims._ir import dtypes
from syclprims._ir.axis_problems import ScanProblem
from syclprims._ir.loops import Axis, ceil_div
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Operand, Problem, Role
from syclprims._ir.reducers import ANY_STEP_BITS, plain_functors, reduction_for
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._variants import cpu
from syclprims._variants.launching import group_size, launch, narrow_sub_group
from syclprims._variants.params import Divisor, Value
from syclprims._variants.variant import Arena, Steps
from syclprims._variants.work_limits import least_launches, least_parts

BAND = 32
GPU_GROUP, LEAST_PART_ENTRIES = 256, 1 << 14
_ROOMY_BYTES = 48 << 10
# A CPU's second-level cache keeps about this many sequences of stores going.
_CPU_DIGIT_BITS = 13
_MOST_SERIAL_PARTS = 256
# So few work-items leave a GPU nearly idle, and each runs this much faster than in a full one.
_LONGER_PARTS = 16


class Keys(NamedTuple):
    """What is sorted: `rows` of `entries` keys, which have `bits`.

    Attributes:
        word: What entries are counted in.
        has_order: Whether the entries' numbers move with their keys.
        passes: For a number of passes, gives each one's problem. That has its buffers, but for
            `counts`.
        fields, access: Further arguments of each launch.
    """

    problem: Problem
    rows: int
    entries: int
    bits: int
    word: DType
    key_bytes: int
    has_order: bool
    passes: Callable[[int], Iterator[Problem]]
    fields: Mapping[str, Value] = {}
    access: Sequence[str] = ()


Sort = Callable[[Keys, DeviceCaps, Arena], Steps]


class _Pass(NamedTuple):
    problem: Problem
    fields: dict[str, Value]
    access: Sequence[str]

    def launch(
        self,
        caps: DeviceCaps,
        kernel: str,
        counts: Operand,
        groups: int,
        group: int,
        defines: Mapping[str, object],
    ) -> Launch:
        names = [each.name for each in self.problem.buffers]
        moves = {"MOVES_KEYS": "sorted_keys" in names, "MOVES_ORDER": "sorted_order" in names}
        return launch(
            replace(self.problem, buffers=(*self.problem.buffers, counts)),
            caps,
            f"sort/{kernel}",
            fields=self.fields,
            groups=groups,
            group=group,
            defines={"OF_INDICES": "axes" in self.fields, **moves, **defines},
            access=self.access,
            bits=None if caps.is_gpu else cpu.CPU_INDEX_BITS,
            sub_group=narrow_sub_group(caps, group),
        )


def new_buffer(name: str, size: int, length: int, scratch: Arena) -> Operand:
    """Of unsigned numbers with `size` bytes."""
    return Operand(name, Role.BUFFER, scratch.add(length * size), dtypes.bits(size))


def _passes(keys: Keys, most_bits: int, part_entries: int) -> Iterator[_Pass]:
    count = ceil_div(keys.bits, most_bits) if keys.entries else 0
    bits, parts = ceil_div(keys.bits, max(count, 1)), ceil_div(keys.entries, part_entries)
    for number, problem in enumerate(keys.passes(count)):
        fields: dict[str, Value] = {
            "entries": keys.entries,
            "shift": number * bits,
            "digits": 1 << bits,
            "parts": Divisor(parts),
            "part_entries": part_entries,
            "tasks": keys.rows * parts,
        }
        yield _Pass(problem, {**keys.fields, **fields}, keys.access)


def in_serial_parts(keys: Keys, caps: DeviceCaps, scratch: Arena) -> Steps:
    most_tasks = _MOST_SERIAL_PARTS if caps.is_gpu else caps.compute_units
    wanted = min(ceil_div(most_tasks, keys.rows), keys.entries // LEAST_PART_ENTRIES)
    part_entries, parts = cpu.chunks(keys.entries, max(1, wanted))
    own_entries = part_entries * ceil_div(keys.rows, most_tasks)
    is_too_long = least_parts(keys.problem, caps, own_entries) > _LONGER_PARTS
    if is_too_long and caps.max_group_size >= BAND:
        return in_tiles(keys, caps, scratch)
    # Each part reads every part's counts, which must take less time than its entries do.
    bits = min(_CPU_DIGIT_BITS, max(8, (part_entries // parts).bit_length() - 1))
    items = keys.rows * parts if parts > 1 else min(keys.rows, most_tasks)
    counts = new_buffer("counts", keys.word.itemsize, 2 * items << bits, scratch)
    phases = [(True, True)] if parts == 1 else [(True, False), (False, True)]
    defines = [{"COUNTS": a, "MOVES": b, "ON_CPU": not caps.is_gpu} for a, b in phases]
    return [
        each.launch(caps, "sort_general", counts, items, 1, phase)
        for each in _passes(keys, bits, part_entries)
        for phase in defines
    ]


def in_tiles(keys: Keys, caps: DeviceCaps, scratch: Arena) -> Steps:
    group, word = group_size(caps, GPU_GROUP), keys.word
    is_roomy = not caps.has_few_registers and caps.local_bytes >= _ROOMY_BYTES
    # A work-item's keys. Longer tiles write longer runs of a digit, which matters most for pairs.
    held = (16 if keys.has_order else 8) if is_roomy else 4
    wanted = caps.resident_items // (2 * group) or 1
    wanted *= least_launches(keys.problem, caps, keys.rows * keys.entries)
    part_entries, parts = cpu.chunks(keys.entries, ceil_div(wanted, keys.rows), held * group)
    tasks = keys.rows * parts
    sums = counts = new_buffer("counts", word.itemsize, group * tasks, scratch)
    summing: list[Problem] = []
    if parts > 1:
        sums = new_buffer("counts", word.itemsize, group * tasks, scratch)
        scan = ScanProblem.over(
            [Axis(keys.rows * group, (parts, parts))],
            [Axis(parts, (1, 1))],
            [
                counts._replace(name="source", role=Role.INPUT),
                sums._replace(name="target", role=Role.OUTPUT),
            ],
            dtype=word,
            functors=plain_functors(reduction_for("sum", word, word, ANY_STEP_BITS, caps), word),
        )
        summing.append(scan)
    steps: list[Launch | Problem] = []
    for each in _passes(keys, group.bit_length() - 1, part_entries):
        steps.append(each.launch(caps, "sort_counts_gpu", counts, tasks, group, {"HELD": held}))
        steps += summing
        steps.append(each.launch(caps, "sort_moves_gpu", sums, tasks, group, {"HELD": held}))
    return steps


def needs_a_band(problem: Problem, caps: DeviceCaps) -> str | None:
    return None if caps.max_group_size >= BAND else f"needs groups of {BAND}"
