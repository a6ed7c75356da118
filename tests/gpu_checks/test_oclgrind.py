"""Every kernel in a simulator that sees races, stray accesses and divergent barriers."""

import os
import pickle
import re
import subprocess
import sys

import pytest

pytest.importorskip("pyopencl")

from functools import partial
from importlib import resources

import dpnp
import numpy as np
from fused_export import recorded
from gpu_checks import simulate
from gpu_checks.awkward import FAMILIES
from gpu_checks.runs import SMALL_CPU, SMALL_GPU, runs
from programs import PROGRAMS, Input, inputs_of
from support.effort import SEED
from support.fusing import launches_of

from syclprims._variants import VARIANTS


@pytest.fixture
def complaints(require_program):
    """What was said of each run, by its name. Oclgrind exits 0 whatever it finds."""
    require_program("oclgrind", "oclgrind")

    def of(name):
        checks = ["--data-races", "--num-threads", "1", "--max-errors", "20"]
        done = subprocess.run(
            ["oclgrind", *checks, sys.executable, "-Wignore", "-m", simulate.__name__, name],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYOPENCL_NO_CACHE": "1"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr[-3000:]
        log = re.sub(r"\d+ warnings? generated\.", "", done.stderr)  # from the compiler
        reports = [report.split("\n", 1) for report in log.split(simulate.MARK)[1:]]
        assert reports
        return "".join(f"{run}\n{text[:1500]}\n" for run, text in reports if text.strip())

    return of


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_oclgrind_and_numpy_find_nothing(family, complaints):
    found = complaints(family)
    assert not found, found


def _benchmark_programs():
    cases = [(name, name, inputs_of(name, SEED, 8000)) for name in PROGRAMS]
    cases.append(("long rolled rows", "gray_scott", [Input((9, 601), "f4", 0, 1)] * 2))
    for label, name, drawn in cases:
        function, inputs = PROGRAMS[name].function, [x.values(k) for k, x in enumerate(drawn)]
        recording = recorded(partial(function, dpnp), [*map(dpnp.asarray, inputs)])
        yield label, (recording, inputs, function(np, *map(np.copy, inputs)))


@pytest.mark.slow
def test_oclgrind_finds_nothing_in_fused_programs(complaints, tmp_path):
    (path := tmp_path / "programs.pickle").write_bytes(pickle.dumps(dict(_benchmark_programs())))
    found = complaints(str(path))
    assert not found, found


@pytest.mark.parametrize(
    ("fault", "report"),
    [
        ("race", "data race"),
        ("divergence", "divergence detected"),
        ("stray", "Invalid read"),
        ("mismatch", "Wrong result"),
    ],
)
def test_a_planted_fault_is_found(fault, report, complaints):
    assert report in complaints(fault)


@pytest.fixture(scope="module")
def every_run():
    return [run for f in FAMILIES for caps in (SMALL_GPU, SMALL_CPU) for run in runs(f, caps)]


def test_no_kernel_is_left_out(every_run):
    assert {run.kernel for run in every_run} == {variant.name for variant in VARIANTS}


def test_each_switch_of_a_gpu_kernel_is_run_on_and_off(every_run):
    programs = {launch.program for run in every_run for launch in run.plan.launches}
    for _, (recording, _, _) in _benchmark_programs():
        programs |= {launch.program for launch in launches_of(recording, SMALL_GPU)}
    gpu_kernels = {variant.name for variant in VARIANTS if variant.device != "cpu"}
    gpu_kernels.remove("scatter_serial")  # its switches are for a CPU's tables
    for entry in {program.entry for program in programs if program.entry in gpu_kernels}:
        sources = [program.source for program in programs if program.entry == entry]
        (path,) = resources.files("syclprims").glob(f"kernels_cl/*/{entry}.cl")
        for switch in re.findall(
            r"^#if(?:def | defined\(| )(\w+)\b(?! ==)", path.read_text(), re.M
        ):
            on = {bool(re.search(f"^#define {switch}(?! 0$)\\b", text, re.M)) for text in sources}
            assert on == {False, True}, f"{switch} of {entry}"


def test_each_gpu_reduction_is_run_split(every_run):
    split = {run.kernel for run in every_run if run.plan.scratch_bytes}
    assert split >= {v.name for v in VARIANTS if "reduce" in v.families and v.device != "cpu"}
