"""Turns a kernel's instructions into functors.

Here an instruction's subject is only a name, with no extent or stride. So kernels that differ in
their shapes share their functors, and thereby their programs.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from syclprims._compiler import elementwise, reducing
from syclprims._compiler.bodies import Instruction
from syclprims._compiler.statements import Kind
from syclprims._ir.dtypes import BOOL, FLOAT16, FLOAT32, INT64
from syclprims._ir.expressions import (
    ACCUMULATOR,
    Constant,
    Expr,
    Load,
    Member,
    Opaque,
    Outputs,
    Position,
    Scalar,
    Struct,
    Variable,
    Where,
    cast,
    decoded,
)
from syclprims._ir.functors import ELEMENT_PARAMETERS, FINISH_PARAMETERS, Functor, Functors
from syclprims._ir.lookups import Entry, Lookup, Row, table_axis
from syclprims._ir.passes import Passes, Statistic
from syclprims._ir.reducers import shielded
from syclprims._ir.sources import defines
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._ir.ufuncs import ufunc

_INT32, _UINT32 = np.dtype(np.int32), np.dtype(np.uint32)
_HEAVY_COST, _HEAVY_LOADS = 64, 7


class Named(NamedTuple):
    """What stands for an instruction's subject.

    Attributes:
        name: Of its operand or scalar.
        constant: Of the constant that it needs, if any: a counter's start, a guarded load's offset,
            or the range that INSIDE tests.
        is_short: Whether a counter's values, or a table's extents, fit in 32 bits.
        first_axis: Where a table's axes start among the problem's.
        is_per_step: Whether a reduction stores it at each step, and not once for each output.
        holds_inside: Whether an INSIDE is true in the interior, where no such test changes.
    """

    name: str
    constant: str = ""
    is_short: bool = False
    first_axis: int = 0
    is_per_step: bool = False
    holds_inside: bool = False


Signature: TypeAlias = tuple[Instruction, ...]


class _GuardedLoad(Expr):
    """An operand's element if `guard` holds. If not, its address may be outside the array."""

    def __init__(self, subject: Named, dtype: DType, guard: Expr) -> None:
        super().__init__(dtype, guard, Scalar(subject.constant, INT64))
        self._operand = subject.name

    def render(self, *children: str) -> str:
        guard, shift = children
        element = f"(c.{self._operand} + {shift})[at.of[AT_{self._operand}]]"
        return f"{guard} ? {decoded(element, self.type)} : 0"


class _Storing(Expr):
    """`result`, once `value` has been stored at the current step of `operand`."""

    is_plain = False

    def __init__(self, operand: str, value: Expr, result: Expr) -> None:
        super().__init__(result.type, value, result)
        self._element = f"c.{operand}[at.of[AT_{operand}]]"

    def render(self, *children: str) -> str:
        value, result = children
        stored = f"to_half({value})" if self.children[0].type == FLOAT16 else value
        return f"({self._element} = {stored}, {result})"


@functools.lru_cache(maxsize=512)
def of_map(signature: Signature, is_gpu: bool) -> Functors:
    """With guards, there is also the `map_interior` that map/interior.cl describes."""
    outputs = Outputs(_stores(signature, _values(signature, is_gpu)))
    functors = _with_arguments(Functors(Functor("map", ELEMENT_PARAMETERS, outputs)), signature)
    if not (counters := guarded_axes(signature)):
        return functors
    interior = Outputs(_stores(signature, _values(signature, is_gpu, in_interior=True)))
    interior.header = defines({"EACH_GUARDED_AXIS(DO)": " ".join(map("DO({})".format, counters))})
    return replace(
        functors,
        extras=(Functor("map_interior", ELEMENT_PARAMETERS, interior),),
        constants=(*functors.constants, *[f"{name}_interior" for name in counters]),
        has_interior=True,
    )


def guarded_axes(signature: Signature) -> list[str]:
    """The names of their counters."""
    return list(dict.fromkeys(x.subject.name for x in signature if x.op.kind is Kind.INSIDE))


@functools.lru_cache(maxsize=512)
def of_reduction(signature: Signature, step_bits: int, caps: DeviceCaps) -> Functors:
    reductions = reducing.reductions_in(signature, step_bits, caps)
    terms: list[Expr] = []
    ordinals: list[Expr] = []

    def reduced(number: int, arguments: list[Expr]) -> Expr:
        part = reductions[number]
        total = Member(Variable("acc", ACCUMULATOR), f"part{len(terms)}", part.value)
        terms.append(shielded(part.prepared(arguments[0]), caps))
        ordinals.extend(arguments[1:])
        return part.contracted(Constant(1, INT64), total if len(reductions) > 1 else None)

    values, parts = _values(signature, caps.is_gpu, reduced), list(reductions.values())
    if len(parts) == 1:
        reducer, lifted = parts[0].reducer, parts[0].lifted(*terms, *ordinals)
    else:
        reducer, lifted = reducing.several(parts), Struct(ACCUMULATOR, terms)
    for name, value in _stores(signature, values, per_step=True).items():
        lifted = _Storing(name, value, lifted)
    finish = Functor("finish", FINISH_PARAMETERS, Outputs(_stores(signature, values)))
    functors = Functors(Functor("map", ELEMENT_PARAMETERS, lifted), finish, reducer)
    return _with_arguments(functors, signature)


