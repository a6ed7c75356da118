"""Splits a reduction with few outputs or many steps: a stage writes partials for the next."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from syclprims._ir import loops, partials
from syclprims._ir.expressions import Outputs
from syclprims._ir.functors import Functors
from syclprims._ir.loops import Axis
from syclprims._ir.plan import Launch
from syclprims._ir.problems import Operand, ReduceProblem, Role
from syclprims._ir.specs import DeviceCaps
from syclprims._variants.launching import RANKS
from syclprims._variants.params import Strides, Value
from syclprims._variants.variant import Arena, Steps

# The partials may take the larger of these two.
_SCRATCH_BYTES = 512 << 10
_INPUT_BYTES_PER_SCRATCH_BYTE = 32


class Splits(NamedTuple):
    """A reduction whose `steps` are cut into a `number` of splits. Launch `first`."""

    first: ReduceProblem
    number: int
    steps: int
    split_steps: int
    split_stride: tuple[int, ...]
    second: ReduceProblem | None = None

    @property
    def fields(self) -> dict[str, Value]:
        """The parameters that reduce/common.cl describes."""
        operands = len(self.first.operands)
        return {
            "kept": loops.padded(self.first.kept, RANKS, operands),
            "reduced": loops.padded(self.first.reduced, RANKS, operands),
            "split_stride": Strides(self.split_stride),
            "steps": self.steps,
            "split_steps": self.split_steps,
        }

    @property
    def axis(self) -> Axis:
        """The loop from split to split, as it moves the outputs."""
        return Axis(self.number, self.split_stride)

    def starting_with(self, launch: Launch) -> Steps:
        return [launch, self.second] if self.second else [launch]


def needs_steps(problem: ReduceProblem, caps: DeviceCaps) -> str | None:
    """Only the general kernel reduces an empty nest."""
    return None if problem.steps else "there is nothing to reduce"


@functools.lru_cache(maxsize=512)
def writing_partials(functors: Functors, operand: str) -> Functors:
    assert functors.finish is not None
    assert functors.reducer is not None
    result = Outputs({operand: partials.written(functors.reducer)})
    return replace(functors, finish=functors.finish._replace(result=result))


@functools.lru_cache(maxsize=512)
def _reading_partials(functors: Functors) -> Functors:
    assert functors.reducer is not None
    result = partials.read("partial", functors.reducer)
    return replace(functors, map=functors.map._replace(result=result))


def split(
    problem: ReduceProblem,
    scratch: Arena,
    *,
    steps: int,
    wanted: int,
    multiple: int,
    by_output: bool,
    needed: int = 1,
) -> Splits:
    """Cuts `steps` into at most `wanted` splits, each of a `multiple` of steps.

    There are `needed` splits if that is more, whatever scratch they take, and even of partials.
    If `by_output`, one output's partials are adjacent in the scratch. If not, one split's are.
    """
    element = partials.element(problem.reducer)
    outputs, size = problem.outputs, element.size
    if problem.reads_partials:
        wanted = 1
    elif wanted > 1:
        input_bytes = sum(
            loops.footprint(problem.axes, k) * problem.operands[k].element.size
            for k in problem.having(Role.INPUT)
        )
        budget = max(_SCRATCH_BYTES, input_bytes // _INPUT_BYTES_PER_SCRATCH_BYTE)
        wanted = min(wanted, budget // (outputs * size))
    split_steps = loops.ceil_div(steps, max(wanted, needed) * multiple) * multiple
    if split_steps >= steps:
        return Splits(problem, 1, steps, steps, (0,) * len(problem.operands))

    number = loops.ceil_div(steps, split_steps)
    output_stride, split_stride = (number, 1) if by_output else (1, outputs)
    slot = scratch.add(number * outputs * size)
    name = "next_partial" if problem.reads_partials else "partial"
    partial = Operand(name, Role.OUTPUT, slot, element)
    writers = problem.having(Role.OUTPUT, Role.LATE_INPUT)
    readers = [k for k in range(len(problem.operands)) if k not in writers]

    def kept(operands: Sequence[int]) -> list[tuple[int, int, list[int]]]:
        """Each kept axis's extent, its stride in the scratch, and its strides in `operands`."""
        return [
            (extent, loops.count(problem.kept[:n]) * output_stride, [strides[k] for k in operands])
            for n, (extent, strides) in enumerate(problem.kept)
        ]

    first = replace(
        problem,
        operands=(*(problem.operands[k] for k in readers), partial),
        kept=loops.merged(
            (Axis(n, (*strides, step)) for n, step, strides in kept(readers)), len(readers) + 1
        ),
        reduced=tuple(
            Axis(n, (*(strides[k] for k in readers), 0)) for n, strides in problem.reduced
        ),
        functors=writing_partials(problem.functors, name),
    )
    second = replace(
        problem,
        operands=(
            partial._replace(name="partial", role=Role.INPUT),
            *(problem.operands[k] for k in writers),
        ),
        kept=loops.merged(
            (Axis(n, (step, *strides)) for n, step, strides in kept(writers)), len(writers) + 1
        ),
        reduced=(Axis(number, (split_stride, *[0] * len(writers))),),
        functors=_reading_partials(problem.functors),
        byte_reducer=None,
        reads_partials=True,
    )
    return Splits(first, number, steps, split_steps, (*[0] * len(readers), split_stride), second)
