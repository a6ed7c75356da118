"""Quantiles: by radix selection in long rows, and otherwise from a sorted copy."""

from dataclasses import replace

from syclprims._ir import loops, ranking
from syclprims._ir.axis_problems import SOURCE
from syclprims._ir.copies import strided_copy, zero_problem
from syclprims._ir.dtypes import INT64
from syclprims._ir.loops import Axis, ceil_div
from syclprims._ir.order_problems import QuantileProblem, SortProblem
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Operand, Problem, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.views import View
from syclprims._variants import access, cpu
from syclprims._variants.launching import RANKS, group_size, launch
from syclprims._variants.params import Divisor, Value
from syclprims._variants.sort.passes import needs_a_band, new_buffer
from syclprims._variants.variant import BEST, GENERAL, UNSUITED, Arena, Knobs, Steps, Variant
from syclprims._variants.work_limits import least_launches

_DIGIT_BITS = 11
_TABLE_WORDS = (1 << _DIGIT_BITS) + 4
"""A table_t of quantile/select.cl, in words of 8 bytes."""
_GPU_GROUP = 256
# A part clears and adds up a table, which must take less time than its elements do.
_LEAST_PART_STEPS = 1 << 14
# Each quantile reads its row again, so a sort is quicker for more.
_MOST_SELECTED = 4


def _fields(problem: QuantileProblem) -> dict[str, Value]:
    return {
        "rows": loops.padded(problem.rows, RANKS, 2),
        "quantiles": problem.quantiles,
        "length": problem.length,
        "results": problem.result_count,
    }


def _dense_rows(problem: QuantileProblem, scratch: Arena) -> tuple[Operand, list[Axis]]:
    """A buffer for the rows, and the loops over the source and it. Those along a row come first."""
    nest, size = problem.along + problem.rows, problem.dtype.itemsize
    pairs = zip(nest, loops.dense_strides(nest), strict=True)
    axes = [Axis(axis.extent, (axis.strides[SOURCE], dense)) for axis, dense in pairs]
    return new_buffer("sorted", size, problem.row_count * problem.length, scratch), axes


def _plan_general(
    problem: QuantileProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena
) -> Steps:
    (ordered, axes), inner = _dense_rows(problem, scratch), len(problem.along)
    sorting = SortProblem.over(
        axes[inner:],
        axes[:inner],
        [problem.operands[SOURCE], ordered._replace(name="target", role=Role.OUTPUT)],
        dtype=problem.dtype,
        functors=ranking.sorting_functors(problem.dtype, False),
        of_order=False,
    )
    group = group_size(caps, 64)
    picking = launch(
        replace(problem, buffers=(*problem.buffers, ordered)),
        caps,
        "quantile/quantile_general",
        fields=_fields(problem),
        groups=ceil_div(problem.result_count, group),
        group=group,
        steps=problem.result_count,
    )
    return [sorting, picking]


def _in_one_run(problem: QuantileProblem, scratch: Arena) -> tuple[list[Problem], QuantileProblem]:
    """Each pass reads every row, so those that are scattered are copied first."""
    if len(problem.along) == 1 and problem.inner_rows == 1:
        return [], problem
    (copy, axes), (source, target) = _dense_rows(problem, scratch), problem.operands
    pairs = zip(problem.rows, axes[len(problem.along) :], strict=True)
    flipped = [Axis(extent, strides[::-1]) for extent, strides in axes]
    return [strided_copy(flipped, copy, source, problem.dtype)], replace(
        problem,
        operands=(copy._replace(name="source", role=Role.INPUT), target),
        rows=tuple([loops.with_stride(axis, SOURCE, both.strides[1]) for axis, both in pairs]),
        along=(Axis(problem.length, (1, 0)),),
    )


def _plan_selection(
    problem: QuantileProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena
) -> Steps:
    copies, problem = _in_one_run(problem, scratch)
    results, bits = problem.result_count, 8 * problem.dtype.itemsize
    tables = new_buffer("tables", 8, results * _TABLE_WORDS, scratch)
    problem = replace(problem, buffers=(*problem.buffers, tables))
    is_shared = caps.is_gpu and not needs_a_band(problem, caps)
    group, held = (group_size(caps, _GPU_GROUP), 8) if is_shared else (1, 64)
    tasks = caps.resident_items // (2 * group) if caps.is_gpu else 4 * caps.compute_units
    tasks *= least_launches(problem, caps, problem.total_steps)
    wanted = min(ceil_div(tasks, results), problem.length // _LEAST_PART_STEPS)
    part_steps, parts = cpu.chunks(problem.length, max(wanted, 1), held * group)

    def launch_of(kernel: str, groups: int, steps: int, **fields: Value) -> Launch:
        return launch(
            problem,
            caps,
            f"quantile/{kernel}",
            fields=_fields(problem) | fields,
            groups=groups,
            group=group,
            steps=steps,
            defines={"DIGITS": 1 << _DIGIT_BITS, "HELD": held},
            access=access.scalar_access(problem.along[0]),
            bits=None if caps.is_gpu else cpu.CPU_INDEX_BITS,
        )

    zeros = zero_problem(View.contiguous(tables.slot, INT64, (results * _TABLE_WORDS,)))
    steps: list[Launch | Problem] = [*copies, zeros]
    for top in range(bits, 0, -_DIGIT_BITS):
        digit_bits = min(top, _DIGIT_BITS)
        counting = launch_of(
            "select_counts",
            results * parts,
            problem.total_steps,
            shift=top - digit_bits,
            digit_bits=digit_bits,
            along=problem.along[0],
            parts=Divisor(parts),
            part_steps=part_steps,
            tasks=results * parts,
        )
        ending = {"digit_bits": digit_bits, "is_last": int(top == digit_bits)}
        steps += counting, launch_of("select_digits", results, results << _DIGIT_BITS, **ending)
    return steps


def _needs_long_rows(problem: QuantileProblem, caps: DeviceCaps) -> str | None:
    if problem.length >= 2**32:
        return "needs rows of fewer than 2^32 elements"
    has_room = problem.result_count * _TABLE_WORDS <= max(
        problem.row_count * problem.length, 1 << 17
    )
    return None if has_room else f"needs {_TABLE_WORDS} elements for each result"


def _rank_selection(problem: QuantileProblem, caps: DeviceCaps) -> int:
    count = problem.quantiles.extent
    is_long = problem.length * problem.dtype.itemsize >= count * 2 * _LEAST_PART_STEPS
    return BEST if count <= _MOST_SELECTED and is_long else UNSUITED


VARIANTS: tuple[Variant[QuantileProblem], ...] = (
    Variant(
        name="quantile_selection",
        families=("quantile",),
        unsupported=_needs_long_rows,
        rank=_rank_selection,
        plan=_plan_selection,
    ),
    Variant(
        name="quantile_general", families=("quantile",), rank=lambda *_: GENERAL, plan=_plan_general
    ),
)
