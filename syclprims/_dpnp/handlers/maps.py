"""Records a call that is one map, through a memo of its steps that the shortcuts share."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from syclprims._ir.specs import DType
from syclprims._ir.statements import Op, ScalarArgument, Source
from syclprims._ir.views import View
from syclprims._tracing.memos import Memo, Resize
from syclprims._tracing.placeholders import Pending
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.steps import Made, Step, new_step, statements_of
from syclprims._tracing.tape import StepCall, Tape

Value: TypeAlias = Pending | complex | np.generic
"""An array as its tape knows it, or a scalar as the program gave it."""

memos: dict[Any, Memo] = defaultdict(dict)
"""By a function's name, and how it is called."""
NEW, IN_PLACE, ASSIGNED = "new", "in place", "assigned"
"""The ways that have shortcuts. The key of a new result has each operand's `kind_of`. That of the
others has the target's layout, the source's kind, and whether the two are in one buffer."""


def kind_of(value: Value) -> Any:
    return value.layout if type(value) is Pending else type(value)


def shares_buffer(value: Value, target: Pending) -> bool:
    return type(value) is Pending and value.buffer == target.buffer


def formal_views(values: Sequence[Value], resize: Resize) -> list[Any]:
    """Each array as the view of its address, which comes after the target's."""
    return [resize(x.layout).view(k) if type(x) is Pending else x for k, x in enumerate(values, 1)]


def step_for(
    tape: Tape,
    op: Op,
    target: Made | View,
    operands: Sequence[View | DType],
    aliased: Sequence[int] = (),
) -> Step:
    """`operands` has the formal view of each array, and the dtype of each scalar."""
    made, whole = (target, target.whole) if isinstance(target, Made) else (None, target)
    if not made and whole.may_overlap_itself():
        raise Unfusable("it writes to an array that overlaps itself")
    sources: list[Source] = [
        each.broadcast_to(whole.shape) if isinstance(each, View) else ScalarArgument(k, each)
        for k, each in enumerate(operands, 1)
    ]
    scalars = [None if isinstance(each, View) else each for each in operands]
    statements = statements_of(op, whole, *sources)
    count = 1 + len(operands)
    return new_step(tape.queue.target, statements, count, made, scalars=scalars, aliased=aliased)


def write(tape: Tape, step: Step, target: Pending, values: Sequence[Value]) -> None:
    tape.require_writable(target)
    tape.draft.append(
        StepCall(step, (target.buffer, target.offset, *tape.addresses_of(step, values)))
    )
