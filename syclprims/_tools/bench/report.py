"""Benchmark results, as JSON and as Markdown tables."""

import heapq
import itertools
import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

OURS = "syclprims"
_LOSING = 0.9


@dataclass(frozen=True)
class Measurement:
    workload: str
    family: str
    kernel: str
    bytes: int
    seconds: dict[str, float]

    def speedup(self, peer: str | None = None) -> float:
        """Over `peer`, or over the fastest."""
        fastest = min(time for name, time in self.seconds.items() if name != OURS)
        return (self.seconds[peer] if peer else fastest) / self.seconds[OURS]


@dataclass(frozen=True)
class Report:
    """`bandwidth` is in bytes a second. Latencies are in microseconds.

    `draws` says how random workloads were drawn, if they were.
    """

    device: str
    versions: dict[str, str]
    bandwidth: float
    rows: list[Measurement]
    latency: list[dict[str, Any]] = field(default_factory=list)
    custom_kernel_latency: dict[str, float] = field(default_factory=dict)
    draws: str = ""

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Report":
        return replace(cls(**data), rows=[Measurement(**row) for row in data["rows"]])

    @property
    def libraries(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.seconds))

    @property
    def _heading(self) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        return f"{self.device}, measured at {self.bandwidth / 1e9:.1f} GB/s. {versions}."

    def summary(self) -> str:
        """Of random draws, without a line for each."""
        tables = self._family_table(), self.spread_table(), self.worst_table()
        return "\n\n".join([f"{self.draws}. {self._heading}", *tables])

    def __str__(self) -> str:
        parts = [self._workload_table()] if self.rows else []
        if self.draws:
            parts.append(self.summary())
        else:
            parts.insert(0, self._heading)
            parts += [self._family_table()] if len(self.libraries) > 1 else []
        if self.latency:
            parts.append(self._latency_table())
        if self.custom_kernel_latency:
            times = [(name, f"{time:.1f}") for name, time in self.custom_kernel_latency.items()]
            parts.append(markdown_table(("Custom kernel launch", "us"), times))
        return "\n\n".join(parts)

    def _workload_table(self) -> str:
        def cells(row: Measurement) -> list[str]:
            rate = row.bytes / row.seconds[OURS]
            times = [row.seconds.get(name) for name in self.libraries]
            return [
                row.workload,
                *(
                    "-"
                    if time is None
                    else f"{time * 1e3:.{3 if time < 1e-3 else 2 if time < 1e-2 else 1}f}"
                    for time in times
                ),
                f"{row.speedup():.2f}x" if len(row.seconds) > 1 else "-",
                f"{rate / 1e9:.1f}",
                f"{rate / self.bandwidth:.0%}",
            ]

        times = [f"{name} ms" for name in self.libraries]
        return markdown_table(
            ("Workload", *times, "vs fastest", "GB/s", "Share"), map(cells, self.rows)
        )

    def _family_table(self) -> str:
        peers = self.libraries[1:]

        def cells(family: str) -> list[str]:
            rows = [row for row in self.rows if row.family == family]
            ratios = [[row.speedup(peer) for row in rows if peer in row.seconds] for peer in peers]
            fastest = [row.speedup() for row in rows if len(row.seconds) > 1]
            means = [
                statistics.geometric_mean(each) if each else None for each in (*ratios, fastest)
            ]
            values = (*means, min(fastest, default=None))
            return [family, *("-" if value is None else f"{value:.2f}x" for value in values)]

        header = ("Geometric mean", *(f"vs {peer}" for peer in peers), "vs fastest", "Worst")
        return markdown_table(header, map(cells, self.families))

    @property
    def families(self) -> dict[str, list[Measurement]]:
        names = dict.fromkeys(row.family for row in self.rows)
        return {name: [row for row in self.rows if row.family == name] for name in names}

    def share(self, row: Measurement) -> float:
        """Of the bandwidth."""
        return row.bytes / row.seconds[OURS] / self.bandwidth

    def spread_table(self) -> str:
        def cells(family: str, rows: list[Measurement]) -> list[str]:
            speedups = [row.speedup() for row in rows if len(row.seconds) > 1] or [math.nan]
            shares = np.quantile([self.share(row) for row in rows], [0, 0.25, 0.5, 0.75])
            return [
                family,
                f"{statistics.geometric_mean(speedups):.2f}x",
                f"{min(speedups):.2f}x",
                f"{sum(speedup < _LOSING for speedup in speedups)} of {len(rows)}",
                *(f"{share:.0%}" for share in shares),
            ]

        header = (
            "Family",
            "vs fastest",
            "Worst",
            f"Under {_LOSING}x",
            "Share: least",
            "25%",
            "Median",
            "75%",
        )
        return markdown_table(header, itertools.starmap(cells, self.families.items()))

    def worst_table(self, count: int = 3) -> str:
        """Of each family, the draws that are slowest against the fastest peer."""
        worst = (
            [row.workload, row.kernel, f"{row.speedup():.2f}x", f"{self.share(row):.0%}"]
            for rows in self.families.values()
            for row in heapq.nsmallest(
                count, (r for r in rows if len(r.seconds) > 1), Measurement.speedup
            )
        )
        return markdown_table(("Worst draws", "Kernel", "vs fastest", "Share"), worst)

    def _latency_table(self) -> str:
        def cells(row: dict[str, Any]) -> list[str]:
            ours, theirs = row["microseconds"].values()
            return [
                f"{row['workload']}, {row['style']}",
                f"{ours:.0f}",
                f"{theirs:.0f}",
                f"{ours / theirs:.2f}",
            ]

        return markdown_table(
            ("Small warm call", f"{OURS} us", "dpnp us", "Ratio"), map(cells, self.latency)
        )


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    first, *widths = (max(3, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    return "\n".join(
        "| " + " | ".join([name.ljust(first), *map(str.rjust, cells, widths)]) + " |"
        for name, *cells in lines
    )
