"""Writes the `#define` lines that come before a user's source: the user's own, and clDNN's."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from syclprims._custom.arguments import Layout
from syclprims._custom.packing import INTEGERS, REALS, describe
from syclprims._custom.sources import code_with_headers, line_marker, require_text
from syclprims._ir.dtypes import C_NAMES
from syclprims._ir.plan import Program
from syclprims._ir.specs import Shape

MACRO_NAME = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?", re.ASCII)
_ENABLE_HALF = "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n"
_SHAPE_WORDS = frozenset(["DIMS", "PITCHES", "GLOBAL_WORKSIZE", "LOCAL_WORKSIZE"])


def with_user_defines(program: Program, defines: Mapping[str, object] | None) -> Program:
    if not isinstance(defines, Mapping | None):
        raise TypeError(f"defines must be a dict of names and values, not {describe(defines)}")
    lines = []
    for name, value in (defines or {}).items():
        if not (isinstance(name, str) and MACRO_NAME.fullmatch(name)):
            raise ValueError(f"defines has the key {name!r}; a key is like 'TILE' or 'SQUARE(x)'")
        text = re.sub(r"\\?\r?\n", "\\\\\n", literal(value, f"defines[{name!r}]").strip())
        lines.append(f"#define {name} {text}\n")
    prefix = _ENABLE_HALF + line_marker("<defines>") + "".join(lines)
    return replace(program, source=prefix + program.source)


def literal(value: Any, label: str) -> str:
    """OpenCL C for a Python value."""
    if value is None or isinstance(value, str):
        return require_text(value or "", label)
    if isinstance(value, INTEGERS):
        if not -(1 << 63) <= int(value) < 1 << 64:
            raise ValueError(f"{label} is {describe(value)}, which does not fit in 64 bits")
        return f"{int(value)}{'UL' * (int(value) >= 1 << 63)}"
    if isinstance(value, REALS):
        if not math.isfinite(value):
            return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
        return f"{value!s}f" if isinstance(value, np.float32 | np.float16) else repr(float(value))
    if isinstance(value, np.dtype | type) and np.dtype(value) in C_NAMES:
        return C_NAMES[np.dtype(value)]
    if isinstance(value, list | tuple | np.ndarray):
        items = np.asarray(value)
        if not isinstance(value, np.ndarray) and items.dtype.kind == "f":
            items = items.astype(np.float32)
        if items.ndim == 1 and items.dtype.kind in "biuf":
            listed = not isinstance(value, np.ndarray) and items.dtype.kind != "f"
            item_type = _integer_type(items.tolist()) if listed else C_NAMES[items.dtype]
            return _array(item_type, [literal(item, label) for item in items])
    raise TypeError(
        f"{label} must be a str, a number, a dtype, a flat list of numbers or None, "
        f"not {describe(value)}"
    )


def shape_words(text: str, options: str) -> frozenset[str]:
    """Which of the defines that change with a shape the code could use.

    It looks for the last part of a name, since `INPUT##n##_DIMS` uses one too.
    """
    if (code := code_with_headers(text, options)) is None:
        return _SHAPE_WORDS
    words = {word for word in _SHAPE_WORDS if word in code}
    if re.search(r"(?<!GLOBAL_)(?<!LOCAL_)WORKSIZE", code):
        words |= {"GLOBAL_WORKSIZE", "LOCAL_WORKSIZE"}
    return frozenset(words)


def builtin_defines(
    tensors: Mapping[str, Layout], gws: Shape, lws: Shape | None, used: frozenset[str]
) -> str:
    """Leaves out the shape defines that aren't `used`, so that a new shape is the same program."""
    defines = [("NUM_INPUTS", str(sum(name.startswith("INPUT") for name in tensors)))]
    for name, sizes in (("GLOBAL_WORKSIZE", gws), ("LOCAL_WORKSIZE", lws or ())):
        if name in used:
            defines += _sized(name, sizes)
    for name, layout in tensors.items():
        defines += _tensor_defines(name, layout, used)
    lines = (f"#define {name} {value}\n" for name, value in defines)
    return line_marker("<built-in defines>") + "".join(lines)


def as_4d(name: str, layout: Layout) -> Layout:
    if len(layout.shape) > 4:
        raise ValueError(
            f"{name} has shape {layout.shape}, but formulas, _DIMS and _PITCHES know only the four "
            "axes b, f, y, x; reshape it"
        )
    return Layout((*layout.shape, 1, 1, 1, 1)[:4], layout.dtype, layout.format)


def _tensor_defines(name: str, layout: Layout, used: frozenset[str]) -> Iterator[tuple[str, str]]:
    # An array of bool is one of bytes, and OpenCL C leaves the size of its own bool open.
    yield f"{name}_TYPE", "uchar" if layout.dtype.kind == "b" else C_NAMES[layout.dtype]
    yield f"{name}_FORMAT_{layout.format.upper()}", "1"
    if "DIMS" in used:
        yield from _sized(f"{name}_DIMS", as_4d(name, layout).shape)
    if "PITCHES" in used:
        yield from _sized(f"{name}_PITCHES", as_4d(name, layout).strides)
    yield from _sized(f"{name}_LOWER_PADDING", (0, 0, 0, 0))
    yield from _sized(f"{name}_UPPER_PADDING", (0, 0, 0, 0))
    yield f"{name}_OFFSET", "0"


def _sized(name: str, values: Shape) -> Iterator[tuple[str, str]]:
    yield name, _array(_integer_type(values), [str(value) for value in values])
    yield f"{name}_SIZE", str(len(values))


def _integer_type(values: Sequence[int]) -> str:
    return "int" if all(-(1 << 31) <= value < 1 << 31 for value in values) else "long"


def _array(item_type: str, items: Sequence[str]) -> str:
    return f"({item_type} []){{ {', '.join(items)} }}"
