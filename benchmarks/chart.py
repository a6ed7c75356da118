"""Draws the charts, and rewrites the tables, of docs/performance.md from benchmarks/results/."""

import argparse
import json
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from syclprims._tools.bench.report import OURS, Report, Row

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ("cpu", "gpu")

_FASTER, _SLOWER = "#0072b2", "#d55e00"  # told apart with any colour vision
_INCHES_A_ROW = 0.22
_ROOM_FOR_LABELS = 0.16  # of the bars' span
_STYLE = {"font.size": 9, "svg.hashsalt": OURS}  # the salt keeps an unchanged chart the same


def fastest_peer(row: Row) -> str:
    return min((name for name in row.seconds if name != OURS), key=row.seconds.__getitem__)


def chart(report: Report) -> Figure:
    """A bar from 1x for each workload that has a peer, on a log scale, so that losses show too."""
    rows = [row for row in report.rows if len(row.seconds) > 1]
    if not rows:
        raise ValueError(f"no workload on {report.device} was timed beside another library")
    families = list(dict.fromkeys(row.family for row in rows))
    rows.sort(key=lambda row: families.index(row.family))
    places = [k + families.index(row.family) / 2 for k, row in enumerate(rows)]
    speedups = [row.speedup() for row in rows]

    figure = Figure(figsize=(9, 1.2 + _INCHES_A_ROW * places[-1]), layout="constrained")
    figure.suptitle(f"Speed-up over the fastest other library\n{report.device}", wrap=True)
    axes = figure.subplots()
    colours = [_FASTER if speedup >= 1 else _SLOWER for speedup in speedups]
    axes.barh(places, [speedup - 1 for speedup in speedups], 0.7, left=1, color=colours)
    for row, place, speedup in zip(rows, places, speedups, strict=True):
        label = f"{speedup:.2f}x vs {fastest_peer(row)}"
        axes.annotate(
            label, (max(speedup, 1), place), (4, 0), textcoords="offset points", va="center"
        )

    low, high = min(1, *speedups) / 1.1, max(2, *speedups)
    axes.set(xscale="log", ylim=(places[-1] + 0.8, -0.8), axisbelow=True)
    axes.set_xlim(low, high * (high / low) ** _ROOM_FOR_LABELS)
    axes.set_yticks(places, [row.workload for row in rows])
    axes.xaxis.set(major_locator=LogLocator(2), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="black", linewidth=0.8)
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
    for name in RESULTS:
        report = Report.from_json(json.loads((results / f"{name}.json").read_bytes()))
        page = with_section(page, name, str(report))
        with matplotlib.rc_context(_STYLE):
            # Its own background keeps it readable on a dark page.
            chart(report).savefig(
                images / f"{name}.svg", facecolor="white", metadata={"Date": None}
            )
    page_file.write_text(page, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--results",
        type=Path,
        default=ROOT / "benchmarks/results",
        help="the folder of cpu.json and gpu.json",
    )
    parser.add_argument("--docs", type=Path, default=ROOT / "docs", help="the manual's folder")
    arguments = parser.parse_args()
    try:
        update(arguments.results, arguments.docs)
    except (OSError, ValueError) as error:
        parser.exit(1, f"{parser.prog}: error: {error}\n")


if __name__ == "__main__":
    main()
