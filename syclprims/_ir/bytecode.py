"""Small statements as data, which the interpreter kernel runs with no plan or build of their own.

kernels_cl/interpreter/bytecode.cl has the format. The kernel knows only maps and folds, so a
reduction, a gather and a write that overlaps its source are each spelled out as those here.
"""

import functools
import hashlib
import itertools
import struct
from array import array
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from syclprims._ir import dtypes, loops, symbols
from syclprims._ir.chains import CHAIN, CONTIGUOUS, STRIDED, UNIFORM, Chain
from syclprims._ir.elementwise import FOLDS, can_fold
from syclprims._ir.specs import DeviceCaps, DType, Shape
from syclprims._ir.statements import COPY, AnyStatement, Kind, Op, Source, Statement
from syclprims._ir.views import COUNTER, View, dense_strides

SCALARS = -1
"""The buffer of an address that leads to a scalar argument."""
MOST_OPERANDS = 8
CPU_STEPS, GPU_STEPS = 16384, 2048
"""The most that an interpreted statement has. A CPU would give so little to one core anyway, and a
GPU's one group takes about as long as a launch."""

_MOVE = 0
_MAP, _FOLD = 0, 1
_WIDEST_FIXED_ROW = 16
_SCRATCH = -2
_LOOKUP_MODES = ("clamp", "clip")
_LEAST_BLOCK_BYTES = 64


class Instruction(NamedTuple):
    """A function of one element of each source. A source with no dtype gives its own address."""

    op: Op
    result: DType
    sources: tuple[DType | None, ...]


class Bytecode(NamedTuple):
    """A step, which any number of calls may run. Its temporaries take `scratch_bytes`."""

    words: bytes
    instructions: frozenset[Instruction]
    scratch_bytes: int


class _Operand(NamedTuple):
    """It starts `shift` bytes from one of the call's addresses, and its strides count bytes."""

    address: int
    shift: int
    dtype: DType | None
    strides: Shape


@functools.cache
def opcode(instruction: Instruction) -> int:
    """The same in every process, so that a kernel on disk serves them all. A chain's is below 0."""
    code = int.from_bytes(hashlib.blake2b(repr(instruction).encode(), digest_size=7).digest())
    return ~code if instruction.op.name == CHAIN else code


@functools.lru_cache(maxsize=256)
def call_format(address_count: int) -> struct.Struct:
    """Packs the buffer and the offset of each address. They follow the word of `step_number`."""
    return struct.Struct(f"{2 * address_count}q")


step_number = struct.Struct("q").pack


def joined_steps(steps: Sequence[bytes]) -> bytes:
    """A table's steps, after the bytes from here to each."""
    places = itertools.accumulate(map(len, steps[:-1]), initial=8 * len(steps))
    return b"".join([array("q", places), *steps])


def is_small(statement: AnyStatement, caps: DeviceCaps) -> bool:
    """Whether the interpreter can run it, and would do so faster than a kernel of its own."""
    if not isinstance(statement, Statement) or statement.target.size > caps.interpreted_steps:
        return False
    op, target, sources = statement
    if op.kind is not Kind.GATHER:
        return len(sources) < MOST_OPERANDS if op.kind is Kind.MAP else can_fold(op)
    table, *indices = statement.reads
    return (
        op.name in _LOOKUP_MODES
        and table.ndim - target.ndim == len(indices) <= (MOST_OPERANDS - 2) // 3
        and all(index.dtype.kind in "iu" for index in indices)
    )


def assembled(
    statements: Sequence[Statement], address_count: int, aliased: Collection[tuple[int, int]] = ()
) -> Bytecode:
    """A view's buffer, or a scalar's slot, is the number of one of the call's addresses.

    Buffers with higher numbers are temporaries.

    Args:
        statements: All are small.
        address_count: How many addresses the call has.
        aliased: Each written address with each other that may lead into its buffer.
    """
    assembler = _Assembler(aliased)
    sizes, last_uses = defaultdict[int, int](int), {}
    for time, statement in enumerate(statements):
        for buffer, dtype, shape, strides, offset, _ in (statement.target, *statement.reads):
            if buffer >= address_count:
                end = (loops.span(offset, shape, strides)[1] + 1) * dtype.itemsize
                sizes[buffer], last_uses[buffer] = max(sizes[buffer], end), time
    for time, statement in enumerate(statements):
        used = {x.buffer for x in (statement.target, *statement.reads)} if sizes else set()
        for buffer in sorted(used & sizes.keys() - assembler.temporaries.keys()):
            assembler.temporaries[buffer] = assembler.take(sizes[buffer])
        assembler.add(statement)
        for buffer in sorted(used):
            if last_uses.get(buffer) == time:
                assembler.give_back(assembler.temporaries[buffer], sizes[buffer])
    words = address_count, len(assembler.words), *assembler.words
    return Bytecode(
        symbols.pack(f"{len(words)}q", *words),
        frozenset(assembler.instructions),
        assembler.scratch_bytes,
    )


