"""Turns a kernel's instructions into a problem, for which the selector picks a tuned kernel."""

import itertools
import math
import struct
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from syclprims._compiler import functors
from syclprims._compiler.bodies import INSIDE, LOAD, NUMBER, STORE, Instruction
from syclprims._compiler.functors import Named
from syclprims._compiler.statements import Buffer, Kind
from syclprims._compiler.views import COUNTER, View, bounds, dot
from syclprims._ir import dtypes
from syclprims._ir.axis_problems import RowwiseProblem
from syclprims._ir.copies import copy_problem
from syclprims._ir.dtypes import INT64
from syclprims._ir.loops import Axis, axes_of
from syclprims._ir.problems import MapProblem, Operand, Problem, ReduceProblem, Role, TableAxis
from syclprims._ir.reducers import step_bits
from syclprims._ir.specs import ArraySpec, DeviceCaps, Shape

_SHORT_LIMIT = 2**31


class Kernel(NamedTuple):
    """A problem whose slots are buffers. `numbers` has the slot of each of its scalars."""

    problem: Problem
    numbers: tuple[int, ...]


class _Arguments:
    """Takes the views, ranges and slots out of instructions, which leaves their signature.

    Args:
        reduced: The axes of a reduction. A store that moves along them is made by its prologue.
        names: For the instructions whose operands a kernel knows by name.
    """

    def __init__(
        self,
        instructions: Sequence[Instruction],
        loops: Shape,
        buffers: Sequence[Buffer],
        reduced: Sequence[int] = (),
        names: dict[int, str] | None = None,
    ) -> None:
        self._loops, self._buffers, self._reduced = loops, buffers, reduced
        self.operands: list[tuple[Operand, Shape]] = []
        self.numbers: list[int] = []
        self.table_axes: list[TableAxis] = []
        self.constants = b""
        self.interior = _interior(instructions, loops)
        self._names: dict[Hashable, str] = {}
        self.signature = tuple(
            each
            if each.subject is None
            else each._replace(subject=self._take(each, (names or {}).get(k, f"operand{k}")))
            for k, each in enumerate(instructions)
        )

    def _take(self, instruction: Instruction, name: str) -> Named:
        op, _, _, subject = instruction
        rank = len(self._loops)
        if op is NUMBER:
            self.numbers.append(subject)
            return Named(name.replace("operand", "number"))
        constant = name.replace("operand", "constant")
        if op is INSIDE:
            axis, start, length = subject
            strides = tuple([int(k == axis) for k in range(rank)])
            self.constants += _range_slot(start, length)
            holds = start <= self.interior[axis].start < start + length
            counter = self._shared(Operand(name, Role.COUNTER), strides, axis)
            return Named(counter, constant, holds_inside=holds)

        view, corner = subject
        start, strides = view.offset - (dot(corner, view.strides) if corner else 0), view.strides
        if view.buffer == COUNTER:
            self.operands.append((Operand(name, Role.COUNTER), strides))
            self.constants += dtypes.scalar_slot(start, INT64)
            return Named(name, constant, is_short=max(map(abs, bounds(view))) < _SHORT_LIMIT)

        element, alignment = dtypes.stored(view.dtype), self._buffers[view.buffer].alignment
        if corner:
            self.constants += dtypes.scalar_slot(start, INT64)
            table = Operand(name, Role.TABLE, view.buffer, element, alignment)
            return Named(self._shared(table, strides, (view.buffer, strides)), constant)

        is_per_step = op is STORE and any(strides[axis] for axis in self._reduced)
        role = Role.OUTPUT if op is STORE else Role.INPUT
        if is_per_step or op.kind is Kind.GATHER:
            role = Role.TABLE
        operand = Operand(name, role, view.buffer, element, alignment).advanced(start)
        self.operands.append((operand, strides[:rank]))
        if op.kind is not Kind.GATHER:
            return Named(name, is_per_step=is_per_step)
        first_axis = len(self.table_axes)
        self.table_axes += map(TableAxis, view.shape[rank:], strides[rank:])
        return Named(name, is_short=max(view.shape[rank:]) < _SHORT_LIMIT, first_axis=first_axis)

    def _shared(self, operand: Operand, strides: Shape, key: Hashable) -> str:
        """The name of the one operand for `key`. Guarded loads differ only in constants."""
        if key not in self._names:
            self._names[key] = operand.name
            self.operands.append((operand, strides))
        return self._names[key]

    def nest(self, order: Sequence[Role | str]) -> tuple[list[Axis], list[Operand]]:
        """The loops, outermost first, and the operands: those with these roles or names first."""

        def rank(operand: Operand) -> int:
            return next((k for k, key in enumerate(order) if key in operand[:2]), len(order))

        operands, strides = zip(*sorted(self.operands, key=lambda x: rank(x[0])), strict=True)
        return axes_of(self._loops, *strides)[::-1], list(operands)

    @property
    def fields(self) -> dict[str, Any]:
        dtype = next(each.dtype for each in self.signature if each.op is STORE)
        return {"dtype": dtype, "table_axes": tuple(self.table_axes), "constants": self.constants}


