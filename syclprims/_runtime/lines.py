"""Finds the program's own line among the frames of the libraries that it called."""

import functools
import os
import sys
import threading
from collections.abc import Callable
from importlib.util import find_spec
from traceback import walk_tb
from types import CodeType, FrameType
from typing import Any, TypeAlias, TypeVar

from syclprims._explanation import Line
from syclprims._ir.symbols import TRACED_FILE

T = TypeVar("T")


def _folder_of(package: str) -> str:
    """It isn't imported, and another backend may lack it."""
    spec = find_spec(package)
    return os.path.dirname((spec and spec.origin) or package) + os.sep


DPNP_FOLDER = _folder_of("dpnp")
OUR_FOLDER = _folder_of("syclprims")
_LIBRARIES = (DPNP_FOLDER, _folder_of("numpy"), OUR_FOLDER)

Position: TypeAlias = list[tuple[CodeType, int]]
"""The code and the instruction of each of the program's frames, outermost first."""


class _Behalf(threading.local):
    line: Line | None = None


_behalf, _new_tuple = _Behalf(), tuple.__new__


@functools.lru_cache(maxsize=1024)
def _is_library_file(file: str) -> bool:
    return file.startswith(_LIBRARIES) or file.endswith((".pyx", TRACED_FILE))


def is_library(code: CodeType) -> bool:
    return _is_library_file(code.co_filename)


def program_frame() -> FrameType:
    """The innermost that is no library's."""
    frame = sys._getframe(1)
    while _is_library_file(frame.f_code.co_filename) and (caller := frame.f_back):
        frame = caller
    return frame


def program_depth() -> int:
    """The `stacklevel` at which its caller warns of the program's line."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and is_library(frame.f_code):
        frame, depth = frame.f_back, depth + 1
    return depth


def is_foreign(error: BaseException) -> bool:
    """Whether it came through code of the program's own, such as a signal's handler."""
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    return not all(is_library(frame.f_code) or _is_pythons_own(frame) for frame in frames)


def _is_pythons_own(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).partition(".")[0] in sys.stdlib_module_names


def program_line() -> Line:
    if _behalf.line:
        return _behalf.line
    frame = program_frame()
    return _new_tuple(Line, (frame.f_code.co_filename, frame.f_lineno))


def on_behalf_of(line: Line, function: Callable[..., T], *args: Any) -> T:
    """Does work that an earlier line has put off."""
    outer = _behalf.line
    try:
        _behalf.line = line
        return function(*args)
    finally:
        _behalf.line = outer


def program_position() -> Position:
    frame: FrameType | None = program_frame()
    position = []
    while frame:
        position.append((frame.f_code, frame.f_lasti))
        frame = frame.f_back
    return position[::-1]


def comes_round(before: Position, after: Position) -> bool:
    """Whether the program has jumped back between two calls, or has made the same one again."""
    for (code, instruction), (later_code, later) in zip(before, after, strict=False):
        if code is not later_code or instruction != later:
            return code is later_code and later < instruction
    return len(before) == len(after)
