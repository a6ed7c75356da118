import os
import shutil
import sys
import tempfile

import pytest

# Before syclprims reads it: tests neither see nor touch the user's cache.
_cache = tempfile.TemporaryDirectory(prefix="syclprims-tests-")
os.environ.pop("SYCLPRIMS_FUSE", None)
if "PYTEST_XDIST_WORKER" not in os.environ:  # workers share the programs that they compile
    os.environ["SYCLPRIMS_CACHE_DIR"] = _cache.name
os.environ["SYCLPRIMS_TUNING_FILE"] = os.path.join(_cache.name, "tuning.json")

import syclprims  # noqa: E402, F401 (before any device query)


def pytest_addoption(parser):
    text = "run one test in N, and those marked `always`"
    parser.addoption("--one-in", type=int, default=1, metavar="N", help=text)
    parser.addoption("--sample", type=int, default=0, metavar="K", help="which of the N samples")
    text = "record each call that would be replayed, and compare the two"
    parser.addoption("--check-replays", action="store_true", help=text)


def pytest_configure():
    from support.garbage import lend_only_garbage

    lend_only_garbage()


def pytest_report_header(config):
    one_in = config.getoption("one_in")
    return f"sample: --one-in={one_in} --sample={config.getoption('sample') % one_in}"


def pytest_itemcollected(item):
    folder = item.path.parent.name
    if folder in ("gpu_checks", "planning"):
        item.add_marker("once")
    if folder in ("custom", "runtime") and not item.get_closest_marker("slow"):
        item.add_marker("always")  # they differ most between backends


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    one_in, sample = config.getoption("one_in"), config.getoption("sample")
    optional = [item for item in items if not item.get_closest_marker("always")]
    dropped = {item for turn, item in enumerate(optional) if (turn - sample) % one_in}
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture(autouse=True)
def _checked_replays(request):
    """A test marked `replays` is of the replay itself, and so needs it to run."""
    if request.config.getoption("check_replays") and not request.node.get_closest_marker("replays"):
        from support.replays import checking

        with checking():
            yield
    else:
        yield


@pytest.fixture
def require_program():
    """Skips for a user who lacks a system program, and fails in CI, which installs it."""

    def require(name, package):
        if sys.platform == "win32":
            pytest.skip(f"{package} is installed only on Linux")
        if shutil.which(name) is None:
            reason = f"needs {name}: apt-get install {package}"
            pytest.fail(reason) if os.environ.get("SYCLPRIMS_NO_SKIP") else pytest.skip(reason)

    return require


@pytest.fixture
def compiled():
    """Under `fuse`, even the smallest statement is planned and gets a kernel."""
    from support.fusing import interpreting

    with interpreting(0):
        yield


@pytest.fixture(params=["interpreted", "compiled"])
def either_path(request):
    if request.param == "compiled":
        request.getfixturevalue("compiled")
