"""A move's output, cut into contiguous blocks that all read their source in the same pattern."""

from typing import NamedTuple

from syclprims._ir import loops
from syclprims._ir.loops import Axis, Nest, ceil_div
from syclprims._ir.problems import MapProblem
from syclprims._ir.symbols import gcd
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


def indexed_axes(problem: MapProblem) -> list[int]:
    """Those along which the indices move."""
    return [k for k, axis in enumerate(problem.nest) if any(axis.strides[SOURCE + 1 :])]


def indexed_rank(problem: MapProblem) -> int:
    """How many of the inner axes it takes to include all the indexed ones."""
    return max(indexed_axes(problem), default=-1) + 1


def unsupported(problem: MapProblem, rank: int) -> str | None:
    """For blocks of at least `rank` whole axes."""
    if "fill_value" in problem.functors.scalars:
        return 'has no mode "fill"'
    if loops.contiguous_rank(problem.nest, TARGET) < max(rank, 1):
        return "needs a contiguous output"
    return None


def source_step(problem: MapProblem, axis: Axis) -> int:
    """How far apart in the source the steps of `axis` are, at the least."""
    looked_up = abs(problem.table_axes[-1].stride) if any(axis.strides[SOURCE + 1 :]) else 0
    return abs(axis.strides[SOURCE]) + looked_up


def span(problem: MapProblem, nest: Nest) -> int:
    """The elements from the first that `nest` can read to the last."""
    looked_up = sum([(extent - 1) * abs(stride) for extent, stride in problem.table_axes])
    return loops.reach(nest, SOURCE) + looked_up + 1


def cut(problem: MapProblem, rank: int, most: int, multiple: int) -> Blocks:
    """A block is some whole inner axes, and a piece of the next one.

    It has `rank` axes, and no further indexed one. Past those it has at most `most` elements, and a
    `multiple` if it can.
    """
    nest = problem.nest
    outside = [k for k in indexed_axes(problem) if k >= rank]
    contiguous = min(loops.contiguous_rank(nest, TARGET), *outside, len(nest))
    while rank < contiguous and loops.count(nest[: rank + 1]) <= most:
        rank += 1
    whole, (axis, *rest) = nest[:rank], nest[rank:] or (loops.unit_axis(len(problem.operands)),)
    size = loops.count(whole)
    steps = max(1, most // size) if rank < contiguous else 1
    even_steps = multiple // gcd(multiple, size)
    steps = min(steps // even_steps * even_steps or steps, axis.extent)
    pieces = Axis(ceil_div(axis.extent, steps), tuple(stride * steps for stride in axis.strides))
    outer = sorted([pieces, *rest], key=lambda axis: (axis.extent == 1, source_step(problem, axis)))
    place = next(k for k, axis in enumerate(outer) if axis is pieces)
    return Blocks(
        inner=(*whole, Axis(steps, axis.strides)),
        outer=tuple(outer),
        cut=loops.count(outer[:place]),
        pieces=pieces.extent,
        last_size=size * (axis.extent - (pieces.extent - 1) * steps),
    )
