"""Sorts build options between the front end and the driver."""

import os
import re
from collections.abc import Iterable

LARGE_BUFFERS = "-cl-intel-greater-than-4GB-buffer-required"

# What only an Intel GPU's driver takes: OpenCL's spelling, and Level Zero's.
_LEVEL_ZERO_SPELLING = {
    LARGE_BUFFERS: "-ze-opt-greater-than-4GB-buffer-required",
    "-cl-intel-256-GRF-per-thread": "-ze-opt-large-register-file",
}
# The front end only notes these in the SPIR-V. It is the driver that acts on them.
_MATHS = frozenset(
    {
        "-cl-denorms-are-zero",
        "-cl-fast-relaxed-math",
        "-cl-finite-math-only",
        "-cl-fp32-correctly-rounded-divide-sqrt",
        "-cl-mad-enable",
        "-cl-no-signed-zeros",
        "-cl-opt-disable",
        "-cl-unsafe-math-optimizations",
    }
)
_WORD = re.compile(r'(?:[^\s"]+|"[^"]*"?)+')
_INCLUDE = re.compile(r'(?<!\S)-I\s*(?:"([^"]*)"|(\S+))')


def for_front_end(options: str) -> str:
    for_gpus = {*_LEVEL_ZERO_SPELLING, *_LEVEL_ZERO_SPELLING.values()}
    return " ".join(word for word in _WORD.findall(options) if word not in for_gpus)


def is_cpp(options: str) -> bool:
    return any(word.lower().startswith("-cl-std=clc++") for word in _WORD.findall(options))


def for_intel_gpu(options: str, *, level_zero: bool) -> list[str]:
    """What the driver needs. With source it also gets all of `for_front_end`."""
    words = _WORD.findall(options)
    maths = [word for word in words if (level_zero or is_cpp(options)) and word in _MATHS]
    return maths + [
        ze if level_zero else cl
        for cl, ze in _LEVEL_ZERO_SPELLING.items()
        if cl in words or ze in words
    ]


def for_clang(path: str) -> str:
    """In its options and its `#line`s, a backslash escapes what follows."""
    return path.replace(os.sep, "/")


def include_folders(options: str) -> list[str]:
    return [quoted or bare for quoted, bare in _INCLUDE.findall(options)]


def with_include_folders(options: str, more: Iterable[str]) -> str:
    """Appends `-I` for each of `more`. All become absolute, as the compiler runs elsewhere."""
    folders = dict.fromkeys(
        [for_clang(os.path.abspath(x)) for x in [*include_folders(options), *more]]
    )
    return " ".join([_INCLUDE.sub("", options), *(f'-I "{path}"' for path in folders)]).strip()
