"""Reads and writes the tuning file. docs/tuning.md defines its format.

Every later release must open a file of format 1 whole: tests/tuning/format-1.json holds us to it.
"""

import functools
import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import platformdirs

from syclprims._runtime.systems import system

FORMAT = 1

Labels: TypeAlias = Mapping[str, str]


class NewerFormatError(OSError):
    """The file is from a later release, and so is neither used nor changed."""


@dataclass(frozen=True)
class TunedChoice:
    """One tuned choice: `kernel` and `knobs`. The other fields are its key."""

    device: Labels
    driver: str
    source: str
    problem: Labels
    kernel: str
    knobs: Mapping[str, int]

    def has_key_of(self, other: "TunedChoice") -> bool:
        key = ("device", "driver", "source", "problem")
        return all(getattr(self, name) == getattr(other, name) for name in key)


class Contents(NamedTuple):
    """`document` is the JSON less what is damaged, and `entries` follow its list one for one."""

    document: dict[str, Any]
    entries: list[TunedChoice]
    damage: str | None = None


def location() -> Path:
    return _location(*map(os.environ.get, ("SYCLPRIMS_TUNING_FILE", "XDG_DATA_HOME", "HOME")))


@functools.lru_cache(maxsize=8)
def _location(named: str | None, *settings: str | None) -> Path:
    """Every new plan asks for this, so it is cached by the `settings` that it depends on."""
    default = platformdirs.user_data_path("syclprims", appauthor=False) / "tuning.json"
    return Path(os.path.expanduser(named or default))


def read(path: Path) -> Contents:
    """A missing file holds no entries. An unreadable or newer one raises an OSError."""
    if not path.exists():
        return _nothing()
    if not path.is_file():
        raise OSError(f"{path} is not a regular file")
    try:
        document = json.loads(system.once_free(path.read_bytes))
    except (ValueError, RecursionError) as error:
        return _nothing(f"it is not JSON: {error}")
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is int and version > FORMAT:
        raise NewerFormatError(
            f"{path} has format {version}, and this release knows format {FORMAT}; "
            "upgrade syclprims, or set SYCLPRIMS_TUNING_FILE to another path"
        )
    if type(version) is not int or version < 1 or not isinstance(document.get("entries"), list):
        return _nothing('it lacks a "format" number or a list of "entries"')
    records = document["entries"]
    sound = list(filter(_is_entry, records))
    lost = len(records) - len(sound)
    return Contents(
        document | {"entries": sound},
        [TunedChoice(*(record[field.name] for field in fields(TunedChoice))) for record in sound],
        f"a field is missing or of the wrong type in {lost} of its entries" if lost else None,
    )


def _nothing(damage: str | None = None) -> Contents:
    return Contents({"format": FORMAT, "entries": []}, [], damage)


def _is_entry(record: object) -> bool:
    def maps_to(value: object, kind: type) -> bool:
        return isinstance(value, dict) and all(type(item) is kind for item in value.values())

    return (
        isinstance(record, dict)
        and all(isinstance(record.get(name), str) for name in ("driver", "source", "kernel"))
        and all(maps_to(record.get(name), str) for name in ("device", "problem"))
        and maps_to(record.get("knobs"), int)
    )


def add(path: Path, entry: TunedChoice) -> Path | None:
    """Writes `entry` in place of any with its key, and keeps all else that is sound.

    Writers take turns, and a reader sees the old file or the new. If the file was damaged, returns
    where a copy of it was put.
    """
    from filelock import FileLock  # it is slow to import, and few processes write

    path = Path(os.path.realpath(path))  # so that a symbolic link stays one
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise OSError(f"{path} is not a writable file")
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path}.lock"):
        document, entries, damage = read(path)
        copy = _copy_aside(path) if damage else None
        pairs = zip(document["entries"], entries, strict=True)
        others = [record for record, old in pairs if not old.has_key_of(entry)]
        _replace(path, json.dumps(document | {"entries": [*others, asdict(entry)]}, indent=1))
    return copy


def _copy_aside(path: Path) -> Path:
    """Named for its content, so that it takes the place of no earlier copy."""
    copy = Path(f"{path}.damaged-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}")
    shutil.copy(path, copy)
    return copy


def _replace(path: Path, text: str) -> None:
    draft = Path(f"{path}.draft")
    try:
        with draft.open("w", encoding="utf-8", newline="\n") as file:
            print(text, file=file, flush=True)
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        system.once_free(lambda: draft.replace(path))
    finally:
        draft.unlink(missing_ok=True)
