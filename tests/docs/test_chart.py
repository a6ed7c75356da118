"""benchmarks/chart.py, and that the manual's figures are those of the committed results."""

import importlib
import json
import statistics
from pathlib import Path

import pytest
from recordings import program_table

from syclprims._tools.bench.report import Measurement, Report

pytestmark = pytest.mark.once

ROOT = Path(__file__).parents[2]
REPORT = Report(
    "Some device",
    {"numpy": "2"},
    1e9,
    [
        Measurement("won", "gather", "k", 100, {"syclprims": 1.0, "dpnp": 9.0, "numpy": 4.0}),
        Measurement("drawn", "gather", "k", 100, {"syclprims": 1.0, "dpnp": 1.0}),
        Measurement("lost", "tile", "k", 100, {"syclprims": 2.0, "dpnp": 1.0, "numpy": 3.0}),
    ],
)


@pytest.fixture
def chart(require_module):
    require_module("matplotlib", "docs")
    return importlib.import_module("chart")


def test_each_dot_is_the_speedup_over_the_fastest_peer(chart):
    figure = chart.chart([("Small", REPORT)])
    [axes] = figure.axes
    assert "Some device" in figure.get_suptitle()
    assert [label.get_text() for label in axes.get_yticklabels()] == [
        "Small: gather",
        "Small: tile",
    ]
    assert [list(dots.get_offsets()[:, 0]) for dots in axes.collections] == [[4, 1], [0.5]]
    assert [text.get_text() for text in axes.texts] == ["2.00x", "0.50x"]


def test_only_the_marked_text_changes_and_a_second_run_changes_nothing(chart, tmp_path):
    for name in chart.RESULTS:
        (tmp_path / f"{name}.json").write_text(json.dumps(REPORT.as_json()))
    page = "".join(f"a\n<!-- {name} -->{{0}}<!-- /{name} -->\nb\n" for name in chart.RESULTS)
    (tmp_path / "performance.md").write_text(page.format("stale"))

    def update():
        chart.update(tmp_path, tmp_path)
        return [(tmp_path / name).read_text() for name in ("performance.md", "images/speed.svg")]

    first = update()
    assert first[0] == page.format(f"\n\n{REPORT}\n\n")
    assert update() == first


def test_a_page_without_the_marks_is_refused(chart):
    with pytest.raises(ValueError, match="<!-- /cpu -->"):
        chart.with_section("<!-- cpu --> never closed", "cpu", "")


@pytest.mark.parametrize(
    "results", sorted(ROOT.glob("benchmarks/results/*.json")), ids=lambda path: path.stem
)
def test_the_manual_shows_the_committed_results(results):
    report = Report.from_json(json.loads(results.read_bytes()))
    page = (ROOT / "docs/performance.md").read_text(encoding="utf-8")
    picture = (ROOT / "docs/images/speed.svg").read_text(encoding="utf-8")
    assert (report.summary() if report.draws else str(report)) in page, "run benchmarks/chart.py"
    for rows in report.families.values() if report.draws else ():
        mean = statistics.geometric_mean(row.speedup() for row in rows)
        # Matplotlib writes each label into a comment beside its outline.
        assert f"<!-- {mean:.2f}x " in picture, "run benchmarks/chart.py"


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_the_manual_shows_the_committed_programs(device):
    results = ROOT / f"benchmarks/results/programs/{device}.json"
    report = Report.from_json(json.loads(results.read_bytes()))
    page = (ROOT / "docs/performance.md").read_text(encoding="utf-8")
    assert program_table(report) in page, "run benchmarks/chart.py"
