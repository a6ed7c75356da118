"""Splits a reduction with few outputs into parts, and a second reduction of their results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from syclprims._core import loops
from syclprims._core.dtypes import Element
from syclprims._core.loops import Axis, Nest
from syclprims._core.plan import Launch
from syclprims._core.problems import Operand, ReduceProblem, Role
from syclprims._core.specs import DeviceCaps
from syclprims._variants.launching import RANKS, Field
from syclprims._variants.variant import Pass

# Scratch may take the larger of these two.
_SCRATCH_BYTES = 512 << 10
_INPUT_BYTES_PER_SCRATCH_BYTE = 32

_KEEP_PARTIAL = "INLINE outputs_t finish(context_t c, acc_t acc) { return (outputs_t){acc}; }"
_READ_PARTIAL = "INLINE acc_t map(context_t c, inputs_t in, position_t at) { return in.partial; }"


@dataclass(frozen=True)
class Parts:
    """A reduction whose `steps` are cut into `count` parts. `first` is the problem to launch."""

    first: ReduceProblem
    count: int
    steps: int
    part_steps: int
    part_stride: tuple[int, ...]
    second: ReduceProblem | None = None

    def _padded(self, nest: Nest) -> Nest:
        return loops.padded(nest, RANKS, len(self.first.operands))

    @property
    def fields(self) -> list[Field]:
        """A reduction_t."""
        kept, reduced = self._padded(self.first.kept), self._padded(self.first.reduced)
        return [kept, reduced, self.part_stride, self.steps, self.part_steps]

    @property
    def defines(self) -> dict[str, object]:
        """The ranks that lib/reduce.cl takes."""
        kept, reduced = self._padded(self.first.kept), self._padded(self.first.reduced)
        return {"KEPT": len(kept), "REDUCED": len(reduced)}

    def as_pass(self, launch: Launch) -> Pass:
        partials = self.count * loops.count(self.first.kept) if self.second else 0
        return Pass(launch, self.second, partials * self.first.reducer.size)


def has_steps(problem: ReduceProblem, caps: DeviceCaps) -> str | None:
    """The objection of every tuned reduction."""
    return None if loops.count(problem.reduced) else "there is nothing to reduce"


def cut(
    problem: ReduceProblem, slot: int, *, steps: int, wanted: int, multiple: int, by_output: bool
) -> Parts:
    """Cuts `steps` into at most `wanted` parts, each a `multiple` of steps, with scratch in `slot`.

    If `by_output`, one output's partial results are adjacent; if not, one part's are.
    """
    outputs = loops.count(problem.kept)
    input_bytes = sum(
        loops.footprint(problem.axes, k) * problem.operands[k].element.size
        for k in problem.having(Role.INPUT)
    )
    budget = max(_SCRATCH_BYTES, input_bytes // _INPUT_BYTES_PER_SCRATCH_BYTE)
    wanted = max(1, min(wanted, budget // (outputs * problem.reducer.size)))
    part_steps = loops.ceil_div(steps, wanted * multiple) * multiple
    if not problem.may_split or part_steps >= steps:
        return Parts(problem, 1, steps, steps, (0,) * len(problem.operands))

    count = loops.ceil_div(steps, part_steps)
    output_stride, part_stride = (count, 1) if by_output else (1, outputs)
    element = Element("acc_t", problem.reducer.size)
    writers = problem.having(Role.OUTPUT)
    readers = [k for k in range(len(problem.operands)) if k not in writers]

    def kept(operands: Sequence[int]) -> list[tuple[int, int, list[int]]]:
        """Each kept axis's extent, its stride in the scratch, and its strides in `operands`."""
        return [
            (
                axis.extent,
                loops.count(problem.kept[:n]) * output_stride,
                [axis.strides[k] for k in operands],
            )
            for n, axis in enumerate(problem.kept)
        ]

    first = replace(
        problem,
        operands=(
            *(problem.operands[k] for k in readers),
            Operand("partial", Role.OUTPUT, slot, element),
        ),
        kept=tuple(Axis(n, (*strides, scratch)) for n, scratch, strides in kept(readers)),
        reduced=tuple(
            Axis(n, (*(strides[k] for k in readers), 0)) for n, strides in problem.reduced
        ),
        finish=_KEEP_PARTIAL,
    )
    second = replace(
        problem,
        operands=(
            Operand("partial", Role.INPUT, slot, element),
            *(problem.operands[k] for k in writers),
        ),
        kept=loops.merged(
            (Axis(n, (scratch, *strides)) for n, scratch, strides in kept(writers)),
            len(writers) + 1,
        ),
        reduced=(Axis(count, (part_stride, *[0] * len(writers))),),
        hooks=_READ_PARTIAL,
        settings="#define FOLDS_PARTS\n",
        may_split=False,
    )
    return Parts(first, count, steps, part_steps, (*[0] * len(readers), part_stride), second)