@functools.lru_cache(maxsize=512)
def of_rows(signature: Signature, is_gpu: bool) -> tuple[Functors, Passes]:
    def reduced(number: int, arguments: list[Expr]) -> Expr:
        (term,) = arguments
        wide = cast(term, FLOAT32) if term.dtype == FLOAT16 else term
        return Statistic(signature[number].op.name, wide)

    passes = Passes(Outputs(_stores(signature, _values(signature, is_gpu, reduced))), None)
    return _with_arguments(passes.functors, signature), passes


def _with_arguments(functors: Functors, signature: Signature) -> Functors:
    subjects = [(each.op.kind, each.subject) for each in signature if each.subject]
    scalars = [subject.name for kind, subject in subjects if kind is Kind.NUMBER]
    constants = (*functors.constants, *[each.constant for _, each in subjects if each.constant])
    loads = sum([kind is Kind.LOAD for kind, _ in subjects])
    cost = sum([elementwise.cost(x.op, x.dtype) for x in signature if x.op.kind is Kind.MAP])
    return replace(
        functors,
        scalars=tuple(scalars),
        constants=constants,
        is_heavy=cost >= _HEAVY_COST or loads >= _HEAVY_LOADS,
        rounds_products=True,
    )


def _stores(signature: Signature, values: list[Expr], per_step: bool = False) -> dict[str, Expr]:
    return {
        each.subject.name: value
        for each, value in zip(signature, values, strict=True)
        if each.op.kind is Kind.STORE and each.subject.is_per_step == per_step
    }


def _values(
    signature: Signature,
    is_gpu: bool,
    reduced: Callable[[int, list[Expr]], Expr] | None = None,
    in_interior: bool = False,
) -> list[Expr]:
    """Each instruction's. `reduced` gives that of a reduction, from its number and arguments."""
    values: list[Expr] = []
    for number, (op, dtype, numbers, subject) in enumerate(signature):
        arguments = [values[k] for k in numbers]
        match op.kind:
            case Kind.MAP:
                value = elementwise.expression(op, dtype, arguments, is_gpu)
            case Kind.LOAD:
                value = _loaded(subject, dtype, arguments)
            case Kind.NUMBER:
                value = Scalar(subject.name, dtype)
            case Kind.INSIDE:
                value = Constant(subject.holds_inside, BOOL) if in_interior else _inside(subject)
            case Kind.GATHER:
                value = _looked_up(subject, op.name, dtype, arguments)
            case Kind.REDUCE:
                assert reduced is not None
                value = cast(reduced(number, arguments), dtype)
            case _:
                (value,) = arguments
        values.append(value)
    return values


def _loaded(subject: Named, dtype: DType, guard: Sequence[Expr]) -> Expr:
    if guard:
        return _GuardedLoad(subject, dtype, *guard)
    if not subject.constant:
        return Load(subject.name, dtype)
    # Converting 64-bit integers is slow, both on a GPU and with AVX2.
    width = _INT32 if subject.is_short else INT64
    position, start = Position(subject.name), Scalar(subject.constant, INT64)
    return cast(ufunc("add", cast(position, width), cast(start, width)), dtype)


def _inside(subject: Named) -> Expr:
    """Its constant holds the start of the range and its length."""
    span = Scalar(subject.constant, Opaque("uint2"))
    step = ufunc("subtract", cast(Position(subject.name), _UINT32), Member(span, "x", _UINT32))
    return ufunc("less", step, Member(span, "y", _UINT32))


def _looked_up(table: Named, mode: str, dtype: DType, indices: Sequence[Expr]) -> Expr:
    """The mode "clamp" is dpnp's "wrap": a negative index counts from the end, and all clip."""
    rows = []
    for axis, index in enumerate(indices, table.first_axis):
        if mode == "clamp" and index.dtype.kind == "i":
            wide = cast(index, _INT32 if table.is_short and index.dtype.itemsize <= 4 else INT64)
            extent = cast(Member(table_axis(axis), "extent", INT64), wide.dtype)
            is_negative = ufunc("less", wide, Constant(0, wide.dtype))
            index = Where(is_negative, ufunc("add", wide, extent), wide)
        rows.append(Row(index, axis, "clip" if mode == "clamp" else mode, table.is_short))
    return Lookup(table.name, dtype, Entry(rows))
