"""Keeps the compiler's results between processes. Any fault in it is only a miss.

An entry is a checksum and a payload. It is written under another name and then renamed, so
processes share the folder without locks.
"""

import contextlib
import hashlib
import os
import re
import tempfile
from pathlib import Path

import platformdirs

from syclprims._runtime.systems import system

MAX_BYTES = 128 << 20
MAX_ENTRIES = 2048

_CHECKSUM_BYTES = hashlib.sha256().digest_size
# The folder may hold a user's files too. A killed writer's leftovers match, and so age out.
_OUR_FILES = re.compile(r"[0-9a-f]{64}\.syclprims")


def folder() -> Path:
    named = os.environ.get("SYCLPRIMS_CACHE_DIR")
    return Path(named or platformdirs.user_cache_dir("syclprims", appauthor=False))


def entry_name(*key: str | bytes | None) -> str:
    return f"{hashlib.sha256(ascii(key).encode()).hexdigest()}.syclprims"


def has(name: str) -> bool:
    return os.path.exists(folder() / name)


def load(name: str) -> bytes | None:
    path = folder() / name
    try:
        with path.open("rb") as file:
            if not system.is_own_file(file.fileno()):  # it may be machine code
                return None
            content = file.read()
    except OSError:
        return None
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    if checksum != _checksum(name, payload):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # the least recently used go first
    return payload


def store(name: str, payload: bytes) -> None:
    directory = folder()
    with contextlib.suppress(OSError):
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(prefix=name, dir=directory)
        try:
            with open(descriptor, "wb") as file:
                file.write(_checksum(name, payload) + payload)
            os.replace(draft, directory / name)
        finally:
            Path(draft).unlink(missing_ok=True)
        _trim(directory)


def _checksum(name: str, payload: bytes) -> bytes:
    return hashlib.sha256(name.encode() + payload).digest()


def _trim(directory: Path) -> None:
    entries = []
    with os.scandir(directory) as listing:  # on Windows it has each status at no further cost
        for entry in listing:
            with contextlib.suppress(OSError):  # another process is trimming too
                if _OUR_FILES.match(entry.name):
                    entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.name))
    total = 0
    for newer, (_, size, name) in enumerate(sorted(entries, reverse=True)):
        total += size
        if total > MAX_BYTES or newer >= MAX_ENTRIES:
            with contextlib.suppress(OSError):  # it is gone, or on Windows it is being read
                (directory / name).unlink()
