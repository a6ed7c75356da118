"""CuPy's notation for parameters, and the dtypes and scalar bytes that a call gives them."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from syclprims._ir import dtypes
from syclprims._ir.specs import DType

DTYPE_NAMES = tuple(dtype.name for dtype in dtypes.C_NAMES)
_PARAMETER = re.compile(r"\s*(?:(raw)\s+)?(\w+)\s+(_?[A-Za-z]\w*)\s*", re.ASCII)
_CUPYS_NAMES = ("_i", "_j", "_J", "_ind", "_in_ind", "_out_ind", "_type_reduce")
_PYTHON_KINDS = {bool: "b", int: "i", float: "f", complex: "c"}
_KIND_ORDER = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}

Kind: TypeAlias = str | type | None
"""All that binding needs of an argument: an array's `dtype.str`, a scalar's type, or None."""


class Declared(NamedTuple):
    """A parameter as the user wrote it. `type` is a dtype's name, or a one-letter placeholder."""

    name: str
    type: str
    raw: bool


class Argument(NamedTuple):
    """A parameter in a call. `slot` counts the call's arrays, or else its scalars."""

    name: str
    raw: bool
    dtype: DType
    is_scalar: bool
    slot: int

    @property
    def is_broadcast(self) -> bool:
        """Whether it is an array that the kernel's loops walk."""
        return not (self.raw or self.is_scalar)


@dataclass(frozen=True, eq=False)
class Arguments:
    """All of a call's, and the dtype that each placeholder stands for."""

    inputs: list[Argument]
    outputs: list[Argument]
    types: dict[str, DType]


def parse(text: str, label: str) -> tuple[Declared, ...]:
    parameters = []
    for item in text.strip().removesuffix(",").split(",") if text.strip() else ():
        match = _PARAMETER.fullmatch(item)
        if "(" in item:
            raise ValueError(f"{label} has {item.strip()!r}; for core dimensions, use a raw array")
        if not match or match[2] == "raw":
            raise ValueError(
                f"{label} has {item.strip()!r}; each entry must be a type and a name, "
                "as in 'float32 x', 'T y' or 'raw T table'"
            )
        raw, type_name, name = match.groups()
        type_name = "bool" if type_name == "bool_" else type_name
        if type_name not in DTYPE_NAMES and not (len(type_name) == 1 and type_name.isalpha()):
            raise ValueError(
                f"{label} gives {name} the type {type_name!r}; it must be one letter, which stands "
                f"for any dtype, or one of {', '.join(DTYPE_NAMES)}"
            )
        parameters.append(Declared(name, type_name, bool(raw)))
    return tuple(parameters)


def require_distinct(parameters: Sequence[Declared], reserved: Sequence[str]) -> None:
    names = [p.name for p in parameters] + sorted({p.type for p in parameters if len(p.type) == 1})
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"{name!r} names two parameters, or a type too; rename one")
        if name in (*reserved, *_CUPYS_NAMES, "private"):
            owner = "C++" if name == "private" else "the kernel's own use"
            raise ValueError(f"the name {name!r} is reserved for {owner}; choose another")


