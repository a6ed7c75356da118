"""Reads the parts of a SPIR-V module that describe its kernels. It needs no device."""

import contextlib
import graphlib
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import TypeAlias

Operands: TypeAlias = tuple[int, ...]

_MAGIC = 0x07230203
_HEADER_WORDS = 5
_LINKAGE_DECORATION, _IMPORT = 41, 1
WORKGROUP_STORAGE = 4
# From OpAtomicExchange to OpAtomicXor, a flag's test-and-set, and a float's min, max and add.
_ATOMIC_UPDATES = (*range(229, 243), 318, 5614, 5615, 6035)


class Opcode(IntEnum):
    NAME = 5
    STRING = 7
    LINE = 8
    EXT_INST_IMPORT = 11
    EXT_INST = 12
    ENTRY_POINT = 15
    EXECUTION_MODE = 16
    TYPE_INT = 21
    TYPE_FLOAT = 22
    TYPE_VECTOR = 23
    TYPE_POINTER = 32
    CONSTANT = 43
    FUNCTION = 54
    FUNCTION_PARAMETER = 55
    FUNCTION_CALL = 57
    VARIABLE = 59
    LOAD = 61
    DECORATE = 71
    CONVERT_F_TO_U = 109
    CONVERT_F_TO_S = 110
    CONVERT_S_TO_F = 111
    CONVERT_U_TO_F = 112
    U_CONVERT = 113
    S_CONVERT = 114
    F_NEGATE = 127
    F_ADD = 129
    F_SUB = 131
    F_MUL = 133
    F_DIV = 136


def text(words: Sequence[int]) -> str:
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0].decode(errors="replace")


@contextlib.contextmanager
def reading() -> Iterator[None]:
    """Makes one clear error of the many ways in which operands can be missing or point nowhere."""
    try:
        yield
    except (LookupError, ValueError, RecursionError) as error:
        raise ValueError(f"the SPIR-V module is malformed: {error!r}") from error


class Module:
    """Instructions in order, and by opcode. Use it inside `reading`."""

    def __init__(self, binary: bytes) -> None:
        words = struct.unpack_from(f"<{len(binary) // 4}I", binary)
        if len(binary) % 4 or len(words) < _HEADER_WORDS or words[0] != _MAGIC:
            raise ValueError("no header")
        self.instructions: list[tuple[int, Operands]] = []
        self.by_opcode: dict[int, list[Operands]] = defaultdict(list)
        start = _HEADER_WORDS
        while start < len(words):
            length, opcode = divmod(words[start], 1 << 16)
            if not 0 < length <= len(words) - start:
                raise ValueError(f"an instruction of {length} words at word {start}")
            operands = words[start + 1 : start + length]
            self.instructions.append((opcode, operands))
            self.by_opcode[opcode].append(operands)
            start += length

    def texts(self, opcode: Opcode) -> dict[int, str]:
        """For an instruction that is an id and a string."""
        return {operands[0]: text(operands[1:]) for operands in self.by_opcode[opcode]}


def has_global_atomics(binary: bytes) -> bool:
    """Whether it has an atomic update of anything that isn't known to be local memory."""
    with reading():
        module = Module(binary)
        pointers = module.by_opcode[Opcode.TYPE_POINTER]
        local_types = {pointer for pointer, storage, _ in pointers if storage == WORKGROUP_STORAGE}
        local = {
            operands[1]
            for opcode, operands in module.instructions
            if opcode >= Opcode.FUNCTION_PARAMETER and operands[1:] and operands[0] in local_types
        }
        updates = (each for opcode in _ATOMIC_UPDATES for each in module.by_opcode[opcode])
        return any(pointer not in local for _, _, pointer, *_ in updates)


def link_faults(binary: bytes) -> list[str]:
    """Calls that the front end accepts and a driver won't, in the style of a compiler's log.

    A driver's own log has no lines, and on Level Zero dpctl drops it.
    The module needs debug information, for the lines.
    """
    with reading():
        module = Module(binary)
        names, files = module.texts(Opcode.NAME), module.texts(Opcode.STRING)
        undefined = {
            target
            for target, decoration, *rest in module.by_opcode[Opcode.DECORATE]
            if decoration == _LINKAGE_DECORATION and rest[-1] == _IMPORT
        }
        calls: dict[int, dict[int, str]] = defaultdict(dict)
        caller, place = 0, "<source>"
        for opcode, operands in module.instructions:
            if opcode == Opcode.FUNCTION:
                caller = operands[1]
            elif opcode == Opcode.LINE:
                # On Windows the compiler gives no column.
                place = f"{files[operands[0]]}:{operands[1]}:{operands[2]}".removesuffix(":0")
            elif opcode == Opcode.FUNCTION_CALL:
                calls[caller].setdefault(operands[2], place)
        faults = [
            f"{place}: error: '{names[callee]}' is declared, but not defined"
            for callees in calls.values()
            for callee, place in callees.items()
            if callee in undefined
        ]
        try:
            graphlib.TopologicalSorter(calls).prepare()
        except graphlib.CycleError as error:
            callee, caller = error.args[1][:2]
            faults.append(
                f"{calls[caller][callee]}: error: the call to '{names[callee]}' is recursive, "
                "which OpenCL C forbids"
            )
        return faults
