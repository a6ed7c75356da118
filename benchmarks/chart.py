"""Draws the chart, and rewrites the tables, of docs/performance.md from benchmarks/results/."""

import argparse
import json
import statistics
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator
from recordings import program_table

from syclprims._tools.bench.report import OURS, Report

ROOT = Path(__file__).resolve().parents[1]
CHARTED = {
    "cpu-256": "CPU, 256 MB",
    "cpu-64": "CPU, 64 MB",
    "cpu-6": "CPU, 6 MB",
    "cpu-scatter-along": "CPU, 64 MB",
    "gpu-400": "GPU, 400 MB",
    "gpu-scatter-along": "GPU, 400 MB",
    "gpu-sort": "GPU, 400 MB",
}
RESULTS = (*CHARTED, "cpu", "cpu-jobs", "gpu")

_FASTER, _SLOWER = "#0072b2", "#d55e00"  # told apart with any colour vision
_INCHES_A_LINE = 0.3
_MOST_SPEEDUP = 32
_STYLE = {"font.size": 9, "svg.hashsalt": OURS}  # the salt keeps an unchanged chart the same


def chart(reports: Sequence[tuple[str, Report]]) -> Figure:
    """A line for each family of each titled report, with a dot for each draw on a log scale."""
    lines = [
        (f"{title}: {family}", [row.speedup() for row in rows])
        for title, report in reports
        for family, rows in report.families.items()
    ]
    figure = Figure(figsize=(9, 1.4 + _INCHES_A_LINE * len(lines)), layout="constrained")
    devices = "; ".join(dict.fromkeys(report.device for _, report in reports))
    figure.suptitle(f"Speed-up over the fastest other library\n{devices}", wrap=True)
    axes = figure.subplots()
    for place, (_, speedups) in enumerate(lines):
        colours = [_FASTER if speedup >= 1 else _SLOWER for speedup in speedups]
        shown = [min(speedup, _MOST_SPEEDUP) for speedup in speedups]
        axes.scatter(shown, [place] * len(shown), 18, colours, alpha=0.55, linewidths=0)
        mean = statistics.geometric_mean(speedups)
        axes.plot([mean, mean], [place - 0.35, place + 0.35], color="black")
        axes.text(1.01, place, f"{mean:.2f}x", transform=axes.get_yaxis_transform(), va="center")

    axes.set(xscale="log", ylim=(len(lines) - 0.4, -0.6), axisbelow=True)
    axes.set_xlabel(f"A bar is the geometric mean. Draws past {_MOST_SPEEDUP}x are shown there.")
    axes.set_yticks(range(len(lines)), [label for label, _ in lines])
    axes.xaxis.set(major_locator=LogLocator(2), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.grid(axis="x", color="0.9")
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


def with_section(page: str, name: str, text: str) -> str:
    """`page` with `text` in place of what stands between the comments `name` and `/name`."""
    before, opening, rest = page.partition(f"<!-- {name} -->")
    _, closing, after = rest.partition(f"<!-- /{name} -->")
    if not closing:
        raise ValueError(f"the page needs <!-- {name} --> and, after it, <!-- /{name} -->")
    return f"{before}{opening}\n\n{text}\n\n{closing}{after}"


def update(results: Path, docs: Path) -> None:
    page_file, images = docs / "performance.md", docs / "images"
    page = page_file.read_text(encoding="utf-8")
    images.mkdir(exist_ok=True)
    reports = {
        name: Report.from_json(json.loads((results / f"{name}.json").read_bytes()))
        for name in RESULTS
    }
    for name, report in reports.items():
        page = with_section(page, name, report.summary() if report.draws else str(report))
    for path in sorted(results.glob("programs/*.json")):
        table = program_table(Report.from_json(json.loads(path.read_bytes())))
        page = with_section(page, f"programs-{path.stem}", table)
    with matplotlib.rc_context(_STYLE):
        figure = chart([(title, reports[name]) for name, title in CHARTED.items()])
        # Its own background keeps it readable on a dark page.
        figure.savefig(images / "speed.svg", facecolor="white", metadata={"Date": None})
    page_file.write_text(page, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--results",
        type=Path,
        default=ROOT / "benchmarks/results",
        help="the folder of JSON results",
    )
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the manual's folder")
    arguments = parser.parse_args()
    try:
        update(arguments.results, arguments.docs)
    except (OSError, ValueError) as error:
        parser.exit(1, f"{parser.prog}: error: {error}\n")


if __name__ == "__main__":
    main()