class _Assembler:
    """`temporaries` has where in the scratch each such buffer starts."""

    def __init__(self, aliased: Collection[tuple[int, int]]) -> None:
        self.words: list[int] = []
        self.instructions: set[Instruction] = set()
        self.temporaries: dict[int, int] = {}
        self.scratch_bytes = 0
        self._aliased, self._free = aliased, defaultdict[int, list[int]](list)

    def take(self, nbytes: int) -> int:
        """The start of a block of the scratch. The latest to be free is likeliest to be cached."""
        if free := self._free[size := _block_size(nbytes)]:
            return free.pop()
        self.scratch_bytes += size
        return self.scratch_bytes - size

    def give_back(self, start: int, nbytes: int) -> None:
        self._free[_block_size(nbytes)].append(start)

    def add(self, statement: Statement) -> None:
        op, target, sources = statement
        if op.kind is Kind.REDUCE:
            self._reduce(statement)
            return
        shape, result = target.shape, self._operand(target)
        operands = [self._operand(source, target.ndim) for source in sources]
        if op.kind is Kind.GATHER:
            operands = _lookup_operands(statement.reads[0], *operands)
        if not shape or not any(self._may_overwrite(target, view) for view in statement.reads):
            self._map(op, shape, result, *operands)
            return
        start = self.take(target.nbytes)
        copy = _dense(start, target.dtype, shape, range(target.ndim))
        self._map(op, shape, copy, *operands)
        self._map(COPY, shape, result, copy)
        self.give_back(start, target.nbytes)

    def _may_overwrite(self, target: View, source: View) -> bool:
        if source.buffer == target.buffer:
            return source != target
        return (target.buffer, source.buffer) in self._aliased

    def _operand(self, source: Source, rank: int = 0) -> _Operand:
        if not isinstance(source, View):
            return _Operand(source.slot, 0, source.dtype, (0,) * rank)
        buffer, dtype, _, strides, offset, _ = source
        if buffer == COUNTER:
            return _Operand(COUNTER, offset, None, strides)
        size = dtype.itemsize
        strides = tuple([stride * size for stride in strides])
        if buffer in self.temporaries:
            return _Operand(_SCRATCH, self.temporaries[buffer] + offset * size, dtype, strides)
        return _Operand(buffer, offset * size, dtype, strides)

    def _reduce(self, statement: Statement) -> None:
        """Copies the terms into rows, and folds those.

        So a sum is pairwise, in the same order on every device.
        """
        op, target, sources = statement
        outputs, steps = target.footprint, target.size // target.footprint
        working = dtypes.computed_in(target.dtype)
        start = self.take(target.size * working.itemsize)
        reduced_first = sorted(range(target.ndim), key=lambda axis: bool(target.strides[axis]))
        terms = _dense(start, working, target.shape, reduced_first)
        operands = [self._operand(source, target.ndim) for source in sources]
        self._map(op.detail or COPY, target.shape, terms, *operands)

        merge, size = Op(Kind.MAP, FOLDS[op.name], (working, working)), working.itemsize
        if steps > 1:
            self.words += self._opcode(merge, working, (working, working)), 3, 2, _FOLD
            self.words += (_SCRATCH, start, size) * 3
            self.words += outputs, *[size] * 3, steps, *[outputs * size] * 3

        finish = Op(Kind.MAP, "fold add", (working,)) if op.name == "sum" else COPY
        self._map(finish, target.without_repeats().shape, self._operand(target), terms)
        self.give_back(start, target.size * size)

    def _map(self, op: Op, shape: Shape, *operands: _Operand) -> None:
        addresses, shifts, kinds, strides = zip(*operands, strict=True)
        starts, sizes = [*shifts], [0 if each is None else each.itemsize for each in kinds]
        axes = loops.axes_of(shape, *strides)
        nest = loops.canonical(axes, starts, lambda axis: axis.strides[0], forward=0)
        if nest[0].extent == 1:  # one element is contiguous
            nest = (loops.Axis(1, tuple(sizes)),)
        nest = loops.padded(nest, (2,), len(operands))
        if op.name == CHAIN:
            op = op._replace(detail=_walking(op.detail, nest, sizes))
        self.words += (self._opcode(op, kinds[0], kinds[1:]), len(operands), len(nest), _MAP)
        for operand in zip(addresses, starts, sizes, strict=True):
            self.words += operand
        for extent, steps in nest:
            self.words += (extent, *steps)

    def _opcode(self, op: Op, result: DType, sources: tuple[DType | None, ...]) -> int:
        if op == COPY and sources[0] is not None and sources[0] == result:
            return _MOVE
        self.instructions.add(instruction := Instruction(op, result, sources))
        return opcode(instruction)


def _walking(chain: Chain, nest: Sequence[loops.Axis], sizes: Sequence[int]) -> Chain:
    """It gets loops of its own, for these strides."""
    (width, steps), (height, _), *_ = nest
    walks = [
        CONTIGUOUS if step == size != 0 else STRIDED if step else UNIFORM
        for step, size in zip(steps, sizes, strict=True)
    ]
    is_short = width == 1 or (width <= _WIDEST_FIXED_ROW and height > 1)
    return Chain(chain.links, tuple(walks), width * is_short)


def _block_size(nbytes: int) -> int:
    return max(loops.ceil_power_of_two(nbytes), _LEAST_BLOCK_BYTES)


def _dense(start: int, dtype: DType, shape: Shape, order: Sequence[int]) -> _Operand:
    strides = tuple([stride * dtype.itemsize for stride in dense_strides(shape, order)])
    return _Operand(_SCRATCH, start, dtype, strides)


def _lookup_operands(table: View, rows: _Operand, *indices: _Operand) -> list[_Operand]:
    """The address of the table's first row; and each index, with its axis's extent and stride."""
    rank = table.ndim - len(indices)
    operands = [rows._replace(dtype=None, strides=rows.strides[:rank])]
    for index, *axis in zip(indices, table.shape[rank:], rows.strides[rank:], strict=True):
        operands += [index, *[_Operand(COUNTER, number, None, (0,) * rank) for number in axis]]
    return operands
