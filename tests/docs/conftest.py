import importlib.util
import os
import subprocess
import sys
import sysconfig

import pytest
from support.systems import IS_WINDOWS


@pytest.fixture
def require_module():
    """Skips for a user who lacks an optional package, and fails in CI, which installs it."""

    def require(name, extra):
        if importlib.util.find_spec(name) is None:
            reason = f'needs {name}: pip install ".[{extra}]"'
            pytest.fail(reason) if os.environ.get("SYCLPRIMS_NO_SKIP") else pytest.skip(reason)

    return require


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command as a reader would, in an empty folder and an active environment."""
    folder = tmp_path / "empty"
    folder.mkdir()
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("SYCLPRIMS_TUNING_FILE", str(tmp_path / "tuning.json"))

    def run(*command, status=0, stream="stdout"):
        if IS_WINDOWS and command[0] == "syclprims":  # tests/wine/run doesn't install the command
            command = (sys.executable, "-m", *command)
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        return getattr(done, stream)

    run.folder = folder
    return run
