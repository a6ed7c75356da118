"""Moves carry bits, so they may carry several elements as one wider word."""

import math
from dataclasses import replace

from syclprims._core import dtypes, loops
from syclprims._core.loops import Axis
from syclprims._core.problems import Lookup, MapProblem
from syclprims._variants.access import PACK_BYTES

MOVES = ("copy", "gather")
TARGET, SOURCE = 0, 1


def has_rows(problem: MapProblem, source_stride: int = 1) -> bool:
    """Whether axis 0 is contiguous in the target, has this stride in the source, and no index."""
    target, source, *indices = problem.nest[0].strides
    return (target, source) == (1, source_stride) and not any(indices)


def word_factor(problem: MapProblem) -> int:
    """How many elements of a move's innermost axis always make one aligned word."""
    if problem.family not in MOVES or not has_rows(problem):
        return 1
    target, source = problem.operands[:2]
    size = target.element.size
    return math.gcd(
        min(PACK_BYTES, target.alignment, source.alignment) // size,
        problem.nest[0].extent,
        *(stride for axis in problem.nest[1:] for stride in axis.strides[:2]),
        *(lookup.stride for lookup in problem.lookups),
    )


def in_words(problem: MapProblem, factor: int) -> MapProblem:
    """The same move, `factor` elements at a time."""
    if factor == 1:
        return problem
    bits = dtypes.word(problem.operands[TARGET].element.size * factor)
    inner, *outer = problem.nest
    axes = [Axis(inner.extent // factor, inner.strides)]
    for extent, (target, source, *indices) in outer:
        axes.append(Axis(extent, (target // factor, source // factor, *indices)))
    return replace(
        problem,
        nest=loops.merged(axes, len(problem.operands)),
        operands=(*(replace(k, element=bits) for k in problem.operands[:2]), *problem.operands[2:]),
        lookups=tuple(Lookup(extent, stride // factor) for extent, stride in problem.lookups),
    )
