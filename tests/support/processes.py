"""Runs Python in a fresh process."""

import os
import subprocess
import sys
import textwrap


def run_python(code, env=None):
    """What `code` prints. It must end cleanly, and with nothing on stderr."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout.strip()


def clean_environment(**settings):
    """That of a user who has set nothing up."""
    kept = ("SYCLPRIMS_", "SYSTEMROOT", "USERPROFILE", "TEMP", "WINE")
    return {name: os.environ[name] for name in os.environ if name.startswith(kept)} | settings
