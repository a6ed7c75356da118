"""Copies and gathers only move bits, so they may take several elements as one wider element."""

from dataclasses import replace

from syclprims._ir import dtypes, loops
from syclprims._ir.loops import Axis
from syclprims._ir.problems import MapProblem, TableAxis
from syclprims._ir.symbols import gcd
from syclprims._variants.access import VECTOR_BYTES

MOVES = ("copy", "gather")
TARGET, SOURCE = 0, 1


def has_rows(problem: MapProblem, source_stride: int = 1) -> bool:
    """Whether axis 0 is contiguous in the target, has this stride in the source, and no index."""
    target, source, *indices = problem.nest[0].strides
    return (target, source) == (1, source_stride) and not any(indices)


def widest_factor(problem: MapProblem) -> int:
    """How many elements of the innermost axis always make one aligned, wider element."""
    if problem.family not in MOVES or not has_rows(problem):
        return 1
    target, source = problem.operands[:2]
    return gcd(
        min(VECTOR_BYTES, target.alignment, source.alignment) // target.element.size,
        problem.nest[0].extent,
        *[stride for axis in problem.nest[1:] for stride in axis.strides[:2]],
        *[axis.stride for axis in problem.table_axes],
    )


def widened(problem: MapProblem, factor: int) -> MapProblem:
    """The same move, `factor` elements at a time."""
    if factor == 1:
        return problem
    bits = dtypes.bits(problem.operands[TARGET].element.size * factor)
    inner, *outer = problem.nest
    axes = [Axis(inner.extent // factor, inner.strides)]
    for extent, (target, source, *indices) in outer:
        axes.append(Axis(extent, (target // factor, source // factor, *indices)))
    return replace(
        problem,
        nest=loops.merged(axes, len(problem.operands)),
        operands=(*(k._replace(element=bits) for k in problem.operands[:2]), *problem.operands[2:]),
        table_axes=tuple(TableAxis(n, stride // factor) for n, stride in problem.table_axes),
    )


def widest(problem: MapProblem) -> MapProblem:
    return widened(problem, widest_factor(problem))
