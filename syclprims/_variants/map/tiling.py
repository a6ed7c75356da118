"""The nest of a transposing map, cut into square tiles."""

from collections.abc import Callable
from typing import NamedTuple

from syclprims._ir import loops
from syclprims._ir.loops import Axis, Nest
from syclprims._ir.problems import MapProblem

_RANKS = (3, 4, 8, 16)


class Tiling(NamedTuple):
    """The parameters that map/tiles.cl describes."""

    tiles: Nest
    written: Axis
    read: Axis
    tile_count: int


def shorter_side(problem: MapProblem) -> int:
    return min(problem.nest[0].extent, problem.nest[problem.transposed_axis or 0].extent)


def tiling(problem: MapProblem, side: int, tiles_in: Callable[[int], int]) -> Tiling:
    """`tiles_in` says how many tiles cover an extent."""
    written, *outer = problem.nest
    read = outer.pop((problem.transposed_axis or 0) - 1)
    steps = [
        Axis(tiles_in(axis.extent), tuple(stride * side for stride in axis.strides))
        for axis in (written, read)
    ]
    tiles = loops.padded([*steps, *outer], _RANKS, len(problem.operands))
    return Tiling(tiles, written, read, loops.count(tiles))
