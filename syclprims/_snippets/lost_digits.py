"""Finds where snippets need the doubles that CUDA gives them, by reading their SPIR-V.

By then the compiler has expanded the macros, inlined the functions, folded the constants and typed
each operation. A float has 24 bits and a narrow range, so it can't stand for a double that is:

- a constant out of that range, or one that floats would fold to another value;
- a term or a bound that a float rounds to a whole number, such as 0.99999999;
- out of range, or short of digits, between two constants that undo each other;
- a wide integer whose high digits cancel, or whose low digits are the result.
"""

import math
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from syclprims._runtime.compiler.spirv import Module, Opcode, Operands, reading
from syclprims._snippets.parameters import Argument

_EXACT_UP_TO = 2**24
_LARGEST_INTEGER = 2**64
# `1 - 0.999` is this close in floats, and is everyday float32 code.
_CLOSE = 1e-3

_FROM_INTEGER = (Opcode.CONVERT_S_TO_F, Opcode.CONVERT_U_TO_F)
_TO_INTEGER = (Opcode.CONVERT_F_TO_S, Opcode.CONVERT_F_TO_U)
_COMPARISONS = range(180, 192)
# Numbers in the instruction set OpenCL.std.
_KEEPING_SCALE = (12, 23, 25, 53, 55, 66)  # ceil, fabs, floor, rint, round, trunc
_REMAINDERS = (29, 51, 52)  # fmod, remainder, remquo


class _Scaled(NamedTuple):
    """A double that is a wide integer times `scale`, plus anything.

    Attributes:
        scale: 0 if it isn't known.
        is_input: Whether the integer is an input as it came, rather than a count or a difference.
    """

    scale: float
    is_input: bool


class _Operation(NamedTuple):
    """An instruction. `function` is its number in OpenCL.std, if it is one of those."""

    opcode: int
    type: int
    result: int
    operands: Operands
    function: int | None
    is_computing: bool


def is_extreme(literal: str, beside_wide_integers: bool) -> bool:
    """Whether it may be one that `first_loss` would report."""
    if literal[0].isupper():
        return False
    value = float.fromhex(literal) if literal[:2].lower() == "0x" else float(literal)
    return (
        not _is_in_range(value)
        or _becomes_whole(value)
        or (beside_wide_integers and _EXACT_UP_TO <= value < _LARGEST_INTEGER)
    )


def first_loss(
    in_doubles: bytes, in_floats: bytes, wide_inputs: Sequence[Argument], whole_results: bool
) -> str | None:
    """What the snippets do that floats can't. The modules have debug information."""
    with reading():
        doubles, floats = _Arithmetic(in_doubles), _Arithmetic(in_floats)
        losses = (*doubles.unmatched_constants(floats), *doubles.losses(wide_inputs, whole_results))
    return next(iter(losses), None)


