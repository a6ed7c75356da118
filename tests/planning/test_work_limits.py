"""On a GPU no launch and no work-item has unbounded work, and ordinary launches are left whole."""

import json
import math
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import dpnp
import numpy as np
import pytest
from gpu_checks import calls
from programs import PROGRAMS, Input, inputs_of
from recorder import recorded
from support.fusing import launches_of
from support.intel_gpus import INTEL_GPUS
from support.planning import CPU, AbsentDevice, spec

import syclprims as sp
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.views import View
from syclprims._snippets.snippet_costs import cost_of
from syclprims._tools.bench import scatter_kinds, workloads
from syclprims.selector import Choice, Selection, candidates_for

IRIS_XE = INTEL_GPUS["tgllp"]
H200 = DeviceCaps(True, 1024, 48 << 10, 132, fp64=True, atomic64=True)
# A work-item of a full Iris Xe gets 1e8 instructions in a second, and a step takes ten at least.
MOST_STEPS = 10**7
M, G = 4 * 10**6, 10**9


def repeated(shape, strides, dtype="f4"):
    return View(0, np.dtype(dtype), shape, strides)


ROWS, COLUMNS = repeated((M, M), (0, 1)), repeated((M, M), (1, 0))
SAME_INDEX = partial(repeated, dtype="i4")
counting = calls.deferred(sp.ElementwiseKernel("", "raw int32 y", "if (i % 977 == 0) y[0] = 1"))
# The call, and its steps.
HUGE = {
    "whole": (calls.reduce(ROWS, "sum"), M * M),
    "rows": (calls.reduce(ROWS, "sum", 1), M * M),
    "columns": (calls.reduce(ROWS, "max", 0), M * M),
    "one element": (calls.reduce(repeated((M, M), (0, 0)), "argmax"), M * M),
    "few long rows": (calls.reduce(repeated((5, M, 10**5), (1, 0, 5)), "var", (1, 2)), M * 500_000),
    "snippet's reduction": (calls.distances(ROWS, COLUMNS, axis=1), M * M),
    "snippet's map": (counting(spec([1], "i4"), size=10**12), 10**12),
    "copy": (calls.broadcast(spec((1, 3), "u1"), (100 * G, 3)), 300 * G),
    "transpose": (calls.permute(spec((G, 100), "u1")), 100 * G),
    "gather": (calls.gather(spec((9, 99)), spec([10 * G], "u1"), 1), 90 * G),
    "bags": (calls.bag(spec((999, 64)), SAME_INDEX((10**4, 10**7), (0, 1))), 6400 * G),
    "one bag": (calls.bag(spec((999, 4)), SAME_INDEX((1, 100 * G), (0, 0))), 400 * G),
    "ragged bags": (
        calls.bag(spec((9, 1 << 16)), spec([G // 10], "i4"), spec([9], "i8")),
        6553 * G,
    ),
    "scatter of rows": (
        calls.scatter(spec((99, 10**5)), spec([10**7], "i4"), spec(()), reduce="sum"),
        1000 * G,
    ),
    "softmax": (calls.softmax(repeated((2, 100 * G), (1, 0))), 200 * G),
    "scan": (calls.cumsum(repeated((100 * G,), (0,))), 100 * G),
    "scans of columns": (calls.cumsum(repeated((G, 512), (0, 1)), 0), 512 * G),
    "sorts of rows": (calls.sort(repeated((G, 300), (0, 1))), 300 * G),
    "top_k": (calls.top_k(repeated((10**4, 10**8), (0, 1)), 5), 1000 * G),
}


def is_in_pieces(launch):
    return "\n#define IN_PIECES\n" in f"\n{launch.program.source}"


def require_bounded(launches, steps, caps):
    """The program with the most launches takes all the steps."""
    program, count = Counter(each.program for each in launches).most_common(1)[0]
    items = sum(math.prod(each.gws) for each in launches if each.program == program)
    assert steps / count <= MOST_STEPS * caps.resident_items
    assert steps / items <= MOST_STEPS
    assert len({each.fields for each in launches if each.program == program}) == count


@pytest.mark.parametrize("name", HUGE)
def test_every_kernel_shares_out_a_huge_job(name):
    call, steps = HUGE[name]
    job = call.planner(AbsentDevice(IRIS_XE)).job()
    for kernel in candidates_for(job.work, IRIS_XE).able:
        launches = Selection(job, IRIS_XE, kernel).plan.launches
        assert any(map(is_in_pieces, launches)), kernel
        require_bounded(launches, steps, IRIS_XE)


@pytest.mark.parametrize("caps", INTEL_GPUS.values(), ids=INTEL_GPUS)
@pytest.mark.parametrize("name", ["whole", "rows", "columns"])
def test_a_huge_reduction_takes_full_launches_and_little_scratch(name, caps):
    call, steps = HUGE[name]
    plan = call.planner(AbsentDevice(caps)).select().plan
    require_bounded(plan.launches, steps, caps)
    assert len(plan.launches) < 8000
    assert plan.launches[0].gws[0] >= 2 * caps.resident_items
    assert sum(plan.scratch_bytes) <= 256 << 20


def test_a_tuned_choice_is_bounded_too():
    call, steps = HUGE["columns"]
    job, flat = call.planner(AbsentDevice(IRIS_XE)).job(), Choice("reduce_columns_gpu", {"down": 1})
    require_bounded(Selection(job, IRIS_XE, tuned=lambda _: flat).plan.launches, steps, IRIS_XE)


@pytest.mark.parametrize(
    ("name", "kernel"), [("softmax", "rowwise_held_gpu"), ("gather", "gather_staged_gpu")]
)
def test_a_kernel_that_gives_a_row_to_one_group_refuses_a_huge_row(name, kernel):
    why = HUGE[name][0].planner(AbsentDevice(IRIS_XE)).select().explanation
    assert "too long for one group" in why.rejected[kernel]


def test_no_part_of_a_sort_is_huge():
    call = calls.scatter(spec([99]), spec([2 * G], "u1"), spec(()), reduce="prod")
    for kernel in ("scatter_general", "scatter_sorted_gpu"):
        launches = call.planner(AbsentDevice(IRIS_XE)).select(Choice(kernel, {})).plan.launches
        moving = [each.gws[0] for each in launches if each.program.entry == "sort_moves_gpu"]
        assert len(moving) > 1
        assert 2 * G / sum(moving) <= 10**5  # each move misses the cache


@pytest.mark.parametrize(
    "call",
    [
        calls.reduce(repeated((G, G), (0, 1)), "sum"),
        counting(spec([1], "i4"), size=G * G),
    ],
)
def test_a_job_of_years_is_refused(call):
    with pytest.raises(ValueError, match=r"1\.0e\+18 steps.*work on slices"):
        call.planner(AbsentDevice(IRIS_XE)).select()


def test_a_cpu_has_no_watchdog_and_so_no_pieces():
    assert len(HUGE["whole"][0].planner(AbsentDevice(CPU)).select().plan.launches) <= 2


def launch_count(operation):
    call = calls.deferred(sp.ElementwiseKernel("T x, int32 n", "T y", operation))(spec([10**8]), 9)
    return len(call.planner(AbsentDevice(IRIS_XE)).select().plan.launches)


def test_a_snippet_with_a_loop_gets_shorter_launches():
    once, unknown, known = (
        launch_count(f"y = x; {loop} y = sin(y);")
        for loop in ("", "for (int k = 0; k < n; k++)", "for (int k = 0; k < 100000; k++)")
    )
    assert once == 1 < unknown < known
    assert 10**8 * 10**5 / known <= MOST_STEPS * IRIS_XE.resident_items


@pytest.mark.parametrize(
    ("loops", "turns"),
    [
        ("for (int k = 0; k < 30; k++) {}", 30),
        ("for (int k = 30; k > 0; k--) {{ {}; }}", 30),
        ("for (int j = 0; j < 30; j++) {{ for (int k = 0; k < 20u; k++) {{ {}; }} }}", 600),
        ("for (int j = 0; j < 30; j++) {{ {0}; }} for (int k = 0; k < 20; k++) {0}", 50),
        ("for (int j = 0; j < n; j++) for (int k = 0; k < n; k++) {}", 256),
        ("do {{ {}; }} while (y)", 256),
        ("for (int k = 0; k < 1000000; k++) {{ {}; if (y) break; }}", 4096),
    ],
)
def test_the_turns_of_a_snippets_loops(loops, turns):
    body = "y = exp(y) * x[k]"
    assert cost_of(loops.format(body)) == turns * cost_of(body) > 0


def fused_launches(name, inputs, caps):
    arrays = [dpnp.empty(each.shape, dtype=each.dtype) for each in inputs]
    return list(launches_of(recorded(partial(PROGRAMS[name].function, dpnp), arrays), caps))


def test_windows_gets_launches_a_quarter_as_long():
    call, _ = HUGE["rows"]
    linux, windows = (
        len(call.planner(AbsentDevice(caps)).select().plan.launches)
        for caps in (IRIS_XE, replace(IRIS_XE, reset_seconds=2))
    )
    assert windows / linux == pytest.approx(4, rel=0.05)


def test_a_fused_n_body_of_a_million_points():
    inputs = [Input((1 << 20, 3))] * 2 + [Input((1 << 20,))]
    launches = fused_launches("n_body", inputs, IRIS_XE)
    require_bounded(launches, 2**40 * 3, IRIS_XE)  # a step has thirty instructions
    assert len(launches) < 8000


@pytest.mark.parametrize("name", PROGRAMS)
def test_no_published_program_is_cut(name):
    inputs = inputs_of(name, 202, 64 * 10**6)
    caps = INTEL_GPUS["mtl"] if inputs[0].dtype == "f8" else IRIS_XE
    assert not any(map(is_in_pieces, fused_launches(name, inputs, caps)))


@pytest.mark.parametrize("caps", [H200, IRIS_XE], ids=["H200", "Iris Xe"])
def test_no_published_workload_is_cut(caps, monkeypatch):
    def indices(*arguments):
        return spec(next(x for x in arguments if isinstance(x, tuple)), "i8")

    monkeypatch.setattr(np.random, "default_rng", lambda seed: SimpleNamespace(integers=indices))
    monkeypatch.setattr(scatter_kinds.Scatter, "_indices", indices)
    for kind in workloads.KINDS.values():
        monkeypatch.setattr(kind, "_values", lambda self, random, shape: spec(shape, self.dtype))
    monkeypatch.setattr(sp, "Segments", lambda ids, count: ids)
    device, files = AbsentDevice(caps), Path(__file__).parents[2].glob("benchmarks/results/gpu*")
    texts = [row["workload"] for file in files for row in json.loads(file.read_text())["rows"]]
    texts = [text for text in texts if caps.fp64 or "float64" not in text]
    assert len(texts) > 200

    def is_cut(workload):
        arrays = workload.viewed([*map(device.upload, workload.inputs())])
        plan = calls.Call(*workload.ours(arrays)).planner(device).select().plan
        cut = {launch.program.entry for launch in plan.launches if is_in_pieces(launch)}
        # Over 100 million atomics may take the slowest GPU too long for one launch.
        return bool(cut - ({"scatter_atomics_gpu"} if caps is IRIS_XE else set()))

    assert [text for text in texts if is_cut(workloads.parse(text))] == []
