"""NumPy's dtypes as OpenCL C types."""

import functools
import struct
from typing import NamedTuple

import numpy as np

from syclprims._errors import DeviceError
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._ir.symbols import atomic

BOOL, INT64, UINT64 = np.dtype(np.bool_), np.dtype(np.int64), np.dtype(np.uint64)
FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)

C_NAMES: dict[DType, str] = {
    np.dtype(code): name
    for code, name in {
        "?": "bool",
        "i1": "char",
        "i2": "short",
        "i4": "int",
        "i8": "long",
        "u1": "uchar",
        "u2": "ushort",
        "u4": "uint",
        "u8": "ulong",
        "f2": "half",
        "f4": "float",
        "f8": "double",
        "c8": "float2",
        "c16": "double2",
    }.items()
}
"""Every dtype that a device can have."""
NUMPY_SCALARS = {np.longlong, np.ulonglong, *[dtype.type for dtype in C_NAMES]}
"""The classes of their scalars."""

SCALAR_BYTES = 16
"""Every scalar argument of a generated kernel has a slot of this size."""

_BITS = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong", 16: "uint4", 32: "uint8", 64: "uint16"}


class Element(NamedTuple):
    """What an array holds, as a kernel sees it."""

    ctype: str
    size: int


@functools.cache
def name_of(dtype: DType) -> str:
    """NumPy works `dtype.name` out in Python each time, which takes microseconds."""
    return dtype.name


def value_ctype(dtype: DType) -> str:
    """The type in which a kernel computes with `dtype`. A bool is 0 or 1."""
    return "uchar" if dtype == BOOL else "float" if dtype == FLOAT16 else C_NAMES[dtype]


@functools.cache
def stored(dtype: DType) -> Element:
    return Element("ushort" if dtype == FLOAT16 else value_ctype(dtype), dtype.itemsize)


@functools.cache
def bits(size: int) -> Element:
    """A type that only carries bytes, so that one copy kernel serves all dtypes of a size."""
    return Element(_BITS[size], size)


def limit(dtype: DType, highest: bool) -> str:
    """C for the highest or lowest value of `dtype`."""
    if dtype.kind == "f":
        return "INFINITY" if highest else "-INFINITY"
    if dtype == BOOL or (dtype.kind == "u" and not highest):
        return str(int(highest))
    return f"{C_NAMES[dtype].upper().replace('SHORT', 'SHRT')}_{'MAX' if highest else 'MIN'}"


def real_part(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def computed_in(dtype: DType) -> DType:
    return FLOAT32 if dtype == FLOAT16 else dtype


def needs_fp64(dtype: DType) -> bool:
    return dtype.char in "dD"


def default_float(caps: DeviceCaps) -> DType:
    """What integers are averaged in: dpnp's rule."""
    return FLOAT64 if caps.fp64 else FLOAT32


def common(caps: DeviceCaps, *dtypes: DType) -> DType:
    """`numpy.result_type`. Without fp64, single precision stands in for double."""
    dtype = np.result_type(*dtypes)
    if needs_fp64(dtype) and not caps.fp64:
        return np.dtype(np.complex64) if dtype.kind == "c" else FLOAT32
    return dtype


def require_supported(dtype: DType, caps: DeviceCaps, name: str) -> None:
    if dtype not in C_NAMES:
        raise TypeError(
            f"{name} is {dtype}; it must be bool, an integer, float16, float32, float64, "
            "complex64 or complex128"
        )
    if needs_fp64(dtype) and not caps.fp64:
        raise DeviceError(f"{name} is {dtype}, but the device has no fp64; use 32-bit floats")


def scalar_format(dtype: DType, nbytes: int = 0) -> struct.Struct:
    """Packs a number, or the two parts of a complex one, and pads it to `nbytes`.

    It raises `struct.error` or `OverflowError` for a number that is out of range.
    """
    part = real_part(dtype)
    # A long has four bytes for `struct` and on Windows, but eight for NumPy on Linux.
    code = {"i8": "q", "u8": "Q"}.get(part.str[1:], part.char)
    padding = max(nbytes - dtype.itemsize, 0)
    return struct.Struct(f"<{dtype.itemsize // part.itemsize}{code}{padding}x")


@atomic
def scalar_slot(value: object, dtype: DType) -> bytes:
    """`value`, cast as NumPy casts it. It is repeated, as a widened gather reads several."""
    return np.array(value, dtype).tobytes() * (SCALAR_BYTES // dtype.itemsize)
