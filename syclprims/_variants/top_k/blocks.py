"""top_k of long rows, at the speed of a reduction.

A row is cut into blocks. Its k best elements lie in the k blocks whose own best are greatest: any
other block's are beaten by k elements. So a reduction finds each block's greatest key, one small
top_k picks k blocks, and another ranks their elements. The time doesn't depend on the data.
"""

import functools
import math
from dataclasses import replace

from syclprims._ir import dtypes, loops
from syclprims._ir.axis_problems import SOURCE, TopKProblem
from syclprims._ir.dtypes import INT64
from syclprims._ir.expressions import Constant, Outputs
from syclprims._ir.functors import FINISH_PARAMETERS, Functor, Functors
from syclprims._ir.loops import Axis
from syclprims._ir.problems import Operand, ReduceProblem, Role
from syclprims._ir.ranking import key_dtype, ranking_functors
from syclprims._ir.reducers import ANY_STEP_BITS, reduction_for, shielded
from syclprims._ir.specs import DeviceCaps
from syclprims._variants.top_k.filters import MOST_K
from syclprims._variants.variant import BEST, UNSUITED, Arena, Knobs, Steps, Variant

_LEAST_BLOCK, _LEAST_BLOCK_BYTES, _LONG_ROW = 4, 128, 2048
# For fewer elements, two more launches cost more than they save.
_LEAST_ELEMENTS = 1 << 15


def _block_log2(problem: TopKProblem) -> int:
    """The two small problems are then of about one size. Scattered candidates cost more."""
    cost = 1 if problem.inner_rows == 1 else 4
    return max(
        round(math.log2(problem.length / problem.k / cost) / 2), _LEAST_BLOCK.bit_length() - 1
    )


def _unsupported(problem: TopKProblem, caps: DeviceCaps) -> str | None:
    if problem.block_log2 is not None:
        return "its blocks have been picked already"
    is_long = problem.length >= _LEAST_BLOCK * max(problem.k, 1)
    return None if is_long else f"needs rows of at least {_LEAST_BLOCK} times k"


def _rank(problem: TopKProblem, caps: DeviceCaps) -> int:
    """A filter reads a contiguous row once too, and is as quick unless the blocks are long."""
    is_long = problem.length >= max(16 * problem.k, 64)
    if problem.inner_rows == 1 and 0 < problem.k <= MOST_K:
        block_bytes = problem.operands[SOURCE].element.size << _block_log2(problem)
        is_long = problem.length > _LONG_ROW and block_bytes >= _LEAST_BLOCK_BYTES
    return BEST if is_long and problem.row_count * problem.length >= _LEAST_ELEMENTS else UNSUITED


@functools.lru_cache(maxsize=64)
def _greatest_key(ranking: Functors, caps: DeviceCaps) -> Functors:
    key = ranking.map.result
    reduction = reduction_for("max", key.dtype, None, ANY_STEP_BITS, caps)
    greatest = Outputs({"target": reduction.finished(Constant(1, INT64))})
    return Functors(
        ranking.map._replace(result=reduction.lifted(shielded(key, caps))),
        Functor("finish", FINISH_PARAMETERS, greatest),
        reduction.reducer,
    )


def _dense_strides(problem: TopKProblem, length: int) -> list[int]:
    """Of a scratch that is laid out as the source is: one for each axis of rows, and one along."""
    before = loops.dense_strides(problem.rows)
    inner = problem.inner_rows
    return [*(rows if rows < inner else rows * length for rows in before), inner]


def _plan(problem: TopKProblem, caps: DeviceCaps, knobs: Knobs, scratch: Arena) -> Steps:
    log2, keys, (along,) = _block_log2(problem), key_dtype(problem.dtype), problem.along
    blocks, step = problem.length >> log2, along.strides[SOURCE]
    slot = scratch.add(problem.row_count * blocks * keys.itemsize)
    maxima = Operand("target", Role.OUTPUT, slot, dtypes.stored(keys))
    slot = scratch.add(problem.row_count * problem.k * INT64.itemsize)
    picks = Operand("target", Role.OUTPUT, slot, dtypes.stored(INT64))
    of_maxima, of_picks = _dense_strides(problem, blocks), _dense_strides(problem, problem.k)
    extents = [*(axis.extent for axis in problem.rows), blocks]
    of_source = [*(axis.strides[SOURCE] for axis in problem.rows), step << log2]

    reducing = ReduceProblem.over(
        loops.axes_of(extents, of_source, of_maxima),
        [Axis(1 << log2, (step, 0))],
        [problem.operands[SOURCE], maxima],
        dtype=keys,
        functors=_greatest_key(problem.functors, caps),
    )
    across_blocks, *rows = loops.axes_of(extents, of_maxima, of_picks)
    picking = TopKProblem.over(
        rows,
        [across_blocks],
        [maxima._replace(name="source", role=Role.INPUT), picks],
        dtype=keys,
        functors=ranking_functors(keys, largest=True, gives_values=False),
        k=problem.k,
    )
    *rows, along = (
        Axis(extent, (*strides, stride))
        for (extent, strides), stride in zip(problem.axes, of_picks, strict=True)
    )
    ranking = replace(
        problem,
        rows=tuple(rows),
        along=(along,),
        operands=(*problem.operands, picks._replace(name="blocks", role=Role.TABLE)),
        block_log2=log2,
    )
    return [reducing, picking, ranking]


VARIANTS: tuple[Variant[TopKProblem], ...] = (
    Variant(
        name="top_k_blocks", families=("top_k",), unsupported=_unsupported, rank=_rank, plan=_plan
    ),
)
