"""Every kernel in a simulator that sees races, stray accesses and divergent barriers."""

import itertools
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
from gpu_checks import simulate, small_steps
from gpu_checks.awkward import FAMILIES
from gpu_checks.runs import SMALL_CPU, SMALL_GPU, runs
from programs import PROGRAMS, Input, inputs_of
from recorder import recorded
from recordings import results_of
from support.effort import EFFORT, SEED
from support.fused_operations import ONE_LAUNCH, inputs
from support.fusing import launches_of

from syclprims._variants import VARIANTS


@pytest.fixture
def complaints(require_program):
    """What was said of each run, by its name. Oclgrind exits 0 whatever it finds."""
    require_program("oclgrind", "oclgrind")

    def of(name, *options):
        checks = ["--data-races", "--num-threads", "1", "--max-errors", "20"]
        done = subprocess.run(
            [
                "oclgrind",
                *checks,
                *options,
                sys.executable,
                "-Wignore",
                "-m",
                simulate.__name__,
                name,
            ],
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
        function, values = PROGRAMS[name].function, [x.values(k) for k, x in enumerate(drawn)]
        recording = recorded(partial(function, dpnp), [*map(dpnp.asarray, values)])
        yield label, (recording, values, function(np, *map(np.copy, values)))


@pytest.mark.slow
def test_oclgrind_finds_nothing_in_fused_programs(complaints, tmp_path):
    (path := tmp_path / "programs.pickle").write_bytes(pickle.dumps(dict(_benchmark_programs())))
    found = complaints(str(path))
    assert not found, found


@pytest.mark.slow
def test_oclgrind_finds_nothing_in_fused_operations(complaints, tmp_path):
    values, programs = inputs(16, 37), {}
    for name, function in ONE_LAUNCH.items():
        wanted = [x.asnumpy() for x in results_of(function(*map(dpnp.asarray, values)))]
        programs[name] = recorded(function, [*map(dpnp.asarray, values)]), values, wanted
    (path := tmp_path / "programs.pickle").write_bytes(pickle.dumps(programs))
    found = complaints(str(path))
    assert not found, found


# Its optimiser leaves what it can't run: integers of over 64 bits, and the marks of inlining.
UNOPTIMISED = "--build-options", "-cl-opt-disable -Dalways_inline="


@pytest.mark.slow
def test_oclgrind_finds_nothing_in_random_programs(complaints, tmp_path):
    programs = dict(itertools.islice(small_steps.random_programs(1000 * SEED), 6 * EFFORT))
    (path := tmp_path / "programs.pickle").write_bytes(pickle.dumps(programs))
    found = complaints(str(path), *UNOPTIMISED)
    assert not found, found


@pytest.mark.slow
def test_oclgrind_finds_nothing_in_the_interpreter(complaints, tmp_path):
    programs = dict(small_steps.functions_and_walks(["f4", "i1"]))
    programs |= dict(small_steps.random_loops(range(SEED, SEED + 2 * EFFORT), side=9))
    (path := tmp_path / simulate.INTERPRETED).write_bytes(pickle.dumps(programs))
    found = complaints(str(path), *UNOPTIMISED)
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


def _switches(text):
    """Each macro that a condition tests, and what it is compared with, if anything."""
    for condition in re.findall(r"^#(?:el)?if(?:n?def)? ([^/\n]+)", text, re.M):
        yield from re.findall(r"\b([A-Z_]+)\b(?: == (\w+))?", condition)


def _is_on(switch, value, source):
    setting = f" {value}$" if value else r"(?! 0$)\b"
    return bool(re.search(f"^#define {switch}{setting}", source, re.M))


def test_each_switch_of_a_kernel_is_run_on_and_off(every_run):
    """Those for a CPU alone are left out: many of their paths need arrays too large to simulate.

    The interpreter has no switch.
    """
    programs = {launch.program for run in every_run for launch in run.plan.launches}
    for _, (recording, _, _) in _benchmark_programs():
        programs |= {launch.program for launch in launches_of(recording, SMALL_GPU)}
    for path in resources.files("syclprims").glob("kernels_cl/*/*.cl"):
        text = path.read_text()
        if "\nKERNEL " not in text or path.stem.endswith("_cpu") or "interpret" in path.stem:
            continue
        sources = [program.source for program in programs if program.entry == path.stem]
        assert sources, f"nothing runs {path.stem}"
        for switch, value in _switches(text):
            on = {_is_on(switch, value, source) for source in sources}
            assert on == {False, True}, f"{switch} {value} of {path.stem}"


def test_each_gpu_reduction_is_run_split(every_run):
    split = {run.kernel for run in every_run if run.plan.scratch_bytes}
    reductions = {v.name for v in VARIANTS if "reduce" in v.families and v.device != "cpu"}
    assert split >= reductions - {"reduce_short_rows_gpu"}
