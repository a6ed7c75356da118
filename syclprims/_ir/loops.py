"""Loop nests over strided operands, and their canonical form."""

import functools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from syclprims._ir.symbols import atomic


class Axis(NamedTuple):
    """One loop: its extent, and each operand's stride in elements."""

    extent: int
    strides: tuple[int, ...]


Nest: TypeAlias = tuple[Axis, ...]
"""Loops, innermost first."""


def axes_of(shape: Sequence[int], *strides: Sequence[int]) -> list[Axis]:
    """The loops over `shape` for operands with these strides, innermost first."""
    return list(map(Axis, shape, zip(*strides, strict=True)))[::-1]


def apart(axes: Sequence[Axis], chosen: Collection[int]) -> tuple[list[Axis], list[Axis]]:
    """The loops of `axes_of` but for those over the `chosen` axes of its shape; and then those."""
    numbered = list(zip(range(len(axes))[::-1], axes, strict=True))
    return [x for k, x in numbered if k not in chosen], [x for k, x in numbered if k in chosen]


@functools.cache
def unit_axis(operands: int) -> Axis:
    return Axis(1, (0,) * operands)


def count(nest: Iterable[Axis]) -> int:
    steps = 1
    for axis in nest:
        steps *= axis.extent
    return steps


def merged(axes: Iterable[Axis], operands: int) -> Nest:
    """The same walk in as few loops as there can be, but at least one."""
    nest: list[Axis] = []
    for axis in axes:
        if axis.extent == 0:
            return (Axis(0, (0,) * operands),)
        if axis.extent == 1:
            continue
        if nest and axis.strides == tuple([step * nest[-1].extent for step in nest[-1].strides]):
            nest[-1] = Axis(nest[-1].extent * axis.extent, nest[-1].strides)
        else:
            nest.append(axis)
    return tuple(nest) or (unit_axis(operands),)


def canonical(
    axes: Iterable[Axis], starts: list[int], order: Callable[[Axis], Any], forward: int | None
) -> Nest:
    """Sorts and merges `axes`, walking backwards any on which operand `forward` descends.

    `starts` holds each operand's first position, and is moved to suit.
    """
    ascending = []
    for axis in axes:
        if forward is not None and axis.extent > 1 and axis.strides[forward] < 0:
            for operand, stride in enumerate(axis.strides):
                starts[operand] += stride * (axis.extent - 1)
            axis = Axis(axis.extent, tuple(-stride for stride in axis.strides))
        ascending.append(axis)
    return merged(sorted(ascending, key=order), len(starts))


def padded(nest: Sequence[Axis], ranks: Iterable[int], operands: int) -> Nest:
    """`nest` with unit loops around it up to one of `ranks`, so that ranks share a program."""
    for rank in ranks:
        if rank >= len(nest):
            return (*nest, *[unit_axis(operands)] * (rank - len(nest)))
    return tuple(nest)


def with_stride(axis: Axis, operand: int, stride: int) -> Axis:
    return Axis(axis.extent, (*axis.strides[:operand], stride, *axis.strides[operand + 1 :]))


def with_operand(nest: Sequence[Axis], strides: Sequence[int] = ()) -> Nest:
    """`nest` with one more operand. It has these strides, or by default doesn't move."""
    pairs = zip(nest, strides or [0] * len(nest), strict=True)
    return tuple([Axis(axis.extent, (*axis.strides, stride)) for axis, stride in pairs])


def dense_strides(nest: Sequence[Axis]) -> list[int]:
    """Those of an array that `nest` walks in order."""
    return [count(nest[:k]) for k in range(len(nest))]


def contiguous_rank(nest: Sequence[Axis], operand: int) -> int:
    """How many of the inner axes walk an operand's memory without a gap."""
    run = 1
    for rank, (extent, strides) in enumerate(nest):
        if strides[operand] != run:
            return rank
        run *= extent
    return len(nest)


def reach(nest: Iterable[Axis], operand: int) -> int:
    """How far from its start an operand can get, in elements."""
    return sum([abs(strides[operand]) * (extent - 1) for extent, strides in nest if extent])


def span(start: int, shape: Iterable[int], steps: Iterable[int]) -> tuple[int, int]:
    """The least and the greatest value that loops over `shape` reach with these steps."""
    reaches = [(extent - 1) * step for extent, step in zip(shape, steps, strict=True)]
    below = sum([reach for reach in reaches if reach < 0])
    return start + below, start + sum(reaches) - below


def footprint(nest: Iterable[Axis], operand: int) -> int:
    """How many of an operand's elements the nest visits, leaving out repeats."""
    return count(axis for axis in nest if axis.strides[operand])


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def floor_power_of_two(number: int) -> int:
    return 1 << (max(number, 1).bit_length() - 1)


def ceil_power_of_two(number: int) -> int:
    return 1 << (max(number, 1) - 1).bit_length()


_bit_length = atomic(int.bit_length)


@functools.lru_cache(maxsize=1024)
def division_by(divisor: int, bits: int) -> tuple[int, int]:
    """`magic` and `shift` with `n // divisor == (mul_hi(n, magic) + n) >> shift`.

    It holds for every `n` below `2 ** (bits - 1)` (Granlund and Montgomery, 1994).
    """
    divisor = max(divisor, 1)
    shift = _bit_length(divisor - 1)
    return (((1 << shift) - divisor) << bits) // divisor + 1, shift
