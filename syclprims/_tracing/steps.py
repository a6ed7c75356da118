"""Steps: what a call records, for any arrays of the same layouts.

A tape has a row for each call, which is its step's number and then the call's own addresses. The
interpreter runs such rows as they are. They are read back as statements only to be compiled.
"""

import functools
import struct
from array import array
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any, NamedTuple

from syclprims._compiler.bodies import SURE_TO_FIT, fits_alone
from syclprims._ir import bytecode, dtypes
from syclprims._ir.bytecode import Instruction
from syclprims._ir.loops import span
from syclprims._ir.specs import DType, Shape
from syclprims._ir.statements import AnyStatement, Op, Source, Statement
from syclprims._ir.symbols import atomic
from syclprims._ir.views import COUNTER, View
from syclprims._runtime.sycl.backend import MEMORY_KINDS
from syclprims._runtime.sycl.pool import size_class
from syclprims._tracing.layouts import ArrayLayout, layout_of, remember
from syclprims._tracing.refusals import Unfusable

# The room on a tape that a compiled statement takes, where an interpreted row takes 1.
_COMPILED_WEIGHT = 16

_size_class = atomic(size_class)
_NO_CODE = bytecode.Bytecode(b"", frozenset(), 0)
_single_steps: dict[Hashable, "Step"] = {}


class Made(NamedTuple):
    """The buffer that a step makes, and the array of it that the call returns.

    Attributes:
        whole: All of the buffer.
        result, offset: The array's layout, and the bytes before its first element.
    """

    whole: View
    result: ArrayLayout
    offset: int


@dataclass(slots=True, eq=False)
class Step:
    """Its statements name a call's addresses by number, both as buffers and as scalars' slots.

    Attributes:
        made: All of the buffer that it makes, which is its first address.
        result, offset: The layout of the array that the call returns, and the bytes before it.
        nbytes, size_class: What that buffer takes, and a number for that and its kind of memory.
        temporaries: All of each buffer that is numbered after the last address.
        scalars: For each of the call's operands, its dtype if it is a scalar.
        constants: The values of the scalars whose addresses come last.
        pack_scalar: If just one operand is a scalar, gives its bytes or raises OUT_OF_RANGE.
        pack: Gives the end of a row, from the buffer and the offset of each address.
        written: The addresses whose buffers it makes or writes.
        form, numbers: Its views without their extents, strides and offsets; and those.
    """

    statements: tuple[AnyStatement, ...]
    address_count: int
    made: View | None
    result: Any
    offset: int
    nbytes: int
    size_class: int
    temporaries: tuple[View, ...]
    scalars: tuple[DType | None, ...]
    constants: tuple[bytes, ...]
    pack_scalar: Any
    pack: Callable[..., bytes]
    written: tuple[int, ...]
    is_small: bool
    weight: int
    words: bytes
    instructions: frozenset[Instruction]
    scratch_bytes: int
    form: Hashable = None
    numbers: tuple[int, ...] = ()

    @property
    def made_from(self) -> tuple[Any, tuple[Any, ...]]:
        return Step, tuple([getattr(self, field.name) for field in fields(self)])

    def resized(self, numbers: Iterator[Any]) -> "Step":
        """With views that take as many of `numbers` as its own have. It is only to be listed."""

        def refilled(view: View) -> View:
            shape, strides = (tuple(islice(numbers, view.ndim)) for _ in range(2))
            return View(view.buffer, view.dtype, shape, strides, next(numbers))

        statements, made, temporaries = self.with_views(refilled)
        return replace(self, statements=statements, made=made, temporaries=temporaries)

    def with_views(self, change: Callable[[View], Any]) -> tuple[Any, Any, Any]:
        """Its statements, the buffer that it makes, and its temporaries."""
        statements = tuple([statement.with_views(change) for statement in self.statements])
        return statements, self.made and change(self.made), tuple(map(change, self.temporaries))


def new_step(
    target: Any,
    statements: Sequence[Any],
    address_count: int,
    made: Made | None = None,
    *,
    scalars: Sequence[DType | None] = (),
    constants: Sequence[bytes] = (),
    temporaries: Sequence[View] = (),
    aliased: Collection[int] = (),
) -> Step:
    """`target` is the queue's, and `aliased` the addresses that lead into a written buffer."""
    caps, (whole, result, offset) = target.caps, made or (None, None, 0)
    is_small = caps.interpreted_steps > 0 and all(bytecode.is_small(x, caps) for x in statements)
    nbytes = _size_class(whole.nbytes) if whole else 0
    kinds = [dtype for dtype in scalars if dtype is not None]
    targets = {view.buffer for each in statements for view in each.writes} | (
        {0} if made else set()
    )
    pairs = [(written, other) for written in targets for other in aliased]
    code = bytecode.assembled(statements, address_count, pairs) if is_small else _NO_CODE
    step = Step(
        statements=tuple(statements),
        address_count=address_count,
        made=whole,
        result=result,
        offset=offset,
        nbytes=nbytes,
        size_class=nbytes + MEMORY_KINDS.index(result.kind) if result else 0,
        temporaries=tuple(temporaries),
        scalars=tuple(scalars),
        constants=tuple(constants),
        pack_scalar=_packer(kinds[0]) if len(kinds) == 1 else None,
        pack=bytecode.call_format(address_count).pack,
        written=tuple([address for address in sorted(targets) if address < address_count]),
        is_small=is_small,
        weight=1 if is_small else max(_COMPILED_WEIGHT * len(statements), 1),
        words=code.words,
        instructions=code.instructions,
        scratch_bytes=code.scratch_bytes,
    )
    numbers: list[int] = []

    def stripped(view: View) -> View:
        numbers.extend((*view.shape, *view.strides, view.offset))
        return View(view.buffer, view.dtype, (0,) * view.ndim, ())

    step.form, step.numbers = step.with_views(stripped), tuple(numbers)
    return step


def read_row(steps: Sequence[Step], row: bytes) -> tuple[Step, Sequence[int]]:
    """Its step, and then the buffer and the offset of each address in turn."""
    numbers = array("q", row)
    return steps[numbers.pop(0)], numbers


@functools.cache
def _packer(dtype: DType) -> Callable[[Any], bytes]:
    """Of a number that a map computes with. Out of range, it raises one of OUT_OF_RANGE."""
    if dtype.kind in "iu" or dtype.char in "fd":
        return dtypes.scalar_format(dtype, dtypes.SCALAR_BYTES).pack
    return lambda value: dtypes.scalar_slot(value, dtype)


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
    return _single_steps.get(key) or remember(_single_steps, key, new_step(target, (), 1, made))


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
        step = new_step(target, [shape], len(addresses) // 2, aliased=aliased)
        remember(_single_steps, key, step)
    return step, addresses
