"""Calls opencl-clang through ctypes. It imports nothing of ours, so a child can load it alone.

`Compile` is not a public interface. Its result is a C++ object, reached through its vtable.
"""

import ctypes
import functools
from typing import Any

_SIZE_SLOT, _DATA_SLOT, _LOG_SLOT, _RELEASE_SLOT = 0, 1, 4, 5
_OPENCL_VERSION = b"300"


@functools.cache
def _load(library: str) -> ctypes.CDLL:
    clang = ctypes.CDLL(library)
    clang.CheckCompileOptions.restype = ctypes.c_bool
    return clang


def _method(result: ctypes.c_void_p, slot: int, returns: Any) -> Any:
    vtable = ctypes.cast(result, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
    return ctypes.CFUNCTYPE(returns, ctypes.c_void_p)(vtable[slot])(result)


def unknown_options(library: str, options: str) -> str:
    """Those of `options` that `Compile` would silently ignore."""
    encoded = options.encode()
    unknown = ctypes.create_string_buffer(len(encoded) + 2)
    known = _load(library).CheckCompileOptions(encoded, unknown, ctypes.c_size_t(len(unknown)))
    return "" if known else unknown.value.decode(errors="replace").strip() or options


def translate(library: str, source: str, options: str, clang_options: str) -> tuple[bytes, str]:
    """The compiler's output, which is empty after an error, and its log."""
    result = ctypes.c_void_p()
    status = _load(library).Compile(
        source.encode(),
        None,  # headers held in memory: their texts,
        0,  # how many,
        None,  # and their names
        None,  # a precompiled header,
        ctypes.c_size_t(0),  # and its size
        options.encode(),
        clang_options.encode(),
        _OPENCL_VERSION,
        ctypes.byref(result),
    )
    if not result:
        return b"", f"opencl-clang gave up with status {status}"
    size = 0 if status else _method(result, _SIZE_SLOT, ctypes.c_size_t)
    output = ctypes.string_at(_method(result, _DATA_SLOT, ctypes.c_void_p), size)
    log: bytes = _method(result, _LOG_SLOT, ctypes.c_char_p) or b""
    _method(result, _RELEASE_SLOT, None)
    return output, log.decode(errors="replace")
