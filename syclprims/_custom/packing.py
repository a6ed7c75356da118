"""Turns Python and NumPy values into the bytes of a parameter that is passed by value."""

import ctypes
import reprlib
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from syclprims._custom.c_types import CType
from syclprims._ir.dtypes import scalar_format
from syclprims._runtime.arrays import is_array

INTEGERS = (int, np.integer, np.bool_)
REALS = (float, np.floating, *INTEGERS)


def pack(ctype: CType, value: Any, label: str) -> bytes:
    """`label` names the value in errors."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if ctype.kind == "scalar":
        return _pack_scalar(ctype, value, label)
    if isinstance(value, bytes | bytearray | ctypes.Structure | ctypes.Union):
        if len(raw := bytes(value)) != ctype.nbytes:
            raise ValueError(f"{label} has {len(raw)} bytes, and {ctype.name} has {ctype.nbytes}")
        return raw
    if ctype.item:
        return _pack_items(ctype, ctype.item, value, label).ljust(ctype.nbytes, b"\0")
    if ctype.members:
        return _pack_members(ctype, value, label)
    raise TypeError(f"{label} is a {ctype.name}, which can't be passed by value")


def describe(value: object) -> str:
    """A value for an error message, without reading a device's memory."""
    if is_array(value):
        return "a device array"
    if isinstance(value, int) and value.bit_length() > 128:  # too long for Python to print
        return f"an int of {value.bit_length()} bits"
    return f"{reprlib.repr(value)} ({type(value).__name__})"


def _pack_scalar(ctype: CType, value: Any, label: str) -> bytes:
    (dtype,) = ctype.dtypes
    is_float = dtype.kind == "f"
    if not isinstance(value, REALS if is_float else INTEGERS):
        wanted = "a real number" if is_float else "an integer"
        raise TypeError(f"{label} is a {ctype.name} and takes {wanted}, not {describe(value)}")
    try:
        return scalar_format(dtype).pack(float(value) if is_float else int(value))
    except (struct.error, OverflowError):
        limits: Any = np.finfo(dtype) if is_float else np.iinfo(dtype)
        raise ValueError(
            f"{label} is {describe(value)}, outside the range of {ctype.name}: "
            f"{limits.min} to {limits.max}"
        ) from None


def _pack_items(ctype: CType, item: CType, value: Any, label: str) -> bytes:
    if ctype.kind == "vector" and isinstance(value, REALS):
        value = [value] * ctype.count
    elif ctype.count == 2 and isinstance(value, complex | np.complexfloating):
        value = [value.real, value.imag]
    values = _sequence(ctype, value, ctype.count, label)
    return b"".join(pack(item, each, f"{label}[{index}]") for index, each in enumerate(values))


def _pack_members(ctype: CType, value: Any, label: str) -> bytes:
    members = {member.name: member for member in ctype.members}
    if isinstance(value, np.void) and value.dtype.names:
        value = {name: value[name] for name in value.dtype.names}
    if isinstance(value, Mapping):
        wanted = 1 if ctype.kind == "union" else len(members)
        if len(value) != wanted or not value.keys() <= members.keys():
            raise ValueError(
                f"{label} has the fields {list(value)}, and {ctype.name} takes "
                f"{'one' if ctype.kind == 'union' else 'all'} of {list(members)}"
            )
        pairs = [(members[name], each) for name, each in value.items()]
    else:  # as in C's braces, a union takes its first member
        filled = ctype.members[:1] if ctype.kind == "union" else ctype.members
        pairs = list(zip(filled, _sequence(ctype, value, len(filled), label), strict=True))
    packed = bytearray(ctype.nbytes)
    for member, each in pairs:
        end = member.offset + member.type.nbytes
        packed[member.offset : end] = pack(member.type, each, f"{label}.{member.name}")
    return bytes(packed)


def _sequence(ctype: CType, value: Any, count: int, label: str) -> Any:
    if isinstance(value, str) or not isinstance(value, Sequence | np.ndarray):
        raise TypeError(
            f"{label} is a {ctype.name} and takes {count} values, not {describe(value)}"
        )
    if len(value) != count:
        raise ValueError(f"{label} has {len(value)} values, and {ctype.name} takes {count}")
    return value


def converter(
    ctype: CType, label: str, by_value: Callable[[bytes], object]
) -> Callable[[Any], object]:
    """From a value to a kernel's argument. A loop that passes the same number gets the same one."""
    if ctype.kind != "scalar":
        return lambda value: by_value(pack(ctype, value, label))
    (dtype,) = ctype.dtypes
    pack_number = scalar_format(dtype).pack
    last: tuple[object, object] = (object(), None)

    def convert(value: Any) -> object:
        nonlocal last
        number, argument = last
        if value is number:
            return argument
        if type(value) is float or type(value) is int:
            try:
                argument = by_value(pack_number(value))
            except (struct.error, OverflowError):
                pass  # `pack` says what is wrong
            else:
                last = value, argument
                return argument
        return by_value(pack(ctype, value, label))

    return convert
