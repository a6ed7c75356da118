"""A wheel that is built here installs and runs under Wine, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

from support import odd_paths

RUN = Path(__file__).with_name("run")


def test_the_wheel(tmp_path):
    job = odd_paths.write_job(tmp_path)
    target = job.parent / "site"
    on_drive = "Z:" + str(target).replace("/", "\\")

    def output_of(*command):
        settings = os.environ | {"PYTHONPATH": on_drive, "PYTHONUTF8": "0"}
        done = subprocess.run(command, cwd=tmp_path, env=settings, capture_output=True)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout.decode().strip()

    output_of(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", RUN.parents[2])
    (wheel,) = tmp_path.glob("*.whl")
    output_of(RUN, "pip", "install", "-q", "--no-index", "--no-deps", "-t", on_drive, wheel.name)
    where = output_of(RUN, "python", "-c", "import syclprims; print(ascii(syclprims.__file__))")
    assert where == ascii(rf"{on_drive}\syclprims\__init__.py")
    for command in ([], ["-m", "syclprims", "run"]):  # the second finds the first one's cache
        assert output_of(RUN, "python", *command, job.relative_to(tmp_path)) == odd_paths.PRINTED
