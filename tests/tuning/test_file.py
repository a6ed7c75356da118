import json
import os
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest
from support.systems import IS_WINDOWS, needs_linux

from syclprims._dispatch import tuning_file as file
from syclprims._dispatch.tuning_file import TunedChoice

# As the first release wrote it. Never edit it: a later format gets a fixture of its own.
FORMAT_1 = Path(__file__).with_name("format-1.json")
RECORDS = json.loads(FORMAT_1.read_bytes())["entries"]
ENTRY = TunedChoice(
    {"name": "a"}, "1.0", "source", {"sizes": "small"}, "map_general", {"group": 64}
)


@pytest.fixture
def path(path):
    path.parent.mkdir()
    return path


def test_format_1_opens_whole():
    _, entries, damage = file.read(FORMAT_1)
    assert damage is None
    assert len(entries) == 2
    assert list(map(asdict, entries)) == RECORDS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_opens_whole(path, encoding):
    path.write_text(FORMAT_1.read_text("utf-8"), encoding, newline="\r\n")
    assert file.read(path) == file.read(FORMAT_1)


def test_adding_keeps_other_devices_entries_and_unknown_fields(path):
    records = [RECORDS[0] | {"note": "mine"}, RECORDS[1]]
    path.write_text(json.dumps({"format": 1, "owner": "lab", "entries": records}))
    assert file.add(path, ENTRY) is None
    expected = {"format": 1, "owner": "lab", "entries": [*records, asdict(ENTRY)]}
    assert json.loads(path.read_bytes()) == expected


def test_only_an_entry_with_the_same_key_is_replaced(path):
    changes = {"device": {"name": "b"}, "driver": "2", "source": "new", "problem": {"sizes": "big"}}
    others = [replace(ENTRY, **{name: value}) for name, value in changes.items()]
    newer = replace(ENTRY, kernel="other", knobs={})
    for entry in (ENTRY, *others, newer):
        file.add(path, entry)
    assert file.read(path).entries == [*others, newer]


def test_a_newer_format_is_never_overwritten(path):
    path.write_text(text := '{"format": 2, "winners": {}}')
    with pytest.raises(file.NewerFormatError, match=r"has format 2.*upgrade syclprims"):
        file.add(path, ENTRY)
    assert path.read_text() == text


def test_each_damaged_file_is_kept(path):
    contents = [b"{", b"\xff\xfe\xfd", json.dumps({"format": 1, "entries": [7, *RECORDS]}).encode()]
    copies = []
    for content in contents:
        path.write_bytes(content)
        copies.append(file.add(path, ENTRY))
    assert [copy.read_bytes() for copy in copies] == contents
    _, entries, damage = file.read(path)
    assert (list(map(asdict, entries)), damage) == ([*RECORDS, asdict(ENTRY)], None)


def test_a_failed_write_leaves_the_old_file(path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    path.write_bytes(FORMAT_1.read_bytes())
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        file.add(path, ENTRY)
    assert path.read_bytes() == FORMAT_1.read_bytes()
    assert {child.name for child in path.parent.iterdir()} - {"tuning.json.lock"} == {"tuning.json"}


@needs_linux("modes, nor links without a privilege")
def test_a_link_and_permissions_survive(path):
    real = path.with_name("real.json")
    real.write_bytes(FORMAT_1.read_bytes())
    real.chmod(0o640)
    path.symlink_to(real)
    file.add(path, ENTRY)
    assert path.is_symlink()
    assert (file.read(real).entries[-1], real.stat().st_mode & 0o777) == (ENTRY, 0o640)


@needs_linux("FIFO")
def test_a_special_file_is_neither_waited_on_nor_replaced(path):
    os.mkfifo(path)
    with pytest.raises(OSError, match="not a regular file"):
        file.read(path)
    with pytest.raises(OSError, match="not a writable file"):
        file.add(path, ENTRY)
    assert path.is_fifo()


def test_processes_that_write_at_once_lose_nothing_and_never_show_half_a_file(path):
    script = """
import sys
from syclprims._dispatch import tuning_file as file
print(flush=True)
sys.stdin.read()
for number in range(25):
    file.add(file.location(), file.TunedChoice({}, sys.argv[1], str(number), {}, "kernel", {}))
    assert file.read(file.location()).damage is None
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", script, name], **pipes) for name in "abcd"]
    for writer in writers:
        with writer.stdout:
            writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0] * 4
    assert len(file.read(path).entries) == 100


def test_location(monkeypatch, tmp_path):
    monkeypatch.setenv("USERPROFILE" if IS_WINDOWS else "HOME", str(tmp_path))
    monkeypatch.setenv("SYCLPRIMS_TUNING_FILE", "~/mine.json")
    assert file.location() == tmp_path / "mine.json"
    monkeypatch.setenv("SYCLPRIMS_TUNING_FILE", "")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    data = Path(os.environ["LOCALAPPDATA"]) if IS_WINDOWS else tmp_path / ".local/share"
    assert file.location() == data / "syclprims/tuning.json"
