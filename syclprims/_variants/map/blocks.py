"""A move's output, cut into contiguous blocks that all read their source in the same pattern."""

import math
from typing import NamedTuple

from syclprims._ir import loops
from syclprims._ir.loops import Axis, Nest, ceil_div
from syclprims._ir.problems import MapProblem, Role
from syclprims._variants.map.widening import SOURCE, TARGET
from syclprims._variants.params import Divisor, Value


class Blocks(NamedTuple):
    """map/blocks.cl describes these."""

    inner: Nest
    outer: Nest
    cut: int
    pieces: int
    last_size: int

    def fields(self, ranks: tuple[int, ...]) -> dict[str, Value]:
        operands = len(self.inner[0].strides)
        return {
            "inner": loops.padded(self.inner, ranks, operands),
            "size": loops.count(self.inner),
            "outer": loops.padded(self.outer, ranks, operands),
            "blocks": loops.count(self.outer),
            "cut": Divisor(self.cut),
            "pieces": Divisor(self.pieces),
            "last_size": self.last_size,
        }


def indexed_rank(problem: MapProblem) -> int:
    """How many of the inner axes it takes to include all along which the indices move."""
    indices = problem.having(Role.INPUT) if problem.table_axes else []
    moving = (n for n, axis in enumerate(problem.nest, 1) if any(axis.strides[k] for k in indices))
    return max(moving, default=0)


def unsupported(problem: MapProblem) -> str | None:
    if "fill_value" in problem.functors.scalars:
        return 'has no mode "fill"'
    if loops.contiguous_rank(problem.nest, TARGET) < max(indexed_rank(problem), 1):
        return "needs a contiguous output"
    return None


def span(problem: MapProblem, nest: Nest) -> int:
    """The elements from the first that `nest` can read to the last."""
    looked_up = sum([(extent - 1) * abs(stride) for extent, stride in problem.table_axes])
    return loops.reach(nest, SOURCE) + looked_up + 1


def cut(problem: MapProblem, most: int, multiple: int) -> Blocks:
    """A block is some whole inner axes, and a piece of the next one.

    It has all the indices. Past that it has at most `most` elements, and a `multiple` if it can.
    """
    nest, rank = problem.nest, indexed_rank(problem)
    contiguous = loops.contiguous_rank(nest, TARGET)
    while rank < contiguous and loops.count(nest[: rank + 1]) <= most:
        rank += 1
    whole, (axis, *rest) = nest[:rank], nest[rank:] or (loops.unit_axis(len(problem.operands)),)
    size = loops.count(whole)
    steps = max(1, most // size) if rank < contiguous else 1
    even_steps = multiple // math.gcd(multiple, size)
    steps = min(steps // even_steps * even_steps or steps, axis.extent)
    pieces = Axis(ceil_div(axis.extent, steps), tuple(stride * steps for stride in axis.strides))
    outer = sorted([pieces, *rest], key=lambda axis: (axis.extent == 1, abs(axis.strides[SOURCE])))
    place = next(k for k, axis in enumerate(outer) if axis is pieces)
    return Blocks(
        inner=(*whole, Axis(steps, axis.strides)),
        outer=tuple(outer),
        cut=loops.count(outer[:place]),
        pieces=pieces.extent,
        last_size=size * (axis.extent - (pieces.extent - 1) * steps),
    )
