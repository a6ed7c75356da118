"""Starts programs on Intel's real driver, through tests/real-driver."""

import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]
OCLOC = TESTS / "real-driver/ocloc"


def on_driver(gpu, *arguments, loader="sid", backend=None, **settings):
    """Runs Python with `arguments`, and returns the completed process."""
    ours = ("SYCL_UR_USE_LEVEL_ZERO_V2", "ONEAPI_DEVICE_SELECTOR")
    environment = {name: value for name, value in os.environ.items() if name not in ours} | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(TESTS),
        "LOADER_SUITE": loader,
    }
    if backend:
        environment["ONEAPI_DEVICE_SELECTOR"] = f"{backend}:gpu"
    command = [TESTS / "real-driver/run", gpu, *arguments]
    return subprocess.run(
        command, env=environment | settings, capture_output=True, text=True, timeout=600
    )


def output_of(gpu, *arguments, **options):
    done = on_driver(gpu, *arguments, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
