import json
from dataclasses import replace

import pytest

import syclprims as sp
from syclprims import selector
from syclprims._dispatch import calls
from syclprims._dispatch.plan_cache import plans
from syclprims._ir.copies import MOVED_BITS
from syclprims._ir.expressions import Outputs, Variable
from syclprims._ir.functors import Functors
from syclprims._ir.specs import DeviceCaps
from syclprims._runtime.sycl.backend import open_queue
from syclprims._tools.bench.workloads import parse
from syclprims._tools.cli.main import main
from syclprims._tools.selftest import report
from syclprims._tools.selftest.cases import CASES
from syclprims._tools.selftest.checks import OTHERS, Trial
from syclprims._variants import VARIANTS

GENERAL = next(variant for variant in VARIANTS if variant.name == "map_general")
CPU = DeviceCaps(False, 8192, 256 << 10, 64, (4, 8, 16, 32, 64), True, True, atomic64=True)
SMALL_GPU = DeviceCaps(True, 256, 64 << 10, 24, (8, 16, 32), fp16=True, atomic64=True)
LARGE_GPU = DeviceCaps(True, 1024, 128 << 10, 1024, (16, 32), True, True, 32, 256, atomic64=True)


def plans_for(caps):
    """Each kernel's name with the explanation of each case that it serves. Nothing is built."""
    queue = open_queue()
    for case in map(parse, CASES.values()):
        if case.dtype != "float64":
            job = calls.Planner(Trial(queue, case).call()).job(caps)
            for name in selector.candidates_for(job.work, caps).able:
                yield name, selector.Selection(job, caps, name).explanation


@pytest.mark.parametrize("caps", [CPU, SMALL_GPU, LARGE_GPU], ids=["cpu", "small", "large"])
def test_no_kernel_and_none_of_the_rarer_paths_is_left_out(caps):
    plans = list(plans_for(caps))
    able = [variant for variant in VARIANTS if variant.device != "cpu" or not caps.is_gpu]
    served = {(name, why.key[0]) for name, why in plans}
    wanted = {(variant.name, family) for variant in able for family in variant.families}
    # A grouping is a scatter's start, and the other two are checked under `fuse`.
    assert served == {x for x in wanted if x[1] not in ("grouping", "compaction", "matvec_pair")}
    split = {name for name, why in plans if len(why.launches) > 1}
    reductions = {variant.name for variant in able if "reduce" in variant.families}
    assert split >= reductions - {"reduce_short_rows_cpu", "reduce_short_rows_gpu"}
    paths = "COARSENED 1,STRADDLES 1,STRADDLES 2,BUNDLE 2,ACCESS WORDS,PEELED ,RAGGED 1,DENSE 1"
    for path in paths.split(","):
        assert any(f"#define {path}" in why.source for _, why in plans), path


@pytest.mark.slow
def test_every_kernel_passes_on_this_device(capsys):
    status = main(["devices", "--check", "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["failures"], status) == ([], 0)
    caps = result["device"]["caps"]
    able = {v.name for v in VARIANTS if v.device != "cpu" or not caps["is_gpu"]}
    assert {name for name, count in result["checks"].items() if count} == able | {*OTHERS}
    assert bool(result["skipped"]) != caps["fp64"]


@pytest.fixture
def check_with(monkeypatch, capsys):
    """Runs one case with the general kernel and a planted one, which must fail, and alone."""
    monkeypatch.setattr(report, "CASES", {"rows": CASES["vectors that straddle rows"]})

    def check(change=None, **fields):
        def plan(problem, *rest):
            return GENERAL.plan(change(problem), *rest)

        variants = (GENERAL, replace(GENERAL, name="planted", plan=plan, **fields))
        monkeypatch.setattr(selector, "VARIANTS", variants)
        monkeypatch.setattr(report, "VARIANTS", variants)
        plans.clear()
        assert main(["devices", "--check"]) == 1
        text = capsys.readouterr().out
        assert (text.count("\nFAILED "), text.count("\nFAILED planted")) == (1, 1)
        return text

    yield check
    plans.clear()


def test_a_kernel_that_leaves_elements_unwritten_fails_with_a_full_report(check_with):
    def short_rows(problem):
        inner, *outer = problem.nest
        return replace(problem, nest=(inner._replace(extent=inner.extent - 1), *outer))

    text, device = check_with(short_rows), open_queue().sycl_queue.sycl_device
    assert "786 of 29082 elements are wrong; at (0, 36) it gave" in text
    for fact in (sp.__version__, device.name.strip(), device.driver_version, device.backend.name):
        assert fact in text


def test_a_kernel_that_writes_past_its_output_fails(check_with, monkeypatch):
    def one_more(problem):
        stray = Variable("(c.target[29082] = 0, in.source)", MOVED_BITS)
        functor = problem.functors.map._replace(result=Outputs({"target": stray}))
        return replace(problem, functors=Functors(functor))

    assert "it wrote outside its output" in check_with(one_more)


def test_a_kernel_that_no_case_reaches_fails(check_with):
    assert "untested" in check_with(unsupported=lambda *_: "never")


def test_any_error_is_reported_without_the_users_folders(check_with):
    def fail(problem):
        raise RuntimeError("no '/home/Ann Lee/venv/lib/libz.so' or /tmp/ann/k.cl:3; see lib/a.cl")

    assert "RuntimeError: no '.../libz.so' or .../k.cl:3; see lib/a.cl" in check_with(fail)


def test_windows_folders_are_taken_out_too():
    error = OSError(r"no 'C:\\Users\\Ann Lee\\z.dll', D:\ann\k.cl or C:/Users/ann/k.cl:3")
    assert report._shareable(error) == "OSError: no '.../z.dll', .../k.cl or .../k.cl:3"
