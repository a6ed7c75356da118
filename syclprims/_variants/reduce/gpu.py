"""Reductions: the general kernel, and those for GPUs."""

from syclprims._ir import loops
from syclprims._ir.loops import Axis, ceil_div, floor_power_of_two
from syclprims._ir.problems import ReduceProblem, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access, cpu
from syclprims._variants.access import MOST_ACCUMULATOR_BYTES
from syclprims._variants.launching import RANKS, SUB_GROUP, group_size, launch
from syclprims._variants.params import Divisor
from syclprims._variants.reduce.splits import needs_steps, split
from syclprims._variants.variant import (
    BEST,
    GENERAL,
    SUITED,
    UNSUITED,
    Arena,
    Knobs,
    Steps,
    Variant,
)
from syclprims._variants.work_limits import least_parts

# With fewer steps, a work-item spends longer merging with its neighbours than reading.
_LEAST_STEPS = 16
# Rows of at most this many bytes are read fastest by one work-item each.
_SHORT_ROW_BYTES = 32
# This many threads per row read whole cache lines, whatever the vector width.
_COALESCED_THREADS = 32
# Each thread of a looked-up row waits for its index first. These few still read whole sectors.
_LOOKUP_THREADS = 8
_SECTOR_THREADS = access.SECTOR_BYTES // access.VECTOR_BYTES
_LOADS_IN_FLIGHT = 4
_BYTES_IN_FLIGHT = 64
_LINE_BYTES, _VECTORS_IN_LINE = 128, 8
# Of a vector that is loaded in words. With more, each load would spread over too many lines.
_WORDS_BYTES = 8
_LEAST_READ_FOR_A_STORE = 8
# The second stage gives each of this many outputs a group. If not, they would all share one.
_FEW_OUTPUTS = 256
# More splits would make the second stage slow.
_RESIDENT_ITEMS_PER_SPLIT = 128


def _items_wanted(caps: DeviceCaps, waves: int) -> int:
    """A wave is half of what the device holds, as reductions need registers for accumulators."""
    return caps.resident_items // 2 * waves


