"""Makes a small input contiguous before a kernel that reads it many times with a stride.

For the distances between points of shape (n, 3), each coordinate is copied into a row of its own.
The kernel then loads whole vectors, where it would have had to gather.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from syclprims._fusion.graph.lowering import Kernel
from syclprims._fusion.graph.statements import Buffer, temporary
from syclprims._fusion.graph.views import View
from syclprims._ir import loops
from syclprims._ir.copies import strided_copy
from syclprims._ir.dtypes import BOOL
from syclprims._ir.loops import Axis
from syclprims._ir.problems import MapProblem, Operand, ReduceProblem, Role

_LEAST_REUSE = 32
_LEAST_RUN = 32
# A shorter kernel would not win back the launches of the copies.
_LEAST_STEPS = 1 << 19


def with_inputs_packed(kernel: Kernel, buffers: list[Buffer]) -> Iterator[Kernel]:
    problem = kernel.problem
    if isinstance(problem, ReduceProblem):
        names = ["reduced", "kept"] if problem.reduces_innermost else ["kept", "reduced"]
    else:
        names = ["nest"] if type(problem) is MapProblem else []
    axes = [axis for name in names for axis in getattr(problem, name)]
    steps, operands = loops.count(axes), list(problem.operands)
    if not axes or steps < _LEAST_STEPS or axes[0].extent < _LEAST_RUN:
        yield kernel
        return

    for k in problem.having(Role.INPUT):
        size = loops.footprint(axes, k)
        if abs(axes[0].strides[k]) <= 1 or size * _LEAST_REUSE > steps:
            continue
        moving = [number for number, axis in enumerate(axes) if axis.strides[k]]
        dense = loops.dense_strides([axes[number] for number in moving])
        memory = temporary(buffers, View(0, BOOL, (size * operands[k].element.size,), (1,)))
        packed = Operand(operands[k].name, Role.INPUT, memory.buffer, operands[k].element)
        copied = []
        for number, stride in zip(moving, dense, strict=True):
            copied.append(Axis(axes[number].extent, (stride, axes[number].strides[k])))
            axes[number] = loops.with_stride(axes[number], k, stride)
        yield Kernel(strided_copy(copied, packed, operands[k], problem.dtype), ())
        operands[k] = packed

    inner = len(getattr(problem, names[0]))
    nests: Any = dict(zip(names, (tuple(axes[:inner]), tuple(axes[inner:])), strict=False))
    yield kernel._replace(problem=replace(problem, operands=tuple(operands), **nests))
