"""Joins a user's sources into one text in which each line keeps its file and number."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from syclprims._custom.packing import describe
from syclprims._ir.plan import Program
from syclprims._runtime.compiler.includes import headers_of, without_comments
from syclprims._runtime.compiler.options import for_clang, include_folders, with_include_folders

OneSource: TypeAlias = str | os.PathLike[str]
Sources: TypeAlias = OneSource | Sequence[OneSource]

MAX_FILE_BYTES = 8 << 20

_FILE_NAME = re.compile(r"[^\n{};#]*\.(cl|clh|h|ocl)")
_QUOTED_INCLUDE = re.compile(r'^([ \t]*#[ \t]*include[ \t]*)"([^"\n]+)"', re.MULTILINE)
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def read_file(path: Path) -> str:
    """Bytes that aren't UTF-8 are let through, as they are nearly always in comments."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file")
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if (size := os.fstat(file.fileno()).st_size) > MAX_FILE_BYTES:
            raise ValueError(f"{path} has {size} bytes; the limit is {MAX_FILE_BYTES}")
        text = file.read(MAX_FILE_BYTES)
    if "\0" in text:
        raise ValueError(f"{path} holds NUL bytes, as UTF-16 and binary files do; save it as UTF-8")
    return text


def require_text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not {describe(value)}")
    if len(value) > MAX_FILE_BYTES:
        raise ValueError(f"{name} has {len(value)} characters; the limit is {MAX_FILE_BYTES}")
    if found := _NOT_TEXT.search(value):
        raise ValueError(f"{name} holds the character {found[0]!r}, which source code can't")
    return value


def load(sources: Sources, entry: object, options: str) -> Program:
    """A file's headers are looked for beside it, and a string's in the working directory.

    If `entry` is None, the program's is empty, which stands for the source's only kernel.
    """
    items = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not items:
        raise ValueError("the list of sources is empty")
    texts, folders = [], []
    for index, item in enumerate(items):
        if isinstance(item, os.PathLike):
            path = Path(item).absolute()
            name, text, folder = for_clang(str(path)), read_file(path), str(path.parent)
        elif isinstance(item, str):
            name = f"<source {index}>" if len(items) > 1 else "<source>"
            text, folder = require_text(item, "the source").removeprefix("\ufeff"), os.curdir
            if _FILE_NAME.fullmatch(text):
                raise ValueError(f"a str is source code; for a file, pass pathlib.Path({text!r})")
        else:
            raise TypeError(f"a source must be a str or a pathlib.Path, not {describe(item)}")
        if "include" in text:
            folders.append(folder)
            text = _pin_includes(text, [folder, *include_folders(options)])
        texts.append(f"{line_marker(name)}{text}\n\n")  # two, as the text may end in a backslash
    name = "" if entry is None else require_text(entry, "entry")
    return Program("".join(texts), name, with_include_folders(options, folders), trusted=False)


def code_with_headers(text: str, options: str) -> str | None:
    """All that the compiler could read, without comments. None if the headers can't be known."""
    headers = headers_of(text, options)
    if headers is None:
        return None
    return "\n".join([options, *map(without_comments, [text, *headers.values()])])


def line_marker(name: str) -> str:
    printable = "".join(c if c.isprintable() and c not in '"\\' else "?" for c in name)
    return f'#line 1 "{printable}"\n'


def _pin_includes(text: str, folders: Sequence[str]) -> str:
    """Once joined, sources no longer lie beside their headers, two of which may share a name."""

    def pin(match: re.Match[str]) -> str:
        headers = (os.path.join(os.path.realpath(folder), match[2]) for folder in folders)
        return f'{match[1]}"{for_clang(next(filter(os.path.isfile, headers), match[2]))}"'

    return _QUOTED_INCLUDE.sub(pin, text)
