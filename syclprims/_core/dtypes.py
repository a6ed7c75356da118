"""NumPy's dtypes as OpenCL C types."""

from typing import NamedTuple

import numpy as np

from syclprims._core.specs import DeviceCaps, DType
from syclprims._errors import DeviceError

_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
_FLOATS = {"f2": "float", "f4": "float", "f8": "double", "c8": "float2", "c16": "double2"}
_WORDS = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong", 16: "uint4", 32: "uint8", 64: "uint16"}

BOOL, INT64, UINT64 = np.dtype(np.bool_), np.dtype(np.int64), np.dtype(np.uint64)
FLOAT16, FLOAT32, FLOAT64 = np.dtype(np.float16), np.dtype(np.float32), np.dtype(np.float64)

SCALAR_BYTES = 16
"""Every scalar argument has a slot of this size."""


class Element(NamedTuple):
    """What an array holds, as a kernel sees it."""

    ctype: str
    size: int


def _code(dtype: DType) -> str:
    return f"{dtype.kind}{dtype.itemsize}"


def value_ctype(dtype: DType) -> str:
    """The type in which a kernel computes with `dtype`."""
    if dtype.kind in "fc":
        return _FLOATS[_code(dtype)]
    return ("" if dtype.kind == "i" else "u") + _INTEGERS[dtype.itemsize]


def stored(dtype: DType) -> Element:
    return Element("ushort" if dtype == FLOAT16 else value_ctype(dtype), dtype.itemsize)


def word(size: int) -> Element:
    """Plain bits. Moves use them, so that one program serves all dtypes of a size."""
    return Element(_WORDS[size], size)


def decode(expression: str, dtype: DType) -> str:
    """C that turns a stored element into a value."""
    if dtype == BOOL:
        return f"(uchar)({expression} != 0)"
    return f"from_half({expression})" if dtype == FLOAT16 else expression


def encode(expression: str, dtype: DType) -> str:
    """C that turns a value into a stored element."""
    return f"to_half({expression})" if dtype == FLOAT16 else expression


def convert(expression: str, source: DType, target: DType) -> str:
    """C that casts a value as NumPy's `astype` does. `expression` must have no side effect."""
    if source == target:
        return expression
    ctype = value_ctype(target)
    if target == BOOL:
        test = f"any({expression} != 0)" if source.kind == "c" else f"{expression} != 0"
        return f"(uchar)({test})"
    if source.kind == "c":
        return f"convert_{ctype}({expression})"
    if target.kind == "c":
        return f"({ctype})(({ctype[:-1]})({expression}), 0)"
    if target == FLOAT16:
        if source == FLOAT64:  # rounded to odd first, two roundings are as right as one
            cut = f"convert_float_rtz({expression})"
            expression = f"as_float(as_uint({cut}) | ({cut} != ({expression})))"
        return f"from_half(to_half({expression}))"
    if source.kind == "f" and target.kind in "iu" and target != UINT64:
        expression = f"(long)({expression})"  # so that a narrow or unsigned target wraps
    return f"({ctype})({expression})"


def real_part(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def default_float(caps: DeviceCaps) -> DType:
    """What integers are averaged in: dpnp's rule."""
    return FLOAT64 if caps.fp64 else FLOAT32


def require_supported(dtype: DType, caps: DeviceCaps, name: str) -> None:
    if not (dtype.isnative and (dtype.kind in "biu" or _code(dtype) in _FLOATS)):
        raise TypeError(
            f"{name} is {dtype}; it must be bool, an integer, float16, float32, float64, "
            "complex64 or complex128"
        )
    if real_part(dtype) == FLOAT64 and not caps.fp64:
        raise DeviceError(f"{name} is {dtype}, but the device has no fp64; use 32-bit floats")


def scalar_slot(value: object, dtype: DType) -> bytes:
    """`value` repeated to fill a slot, so that a wider word of the slot is whole elements too."""
    return np.array(value, dtype).tobytes() * (SCALAR_BYTES // dtype.itemsize)
