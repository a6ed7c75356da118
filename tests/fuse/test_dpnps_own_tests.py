"""A sample of the tests in dpnp's wheel passes inside `fuse`, and does fuse."""

import os
import random
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import dpnp
import pytest
from support.effort import EFFORT

SUITE = Path(dpnp.__file__).parent / "tests"
FILES = """arraycreation arraymanipulation binary_ufuncs indexing logic manipulation mathematical
nanfunctions ndarray search statistics strides sum umath usm_type"""


def outcomes(tmp_path, *arguments):
    """For each test that ran: whether it passed, and how many batches it launched."""
    command = [sys.executable, "-m", "pytest", "-c", os.devnull, "-p", "support.inside_fuse"]
    command += ["-p", "no:cacheprovider", f"--rootdir={SUITE}", f"--junitxml={tmp_path}/out.xml"]
    paths = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    subprocess.run([*command, *arguments], env=os.environ | {"PYTHONPATH": paths}, timeout=1200)
    return {
        (case.get("classname"), case.get("name")): (
            case.find("failure") is None and case.find("error") is None,
            sum(int(each.get("value")) for each in case.iter("property")),
        )
        for case in ElementTree.parse(tmp_path / "out.xml").iter("testcase")
    }


@pytest.mark.slow
@pytest.mark.once
def test_a_sample(tmp_path, pytestconfig):
    sample, count = pytestconfig.getoption("sample"), 200 * EFFORT
    files = [f"{SUITE}/test_{name}.py" for name in random.Random(sample).sample(FILES.split(), 5)]
    arguments = ["--draw", str(count), str(sample), *files]
    fused = outcomes(tmp_path, *arguments)
    assert len(fused) == count
    assert sum(batches > 0 for _, batches in fused.values()) > count / 5
    if failed := [test for test, (passed, _) in fused.items() if not passed]:
        plain = outcomes(tmp_path, "--plainly", *arguments)
        assert [test for test in failed if plain[test][0]] == []
