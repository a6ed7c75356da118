"""The nest of a transposing map, cut into square tiles."""

from collections.abc import Callable
from typing import NamedTuple

from syclprims._ir import loops
from syclprims._ir.loops import Axis, Nest
from syclprims._ir.problems import MapProblem
from syclprims._variants.map.widening import SOURCE

_RANKS = (3, 4, 8, 16)


class Tiling(NamedTuple):
    """The parameters that map/tiles.cl describes."""

    tiles: Nest
    written: Axis
    read: Axis
    tile_count: int


def read_axis(problem: MapProblem) -> int:
    """The axis along which the main input is contiguous, or 0. No index moves within a tile."""
    if problem.family != "gather":
        return problem.transposed_axis or 0
    free = [k for k, axis in enumerate(problem.nest) if not any(axis.strides[SOURCE + 1 :])]
    return next((k for k in free if free[0] == 0 and problem.nest[k].strides[SOURCE] == 1), 0)


def shorter_side(problem: MapProblem) -> int:
    return min(problem.nest[0].extent, problem.nest[read_axis(problem)].extent)


def tiling(problem: MapProblem, side: int, tiles_in: Callable[[int], int]) -> Tiling:
    """`tiles_in` says how many tiles cover an extent."""
    written, *outer = problem.nest
    read = outer.pop(read_axis(problem) - 1)
    steps = [
        Axis(tiles_in(axis.extent), tuple(stride * side for stride in axis.strides))
        for axis in (written, read)
    ]
    tiles = loops.padded([*steps, *outer], _RANKS, len(problem.operands))
    return Tiling(tiles, written, read, loops.count(tiles))
