"""Tells the front end of the extensions that only a device's own compiler knows.

The front end reads every user's kernel, and is the only compiler of its source on Level Zero. It
lacks the built-ins of Intel's newer GPUs, such as XMX. Their names spell out their types, so each
that a source mentions is declared here. The driver has the definitions.
"""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import TypeAlias

from syclprims._custom.sources import code_with_headers, line_marker
from syclprims._ir.plan import Program

Declarations: TypeAlias = Iterator[str]

_OVERLOADED = "__attribute__((overloadable))"
_INTEGERS = {8: "char", 16: "short", 32: "int", 64: "long"}
_MATRIX = "global void *base, int width, int height, int pitch, int2 start"
_HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable"
_XMX = "cl_intel_subgroup_matrix_multiply_accumulate"


def _vector(item: str, count: int) -> str:
    return f"{item}{count}" if count > 1 else item


def _matrix_mad(name: str, a: str, b: str, split: str | None, depth: str) -> Declarations:
    """A work-item holds its share of each row of `a`, and one column of `b`, packed in integers."""
    a_bits, b_bits = (int(depth) * int(kind.lstrip("iubf")) for kind in (a, b))
    a_sign, b_sign = ("u" * kind.startswith("u") for kind in (a, b))
    column = _vector(f"{b_sign}int", b_bits // 32)
    for sub_group in (8,) if split else (8, 16):
        if not (share := _INTEGERS.get(a_bits // sub_group)):
            continue
        narrow = {"f16": ["half"], "bf16": ["short"]}.get(a, []) * (sub_group == 16)
        for item in ["float" if "f" in a else "int", *narrow]:
            for rows in (2, 4, 8) if split else (1, 2, 4, 8):
                own, total = _vector(a_sign + share, rows >> bool(split)), _vector(item, rows)
                yield f"{total} {_OVERLOADED} {name}({own}, {column}, {total})"


def _tf32_mad(name: str) -> Declarations:
    for rows in (1, 2, 4, 8):
        total = _vector("float", rows)
        yield f"{total} {_OVERLOADED} {name}({_vector('float', rows // 2)}, float8, {total})"


def _to_tf32(name: str, count: str) -> Declarations:
    yield f"float{count} {name}(float{count})"


def _block_2d(name: str, action: str, bits: str, columns: str) -> Declarations:
    """A row wider than the sub-group of 16, or one that is transformed, comes packed."""
    item_bits = 32 if "transform" in action else int(bits) * max(int(columns) // 16, 1)
    data = "" if action == "prefetch" else f", private u{_INTEGERS.get(item_bits, 'long')} *data"
    yield f"void {_OVERLOADED} {name}({_MATRIX}{data})"


def _rows_read(name: str, rows: str) -> Declarations:
    yield f"ushort{2 * int(rows)} {name}({_MATRIX})"


def _turned_read(name: str, action: str, bits: str, depth: str) -> Declarations:
    result = "uint8" if action == "transform" else f"u{_INTEGERS[int(bits)]}{depth}"
    yield f"{result} {name}({_MATRIX})"


def _named_barriers(name: str) -> Declarations:
    yield "typedef struct { int count, orig_count, inc; } __namedBarrier"
    yield "typedef __namedBarrier NamedBarrier_t"
    yield f"local NamedBarrier_t *{_OVERLOADED} {name}(int sub_groups)"
    for scope in ("", ", memory_scope"):
        parameters = f"local NamedBarrier_t *, cl_mem_fence_flags{scope}"
        yield f"void {_OVERLOADED} work_group_named_barrier({parameters})"


_KIND = "([iu][248]|b?f16)"
_BUILT_INS: list[tuple[str, str, Callable[..., Declarations]]] = [
    (_XMX, rf"intel_sub_group_{_KIND}_{_KIND}_()matrix_mad_k(16|32|64)", _matrix_mad),
    (
        "cl_intel_subgroup_split_matrix_multiply_accumulate",
        rf"intel_sub_group_{_KIND}_{_KIND}_(split_)matrix_mad_k(16|32)",
        _matrix_mad,
    ),
    (f"{_XMX}_tf32", "intel_sub_group_tf32_tf32_matrix_mad_k8", _tf32_mad),
    (f"{_XMX}_tf32", r"intel_convert_tfloat32\d*_as_float(\d*)", _to_tf32),
    (
        "cl_intel_subgroup_2d_block_io",
        r"intel_sub_group_2d_block_([a-z_]+)_(8|16|32)b_\d+r(8|16|32)x\dc",
        _block_2d,
    ),
    (
        "cl_intel_subgroup_extended_block_read",
        r"intel_subgroup_block_read_u\d+_m([1248])k\d+v2",
        _rows_read,
    ),
    (
        "cl_intel_subgroup_extended_block_read",
        r"intel_subgroup_block_read_(transform|transpose)_u(8|16|32|64)_k(4|8|16|32)",
        _turned_read,
    ),
    ("cl_khr_subgroup_named_barrier", "named_barrier_init", _named_barriers),
]


def with_extensions(program: Program, reported: Callable[[], Collection[str] | None]) -> Program:
    """`reported` gives the device's extensions, or None if they aren't known. It may be slow."""
    code = code_with_headers(program.source, program.options) or program.source
    words = sorted(set(re.findall(r"\b(?:cl_(?:intel|khr|ext)_|intel_|named_barrier_)\w+", code)))
    lines = [line for word in words for line in _lines_for(word, reported)]
    if not lines:
        return program
    text = "\n".join(["#ifdef SYCLPRIMS_SPIRV", *lines, "#endif\n"])
    return replace(program, source=line_marker("<extensions>") + text + program.source)


def _lines_for(word: str, reported: Callable[[], Collection[str] | None]) -> Iterator[str]:
    # The front end is told of fp16 and fp64 by its options.
    if word.startswith("cl_") and not word.startswith("cl_khr_fp"):
        if word in (reported() or ()):
            yield f"#undef {word}\n#define {word} 1"
        elif reported() and word.startswith("cl_intel_"):
            yield f"#undef {word}"
    for extension, pattern, declare in _BUILT_INS:
        if not (match := re.fullmatch(pattern, word)):
            continue
        lacks = extension not in (reported() or [extension])
        attribute = f' __attribute__((unavailable("the device lacks {extension}")))' * lacks
        for declaration in declare(word, *match.groups()):
            line = f"{declaration}{attribute * ('(' in declaration)};"
            yield f"#ifdef cl_khr_fp16\n{_HALF}\n{line}\n#endif" if "half" in line else line
