"""Reductions: the general kernel, and those for GPUs."""

from syclprims._core import loops
from syclprims._core.loops import ceil_div, floor_power_of_two
from syclprims._core.problems import ReduceProblem, Role
from syclprims._core.specs import DeviceCaps
from syclprims._variants import access, cpu, parts
from syclprims._variants.access import MOST_ACCUMULATOR_BYTES
from syclprims._variants.launching import Divisor, group_size, launch
from syclprims._variants.variant import BEST, GENERAL, SUITED, UNSUITED, Knobs, Pass, Variant

# A work-item's share of the inputs should outweigh its share of the fold.
_LEAST_STEPS = 16
# Rows of at most this many bytes are read fastest by one work-item each.
_SHORT_ROW_BYTES = 32
# A team this large reads whole cache lines whatever the width of its packs.
_LINE_TEAM = 32
_SUB_GROUP = 16
"""The one size that all of Intel's GPUs have."""
_PACKS_IN_FLIGHT = 4
# More parts would make the second pass, which narrow rows give one group, a cost of its own.
_RESIDENT_ITEMS_PER_PART = 128


def _items_wanted(caps: DeviceCaps, waves: int) -> int:
    """A wave is half of what the device holds, as reductions need registers for accumulators."""
    return caps.resident_items // 2 * waves


