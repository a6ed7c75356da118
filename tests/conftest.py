import os
import shutil
import tempfile

import pytest

# Before syclprims reads it: tests neither see nor touch the user's cache.
_cache = tempfile.TemporaryDirectory(prefix="syclprims-tests-")
if "PYTEST_XDIST_WORKER" not in os.environ:  # workers share the programs that they compile
    os.environ["SYCLPRIMS_CACHE_DIR"] = _cache.name
os.environ["SYCLPRIMS_TUNING_FILE"] = os.path.join(_cache.name, "tuning.json")

import syclprims  # noqa: E402, F401 (before any device query)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in ("gpu_checks", "planning"):
            item.add_marker("once")


@pytest.fixture
def require_program():
    """Skips for a user who lacks a system program, and fails in CI, which installs it."""

    def require(name, package):
        if shutil.which(name) is None:
            reason = f"needs {name}: apt-get install {package}"
            pytest.fail(reason) if os.environ.get("SYCLPRIMS_NO_SKIP") else pytest.skip(reason)

    return require