def _interior(instructions: Sequence[Instruction], loops: Shape) -> dict[int, range]:
    """For each guarded axis, the longest range of steps over which no guard changes."""
    ends: dict[int, set[int]] = {}
    for axis, start, length in [each.subject for each in instructions if each.op is INSIDE]:
        ends.setdefault(axis, {0, loops[axis]}).update([start, start + length])
    return {
        axis: max(itertools.starmap(range, itertools.pairwise(sorted(points))), key=len)
        for axis, points in ends.items()
    }


def _range_slot(start: int, length: int) -> bytes:
    return struct.pack("II8x", start, length)


def map_kernel(
    instructions: list[Instruction], loops: Shape, buffers: Sequence[Buffer], caps: DeviceCaps
) -> Kernel:
    first, *others = instructions
    if first.is_plain_load and first.subject.view.buffer != COUNTER and len(others) == 1:
        return Kernel(_copy(first.subject.view, others[0].subject.view, buffers), ())
    arguments = _Arguments(instructions, loops, buffers)
    axes, operands = arguments.nest([Role.OUTPUT])
    code = functors.of_map(arguments.signature, caps.is_gpu)
    for steps in arguments.interior.values() if code.has_interior else ():
        arguments.constants += _range_slot(steps.start, len(steps))
    problem = MapProblem.over(axes[::-1], operands, functors=code, **arguments.fields)
    return Kernel(problem, tuple(arguments.numbers))


def _copy(source: View, target: View, buffers: Sequence[Buffer]) -> Problem:
    """A plain copy has kernels of its own, for transposes and tiles."""
    shifts = [view.offset * view.dtype.itemsize for view in (target, source)]
    to, of = (
        ArraySpec(
            view.dtype, view.shape, view.strides, math.gcd(buffers[view.buffer].alignment, by)
        )
        for view, by in zip((target, source), shifts, strict=True)
    )
    problem = copy_problem(of, source.buffer, to, target.buffer)
    pairs = zip(problem.operands, shifts, strict=True)
    return replace(problem, operands=tuple([x._replace(shift=x.shift + by) for x, by in pairs]))


def reduction_kernel(
    instructions: list[Instruction],
    loops: Shape,
    reduced: Sequence[int],
    buffers: Sequence[Buffer],
    caps: DeviceCaps,
) -> Kernel:
    arguments = _Arguments(instructions, loops, buffers, reduced)
    axes, operands = arguments.nest([Role.INPUT, Role.TABLE, Role.COUNTER])
    bits = step_bits(math.prod([loops[axis] for axis in reduced]))
    code = functors.of_reduction(arguments.signature, bits, caps)
    problem = ReduceProblem.over(
        *_kept_and_reduced(axes, reduced), operands, functors=code, **arguments.fields
    )
    return Kernel(problem, tuple(arguments.numbers))


def rows_kernel(
    instructions: list[Instruction],
    loops: Shape,
    reduced: Sequence[int],
    buffers: Sequence[Buffer],
    caps: DeviceCaps,
) -> Kernel:
    """The instructions must have a plain load, and no other kind."""
    loads = [k for k, each in enumerate(instructions) if each.op is LOAD]
    source = max(loads, key=lambda k: instructions[k].subject.view.footprint)
    names = {source: "source", len(instructions) - 1: "target"}
    arguments = _Arguments(instructions, loops, buffers, names=names)
    axes, operands = arguments.nest(["source", "target"])
    rows, along = _kept_and_reduced(axes, reduced)
    code, passes = functors.of_rows(arguments.signature, caps.is_gpu)
    length = dtypes.scalar_slot(math.prod([axis.extent for axis in along]), passes.real)
    problem = RowwiseProblem.over(
        rows,
        sorted(along, key=lambda axis: abs(axis.strides[0])),
        operands,
        functors=code,
        passes=passes,
        **arguments.fields | {"constants": length},
    )
    return Kernel(problem, tuple(arguments.numbers))


def _kept_and_reduced(axes: list[Axis], reduced: Sequence[int]) -> tuple[list[Axis], list[Axis]]:
    """Each innermost first."""
    kept = [axis for k, axis in enumerate(axes) if k not in reduced]
    return kept[::-1], [axes[k] for k in reduced][::-1]
