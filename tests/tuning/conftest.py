import pytest

from syclprims._dispatch import tuning_cache
from syclprims._dispatch.plan_cache import plans


@pytest.fixture
def restart():
    """Forgets what a new process would not know."""

    def forget():
        tuning_cache._cache_of.cache_clear()
        plans.clear()

    yield forget
    forget()


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch, restart):
    """Each test has a tuning file of its own, in a folder that doesn't exist yet."""
    path = tmp_path / "new folder" / "tuning.json"
    monkeypatch.setenv("SYCLPRIMS_TUNING_FILE", str(path))
    restart()
    return path