def _plan_general(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    outputs, steps = problem.outputs, problem.steps
    group = group_size(caps, 64)
    wanted = _items_wanted(caps, 1) if caps.is_gpu else cpu.chunk_count(problem, caps) * group
    splits = split(
        problem,
        scratch,
        steps=steps,
        wanted=wanted // outputs,
        needed=least_parts(problem, caps, steps),
        multiple=256,
        by_output=False,
    )
    items = outputs * splits.number
    return splits.starting_with(
        launch(
            splits.first,
            caps,
            "reduce/reduce_general",
            fields=splits.fields | {"outputs": Divisor(outputs), "items": items},
            groups=ceil_div(items, group),
            group=group,
            defines={"UNROLL": _LOADS_IN_FLIGHT},
            width=1,
        )
    )


def _unroll(problem: ReduceProblem, width: int) -> int:
    """Enough loads in flight to cover memory's latency, and few enough to stay in registers."""
    size = problem.reducer.size
    if problem.functors.is_heavy and not problem.reads_partials:  # its own loads fill the time
        return 1 if width > 1 else 2
    if width * problem.operands[problem.lead].element.size <= 4 and width * size <= 16:
        return 2 * _LOADS_IN_FLIGHT
    # Intel's compiler won't unroll a block with too much code, and then keeps its arrays in memory.
    has_large_total = problem.reducer.total_size >= (32 if width > 1 else 64)
    bulky = width > 8 or width * size > MOST_ACCUMULATOR_BYTES or has_large_total
    return _LOADS_IN_FLIGHT // (2 if bulky and not problem.byte_reducer else 1)


def _sub_group(problem: ReduceProblem, caps: DeviceCaps) -> int:
    """A sub-group shares one thread's registers, so a smaller one has more for each work-item."""
    bulky = problem.reducer.total_size // 2 + problem.operands[problem.lead].element.size > 16
    return SUB_GROUP // 2 if bulky and SUB_GROUP // 2 in caps.sub_group_sizes else SUB_GROUP


def _row_vectors(problem: ReduceProblem) -> tuple[int, bool]:
    """The vector width, and whether each run must be peeled to its first aligned element."""
    lead, (run, *outer) = problem.lead, problem.reduced
    others = (*outer, *problem.kept)
    width = access.widest_vector(problem, lead, [Role.INPUT]) if run.strides[lead] == 1 else 1
    if not problem.byte_reducer:  # each component becomes an accumulator, in its own registers
        width = min(width, floor_power_of_two(4 * MOST_ACCUMULATOR_BYTES // problem.reducer.size))
    peels = width > 1 and not access.is_vectorizable(problem, lead, width, (run,), others)
    if run.extent >= (8 * width if peels else width):
        return width, peels
    # The edges would be most of each run.
    width = min(width, _WORDS_BYTES // max(problem.operands[lead].element.size, 1))
    takes_words = access.takes_words(problem, lead, run) and run.extent >= 2 * width >= 8
    return width if takes_words else 1, False


def _plan_rows(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    lead, (run, *outer) = problem.lead, problem.reduced
    width, peels = _row_vectors(problem)
    run_vectors = (run.extent - peels * (width - 1)) // width
    run_edges = run.extent - run_vectors * width
    outputs, runs = problem.outputs, loops.count(outer)
    vectors, edges = runs * run_vectors, runs * run_edges

    group, unroll = group_size(caps, knobs["group"]), _unroll(problem, width)
    if caps.has_few_registers and width * problem.operands[lead].element.size == _WORDS_BYTES:
        unroll = min(unroll, _LOADS_IN_FLIGHT * 4 // width)  # unpacking bytes from longs takes many
    wanted = _items_wanted(caps, knobs["waves"])
    threads = min(group, floor_power_of_two(vectors // unroll))  # per row
    line_threads = _LINE_BYTES // max(width * problem.operands[lead].element.size, 1)
    fewest = min(line_threads, _LOOKUP_THREADS if problem.table_axes else _COALESCED_THREADS)
    if not (run.strides[lead] or problem.table_axes):  # what moves along a row comes from a cache
        fewest = 1
    elif problem.reducer.counts:  # a merge between threads costs as much as several vectors
        fewest = _SECTOR_THREADS if vectors >= _VECTORS_IN_LINE else 1
    parts = least_parts(problem, caps, problem.steps)
    while threads > max(fewest, vectors / _LEAST_STEPS, wanted / outputs, parts):
        threads //= 2
    splits = split(
        problem,
        scratch,
        steps=vectors,
        wanted=min(wanted // (outputs * threads), vectors // (threads * _LEAST_STEPS)),
        needed=ceil_div(parts, threads),
        multiple=threads * unroll,
        by_output=True,
    )
    first = splits.first
    defines = {"UNROLL": unroll, "REDUCE_BYTES": problem.byte_reducer}
    if peels:
        classes = access.scalar_access(first.reduced[0])
        classes[lead], name = "VECTOR", problem.operands[lead].name
        defines |= {"PEELED": name, "AT_PEELED": f"AT_{name}"}
    else:
        others = (*first.reduced[1:], *first.kept)
        classes = access.run_access(first, width, first.reduced[:1], others)
    rows = outputs * splits.number
    groups = ceil_div(rows * threads, group)
    return splits.starting_with(
        launch(
            first,
            caps,
            "reduce/reduce_rows_gpu",
            fields={
                **splits.fields,
                "outputs": Divisor(outputs),
                "rows": rows,
                "threads_log2": threads.bit_length() - 1,
                "groups": groups,
                "run_vectors": Divisor(run_vectors),
                "run_edges": Divisor(run_edges),
                "edges": edges,
                "split_edges": ceil_div(edges, splits.number),
            },
            groups=groups,
            group=group,
            sub_group=_sub_group(problem, caps) if group >= SUB_GROUP else None,
            defines=defines,
            access=classes,
            width=width,
        )
    )


def _column_vector_width(problem: ReduceProblem, caps: DeviceCaps, group: int) -> int:
    room = min(MOST_ACCUMULATOR_BYTES, caps.local_bytes // (2 * group)) // problem.reducer.size
    width = min(access.widest_vector(problem, problem.lead), floor_power_of_two(room))
    while width > 1 and not (
        problem.kept[0].extent % width == 0
        and access.is_vectorizable(problem, problem.lead, width, problem.kept, problem.reduced)
    ):
        width //= 2
    return width


def _unaligned_width(problem: ReduceProblem, caps: DeviceCaps) -> int:
    """Columns for a work-item that loads them one by one. They share the cost of finding a row."""
    if problem.outputs * problem.steps < _LEAST_STEPS * caps.resident_items:
        return 1
    size, columns = problem.operands[problem.lead].element.size, problem.kept[0].extent
    # Each work-item stores its own outputs, so a wide vector of them scatters the stores.
    stored = max([problem.operands[k].element.size for k in problem.having(Role.OUTPUT)])
    stores_little = stored == size or problem.steps * size >= _LEAST_READ_FOR_A_STORE * stored
    if stores_little and access.takes_words(problem, problem.lead, problem.kept[0]):
        room = MOST_ACCUMULATOR_BYTES // problem.reducer.size
        if (width := floor_power_of_two(min(_WORDS_BYTES // size, room, columns // 4))) >= 4:
            return width
    in_flight = size * min(problem.steps, 2 * _LOADS_IN_FLIGHT)
    room = min(_BYTES_IN_FLIGHT // in_flight, MOST_ACCUMULATOR_BYTES // problem.reducer.size)
    width = floor_power_of_two(min(4, columns, room))
    return width // 2 if 3 * (-columns % width) > columns else width  # or too many are read twice


def _plan_columns(problem: ReduceProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    # A costly reducer needs many registers, and smaller groups fit more work-items in them.
    steps, group = problem.steps, group_size(caps, knobs["group"] >> problem.reducer.is_costly)
    aligned_width, columns = _column_vector_width(problem, caps, group), problem.kept[0].extent
    width = max(aligned_width, _unaligned_width(problem, caps))
    vectors = ceil_div(columns, width) * loops.count(problem.kept[1:])
    is_bulky = problem.operands[problem.lead].element.size > MOST_ACCUMULATOR_BYTES  # a partial
    unroll = _unroll(problem, width) if steps > _LOADS_IN_FLIGHT or is_bulky else _LOADS_IN_FLIGHT

    # The grid is as tall as leaves each work-item enough steps, and wide enough for whole lines.
    wanted = _items_wanted(caps, knobs["waves"])
    tallest = max(1, min(steps // _LEAST_STEPS, ceil_div(wanted, vectors), knobs["down"]))
    parts = least_parts(problem, caps, steps * width)
    if parts * vectors > wanted:  # splits would take much scratch
        tallest = max(tallest, min(parts, group // _VECTORS_IN_LINE))
    across = min(vectors, group // floor_power_of_two(tallest))
    if problem.reads_partials:  # it is seldom split, so only tall grids make many groups
        across = min(vectors, group, max(_VECTORS_IN_LINE, group * unroll // steps))
    elif vectors <= group // 2:
        across = vectors
    down = max(1, min(group // across, steps))
    strips = ceil_div(vectors, across)
    splits = split(
        problem,
        scratch,
        steps=steps,
        wanted=min(
            wanted // (strips * group),
            steps // (down * _LEAST_STEPS),
            caps.resident_items // _RESIDENT_ITEMS_PER_SPLIT,
        ),
        needed=ceil_div(parts, down),
        multiple=down * unroll,
        by_output=problem.outputs <= _FEW_OUTPUTS,
    )
    first, groups = splits.first, strips * splits.number
    run, *outer = first.kept  # some axes may have merged, which leaves fewer vectors
    accesses = access.run_access(first, width, (run,), (*outer, *first.reduced, splits.axis))
    if run.extent % width:  # a vector that steps back is not aligned
        unaligned = access.unaligned_access(first, width, run)
        for k in first.having(Role.INPUT):
            accesses[k] = unaligned[k]
    kept = (Axis(ceil_div(run.extent, width) * width, run.strides), *outer)
    may_spill = width * problem.reducer.size > MOST_ACCUMULATOR_BYTES // 2
    return splits.starting_with(
        launch(
            first,
            caps,
            "reduce/reduce_columns_gpu",
            fields={
                **splits.fields,
                "kept": loops.padded(kept, RANKS, len(first.operands)),
                "last_column": run.extent - width,
                "vectors": loops.count(kept) // width,
                "across": Divisor(across),
                "down": down,
                "strips": Divisor(strips),
                "groups": groups,
            },
            groups=groups,
            group=group,
            sub_group=_sub_group(problem, caps) if may_spill and group >= SUB_GROUP else None,
            defines={"UNROLL": unroll, "STEPS_BACK": run.extent % width != 0},
            access=accesses,
            width=width,
        )
    )


def _rank_rows(problem: ReduceProblem, caps: DeviceCaps) -> int:
    row_bytes = problem.reduced[0].extent * problem.operands[problem.lead].element.size
    short = row_bytes <= _SHORT_ROW_BYTES and problem.outputs > 1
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
        unsupported=needs_steps,
        rank=_rank_rows,
        knobs={"group": (256, 128, 512), "waves": (4, 1, 16)},
        plan=_plan_rows,
    ),
    Variant(
        name="reduce_columns_gpu",
        families=("reduce",),
        axes=("inner", "outer"),
        device="gpu",
        unsupported=needs_steps,
        rank=lambda *_: SUITED,
        knobs={"group": (256, 128), "waves": (8, 16, 4), "down": (4, 1, 8)},
        plan=_plan_columns,
    ),
)
