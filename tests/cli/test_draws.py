"""The random workloads of `bench --random`."""

import json
from dataclasses import replace

import pytest
from support.planning import CPU

from syclprims._tools.bench import draws, workloads
from syclprims._tools.bench.report import Measurement, Report
from syclprims._tools.cli.main import main

pytestmark = pytest.mark.once


def drawn(families=(), seed=0, caps=CPU, nbytes=64e6):
    return list(draws.drawn(families, 100, seed, nbytes, caps))


def test_a_seed_fixes_the_draws_of_each_family():
    assert drawn(["tile"]) == [each for each in drawn() if each.family == "tile"]
    assert not set(drawn()) & set(drawn(seed=1)[:100])


@pytest.mark.parametrize("nbytes", [1e6, 4e8])
def test_draws_have_the_size_and_can_be_typed_again(nbytes):
    for each in drawn(nbytes=nbytes):
        assert 0.8 < each.bytes_moved() / nbytes < 1.25
        assert workloads.parse(str(each), each.family) == each


@pytest.mark.slow
def test_each_job_gives_numpys_answer_and_has_nothing_to_tune(capsys):
    jobs = "embedding_step 99,16 batch=9,5", "graph_attention 99,16 edges=300", "k_means 99,3 to=4"
    assert main(["bench", "--json", *jobs]) == 0
    assert [row["workload"] for row in json.loads(capsys.readouterr().out)["rows"]] == list(jobs)
    assert main(["tune", "jobs"]) == 1
    assert "whole job" in capsys.readouterr().err


def test_draws_vary_in_rank_dtype_mode_and_view():
    contracts = drawn(["contract"])
    assert {len(each.shape) for each in contracts} == {1, 2, 3, 4}
    assert (
        len({each.dtype for each in contracts}) == len({each.operation for each in contracts}) == 6
    )
    assert {each.view for each in contracts} == {None, "transposed", "sliced", "stepped"}
    assert all(each.dtype != "float64" for each in drawn(caps=replace(CPU, fp64=False)))


def test_the_summary_has_the_mean_the_worst_and_the_losses():
    rows = [
        Measurement(name, "gather", "k", 100, {"syclprims": 1.0, "NumPy": time})
        for name, time in (("won", 8.0), ("lost", 0.5))
    ]
    report = Report("Some device", {}, 400, rows, draws="two draws")
    cells = [cell.strip() for cell in report.spread_table().splitlines()[-1].split("|")]
    assert cells[1:6] == ["gather", "2.00x", "0.50x", "1 of 2", "25%"]
    assert "lost" in report.worst_table(1)
    assert "won" not in report.worst_table(1)


@pytest.mark.slow
def test_the_command_runs_them(capsys):
    assert main(["bench", "--random", "2", "--size", "1", "--no-dpnp", "--json", "rows"]) == 0
    report = Report.from_json(json.loads(capsys.readouterr().out))
    assert [row.workload for row in report.rows] == list(map(str, drawn(["rows"], nbytes=1e6)[:2]))
    assert "dpnp" not in report.libraries


def test_a_family_that_cannot_be_drawn_is_named(capsys):
    assert main(["bench", "--random", "2", "fused"]) != 0
    assert "'fused' can't be drawn" in capsys.readouterr().err


def test_a_family_has_one_name(capsys):
    assert main(["bench", "wider"]) != 0
    assert "'wider' is not a workload" in capsys.readouterr().err
