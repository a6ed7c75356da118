"""Operations that would touch memory across its grain, as two steps that don't.

One step is a transposing copy to or from a scratch buffer. Each step gets its own best kernel.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import Any

from syclprims._ir import loops
from syclprims._ir.axis_problems import AxisProblem
from syclprims._ir.bag_problem import BAG, BagProblem
from syclprims._ir.copies import strided_copy
from syclprims._ir.loops import Axis, Nest, with_stride
from syclprims._ir.problems import (
    CopyProblem,
    GatherProblem,
    Operand,
    Problem,
    ReduceProblem,
    Role,
    TableAxis,
)
from syclprims._ir.specs import MAX_ALIGNMENT, DeviceCaps
from syclprims._variants.map.blocks import indexed_axes
from syclprims._variants.map.widening import SOURCE, TARGET
from syclprims._variants.variant import BEST, UNSUITED, Arena, Knobs, Steps, Variant

# Elements this far apart share no cache line.
_FAR_BYTES = 64
# Less than this stays in a cache, where the order matters little.
_LEAST_BYTES = 2 << 20
# A line that is written in part has left the cache before a run this long comes back to it.
_UNCACHED_BYTES = 32 << 20
_LEAST_ROW, _LONG_ROW = 8, 64
# With more steps for each output, scattered stores are a small part of a reduction.
_MOST_STEPS = 32
# A cache keeps this many sequences of stores going at once.
_FEW_STORE_SEQUENCES = 16
# The whole table is copied, so it must not be much larger than what is picked from it.
_MOST_ROWS_FOR_A_PICK = 4
_LEAST_REPEATS = 3


def _in_scratch(operand: Operand, elements: int, scratch: Arena) -> Operand:
    slot = scratch.add(elements * operand.element.size)
    return operand._replace(slot=slot, alignment=MAX_ALIGNMENT, shift=0)


def _copying_out(
    problem: Problem, nest: Nest, output: int, scratch: Arena
) -> tuple[Nest, tuple[Operand, ...], Problem]:
    """A nest and operands that write a scratch in the order of `nest`, and the copy from there."""
    target, dense = problem.operands[output], loops.dense_strides(nest)
    staged = _in_scratch(target, loops.count(nest), scratch)
    axes = [
        Axis(n, (strides[output], step)) for (n, strides), step in zip(nest, dense, strict=True)
    ]
    writing = (with_stride(axis, output, step) for axis, step in zip(nest, dense, strict=True))
    return (
        loops.merged(writing, len(problem.operands)),
        tuple(staged if operand is target else operand for operand in problem.operands),
        strided_copy(axes, target, staged, problem.dtype),
    )


def _source_first(problem: CopyProblem, scratch: Arena) -> Steps:
    """For `tile(x.T, reps)`: x is transposed once, and not for each repeat."""
    target, source = problem.operands
    read = [axis for axis in problem.nest if axis.strides[SOURCE]]
    dense, staged = loops.dense_strides(read), _in_scratch(source, loops.count(read), scratch)
    axes = [with_stride(axis, TARGET, step) for axis, step in zip(read, dense, strict=True)]
    repeating = [
        with_stride(axis, SOURCE, axis.strides[SOURCE] and dense.pop(0)) for axis in problem.nest
    ]
    return [
        strided_copy(axes, staged, source, problem.dtype),
        strided_copy(repeating, target, staged, problem.dtype),
    ]


def _repeats(problem: CopyProblem) -> int:
    return loops.count(axis for axis in problem.nest if not axis.strides[SOURCE])


def _table_first(problem: GatherProblem, scratch: Arena) -> Steps:
    """For `x.T[indices]`: the table is copied so that its rows are contiguous."""
    (table,), indexed, source = problem.table_axes, indexed_axes(problem), problem.operands[SOURCE]
    free = [k for k in range(len(problem.nest)) if k not in indexed]
    copied = [Axis(problem.nest[k].extent, (problem.nest[k].strides[SOURCE],)) for k in free]
    copied.insert(indexed[0], Axis(table.extent, (table.stride,)))
    dense, staged = loops.dense_strides(copied), _in_scratch(source, loops.count(copied), scratch)
    axes = [Axis(n, (step, *strides)) for (n, strides), step in zip(copied, dense, strict=True)]

    table_stride, nest = dense.pop(indexed[0]), list(problem.nest)
    for k, step in zip(free, dense, strict=True):
        nest[k] = with_stride(nest[k], SOURCE, step)
    gather = replace(
        problem,
        nest=loops.merged(nest, len(problem.operands)),
        operands=tuple(staged if operand is source else operand for operand in problem.operands),
        table_axes=(TableAxis(table.extent, table_stride),),
    )
    return [strided_copy(axes, staged, source, problem.dtype), gather]


def _output_last(problem: GatherProblem, scratch: Arena) -> Steps:
    """For `x.T[:, indices]`: whole rows of x are gathered, and then transposed."""
    by_source = tuple(sorted(problem.nest, key=lambda axis: axis.strides[SOURCE] != 1))
    nest, operands, copy = _copying_out(problem, by_source, TARGET, scratch)
    return [replace(problem, nest=nest, operands=operands), copy]


def _reduction(problem: ReduceProblem, scratch: Arena) -> Steps:
    """For `x.T.sum(1)`: results are written in the order of the input, and then transposed."""
    (output,) = problem.having(Role.OUTPUT)
    kept, operands, copy = _copying_out(problem, problem.kept, output, scratch)
    return [replace(problem, kept=kept, operands=operands), copy]


def _along_axis(problem: AxisProblem, scratch: Arena) -> Steps:
    """For `cumsum(x.T, 1)`, in the same way."""
    rows, axes = problem.rows, problem.rows + problem.along
    inner = [*loops.dense_strides(rows), problem.row_count].index(problem.inner_rows)
    dense = loops.dense_strides([*rows[:inner], *problem.along, *rows[inner:]])
    along = dense[inner : inner + len(problem.along)]
    steps = [*dense[:inner], *dense[inner + len(along) :], *along]
    (output,) = problem.having(Role.OUTPUT)
    target = problem.operands[output]
    staged = _in_scratch(target, loops.count(axes), scratch)
    pairs = list(zip(axes, steps, strict=True))
    writing = tuple([with_stride(axis, output, step) for axis, step in pairs])
    copied = [Axis(axis.extent, (axis.strides[output], step)) for axis, step in pairs]
    operands = tuple(staged if operand is target else operand for operand in problem.operands)
    return [
        replace(problem, rows=writing[: len(rows)], along=writing[len(rows) :], operands=operands),
        strided_copy(copied, target, staged, problem.dtype),
    ]


def _rows_first(problem: BagProblem, scratch: Arena) -> Steps:
    """For bags of the rows of `x.T`: the table is copied so that its rows are contiguous."""
    row = sorted(problem.row, key=lambda axis: abs(axis.strides[TARGET]))
    picked = [Axis(n, (0, stride)) for n, stride in problem.table_axes] or list(problem.entries)
    table, dense = problem.operands[SOURCE], loops.dense_strides(row + picked)
    staged = _in_scratch(table, loops.count(row + picked), scratch)
    pairs = list(zip(row + picked, dense, strict=True))
    copy = [Axis(axis.extent, (step, axis.strides[SOURCE])) for axis, step in pairs]
    reading = [with_stride(axis, SOURCE, step) for axis, step in pairs]
    bags = [axis for axis in problem.nest if axis.strides[BAG]]
    pooling = replace(
        problem,
        operands=tuple(staged if operand is table else operand for operand in problem.operands),
        nest=loops.merged(reading[: len(row)] + bags, len(problem.operands)),
        entries=problem.entries if problem.table_axes else tuple(reading[len(row) :]),
        table_axes=tuple([TableAxis(n, dense[-1]) for n, _ in problem.table_axes]),
    )
    return [strided_copy(copy, staged, table, problem.dtype), pooling]


def _steps_for(problem: Problem) -> Callable[[Any, Arena], Steps] | None:
    """Its steps have contiguous rows, so that none of them comes back here."""
    if isinstance(problem, BagProblem):
        far = _FAR_BYTES // problem.operands[SOURCE].element.size
        columns = (axis for axis in problem.row if axis.strides[TARGET] == 1)
        is_far = any(n >= _LEAST_ROW and abs(strides[SOURCE]) >= far for n, strides in columns)
        return _rows_first if is_far else None
    if isinstance(problem, AxisProblem):
        (output, *others), finest = problem.having(Role.OUTPUT), problem.finest
        is_far = abs(finest.strides[output]) * problem.operands[output].element.size >= _FAR_BYTES
        return _along_axis if is_far and finest.extent >= _LEAST_ROW and not others else None
    if isinstance(problem, ReduceProblem):
        (output, *others), inner = problem.having(Role.OUTPUT), problem.kept[0]
        step = abs(inner.strides[output]) * problem.operands[output].element.size
        leaves_gaps = abs(inner.strides[output]) > 1 and step * inner.extent >= _UNCACHED_BYTES
        is_far = step >= _FAR_BYTES or leaves_gaps
        is_transposed = any(axis.strides[output] == 1 for axis in problem.kept)
        return _reduction if is_far and is_transposed and not others else None
    if not isinstance(problem, GatherProblem):
        assert isinstance(problem, CopyProblem)
        return _source_first if problem.transposed_axis and _repeats(problem) > 1 else None
    table, indexed = problem.table_axes[0], indexed_axes(problem)
    nest, size = problem.nest, problem.operands[SOURCE].element.size
    if len(problem.table_axes) > 1 or not indexed or any(nest[k].strides[SOURCE] for k in indexed):
        return None
    if indexed[0] == 0:
        has_rows = any(axis.strides[SOURCE] == 1 and axis.extent >= _LEAST_ROW for axis in nest)
        return _output_last if has_rows and abs(table.stride) * size >= _FAR_BYTES else None
    is_far = abs(nest[0].strides[SOURCE]) * size >= _FAR_BYTES
    return _table_first if is_far and table.extent >= _LEAST_ROW else None


def _unsupported(problem: Problem, caps: DeviceCaps) -> str | None:
    return None if _steps_for(problem) else "needs an input that is transposed from the output"


def _rank(problem: Problem, caps: DeviceCaps) -> int:
    if isinstance(problem, BagProblem):
        picks = problem.mean_size * problem.bag_count
        pays = all(picks >= _LEAST_REPEATS * rows for rows, _ in problem.table_axes)
        if not problem.table_axes:  # the copy would write out a broadcast
            pays = all(axis.strides[SOURCE] for axis in problem.entries + problem.row)
    elif isinstance(problem, AxisProblem):
        # A GPU's group holds whole rows of a softmax, so its stores meet in the cache.
        is_large = problem.finest.extent > _LONG_ROW and problem.work_bytes >= 4 * _LEAST_BYTES
        pays = problem.family == "scan" if caps.is_gpu else is_large
    elif isinstance(problem, ReduceProblem):
        (output,) = problem.having(Role.OUTPUT)
        inside = takewhile(lambda axis: axis.strides[output] != 1, problem.kept)
        pays = problem.steps <= _MOST_STEPS and loops.count(inside) > _FEW_STORE_SEQUENCES
    elif not isinstance(problem, GatherProblem):
        assert isinstance(problem, CopyProblem)
        pays = _repeats(problem) >= _LEAST_REPEATS
    else:
        indexed = indexed_axes(problem)
        picks, row = loops.count(problem.nest[k] for k in indexed), problem.nest[: indexed[0]]
        table = problem.table_axes[0]
        is_dense = picks * _MOST_ROWS_FOR_A_PICK >= table.extent
        # A long row may be transposed as it is gathered, unless the indices run along the grain.
        # A CPU's tiles also need the grain to be some elements long.
        grain = max([axis.extent for axis in problem.nest if axis.strides[SOURCE] == 1], default=0)
        has_tiles = loops.count(row) >= _LONG_ROW and (caps.is_gpu or not 0 < grain < _LEAST_ROW)
        pays = not row or (is_dense and (table.stride == 1 or not has_tiles))
    return BEST if pays and problem.work_bytes >= _LEAST_BYTES else UNSUITED


def _plan(problem: Problem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    steps = _steps_for(problem)
    assert steps is not None
    return steps(problem, scratch)


VARIANTS: tuple[Variant[Problem], ...] = (
    Variant(
        name="via_transpose",
        families=("copy", "gather", "reduce", "bag", "rowwise", "scan"),
        unsupported=_unsupported,
        rank=_rank,
        plan=_plan,
    ),
)