def bind(
    parameters: Sequence[Declared], kinds: Sequence[Kind], fp64: bool
) -> tuple[list[Argument], dict[str, DType]]:
    """Each parameter with its dtype, and what each placeholder stands for.

    A placeholder takes the dtype of the arrays. If there are none, it takes that of NumPy's
    scalars, and then of Python's.
    """
    types: dict[str, DType] = {}
    fixed_by: dict[str, str] = {}
    for (name, wanted, _), kind in zip(parameters, kinds, strict=True):
        if not isinstance(kind, str):
            continue
        dtype = np.dtype(kind)
        if len(wanted) > 1 and dtype != np.dtype(wanted):
            raise TypeError(f"{name} has dtype {dtype}, but is declared as {wanted}; convert it")
        if len(wanted) == 1 and types.setdefault(wanted, dtype) != dtype:
            raise TypeError(
                f"{name} has dtype {dtype}, but {fixed_by[wanted]} makes {wanted} "
                f"{types[wanted]}; convert one, or give them different placeholders"
            )
        fixed_by.setdefault(wanted, name)

    bound: list[Argument] = []
    for parameter, kind in zip(parameters, kinds, strict=True):
        wanted = parameter.type
        if len(wanted) == 1 and wanted not in types:
            scalars = {
                p.name: k for p, k in zip(parameters, kinds, strict=True) if p.type == wanted and k
            }
            types[wanted] = _dtype_of_scalars(parameter, scalars, fp64)
        dtype = types[wanted] if len(wanted) == 1 else np.dtype(wanted)
        if is_scalar := isinstance(kind, type):
            _require_scalar(parameter, kind, dtype)
        slot = sum(other.is_scalar == is_scalar for other in bound)
        bound.append(Argument(parameter.name, parameter.raw, dtype, is_scalar, slot))
    return bound, types


def _letter(name: str, scalar: Any) -> str:
    """NumPy's letter for the kind of number that a scalar of this type is."""
    if issubclass(scalar, np.number | np.bool_) and np.dtype(scalar).kind in _KIND_ORDER:
        return str(np.dtype(scalar).kind)
    for base, letter in _PYTHON_KINDS.items():
        if issubclass(scalar, base):
            return letter
    kind = "NumPy array" if issubclass(scalar, np.ndarray) else scalar.__name__
    raise TypeError(
        f"{name} must be a dpnp.ndarray, a usm_ndarray or a number, not a {kind}; "
        f"put an array on the device with dpnp.asarray({name})"
    )


def _dtype_of_scalars(parameter: Declared, scalars: dict[str, Any], fp64: bool) -> DType:
    if not scalars:
        raise TypeError(
            f"no argument says what {parameter.type} is, the type of {parameter.name}; "
            "pass that output, or declare it with a dtype"
        )
    letter = max((_letter(*scalar) for scalar in scalars.items()), key=_KIND_ORDER.__getitem__)
    if typed := [scalar for scalar in scalars.values() if issubclass(scalar, np.generic)]:
        return np.result_type(*typed)
    wide = {"b": "?", "i": "i8", "f": "f8", "c": "c16"}
    return np.dtype((wide if fp64 else wide | {"f": "f4", "c": "c8"})[letter])


def _require_scalar(parameter: Declared, scalar: Any, dtype: DType) -> None:
    letter = _letter(parameter.name, scalar)
    if parameter.raw:
        raise TypeError(f"{parameter.name} is raw, so it must be an array, not a {scalar.__name__}")
    if _KIND_ORDER[letter] > max(_KIND_ORDER[dtype.kind], 1):
        raise TypeError(
            f"{parameter.name} is a {scalar.__name__}, which its type, {dtype}, can't hold; "
            f"pass {'a real number' if dtype.kind == 'f' else 'an integer'}, or change the type"
        )


class ScalarSlot:
    """Turns a number into the bytes of one scalar slot."""

    def __init__(self, name: str, dtype: DType) -> None:
        self._name, self._dtype = name, dtype
        self._pack = dtypes.scalar_format(dtype, dtypes.SCALAR_BYTES).pack
        self._kind = dtype.kind

    def __call__(self, value: Any) -> bytes:
        try:
            if self._kind == "f":
                return self._pack(float(value))
            if self._kind == "c":
                return self._pack((number := complex(value)).real, number.imag)
            if self._kind != "b" or value in (0, 1):
                return self._pack(int(value))
        except (struct.error, OverflowError):
            pass
        limits: Any = np.finfo if self._kind in "fc" else np.iinfo
        span = "0 to 1" if self._kind == "b" else "{0.min} to {0.max}".format(limits(self._dtype))
        raise ValueError(f"{self._name} is {value}, outside the range of {self._dtype}: {span}")
