"""Steps: what a call records, for any arrays of the same layouts.

A tape has a row for each call, which is its step's number and then the call's own addresses. The
interpreter runs such rows as they are. They are read back as statements only to be compiled.
"""

import functools
import struct
from array import array
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, NamedTuple

from syclprims._compiler.bodies import SURE_TO_FIT, fits_alone
from syclprims._ir import bytecode, dtypes
from syclprims._ir.loops import span
from syclprims._ir.specs import DType, Shape
from syclprims._ir.statements import AnyStatement, Op, Source, Statement
from syclprims._ir.views import COUNTER, View
from syclprims._runtime.sycl.backend import MEMORY_KINDS
from syclprims._runtime.sycl.pool import size_class
from syclprims._tracing.layouts import Layout, layout_of, remember
from syclprims._tracing.refusals import Unfusable

COMPILED_WEIGHT = 16
"""The room on a tape that a statement takes if it is compiled. A row that is interpreted takes 1."""

_NO_CODE = bytecode.Bytecode(b"", frozenset(), 0)
_single_steps: dict[Hashable, "Step"] = {}


class Made(NamedTuple):
    """The buffer that a step makes, and the array of it that the call returns.

    Attributes:
        whole: All of the buffer.
        result, offset: The array's layout, and the bytes before its first element.
    """

    whole: View
    result: Layout
    offset: int


class Step:
    """Its statements name a call's addresses by number, both as buffers and as scalars' slots.

    A buffer that it makes is the first address. Its temporaries are numbered after the last.

    Args:
        target: That of the queue.
        scalars: For each of the call's operands, its dtype if it is a scalar.
        constants: The values of the scalars whose addresses come last.
        aliased: The addresses that lead into the buffer which it writes.

    Attributes:
        pack: Gives the end of a row, from the buffer and the offset of each address.
        pack_scalar: If it has one scalar, gives its bytes, or raises if it is out of range.
        nbytes: What its buffer takes.
        size_class: Equal for buffers of one size and kind of memory.
        written: The addresses whose buffers it makes or writes.
    """

    __slots__ = (
        *("constants", "instructions", "is_small", "made", "nbytes", "offset", "pack"),
        *("pack_scalar", "result", "scalar_dtype", "scalars", "scratch_bytes", "size_class"),
        *("statements", "temporaries", "weight", "words", "written"),
    )

    def __init__(
        self,
        target: Any,
        statements: Sequence[AnyStatement],
        address_count: int,
        made: Made | None = None,
        *,
        scalars: Sequence[DType | None] = (),
        constants: Sequence[bytes] = (),
        temporaries: Sequence[View] = (),
        aliased: Collection[int] = (),
    ) -> None:
        self.statements, self.made, self.temporaries = statements, made, temporaries
        self.scalars, self.constants = scalars, constants
        caps = target.caps
        self.is_small = caps.interpreted_steps > 0 and all(
            [bytecode.is_small(statement, caps) for statement in statements]
        )
        code = bytecode.assembled(statements, address_count, aliased) if self.is_small else _NO_CODE  # type: ignore[arg-type]
        self.words, self.instructions, self.scratch_bytes = code
        self.pack = bytecode.call_format(address_count).pack
        self.weight = 1 if self.is_small else max(COMPILED_WEIGHT * len(statements), 1)
        targets = {view.buffer for statement in statements for view in statement.writes}
        self.written = [k for k in ({0, *targets} if made else targets) if k < address_count]
        if made:
            _, self.result, self.offset = made
            self.nbytes = size_class(made.whole.nbytes)
            self.size_class = self.nbytes + MEMORY_KINDS.index(self.result.kind)
        self.scalar_dtype, *others = [each for each in scalars if each is not None] or [None]
        self.pack_scalar = (
            None if others or self.scalar_dtype is None else _packer(self.scalar_dtype)
        )


def read_row(steps: Sequence[Step], row: bytes) -> tuple[Step, Sequence[int]]:
    """Its step, and then the buffer and the offset of each address in turn."""
    numbers = array("q", row)
    return steps[numbers.pop(0)], numbers


@functools.cache
def _packer(dtype: DType) -> Callable[[Any], bytes]:
    """Of a number that a map computes with. Out of range, it raises one of OUT_OF_RANGE."""
    if dtype.kind in "iu" or dtype.char in "fd":
        return dtypes.scalar_format(dtype, dtypes.SCALAR_BYTES).pack
    return functools.partial(dtypes.scalar_slot, dtype=dtype)


OUT_OF_RANGE = (struct.error, OverflowError)


def new_buffer(target: Any, kind: str, dtype: DType, shape: Shape, strides: Shape) -> Made:
    """One that is returned whole. The strides must leave no gaps."""
    offset = -span(0, shape, strides)[0] if min(strides, default=0) < 0 else 0
    layout = layout_of(target, kind, True, dtype, shape, strides)
    return Made(View(0, dtype, shape, strides, offset), layout, offset * dtype.itemsize)


def statements_of(op: Op, target: View, *sources: Source) -> list[Statement]:
    """One, or none if the target is empty. The sources must have the target's shape already."""
    if 0 in target.shape:
        return []
    statement = Statement(op, target, sources)
    is_large = len(target.shape) > SURE_TO_FIT or len(sources) > SURE_TO_FIT
    if is_large and not fits_alone(statement):
        raise Unfusable("it has too many axes or operands for a kernel's arguments")
    return [statement]


def allocation(target: Any, made: Made) -> Step:
    """The step that only makes a buffer."""
    key = made.result
    return _single_steps.get(key) or remember(_single_steps, key, Step(target, (), 1, made))


def step_of(target: Any, statement: AnyStatement) -> tuple[Step, list[int]]:
    """The step for one statement of a tape's buffers and scalars, and its addresses."""
    addresses: list[int] = []

    def formal(view: View) -> View:
        buffer, dtype, shape, strides, offset, _ = view
        if buffer == COUNTER:
            return view
        addresses.extend((buffer, offset * dtype.itemsize))
        return View(len(addresses) // 2 - 1, dtype, shape, strides)

    def formal_slot(slot: int) -> int:
        addresses.extend((bytecode.SCALARS, slot * dtypes.SCALAR_BYTES))
        return len(addresses) // 2 - 1

    shape, aliased = statement.with_views(formal), []
    if isinstance(statement, Statement):
        written = statement.target
        for view, own in zip(statement.reads, shape.reads, strict=True):
            aliased += [own.buffer] * (view.buffer == written.buffer and view != written)
    shape = shape.with_slots(formal_slot)
    if (step := _single_steps.get(key := (target, shape, *aliased))) is None:
        step = Step(target, [shape], len(addresses) // 2, aliased=aliased)
        remember(_single_steps, key, step)
    return step, addresses
