"""Bags: the general kernel, and the same with vector loads for GPUs."""

from dataclasses import replace

from syclprims._ir import loops
from syclprims._ir.bag_problem import TABLE, BagProblem
from syclprims._ir.loops import Axis, Nest, ceil_div
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Operand, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants import access
from syclprims._variants.bag import chunks
from syclprims._variants.launching import group_size, index_bits, launch, narrow_sub_group
from syclprims._variants.params import Strides, Value
from syclprims._variants.variant import GENERAL, Arena, Knobs, Steps, Variant
from syclprims._variants.work_limits import least_launches

_SPREAD_WIDTH, _LONG_BAG = 4, 24


def _spread_axis(nest: Nest, problem: BagProblem) -> int | None:
    """The first of a row's axes along which all entries are the same."""
    shared = (*problem.having(Role.COUNTER), *problem.having(Role.INPUT))
    fits = [axis.extent > 1 and not any(axis.strides[k] for k in shared) for axis in nest]
    return fits.index(True) if any(fits) else None


def _spread(stage: BagProblem, width: int) -> tuple[BagProblem, dict[str, Value]]:
    """A stage whose nest has a step for each work-item, and its fields."""
    number = _spread_axis(stage.nest, stage)
    assert number is not None
    strides = [int(k == number) for k in range(len(stage.nest))]
    counting = stage.with_operand(Operand("column", Role.COUNTER), strides)
    nest, (columns, steps) = list(counting.nest), counting.nest[number]
    items = ceil_div(columns, width)
    nest[number] = Axis(items, steps)
    spread = Strides(tuple([items * step for step in steps]))
    return replace(counting, nest=tuple(nest)), {"spread": spread, "columns": columns}


def _rows_in_flight(
    problem: BagProblem, caps: DeviceCaps, chunking: chunks.Chunking, usual: int
) -> int:
    if problem.takes_last:
        return 1
    if chunking.writes or not problem.is_ragged:
        return usual
    mean = problem.mean_size
    # The ends of a few long bags are all latency. In short bags, most of a block would be idle.
    if chunking.log2 and mean >= _LONG_BAG and not caps.has_few_registers:
        return 8
    return 2 if mean <= 2 else usual


def _launches(
    problem: BagProblem,
    caps: DeviceCaps,
    scratch: Arena,
    *,
    width: int,
    unroll: int,
    group: int,
    is_spread: bool = False,
) -> Steps:
    group = group_size(caps, group)
    # The bags of one piece of a launch may all be the longest. If no launch can be long, their
    # steps aren't counted.
    may_be_long = problem.may_overlap or least_launches(problem, caps, problem.total_steps) > 1

    def launch_of(stage: BagProblem, chunking: chunks.Chunking) -> Launch:
        bits = max(index_bits(problem), index_bits(stage))
        more: dict[str, Value] = {"spread": Strides((0,) * len(stage.operands))}
        steps = loops.count(stage.nest) * chunking.most_terms(problem) if may_be_long else 0
        if is_spread:
            stage, more = _spread(stage, width)
        items, vector = loops.count(stage.nest), 1 if is_spread else width
        rows = _rows_in_flight(problem, caps, chunking, unroll)
        is_heavy = is_spread or chunking.stride or width > _SPREAD_WIDTH
        return launch(
            stage,
            caps,
            "bag/bag_packs",
            fields={**chunking.fields(stage), **more, "items": items // vector},
            groups=ceil_div(items // vector, group),
            group=group,
            defines={**chunking.defines(stage), "UNROLL": rows, "SPREAD": is_spread},
            access=(
                ["STRIDED"] * len(stage.operands)
                if is_spread
                else access.vector_access(stage, width, stage.nest, stage.entries + stage.runs)
            ),
            width=width,
            bits=bits,
            sub_group=narrow_sub_group(caps, group) if is_heavy else None,
            steps=steps,
        )

    return chunks.launches(problem, caps, scratch, width, launch_of)


def _plan_general(problem: BagProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    return _launches(problem, caps, scratch, width=1, unroll=4, group=64)


def _aligned_width(problem: BagProblem, widest: int) -> int:
    width = max(1, widest) if problem.key.axis == "outer" else 1
    while width > 1 and (
        problem.nest[0].extent % width
        or not access.is_vectorizable(problem, TABLE, width, problem.nest, problem.entries)
    ):
        width //= 2
    return width


def _plan_vectors(problem: BagProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    """The shorter the bags, the more columns a work-item needs to pay for finding its bag."""
    size = problem.operands[TABLE].element.size
    widest = min(access.VECTOR_BYTES // size, access.MOST_ACCUMULATOR_BYTES // problem.reducer.size)
    width, number = _aligned_width(problem, widest), _spread_axis(problem.nest, problem)
    enough = 2 if problem.mean_size >= _LONG_BAG else _SPREAD_WIDTH
    is_spread, unroll = number is not None and width < min(widest, enough), knobs["unroll"]
    if number is not None and is_spread:
        columns = problem.nest[number].extent
        width = ceil_div(columns, ceil_div(columns, min(widest, _SPREAD_WIDTH)))
    unroll *= 2 if width * size <= 4 else 1  # narrow loads need more in flight
    return _launches(
        problem,
        caps,
        scratch,
        width=width,
        unroll=unroll,
        group=knobs["group"],
        is_spread=is_spread,
    )


VARIANTS: tuple[Variant[BagProblem], ...] = (
    Variant(name="bag_general", families=("bag",), rank=lambda *_: GENERAL, plan=_plan_general),
    Variant(
        name="bag_packs_gpu",
        families=("bag",),
        device="gpu",
        knobs={"group": (128, 64, 256), "unroll": (4, 2, 8)},
        plan=_plan_vectors,
    ),
)
