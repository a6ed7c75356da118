"""How ordinary calls use the tuning file."""

import json
import subprocess
import sys

import dpnp
import numpy as np
import pytest

import syclprims as sp
from syclprims._dispatch import tuning_file as file
from syclprims._runtime.sycl.backend import DpctlQueue
from syclprims._tools.tuner.trials import Trials
from syclprims._tools.tuner.tune import described, save
from syclprims.selector import Choice

pytestmark = pytest.mark.filterwarnings("error:syclprims")

HOST = np.arange(300 * 200, dtype="f4").reshape(300, 200)
REPS = (1, 3)


@pytest.fixture
def x():
    return dpnp.asarray(HOST)


@pytest.fixture
def saved(x, path, restart):
    """The JSON of a file in which the general kernel has won."""
    save(Trials(described(sp.tile, x, REPS)), Choice("map_general", {}))
    restart()
    return json.loads(path.read_bytes())


@pytest.fixture
def launched(monkeypatch):
    names, submit = [], DpctlQueue.submit

    def noting(self, kernel, *rest):
        names.append(kernel.get_function_name())
        return submit(self, kernel, *rest)

    monkeypatch.setattr(DpctlQueue, "submit", noting)
    return names


def calls_work_untuned(x):
    for rows in (300, 299):
        assert np.array_equal(sp.tile(x[:rows], REPS).asnumpy(), np.tile(HOST[:rows], REPS))
    why = sp.explain(sp.tile, x, REPS)
    assert (why.tuned, why.kernel) == (False, why.candidates[0])


def test_an_ordinary_call_launches_once_and_writes_nothing(x, path, launched):
    sp.tile(x, REPS)
    assert len(launched) == 1
    assert not path.parent.exists()


def test_plans_from_before_tuning_are_forgotten(x, launched):
    sp.tile(x, REPS)
    save(Trials(described(sp.tile, x, REPS)), Choice("map_general", {}))
    sp.tile(x, REPS)
    assert launched[0] != launched[1] == "map_general"


def test_knobs_reach_the_plan(x, restart):
    trials = Trials(described(sp.tile, x, REPS))
    variant = next(variant for variant in trials.candidates.values() if variant.knobs)
    knobs = {name: values[-1] for name, values in variant.knobs.items()}
    save(trials, Choice(variant.name, knobs))
    restart()
    why = sp.explain(sp.tile, x, REPS)
    assert (why.kernel, why.knobs) == (variant.name, knobs)


def test_a_winner_serves_like_calls_only_and_explain_says_so(x, saved):
    why = sp.explain(sp.tile, x[:290], REPS)
    assert (why.kernel, why.tuned) == ("map_general", True)
    assert "tuned" in str(why)
    assert not sp.explain(sp.tile, x[:30], REPS).tuned
    forced = sp.explain(sp.tile, x, REPS, kernel=why.candidates[0])
    assert (forced.kernel, forced.tuned) == (why.candidates[0], False)


def test_another_process_uses_the_winner(saved):
    script = (
        "import syclprims as sp, dpnp;"
        f"print(sp.explain(sp.tile, dpnp.empty({HOST.shape}, dtype='f4'), {REPS}))"
    )
    assert "map_general (tuned)" in subprocess.check_output(
        [sys.executable, "-c", script], text=True
    )


def test_the_file_is_read_once(x, saved, monkeypatch):
    reads, read = [], file.read
    monkeypatch.setattr(file, "read", lambda path: reads.append(path) or read(path))
    for rows in (300, 299, 298):
        sp.tile(x[:rows], REPS)
    assert len(reads) == 1


@pytest.mark.parametrize("label", ["name", "backend", "compute_units"])
def test_another_devices_entry_is_passed_over_in_silence(x, path, saved, label):
    saved["entries"][0]["device"][label] = "other"
    path.write_text(json.dumps(saved))
    calls_work_untuned(x)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"driver": "0.1"}, "timed with driver 0.1"),
        ({"source": "0"}, "kernels of another release"),
        ({"kernel": "gone"}, "no kernel named 'gone'"),
        ({"kernel": "reduce_general"}, "no kernel named 'reduce_general' can serve"),
        ({"knobs": {"colour": 1}}, "no setting colour=1"),
        ({"kernel": "map_packs_gpu", "knobs": {"group": -3}}, "no setting group=-3"),
        ({"knobs": {"group": 256.0}}, "wrong type"),
        ({"knobs": {"group": True}}, "wrong type"),
        ({"knobs": None}, "wrong type"),
        ({"kernel": ["map_general"]}, "wrong type"),
        ({"problem": {"sizes": []}}, "wrong type"),
    ],
)
def test_a_stale_or_damaged_entry_costs_one_warning(x, path, saved, change, reason):
    saved["entries"][0] |= change
    path.write_text(json.dumps(saved))
    with pytest.warns(RuntimeWarning, match=reason) as caught:
        calls_work_untuned(x)
    assert len(caught) == 1
    assert str(path) in str(caught[0].message)


@pytest.mark.parametrize(
    "content",
    [
        *(b"", b'{"format": 1, "entr', b"\x80\x81", b"[]", b"null", b"{}"),
        *(b'{"format": 1, "entries": {}}', b'{"format": "1", "entries": []}', b'{"format": 99}'),
        pytest.param(b"[" * 100_000, id="nested"),
        pytest.param(None, id="folder"),
    ],
)
def test_a_file_that_is_of_no_use_costs_one_warning(x, path, content):
    path.parent.mkdir()
    path.mkdir() if content is None else path.write_bytes(content)
    with pytest.warns(RuntimeWarning, match="tuning file") as caught:
        calls_work_untuned(x)
    assert len(caught) == 1
    assert path.is_dir() or path.read_bytes() == content


def test_a_sound_entry_serves_beside_a_damaged_one(x, path, saved):
    saved["entries"].insert(0, "nonsense")
    path.write_text(json.dumps(saved))
    with pytest.warns(RuntimeWarning, match="1 of its entries"):
        assert sp.explain(sp.tile, x, REPS).tuned


def test_an_entry_for_a_deleted_kernel_costs_the_others_nothing(x, path, saved, restart):
    save(Trials(described(sp.sum, x, 0)), Choice("reduce_general", {}))
    content = json.loads(path.read_bytes())
    (entry,) = [each for each in content["entries"] if each["kernel"] == "map_general"]
    entry["kernel"] = "gone"
    path.write_text(json.dumps(content))
    restart()
    with pytest.warns(RuntimeWarning, match="no kernel named 'gone'"):
        calls_work_untuned(x)
    assert sp.explain(sp.sum, x, 0).tuned
    save(Trials(described(sp.max, x, 1)), Choice("reduce_general", {}))
    assert all(each in json.loads(path.read_bytes())["entries"] for each in content["entries"])


@pytest.mark.parametrize("order", [1, -1])
def test_a_stale_entry_is_silent_beside_a_fresh_one(x, path, saved, order):
    (entry,) = saved["entries"]
    path.write_text(json.dumps(saved | {"entries": [entry, entry | {"driver": "0.1"}][::order]}))
    assert sp.explain(sp.tile, x, REPS).tuned
