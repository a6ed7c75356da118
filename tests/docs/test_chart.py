"""benchmarks/chart.py, and that the manual's figures are those of the committed results."""

import importlib
import json
from pathlib import Path

import pytest

from syclprims._tools.bench.report import Report, Row

pytestmark = pytest.mark.once

ROOT = Path(__file__).parents[2]
REPORT = Report(
    "Some device",
    {"numpy": "2"},
    1e9,
    [
        Row("won", "gather", "k", 100, {"syclprims": 1.0, "dpnp": 9.0, "numpy": 4.0}),
        Row("alone", "gather", "k", 100, {"syclprims": 1.0}),
        Row("lost", "tile", "k", 100, {"syclprims": 2.0, "dpnp": 1.0, "numpy": 3.0}),
    ],
)


@pytest.fixture
def chart(require_module):
    require_module("matplotlib", "docs")
    return importlib.import_module("chart")


def test_each_bar_ends_at_the_speedup_over_the_fastest_peer(chart):
    figure = chart.chart(REPORT)
    [axes] = figure.axes
    assert "Some device" in figure.get_suptitle()
    assert [label.get_text() for label in axes.get_yticklabels()] == ["won", "lost"]
    assert [bar.get_x() + bar.get_width() for bar in axes.patches] == [4, 0.5]
    assert [text.get_text() for text in axes.texts] == ["4.00x vs numpy", "0.50x vs dpnp"]


def test_only_the_marked_text_changes_and_a_second_run_changes_nothing(chart, tmp_path):
    for name in chart.RESULTS:
        (tmp_path / f"{name}.json").write_text(json.dumps(REPORT.as_json()))
    page = "a\n<!-- cpu -->{0}<!-- /cpu -->\nb\n<!-- gpu -->{0}<!-- /gpu -->\nc\n"
    (tmp_path / "performance.md").write_text(page.format("stale"))

    def update():
        chart.update(tmp_path, tmp_path)
        written = ("performance.md", "images/cpu.svg", "images/gpu.svg")
        return [(tmp_path / name).read_text() for name in written]

    first = update()
    assert first[0] == page.format(f"\n\n{REPORT}\n\n")
    assert update() == first


def test_a_page_without_the_marks_is_refused(chart):
    with pytest.raises(ValueError, match="<!-- /cpu -->"):
        chart.with_section("<!-- cpu --> never closed", "cpu", "")


@pytest.mark.parametrize("name", ["cpu", "gpu"])
def test_the_manual_shows_the_committed_results(name):
    results = ROOT / f"benchmarks/results/{name}.json"
    report = Report.from_json(json.loads(results.read_bytes()))
    page = (ROOT / "docs/performance.md").read_text(encoding="utf-8")
    picture = (ROOT / f"docs/images/{name}.svg").read_text(encoding="utf-8")
    assert str(report) in page, "run benchmarks/chart.py"
    # Matplotlib writes each label into a comment beside its outline.
    labels = [f"<!-- {row.speedup():.2f}x " for row in report.rows if len(row.seconds) > 1]
    assert all(label in picture for label in labels), "run benchmarks/chart.py"
