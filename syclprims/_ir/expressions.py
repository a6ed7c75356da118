"""Typed expressions: what a kernel computes for one element.

Each kind of node says how it is written in OpenCL C, given the names of its children's values.
Nodes compare by identity, and one that is used twice is computed once.
"""

import copy
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from syclprims._ir import dtypes
from syclprims._ir.dtypes import BOOL, FLOAT16, FLOAT64, INT64, value_ctype
from syclprims._ir.sources import include
from syclprims._ir.specs import DType


@dataclass(frozen=True)
class Opaque:
    """A C type that has no dtype, such as an accumulator or the bits that a copy moves."""

    name: str


Type: TypeAlias = DType | Opaque

ACCUMULATOR = Opaque("acc_t")
INDEX = Opaque("index_t")


@functools.lru_cache(maxsize=1 << 14)
def interned(make: Callable[..., Any], *arguments: Any) -> Any:
    """`make(*arguments)`, or the object that it gave before.

    Equal expressions that are made so are one node. Kernels that differ only in their shapes then
    have the same functors, and thereby the same program.
    """
    return make(*arguments)


def ctype_of(type: Type) -> str:
    return type.name if isinstance(type, Opaque) else value_ctype(type)


class Expr:
    """A value of `type`.

    Attributes:
        header: C that must come before any use of the node.
        is_plain: Whether the node is arithmetic with no call, loop or computed address. A CPU's
            loop vectorizer can take only such nodes.
        cost: In simple vector instructions, if `is_plain` doesn't tell.
        divides: Whether its C has a division.
    """

    header = ""
    is_plain = True
    cost: int | None = None
    divides = False

    def __init__(self, type: Type, *children: "Expr") -> None:
        self.type, self.children = type, children

    @property
    def dtype(self) -> DType:
        assert not isinstance(self.type, Opaque), f"{self.type.name} is not a number"
        return self.type

    def render(self, *children: str) -> str:
        raise NotImplementedError

    def nodes(self) -> Iterator["Expr"]:
        """Each node once, after its children."""
        seen, path = {self}, [(self, iter(self.children))]
        while path:
            child = next((each for each in path[-1][1] if each not in seen), None)
            if child is None:
                yield path.pop()[0]
            else:
                seen.add(child)
                path.append((child, iter(child.children)))

    def replacing(self, replacements: Mapping["Expr", "Expr"]) -> "Expr":
        """The same expression, with other nodes in the place of some."""
        new = dict(replacements)
        for node in self.nodes():
            if node not in new:
                new[node] = copy.copy(node)
                new[node].children = tuple([new[child] for child in node.children])
        return new[self]


class Variable(Expr):
    """Something that is in scope in the functor, such as one of its parameters."""

    def __init__(self, name: str, type: Type) -> None:
        super().__init__(type)
        self.name = name

    def render(self, *children: str) -> str:
        return self.name


class Constant(Expr):
    def __init__(self, value: complex, dtype: DType) -> None:
        super().__init__(dtype)
        self.value = dtype.type(value).item()

    def render(self, *children: str) -> str:
        def real(number: float) -> str:
            if math.isfinite(number):
                return number.hex() + ("" if dtypes.needs_fp64(self.dtype) else "f")
            return "NAN" if math.isnan(number) else dtypes.limit(FLOAT64, number > 0)

        value, ctype = self.value, value_ctype(self.dtype)
        if isinstance(value, complex):
            return f"({ctype})({real(value.real)}, {real(value.imag)})"
        if isinstance(value, float):
            return f"({ctype}){real(value)}"
        return f"({ctype}){value:d}" if 0 <= value < 2**31 else f"({ctype}){value % 2**64:#x}UL"


def decoded(stored: str, type: Type) -> str:
    """C for the value of an element in memory, where a float16 is bits and a bool is any byte."""
    if type == BOOL:
        return f"(uchar)({stored} != 0)"
    return f"from_half({stored})" if type == FLOAT16 else stored


class Stored(Expr):
    """A variable that holds an element as memory does."""

    def __init__(self, stored: str, type: Type) -> None:
        super().__init__(type)
        self.stored = stored

    def render(self, *children: str) -> str:
        return decoded(self.stored, self.type)


class Load(Stored):
    """The element of an input operand at the current step. The kernel has loaded it."""

    def __init__(self, operand: str, type: Type) -> None:
        super().__init__(f"in.{operand}", type)
        self.operand = operand


class LateLoad(Stored):
    """The element of a late input, which an epilogue loads for itself."""

    def __init__(self, operand: str, type: Type) -> None:
        super().__init__(f"c.{operand}[at.of[AT_{operand}]]", type)


class Scalar(Stored):
    """A number that is a kernel argument, so that its value can change without a new program."""

    def __init__(self, name: str, type: Type) -> None:
        ctype = type.name if isinstance(type, Opaque) else dtypes.stored(type).ctype
        super().__init__(f"SCALAR({ctype}, c.{name})", type)