def _as_float(value: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def _is_in_range(value: float) -> bool:
    return math.isnan(value) or math.isclose(_as_float(value), value, rel_tol=_CLOSE)


def _becomes_whole(value: float) -> bool:
    """1e15 doesn't count, as a float keeps every digit that was written."""
    rounded = _as_float(value)
    changes = rounded != value and float(str(np.float32(rounded))) != value
    return changes and rounded.is_integer() and abs(value) < _LARGEST_INTEGER


class _Arithmetic:
    def __init__(self, spirv: bytes) -> None:
        self._module = module = Module(spirv)
        self._float_bits = {each[0]: each[1] for each in module.by_opcode[Opcode.TYPE_FLOAT]}
        self._integer_bits = {each[0]: each[1] for each in module.by_opcode[Opcode.TYPE_INT]}
        self._steps = {step.result: step for step in self._read_steps()}
        self._reals: dict[int, float] = {}
        self._integers: dict[int, int] = {}
        for type, result, *words in module.by_opcode[Opcode.CONSTANT]:
            data = struct.pack(f"<{len(words)}I", *words)
            if type in self._integer_bits:
                self._integers[result] = int.from_bytes(data, "little", signed=True)
            elif self._float_bits[type] >= 32:
                (self._reals[result],) = struct.unpack("<f" if len(words) == 1 else "<d", data)

    def _read_steps(self) -> Iterator[_Operation]:
        """Those that give a value. An identity's and our special functions' don't compute."""
        module = self._module
        files, sets = module.texts(Opcode.STRING), module.texts(Opcode.EXT_INST_IMPORT)
        types = {each[0] for opcode in range(19, 34) for each in module.by_opcode[opcode]}
        file, in_function = "", False
        for opcode, operands in module.instructions:
            in_function |= opcode == Opcode.FUNCTION
            if opcode == Opcode.LINE:
                file = files[operands[0]]
            elif in_function and operands[1:] and operands[0] in types:
                function, rest = None, operands[2:]
                if opcode == Opcode.EXT_INST:
                    if sets[rest[0]] != "OpenCL.std":
                        continue
                    function, rest = rest[1], rest[2:]
                is_computing = not file.endswith(("/special.clcpp", " identity>"))
                yield _Operation(opcode, operands[0], operands[1], rest, function, is_computing)

    def unmatched_constants(self, floats: "_Arithmetic") -> Iterator[str]:
        exempt = {
            k for step in self._steps.values() if not step.is_computing for k in step.operands
        }
        reals, integers = [*map(abs, floats._reals.values())], {*floats._integers.values()}
        for k, real in self._reals.items():
            is_matched = any(math.isclose(abs(real), other, rel_tol=_CLOSE) for other in reals)
            if not (is_matched or k in exempt or real == 0 or math.isnan(real)):
                yield f"computes with {real:.12g}"
        for k, integer in self._integers.items():
            if abs(integer) > _EXACT_UP_TO and integer not in integers and k not in exempt:
                yield f"makes the integer {integer} from a real number"

    def losses(self, wide_inputs: Sequence[Argument], whole_results: bool) -> Iterator[str]:
        scaled: dict[int, _Scaled] = {}
        for step in self._steps.values():
            if not step.is_computing:
                continue
            if step.opcode in _FROM_INTEGER:
                if self._is_double(step) and self._is_wide(step.operands[0]):
                    scaled[step.result] = _Scaled(1, self._is_input(step.operands[0], wide_inputs))
                continue
            terms = [scaled[k] for k in step.operands if k in scaled]
            yield from self._losses_in(step, terms, whole_results)
            yield from self._losses_between_constants(step)
            if terms and self._is_double(step):
                factor = self._factor(step, first_is_scaled=step.operands[0] in scaled)
                scaled[step.result] = terms[0]._replace(scale=terms[0].scale * factor)

    def _losses_in(
        self, step: _Operation, terms: Sequence[_Scaled], whole_results: bool
    ) -> Iterator[str]:
        from_input = any(term.is_input for term in terms)
        if from_input and step.opcode in _TO_INTEGER and whole_results:
            yield "turns integers into reals and back"
        if from_input and step.function in _REMAINDERS:
            yield "takes the remainder of integers as reals"
        if step.opcode not in (Opcode.F_ADD, Opcode.F_SUB, Opcode.EXT_INST, *_COMPARISONS):
            return
        for constant in (self._reals[k] for k in step.operands if k in self._reals):
            if _becomes_whole(constant):
                yield f"computes with {constant!r}"
            if any(
                _EXACT_UP_TO <= abs(constant / t.scale) < _LARGEST_INTEGER for t in terms if t.scale
            ):
                yield f"sets integers past 2**24 against {abs(constant):.12g}"
        if len(terms) == 2 and all(term.is_input and term.scale for term in terms):
            first, second = (term.scale for term in terms)
            if step.function is None and math.isclose(
                first, -second if step.opcode == Opcode.F_ADD else second
            ):
                yield "subtracts or compares integers as reals"

    def _losses_between_constants(self, step: _Operation) -> Iterator[str]:
        """Such as in `x + 1e8 - 1e8` and `x * 1e30 * 1e30 / 1e38`."""
        before = self._steps.get(step.operands[0]) if step.operands else None
        if before is None or not self._is_double(step):
            return
        first = self._constant(before)
        second = self._constant(step)
        opcodes = {before.opcode, step.opcode}
        if opcodes == {Opcode.F_ADD, Opcode.F_SUB} and first == second > 1 / _CLOSE:
            yield f"adds and subtracts {first:.12g}"
        if opcodes <= {Opcode.F_MUL, Opcode.F_DIV}:
            product = self._factor(before, True) * self._factor(step, True)
            if not _is_in_range(product):
                yield f"multiplies by {product:.12g}"

    def _constant(self, step: _Operation) -> float:
        """The first among its operands, or 0."""
        return next((self._reals[k] for k in step.operands if k in self._reals), 0.0)

    def _factor(self, step: _Operation, first_is_scaled: bool) -> float:
        """By which `step` multiplies its first scaled operand, or 0 if that isn't known."""
        constant = self._constant(step)
        if step.opcode == Opcode.F_MUL:
            return constant
        if step.opcode == Opcode.F_DIV:
            return 1 / constant if constant and first_is_scaled else 0
        if step.opcode == Opcode.F_NEGATE or (step.opcode == Opcode.F_SUB and not first_is_scaled):
            return -1
        return step.function is None or step.function in _KEEPING_SCALE

    def _is_double(self, step: _Operation) -> bool:
        return self._float_bits.get(step.type) == 64

    def _before_widening(self, value: int) -> _Operation | None:
        step = self._steps.get(value)
        if step and step.opcode in (Opcode.S_CONVERT, Opcode.U_CONVERT):
            return self._before_widening(step.operands[0])
        return step

    def _is_wide(self, value: int) -> bool:
        step = self._before_widening(value)
        return step is not None and self._integer_bits.get(step.type, 0) >= 32

    def _is_input(self, value: int, wide_inputs: Sequence[Argument]) -> bool:
        step = self._before_widening(value)
        assert step is not None
        if step.opcode == Opcode.LOAD:
            return any(p.raw for p in wide_inputs)
        name = self._module.texts(Opcode.NAME).get(step.result)
        return any(name == f"_given_{p.name}" for p in wide_inputs)
