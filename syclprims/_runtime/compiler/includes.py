"""Finds, without running the preprocessor, every header that a source could include."""

import functools
import os
import re
from pathlib import Path

from syclprims._errors import BuildError
from syclprims._runtime.compiler.options import include_folders

MAX_HEADER_BYTES = 16 << 20

_COMMENT_OR_STRING = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|("(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)""", re.DOTALL
)
_SPLICE = re.compile(r"\\[ \t]*\n")
_INCLUDE = re.compile(
    r"""(?:(?:\#|%:)[ \t]*(?:include(?:_next)?|import|embed)\b
           |__has_(?:include(?:_next)?|embed)[ \t]*\()
        [ \t]*(?:["<]([^">\n\0]*)[">])?""",
    re.VERBOSE,
)


def without_comments(text: str) -> str:
    joined = _SPLICE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    return _COMMENT_OR_STRING.sub(lambda match: match[1] or " ", joined)


@functools.lru_cache(maxsize=512)
def has_includes(source: str) -> bool:
    return bool(_INCLUDE.search(without_comments(source)))


def headers_of(source: str, options: str) -> dict[str, str] | None:
    """Each header's text by its path, or None if they can't be known, as when a macro names one.

    It follows every `#if` branch and looks in every folder, so a header that starts to hide
    another changes the result too.
    """
    folders = include_folders(options)
    headers: dict[str, str] = {}
    room = MAX_HEADER_BYTES
    pending: list[tuple[str, list[str]]] = [(source, folders)]
    while pending:
        text, searched = pending.pop()
        for include in _INCLUDE.finditer(without_comments(text)):
            if not (name := include[1]):
                return None
            for folder in [""] if os.path.isabs(name) else searched:
                found = os.path.join(folder, name)
                path = os.path.realpath(found)
                if path in headers or not os.path.exists(path) or os.path.isdir(path):
                    continue
                if not os.path.isfile(path) or (room := room - os.path.getsize(path)) < 0:
                    raise BuildError(
                        f"cannot include {path}: headers must be regular files, "
                        f"of {MAX_HEADER_BYTES} bytes in all at most"
                    )
                try:
                    headers[path] = Path(path).read_text("utf-8", "surrogateescape")
                except OSError:
                    return None
                pending.append((headers[path], [os.path.dirname(found), *folders]))
    return headers
