"""The nest of a transposing map, cut into square tiles."""

from collections.abc import Callable
from typing import NamedTuple

from syclprims._core import loops
from syclprims._core.loops import Axis, Nest
from syclprims._core.problems import MapProblem

_RANKS = (3, 4, 8, 16)


class Tiling(NamedTuple):
    """A tiling_t."""

    tiles: Nest
    written: Axis
    read: Axis


def read_axis(problem: MapProblem) -> int | None:
    """The axis, other than the innermost, along which the main input is contiguous."""
    lead = problem.lead
    if problem.family == "gather" or abs(problem.nest[0].strides[lead]) <= 1:
        return None
    return next((k for k, axis in enumerate(problem.nest) if axis.strides[lead] == 1), None)


def shorter_side(problem: MapProblem) -> int:
    return min(problem.nest[0].extent, problem.nest[read_axis(problem) or 0].extent)


def tiling(problem: MapProblem, side: int, tiles_in: Callable[[int], int]) -> Tiling:
    """`tiles_in` says how many tiles cover an extent."""
    written, *outer = problem.nest
    read = outer.pop((read_axis(problem) or 0) - 1)
    steps = [
        Axis(tiles_in(axis.extent), tuple(stride * side for stride in axis.strides))
        for axis in (written, read)
    ]
    return Tiling(loops.padded([*steps, *outer], _RANKS, len(problem.operands)), written, read)
