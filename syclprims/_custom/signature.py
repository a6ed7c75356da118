"""What a compiled kernel takes, read from its SPIR-V."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from syclprims._custom.c_types import CType
from syclprims._custom.debug_types import Debug, DebugInfo
from syclprims._runtime.compiler.spirv import (
    WORKGROUP_STORAGE,
    Module,
    Opcode,
    Operands,
    reading,
    text,
)

Space: TypeAlias = Literal["global", "constant", "local", "value", "unsupported"]

_POINTER_BYTES = 8
# A struct by value is a pointer into the function's own storage, class 7.
_SPACES: dict[int, Space] = {0: "constant", WORKGROUP_STORAGE: "local", 5: "global", 7: "value"}
_ALIGNMENT_DECORATION = 44
_LOCAL_SIZE_MODE, _SUB_GROUP_SIZE_MODE = 17, 35


@dataclass(frozen=True)
class Parameter:
    """For a pointer, `type`, `const` and `alignment` are of what it points to."""

    name: str
    space: Space
    type: CType
    const: bool = False
    alignment: int = 1

    def __str__(self) -> str:
        if self.space in ("value", "unsupported"):
            return f"{self.type.name} {self.name}"
        const = "const " if self.const and self.space != "constant" else ""
        return f"{self.space} {const}{self.type.name} *{self.name}"


@dataclass(frozen=True)
class Signature:
    """`local_bytes` counts the kernel's own local variables. A size it doesn't require is empty."""

    name: str
    parameters: tuple[Parameter, ...]
    group_size: Operands
    sub_group_size: Operands
    local_bytes: int

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))})"

    @property
    def argument_bytes(self) -> int:
        return sum(p.type.nbytes if p.space == "value" else _POINTER_BYTES for p in self.parameters)

    def bind(self, positional: Sequence[object], named: Mapping[str, object]) -> list[object]:
        """One value for each parameter, by Python's rules for a call."""
        names = [parameter.name for parameter in self.parameters]
        if len(positional) > len(names):
            raise TypeError(f"{self} takes {len(names)} arguments, not {len(positional)}")
        rest = names[len(positional) :]
        for name in named:
            if name not in rest:
                fault = "was given two values for" if name in names else "has no parameter"
                raise TypeError(f"{self} {fault} {name!r}")
        if missing := [name for name in rest if name not in named]:
            raise TypeError(f"{self} is missing an argument for {', '.join(missing)}")
        return [*positional, *(named[name] for name in rest)]


def choose_entry(signatures: Mapping[str, Signature], entry: str | None) -> Signature:
    if not signatures:
        raise ValueError("the source defines no kernel; declare one as `kernel void name(...)`")
    if entry is None and len(signatures) == 1:
        return next(iter(signatures.values()))
    if entry is None or entry not in signatures:
        fault = "entry is needed" if entry is None else f"entry={entry!r} is not in the source"
        raise ValueError(f"{fault}; its kernels are: {', '.join(signatures)}")
    return signatures[entry]


def read_signatures(spirv: bytes) -> dict[str, Signature]:
    """Each kernel of a module that was compiled with debug information."""
    with reading():
        reader = _SignatureReader(Module(spirv))
        return {name: reader.signature(name, function) for name, function in reader.kernels.items()}


class _SignatureReader:
    def __init__(self, module: Module) -> None:
        found = module.by_opcode
        self._debug = DebugInfo(module)
        self.kernels = {text(name): function for _, function, *name in found[Opcode.ENTRY_POINT]}
        self._modes = {mode[:2]: mode[2:] for mode in found[Opcode.EXECUTION_MODE]}
        self._decorations = {
            decoration[:2]: decoration[2:] for decoration in found[Opcode.DECORATE]
        }
        self._storage = {variable[1]: variable[2] for variable in found[Opcode.VARIABLE]}
        self._spaces: dict[int, Space] = {
            operands[0]: "value"
            for opcode in (Opcode.TYPE_INT, Opcode.TYPE_FLOAT, Opcode.TYPE_VECTOR)
            for operands in found[opcode]
        }
        for pointer, storage, _ in found[Opcode.TYPE_POINTER]:
            self._spaces[pointer] = _SPACES.get(storage, "unsupported")

        self._parameters: dict[int, list[Operands]] = defaultdict(list)
        function = 0
        for opcode, operands in module.instructions:
            if opcode == Opcode.FUNCTION:
                function = operands[1]
            elif opcode == Opcode.FUNCTION_PARAMETER:
                self._parameters[function].append(operands)

        self._scopes = {fields[9]: scope for scope, fields in self._debug.each(Debug.FUNCTION)}
        self._declarations = {  # by scope and position; other variables have no position
            (fields[5], fields[7]): fields[:2]
            for _, fields in self._debug.each(Debug.LOCAL_VARIABLE)
            if len(fields) > 7
        }

    def signature(self, name: str, function: int) -> Signature:
        parameters = tuple(
            self._parameter(function, position, type_id, result)
            for position, (type_id, result) in enumerate(self._parameters[function], 1)
        )
        return Signature(
            name,
            parameters,
            self._modes.get((function, _LOCAL_SIZE_MODE), ()),
            self._modes.get((function, _SUB_GROUP_SIZE_MODE), ()),
            self._local_bytes(name),
        )

    def _parameter(self, function: int, position: int, type_id: int, result: int) -> Parameter:
        name_id, declared = self._declarations[self._scopes[function], position]
        name = self._debug.strings[name_id] or f"#{position}"
        space = self._spaces.get(type_id, "unsupported")
        if space == "unsupported":
            return Parameter(name, space, CType("opaque", "<handle>", 0))
        if space == "value":
            return Parameter(name, space, self._debug.type(declared))
        pointee, const = self._debug.pointee(declared)
        (alignment,) = self._decorations.get((result, _ALIGNMENT_DECORATION), (1,))
        return Parameter(name, space, pointee, const or space == "constant", alignment)

    def _local_bytes(self, kernel: str) -> int:
        """Clang moves a kernel's body into a second function of the same name."""
        debug = self._debug
        scopes = {
            s for s, fields in debug.each(Debug.FUNCTION) if debug.strings[fields[0]] == kernel
        }
        return sum(
            debug.type(fields[1]).nbytes
            for _, fields in debug.each(Debug.GLOBAL_VARIABLE)
            if fields[5] in scopes and self._storage.get(fields[7]) == WORKGROUP_STORAGE
        )
