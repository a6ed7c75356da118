import json
import os
import re
import subprocess
import sys

import dpnp
import pytest

import syclprims as sp
from syclprims._dispatch import tuning_file as file
from syclprims._dispatch.plan_cache import plans
from syclprims._runtime.sycl.devices import all_devices, find_queue
from syclprims._tools.cli import embedding
from syclprims._tools.cli.main import main

WORKLOAD = "tile 300,200 reps=1,3"


def command(*arguments, python=(), **environment):
    line = [sys.executable, *python, "-m", "syclprims", *arguments]
    return subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("SYCLPRIMS_TUNING_FILE", str(tmp_path / "tuning.json"))
    yield tmp_path / "tuning.json"
    plans.clear()


@pytest.fixture
def small_demo(monkeypatch):
    monkeypatch.setattr(embedding, "_TEXTS", 16)


@pytest.mark.parametrize(
    ("option", "printed"),
    [("--version", f"syclprims {sp.__version__}\n"), ("--help", "{run,demo,devices,bench,tune}")],
)
def test_version_and_help_load_no_driver(option, printed):
    done = command(option, python=["-X", "importtime"])
    assert (done.returncode, printed in done.stdout) == (0, True)
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert "syclprims" in imported
    assert not imported & {"dpctl", "dpnp"}


@pytest.mark.parametrize("arguments", [[], ["dance"], ["demo", "--json"]])
def test_a_usage_error_exits_with_2(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert "usage: syclprims" in capsys.readouterr().err


def test_with_no_device_the_error_says_what_to_do():
    done = command("demo", ONEAPI_DEVICE_SELECTOR="!*:*")
    assert done.returncode == 1
    assert "pip install intel-opencl-rt" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["devices", "--device", "abacus"], "no device matches 'abacus'; there are: "),
        (["--device", "abacus", "demo"], "no device matches 'abacus'"),
        (["tune", "sum four"], "'sum four' is not a workload"),
        (["bench", "sum four"], "'sum four' is not a workload"),
        (["tune", "sum 4,4 axis=7"], "axis 7 is out of bounds"),
        (["tune", "broadcast 3 to=4"], "must be a multiple of 3"),
        (["tune", "max 4 dtype=complex64"], "needs an ordering"),
        (["tune", "tile 4 reps=1000000000000000"], "cannot allocate"),
    ],
)
def test_bad_input_gets_a_message(arguments, message, capsys):
    assert main(arguments) == 1
    assert message in capsys.readouterr().err


def test_devices(capsys):
    default = dpnp.empty(1).sycl_device
    assert main(["devices", "--json"]) == 0
    records = json.loads(capsys.readouterr().out)
    assert [record["filter"] for record in records] == [d.filter_string for d in all_devices()]
    (record,) = [record for record in records if record["default"]]
    assert (record["backend"], record["driver"]) == (default.backend.name, default.driver_version)
    assert record["caps"]["fp64"] == default.has_aspect_fp64

    assert main(["devices", "--device", record["filter"]]) == 0
    text = capsys.readouterr().out
    assert text.startswith(f"{record['filter']}  {record['name']}  (default)\n")
    assert ("fp64" in text) == default.has_aspect_fp64


def test_demo_shows_the_device_and_all_four_primitives(small_demo, capsys):
    assert main(["demo"]) == 0
    text = capsys.readouterr().out
    assert find_queue().sycl_device.name.strip() in text
    rows = re.findall(r" (\w+) +(?:map|move|gather|reduce)_\w+ +[\d.]+ +[\d.]+ +[\d.]+x", text)
    assert set(rows) == {"gather", "tile", "broadcast", "contract"}
    assert "matches NumPy" in text


def test_demo_fails_on_a_wrong_result(small_demo, monkeypatch, capsys):
    backwards = embedding._LOOK_UP._replace(primitive=lambda x, ids: sp.gather(x, ids)[::-1])
    monkeypatch.setattr(embedding, "_LOOK_UP", backwards)
    assert main(["demo"]) == 1
    assert "differs from NumPy's" in capsys.readouterr().err


def test_tune_saves_and_reports_the_winner(path, capsys):
    assert main(["tune", WORKLOAD, "tile 4 reps=0"]) == 0
    printed, progress = capsys.readouterr()
    (entry,) = file.read(path).entries
    assert re.search(rf"^{WORKLOAD} +[\d.]+ +[\d.]+  {entry.kernel}", printed, re.MULTILINE)
    assert "nothing to time" in printed
    assert str(path) in printed
    assert ("tuning" in progress, "\r" in printed) == (True, False)
    assert sp.explain(sp.tile, dpnp.empty((300, 200), dtype="f4"), (1, 3)).tuned


def test_tune_never_passes_float32_off_as_float64(path, capsys):
    status = main(["tune", "tile 8 reps=2 dtype=float64"])
    tuned = [entry.problem["dtype"] for entry in file.read(path).entries]
    if find_queue().sycl_device.has_aspect_fp64:
        assert (status, tuned) == (0, ["float64"])
    else:
        assert (status, tuned) == (1, [])
        assert "no fp64" in capsys.readouterr().err


def test_tune_refuses_a_newer_file_before_it_starts(path, capsys):
    path.write_text(text := '{"format": 2}')
    assert main(["tune", WORKLOAD]) == 1
    printed, error = capsys.readouterr()
    assert (printed, path.read_text()) == ("", text)
    assert "has format 2" in error


def test_tune_fails_if_it_cannot_save(path, monkeypatch, capsys):
    path.touch()
    monkeypatch.setenv("SYCLPRIMS_TUNING_FILE", str(path / "under a file.json"))
    assert main(["tune", WORKLOAD]) == 1
    assert repr(str(path))[1:-1] in capsys.readouterr().err
