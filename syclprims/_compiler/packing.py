"""Makes a small input contiguous before a kernel that reads it many times with a stride.

For the distances between points of shape (n, 3), each coordinate is copied into a row of its own.
The kernel then loads whole vectors, where it would have had to gather.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from syclprims._compiler.batch import Buffer, temporary
from syclprims._ir import loops
from syclprims._ir.copies import strided_copy
from syclprims._ir.dtypes import BOOL
from syclprims._ir.loops import Axis
from syclprims._ir.problems import MapProblem, Operand, Problem, ReduceProblem, Role
from syclprims._ir.specs import MAX_ALIGNMENT
from syclprims._ir.views import View

_LEAST_REUSE = 32
_LEAST_RUN = 8
# A shorter kernel would not win back the launches of the copies.
_LEAST_STEPS = 1 << 19


def with_inputs_packed(problem: Problem, buffers: list[Buffer]) -> Iterator[Problem]:
    if isinstance(problem, ReduceProblem):
        names = ["reduced", "kept"] if problem.reduces_innermost else ["kept", "reduced"]
    else:
        names = ["nest"] if type(problem) is MapProblem else []
    axes = [axis for name in names for axis in getattr(problem, name)]
    steps, operands = loops.count(axes), list(problem.operands)
    if not axes or steps < _LEAST_STEPS or axes[0].extent < _LEAST_RUN:
        yield problem
        return

    strided = [
        k
        for k in problem.having(Role.INPUT)
        if abs(axes[0].strides[k]) > 1 and loops.footprint(axes, k) * _LEAST_REUSE <= steps
    ]
    for members, spacing in _evenly_spaced(strided, operands, axes):
        first = members[0]
        source, size = operands[first], operands[first].element.size
        row = loops.ceil_div(loops.footprint(axes, first), MAX_ALIGNMENT) * MAX_ALIGNMENT
        memory = temporary(buffers, View(0, BOOL, (len(members) * row * size,), (1,)))
        packed = Operand(source.name, Role.INPUT, memory.buffer, source.element)
        moving = [number for number, axis in enumerate(axes) if axis.strides[first]]
        dense = loops.dense_strides([axes[number] for number in moving])
        copied = []
        for number, stride in zip(moving, dense, strict=True):
            copied.append(Axis(axes[number].extent, (stride, axes[number].strides[first])))
            for k in members:
                axes[number] = loops.with_stride(axes[number], k, stride)
        copied.append(Axis(len(members), (row, spacing // size)))
        yield strided_copy(copied, packed, source, problem.dtype)
        for place, k in enumerate(members):
            operands[k] = packed._replace(name=operands[k].name).advanced(place * row)

    inner = len(getattr(problem, names[0]))
    nests: Any = dict(zip(names, (tuple(axes[:inner]), tuple(axes[inner:])), strict=False))
    yield replace(problem, operands=tuple(operands), **nests)


def _evenly_spaced(
    inputs: list[int], operands: list[Operand], axes: list[Axis]
) -> list[tuple[list[int], int]]:
    """The sets of inputs that one copy can take, each with the bytes from one to the next."""
    alike = defaultdict(list)
    for k in sorted(inputs, key=lambda k: operands[k].shift):
        alike[operands[k].slot, operands[k].element, *[axis.strides[k] for axis in axes]].append(k)
    sets: list[tuple[list[int], int]] = []
    for members in alike.values():
        gaps = {operands[b].shift - operands[a].shift for a, b in itertools.pairwise(members)}
        sets += [(members, gaps.pop())] if len(gaps) == 1 else [([k], 0) for k in members]
    return sets
