"""Reads C types from a SPIR-V module's debug information.

SPIR-V's own types have lost their sign, their members' names and, behind a pointer, everything.
Operand positions are those of the OpenCL.DebugInfo.100 specification.
"""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np

from syclprims._custom.c_types import CType, StructMember
from syclprims._runtime.compiler.spirv import Module, Opcode, Operands


class Debug(IntEnum):
    BASIC = 2
    POINTER = 3
    QUALIFIER = 4
    ARRAY = 5
    VECTOR = 6
    TYPEDEF = 7
    ENUM = 9
    COMPOSITE = 10
    MEMBER = 11
    GLOBAL_VARIABLE = 18
    FUNCTION = 20
    LOCAL_VARIABLE = 26


_NUMPY_KINDS = {2: "b", 3: "f", 4: "i", 5: "i", 6: "u", 7: "u"}  # by encoding
_CONST_QUALIFIER = 0
_UNION_TAG = 2
_POINTER_BYTES = 8


class DebugInfo:
    def __init__(self, module: Module) -> None:
        self.strings = module.texts(Opcode.STRING)
        sets = module.texts(Opcode.EXT_INST_IMPORT)
        self.nodes: dict[int, tuple[int, Operands]] = {
            operands[1]: (operands[3], operands[4:])
            for operands in module.by_opcode[Opcode.EXT_INST]
            if sets[operands[2]] == "OpenCL.DebugInfo.100"
        }
        self._constants = {
            result: sum(word << 32 * place for place, word in enumerate(words[:2]))
            for _, result, *words in module.by_opcode[Opcode.CONSTANT]
        }
        self._types: dict[int, CType] = {}

    def each(self, wanted: Debug) -> Iterator[tuple[int, Operands]]:
        return ((node, fields) for node, (kind, fields) in self.nodes.items() if kind == wanted)

    def pointee(self, pointer: int) -> tuple[CType, bool]:
        """What a pointer type points to, and whether that is const."""
        pointer, _ = self._unwrap(pointer)
        target, const = self._unwrap(self.nodes[pointer][1][0])
        element = target
        while self.nodes[element][0] == Debug.ARRAY:  # C puts an array's const on its elements
            element, element_is_const = self._unwrap(self.nodes[element][1][0])
            const |= element_is_const
        return self.type(self.nodes[pointer][1][0]), const

    def type(self, node: int) -> CType:
        if node not in self._types:
            self._types[node] = self._read(node)
        return self._types[node]

    def _unwrap(self, node: int) -> tuple[int, bool]:
        """The type beneath any typedefs and qualifiers, and whether one of them is const."""
        kind, fields = self.nodes[node]
        if kind == Debug.TYPEDEF:
            return self._unwrap(fields[1])
        if kind == Debug.QUALIFIER:
            beneath, const = self._unwrap(fields[0])
            return beneath, const or fields[1] == _CONST_QUALIFIER
        return node, False

    def _bytes(self, bits: int) -> int:
        return self._constants.get(bits, 0) // 8

    def _read(self, node: int, alias: str = "") -> CType:
        kind, fields = self.nodes[node]
        match kind:
            case Debug.TYPEDEF:
                return self._read(fields[1], self.strings[fields[0]])
            case Debug.QUALIFIER:
                return self._read(fields[0], alias)
            case Debug.BASIC:
                return _scalar(_NUMPY_KINDS.get(fields[2], ""), self._bytes(fields[1]))
            case Debug.ENUM:
                underlying = self.type(fields[1])
                return underlying if underlying.dtypes else _scalar("i", self._bytes(fields[6]))
            case Debug.VECTOR:
                return CType.vector(self.type(fields[0]), fields[1])
            case Debug.ARRAY:
                array = self.type(fields[0])
                for count in reversed(fields[1 : 1 + len(fields) // 2]):  # lower bounds follow
                    array = CType.array(array, self._constants.get(count, 0))
                return array
            case Debug.COMPOSITE:
                return self._composite(fields, alias)
            case Debug.POINTER:
                return CType("opaque", "pointer", _POINTER_BYTES)
        return CType("opaque", "void", 0)

    def _composite(self, fields: Operands, alias: str) -> CType:
        members = tuple(
            StructMember(self.strings[member[0]], self._bytes(member[6]), self.type(member[1]))
            for kind, member in map(self.nodes.__getitem__, fields[9:])
            if kind == Debug.MEMBER
        )
        is_union = fields[1] == _UNION_TAG
        return CType(
            "opaque" if not members else "union" if is_union else "struct",
            alias or f"{'union' if is_union else 'struct'} {self.strings[fields[0]]}",
            self._bytes(fields[7]),
            frozenset().union(*(member.type.dtypes for member in members)),
            members=members,
        )


def _scalar(numpy_kind: str, nbytes: int) -> CType:
    try:
        return CType.scalar(np.dtype(f"{numpy_kind}{nbytes}"))
    except (TypeError, KeyError):
        return CType("opaque", f"a type of {nbytes} bytes", nbytes)
