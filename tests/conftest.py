import os
import shutil
import tempfile
from collections import Counter

import pytest
from support.effort import SEED

# Before syclprims reads it: tests neither see nor touch the user's cache.
_cache = tempfile.TemporaryDirectory(prefix="syclprims-tests-")
if "PYTEST_XDIST_WORKER" not in os.environ:  # workers share the programs that they compile
    os.environ["SYCLPRIMS_CACHE_DIR"] = _cache.name
os.environ["SYCLPRIMS_TUNING_FILE"] = os.path.join(_cache.name, "tuning.json")

import syclprims  # noqa: E402, F401 (before any device query)


def pytest_addoption(parser):
    text = "of each test marked `sampled`, run one case in N; SYCLPRIMS_TEST_SEED says which"
    parser.addoption("--one-in", type=int, default=1, metavar="N", help=text)


def pytest_collection_modifyitems(config, items):
    one_in, seen, kept, dropped = config.getoption("one_in"), Counter(), [], []
    for item in items:
        if item.path.parent.name in ("gpu_checks", "planning"):
            item.add_marker("once")
        test = item.nodeid.partition("[")[0]
        has_turn = seen[test] % one_in == SEED % one_in
        seen[test] += 1
        (kept if has_turn or not item.get_closest_marker("sampled") else dropped).append(item)
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


@pytest.fixture
def require_program():
    """Skips for a user who lacks a system program, and fails in CI, which installs it."""

    def require(name, package):
        if shutil.which(name) is None:
            reason = f"needs {name}: apt-get install {package}"
            pytest.fail(reason) if os.environ.get("SYCLPRIMS_NO_SKIP") else pytest.skip(reason)

    return require