class Position(Variable):
    """How many elements an operand has moved from its start. That is a counter's value."""

    def __init__(self, operand: str) -> None:
        super().__init__(f"(long)at.of[AT_{operand}]", INT64)


class Member(Expr):
    """A field of a struct, or the part `x` or `y` of a complex number."""

    def __init__(self, whole: Expr, name: str, type: Type) -> None:
        super().__init__(type, whole)
        self.name = name

    def render(self, *children: str) -> str:
        return f"({children[0]}).{self.name}"


class Struct(Expr):
    """A struct, or a complex number, that holds these values and then zeros."""

    def __init__(self, type: Type, members: Sequence[Expr], header: str = "") -> None:
        super().__init__(type, *members)
        self.header = header

    def render(self, *children: str) -> str:
        return f"({ctype_of(self.type)}){{{', '.join(children) or 0}}}"


class Cast(Expr):
    """A conversion as by NumPy's `astype`. `cast` makes one only if it is needed."""

    def __init__(self, value: Expr, dtype: DType) -> None:
        super().__init__(dtype, value)

    def render(self, *children: str) -> str:
        (value,), source, target = children, self.children[0].dtype, self.dtype
        ctype = value_ctype(target)
        if target == BOOL:
            return f"any({value} != 0)" if source.kind == "c" else f"{value} != 0"
        if source.kind == "c":
            return f"convert_{ctype}({value})"
        if target.kind == "c":
            return f"({ctype})(({value_ctype(dtypes.real_part(target))}){value}, 0)"
        if target == FLOAT16:
            if source == FLOAT64:  # rounding to odd first makes two roundings equal one
                cut = f"convert_float_rtz({value})"
                value = f"as_float(as_uint({cut}) | ({cut} != {value}))"
            return f"from_half(to_half({value}))"
        if source.kind == "f" and target.kind in "iu":
            # By way of a signed type, as in dpnp, so that a narrow or unsigned target wraps.
            bits = 8 * target.itemsize
            wrapped = f"({ctype})({'long' if bits == 64 else 'int'}){value}"
            if target.kind == "i" or bits < 32:
                return wrapped
            is_high = f"{value} >= 0x1p{bits - 1}f && {value} < 0x1p{bits}f"
            return f"{is_high} ? ({ctype}){value} : {wrapped}"
        return f"({ctype}){value}"


def cast(value: Expr, dtype: DType) -> Expr:
    if value.dtype.kind == "c" and dtype.kind not in "bc":
        value = Member(value, "x", dtypes.real_part(value.dtype))
    return value if value.dtype == dtype else Cast(value, dtype)


class Where(Expr):
    """`numpy.where`. Both choices are computed."""

    def __init__(self, condition: Expr, chosen: Expr, otherwise: Expr) -> None:
        dtype = np.result_type(chosen.dtype, otherwise.dtype)
        super().__init__(dtype, cast(condition, BOOL), cast(chosen, dtype), cast(otherwise, dtype))

    def render(self, *children: str) -> str:
        return "{} ? {} : {}".format(*children)


class Select(Expr):
    """One of two values of the C type `ctype`, with every bit kept."""

    def __init__(self, condition: Expr, chosen: Expr, otherwise: Expr, ctype: str) -> None:
        super().__init__(Opaque(ctype), condition, chosen, otherwise)

    def render(self, *children: str) -> str:
        return "{} ? {} : {}".format(*children)


class Apply(Expr):
    """A call of a function of OpenCL C, of the reducer, or of the file `source`."""

    is_plain = False

    def __init__(self, function: str, type: Type, *arguments: Expr, source: str = "") -> None:
        super().__init__(type, *arguments)
        self.function, self.header = function, include(source) if source else ""

    def render(self, *children: str) -> str:
        return f"{self.function}({', '.join(children)})"


class Snippet(Apply):
    """A call of the function that wraps a user's C. Nothing here looks inside it."""

    def __init__(
        self, function: str, type: Type, arguments: Sequence[Expr], is_plain: bool = False
    ) -> None:
        super().__init__(function, type, *arguments)
        self.is_plain = is_plain


class Outputs(Expr):
    """One element for each output operand, by name. `effects` are computed but not stored."""

    def __init__(self, values: Mapping[str, Expr], effects: Sequence[Expr] = ()) -> None:
        super().__init__(Opaque("outputs_t"), *values.values(), *effects)
        self.names = tuple(values)

    def render(self, *children: str) -> str:
        fields = [
            f".{name} = " + (f"to_half({value})" if node.type == FLOAT16 else value)
            for name, node, value in zip(self.names, self.children, children, strict=False)
        ]
        return f"(outputs_t){{{', '.join(fields) or 0}}}"
