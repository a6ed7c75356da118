"""The `reduce_type` of a ReductionKernel: a dtype, a C scalar or vector, or a preamble's struct."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from syclprims._ir import dtypes
from syclprims._ir.dtypes import Element
from syclprims._ir.expressions import Opaque
from syclprims._ir.specs import DType
from syclprims._snippets import tokens
from syclprims._snippets.parameters import DTYPE_NAMES
from syclprims._snippets.user_code import Value, snippet_ctype

MAX_BYTES = 64
"""A GPU keeps several accumulators for each work-item, in registers and in local memory."""

_C_SCALARS = {name: dtype.name for dtype, name in dtypes.C_NAMES.items() if dtype.kind != "c"} | {
    "signed char": "i1", "unsigned char": "u1", "unsigned short": "u2",
    "unsigned": "u4", "unsigned int": "u4", "long long": "i8", "ptrdiff_t": "i8",
    "unsigned long": "u8", "unsigned long long": "u8", "size_t": "u8",
    "complex<float>": "c8", "complex<double>": "c16",
}  # fmt: skip
_VECTOR = re.compile(r"(u?(?:char|short|int|long)|float|double)(2|4|8|16)")
_MEMBERS = re.compile(r"\s*([\w\s]+?)\s+(\w+(?:\s*,\s*\w+)*)\s*")


class Accumulator(NamedTuple):
    """`dtype` is None unless it is one number. `parts` are the dtypes of the numbers in it."""

    ctype: str
    seen_as: str
    size: int
    parts: tuple[DType, ...]
    dtype: DType | None = None

    @classmethod
    def of(cls, dtype: DType) -> "Accumulator":
        dtype = dtypes.computed_in(dtype)
        return cls(dtypes.value_ctype(dtype), snippet_ctype(dtype), dtype.itemsize, (dtype,), dtype)

    @property
    def member(self) -> Element:
        """As in a Reducer."""
        widest = max(map(dtypes.real_part, self.parts), key=lambda dtype: dtype.itemsize)
        return dtypes.stored(widest) if len(set(self.parts)) == 1 else dtypes.bits(widest.itemsize)

    @property
    def is_struct(self) -> bool:
        return self.ctype == "_type_reduce"

    @property
    def seen(self) -> Value:
        """A snippet's variable of this type."""
        return Value("a", Opaque(self.ctype) if self.dtype is None else self.dtype, self.seen_as)


def _number(name: str, types: Mapping[str, DType]) -> DType | None:
    name = " ".join(name.split())
    if name in types:
        return types[name]
    code = (
        name.removesuffix("_t") if name.removesuffix("_t") in DTYPE_NAMES else _C_SCALARS.get(name)
    )
    return np.dtype(code) if code else None


def accumulator_of(name: str, types: Mapping[str, DType], preamble: str) -> Accumulator:
    name = name.strip().removeprefix("struct ")
    if (dtype := _number(name, types)) is not None:
        return Accumulator.of(dtype)
    if vector := _VECTOR.fullmatch(name):
        part = np.dtype(_C_SCALARS[vector[1]])
        result = Accumulator(name, name, part.itemsize * int(vector[2]), (part,))
    else:
        parts = _struct_members(name, types, preamble)
        size = np.dtype([("", part) for part in parts], align=True).itemsize
        result = Accumulator("_type_reduce", name, size, tuple(parts))
    if result.size > MAX_BYTES:
        raise ValueError(f"reduce_type {name} has {result.size} bytes; the most is {MAX_BYTES}")
    return result


def _struct_members(name: str, types: Mapping[str, DType], preamble: str) -> list[DType]:
    tag, _, arguments = name.removesuffix(">").partition("<")
    parameters, declarations = tokens.struct_named(tag.strip(), preamble)
    if not declarations:
        raise ValueError(
            f"reduce_type is {name!r}; it must be a dtype's name, a placeholder of the parameters, "
            "a C scalar or vector type, or a struct of scalars that the preamble defines"
        )
    given = zip(parameters, [_number(each, types) for each in arguments.split(",")], strict=False)
    types = {**types, **{parameter: dtype for parameter, dtype in given if dtype is not None}}
    parts = []
    for declaration in declarations:
        match = _MEMBERS.fullmatch(declaration)
        dtype = _number(match[1], types) if match else None
        if match is None or dtype is None:
            raise ValueError(
                f"reduce_type {name} has the member {declaration.strip()!r}; "
                "each must be a plain number, as in 'T value' or 'long index'"
            )
        parts += [Accumulator.of(dtype).parts[0]] * (match[2].count(",") + 1)
    return parts