def _plan_general(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    outputs, steps = loops.count(problem.kept), loops.count(problem.reduced)
    group = group_size(caps, 64)
    items = _items_wanted(caps, 1) if caps.is_gpu else cpu.piece_count(problem, caps) * group
    cuts = parts.cut(
        problem, slot, steps=steps, wanted=items // outputs, multiple=256, by_output=False
    )
    return cuts.as_pass(
        launch(
            cuts.first,
            caps,
            "reduce_general",
            fields=[cuts.fields, Divisor(outputs), outputs * cuts.count],
            groups=ceil_div(outputs * cuts.count, group),
            group=group,
            defines=cuts.defines | {"UNROLL": _PACKS_IN_FLIGHT},
        )
    )


def _unroll(problem: ReduceProblem, width: int) -> int:
    """Enough loads in flight to cover memory's latency, and few enough to stay in registers."""
    pack_bytes = width * problem.operands[problem.lead].element.size
    if pack_bytes <= 4 and width * problem.reducer.size <= 16:
        return 2 * _PACKS_IN_FLIGHT
    # Intel's compiler won't unroll a block with too much code, and then keeps its arrays in memory.
    size = problem.reducer.size
    bulky = width > 8 or width * size > MOST_ACCUMULATOR_BYTES or size >= (16 if width > 1 else 32)
    return _PACKS_IN_FLIGHT // (2 if bulky and not problem.folds_bytes else 1)


def _sub_group(problem: ReduceProblem, caps: DeviceCaps) -> int:
    """A sub-group shares one thread's registers, so a smaller one has more for each work-item."""
    bulky = problem.reducer.size + problem.operands[problem.lead].element.size > 16
    return _SUB_GROUP // 2 if bulky and _SUB_GROUP // 2 in caps.sub_group_sizes else _SUB_GROUP


def _row_packs(problem: ReduceProblem) -> tuple[int, bool]:
    """The width of a pack, and whether each run must be peeled to its first aligned element."""
    lead, (run, *outer) = problem.lead, problem.reduced
    others = (*outer, *problem.kept)
    width = access.widest_pack(problem, lead, [Role.INPUT]) if run.strides[lead] == 1 else 1
    if not problem.folds_bytes:  # each lane of a pack is lifted into a register of its own
        width = min(width, floor_power_of_two(4 * MOST_ACCUMULATOR_BYTES // problem.reducer.size))
    peels = width > 1 and not access.is_packed(problem, lead, width, (run,), others)
    if run.extent < (8 * width if peels else width):  # the edges would be most of each run
        return 1, False
    return width, peels


def _plan_rows(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    lead, (run, *outer) = problem.lead, problem.reduced
    width, peels = _row_packs(problem)
    run_packs = (run.extent - peels * (width - 1)) // width
    run_edges = run.extent - run_packs * width
    outputs, runs = loops.count(problem.kept), loops.count(outer)
    packs, edges = runs * run_packs, runs * run_edges

    group, unroll = group_size(caps, knobs["group"]), _unroll(problem, width)
    team = min(group, floor_power_of_two(packs // unroll))
    wanted = _items_wanted(caps, knobs["waves"])
    while team > _LINE_TEAM and packs < team * _LEAST_STEPS and outputs * team > wanted:
        team //= 2
    cuts = parts.cut(
        problem,
        slot,
        steps=packs,
        wanted=min(wanted // (outputs * team), packs // (team * _LEAST_STEPS)),
        multiple=team * unroll,
        by_output=True,
    )
    first = cuts.first
    classes = access.stride_classes(first.reduced[0])
    if peels:
        classes[lead] = "PACKED"
    else:
        classes = access.pack_classes(
            first, width, first.reduced[:1], (*first.reduced[1:], *first.kept)
        )
    teams = outputs * cuts.count
    groups = ceil_div(teams * team, group)
    lead_name = problem.operands[lead].name
    return cuts.as_pass(
        launch(
            first,
            caps,
            "reduce_rows_gpu",
            fields=[
                cuts.fields,
                [Divisor(outputs), teams, team.bit_length() - 1, groups],
                [Divisor(run_packs), Divisor(run_edges), edges, ceil_div(edges, cuts.count)],
            ],
            groups=groups,
            group=group,
            sub_group=_sub_group(problem, caps) if group >= _SUB_GROUP else None,
            defines=cuts.defines
            | {"UNROLL": unroll}
            | ({"LEAD": lead_name, "AT_LEAD": f"AT_{lead_name}"} if peels else {}),
            access=classes,
            width=width,
        )
    )


def _plan_columns(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, slot: int) -> Pass:
    lead, steps = problem.lead, loops.count(problem.reduced)
    group = group_size(caps, knobs["group"])
    room = min(MOST_ACCUMULATOR_BYTES, caps.local_bytes // (2 * group)) // problem.reducer.size
    width = min(access.widest_pack(problem, lead), floor_power_of_two(room))
    while width > 1 and not (
        problem.kept[0].extent % width == 0
        and access.is_packed(problem, lead, width, problem.kept, problem.reduced)
    ):
        width //= 2
    packs = loops.count(problem.kept) // width
    unroll = _unroll(problem, width) if steps > _PACKS_IN_FLIGHT else _PACKS_IN_FLIGHT

    # As tall a grid as leaves each work-item enough steps, but wide enough to read whole lines.
    wanted = _items_wanted(caps, knobs["waves"])
    tallest = max(1, min(steps // _LEAST_STEPS, ceil_div(wanted, packs), knobs["down"]))
    across = min(packs, group // floor_power_of_two(tallest))
    if packs <= group // 2:
        across = packs
    down = max(1, min(group // across, steps))
    strips = ceil_div(packs, across)
    cuts = parts.cut(
        problem,
        slot,
        steps=steps,
        wanted=min(
            wanted // (strips * group),
            steps // (down * _LEAST_STEPS),
            caps.resident_items // _RESIDENT_ITEMS_PER_PART,
        ),
        multiple=down * unroll,
        by_output=False,
    )
    first, groups = cuts.first, strips * cuts.count
    crowded = width * problem.reducer.size > MOST_ACCUMULATOR_BYTES // 2
    classes = access.pack_classes(first, width, first.kept, first.reduced)
    return cuts.as_pass(
        launch(
            first,
            caps,
            "reduce_columns_gpu",
            fields=[cuts.fields, packs, Divisor(across), down, Divisor(strips), groups],
            groups=groups,
            group=group,
            # Left to itself, Intel's compiler takes sub-groups of 32 even if that spills.
            sub_group=_sub_group(problem, caps) if crowded and group >= _SUB_GROUP else None,
            defines=cuts.defines | {"UNROLL": unroll},
            access=classes,
            width=width,
        )
    )


def _rank_rows(problem: ReduceProblem, caps: DeviceCaps) -> int:
    row_bytes = problem.reduced[0].extent * problem.operands[problem.lead].element.size
    short = row_bytes <= _SHORT_ROW_BYTES and loops.count(problem.kept) > 1
    return UNSUITED if short else BEST


VARIANTS: tuple[Variant[ReduceProblem], ...] = (
    Variant(
        name="reduce_general", families=("reduce",), plan=_plan_general, rank=lambda *_: GENERAL
    ),
    Variant(
        name="reduce_rows_gpu",
        families=("reduce",),
        axes=("inner", "all"),
        device="gpu",
        objection=parts.has_steps,
        rank=_rank_rows,
        knobs={"group": (256, 128, 512), "waves": (4, 1, 16)},
        plan=_plan_rows,
    ),
    Variant(
        name="reduce_columns_gpu",
        families=("reduce",),
        axes=("inner", "outer"),
        device="gpu",
        objection=parts.has_steps,
        rank=lambda *_: SUITED,
        knobs={"group": (256, 128), "waves": (16, 4), "down": (4, 1, 8)},
        plan=_plan_columns,
    ),
)
