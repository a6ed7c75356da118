"""`profile`, and its report."""

import html
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter_ns
from typing import NamedTuple

from syclprims._explanation import Line

KINDS_OF_TIME = ("recording", "planning", "building", "kernels", "dpnp", "waiting", "python")
MOST_SPANS = 100_000
"""In a trace. A file of so many takes some 20 MB."""
_MOST_PRINTED_LINES, _LONGEST_TEXT = 20, 48
_HOST, _DEVICE = 1, 2


@dataclass(frozen=True)
class LineTimes:
    """One source line's part of a profile. Times are in seconds.

    Attributes:
        file: The path of its file.
        line: Its number.
        calls: The calls of dpnp and syclprims that it made, or that replays stood for.
        seconds: The sum of the next seven.
        recording: Checking, recording and queueing calls, and looking replays up.
        planning: Choosing kernels for new shapes.
        building: Compiling them, or loading them from the disk.
        kernels: Its share of our kernels, and of your own.
        dpnp: The calls that dpnp ran, and their kernels.
        waiting: Launching and waiting for what it needed, apart from the kernels themselves.
        python: All else, such as your own Python, NumPy and input.
        bytes_moved: Its share of the least that the kernels must read and write.

    Examples:
        >>> with sp.profile() as report:
        ...     total = sp.sum(dpnp.ones(1000, dtype="f4"))
        >>> sum(line.bytes_moved for line in report.lines)
        4004
    """

    __module__ = "syclprims"

    file: str
    line: int
    calls: int
    seconds: float
    recording: float
    planning: float
    building: float
    kernels: float
    dpnp: float
    waiting: float
    python: float
    bytes_moved: int


class Span(NamedTuple):
    """A stretch of a trace, in nanoseconds. `kind` is one of KINDS_OF_TIME."""

    name: str
    kind: str
    lines: tuple[Line, ...]
    start: int
    end: int


class Ledger:
    """What a profile has counted. Each line's times are in nanoseconds, by their kinds."""

    def __init__(self) -> None:
        self.by_line: dict[Line, Counter[str]] = defaultdict(Counter)
        self.spans: list[Span] = []
        self.is_cut = False

    def add_span(self, span: Span) -> None:
        """It lengthens the last one if that is alike, unless it is a launch."""
        spans = self.spans
        if self.is_cut:
            return
        if spans and span.name == span.kind and spans[-1][:3] == span[:3]:
            spans[-1] = Span(*spans[-1][:4], span.end)
        elif len(spans) < MOST_SPANS:
            spans.append(span)
        else:
            self.is_cut = True

    def add_all(self, other: "Ledger") -> None:
        for line, counts in other.by_line.items():
            self.by_line[line].update(counts)
        for span in other.spans:
            self.add_span(span)
        self.is_cut |= other.is_cut


class Profile:
    """What `profile` gives. It prints as a table of the 20 slowest lines, in a notebook too.

    Examples:
        >>> with sp.profile() as report:
        ...     y = dpnp.sin(dpnp.arange(1000.0))
        >>> max(line.calls for line in report.lines), report.seconds > 0
        (2, True)
    """

    __module__ = "syclprims"

    def __init__(self) -> None:
        self._ledger = Ledger()

    @property
    def lines(self) -> list[LineTimes]:
        """Slowest first."""
        found = []
        for line, counts in [*self._ledger.by_line.items()]:
            times = [counts[kind] / 1e9 for kind in KINDS_OF_TIME]
            found.append(LineTimes(*line, counts["calls"], sum(times), *times, counts["bytes"]))  # type: ignore[call-arg, arg-type]
        return sorted(found, key=lambda each: -each.seconds)

    @property
    def seconds(self) -> float:
        """The time of all lines, which is that of the `with` block."""
        return sum([each.seconds for each in self.lines])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a trace in Chrome's format, which Perfetto opens.

        It has the first 100,000 spans, and ends with a mark if there were more.
        """
        trace = {"traceEvents": [*_trace_events(self._ledger)], "displayTimeUnit": "ms"}
        Path(path).write_text(json.dumps(trace))

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        rows = [
            [place.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), text]
            for place, *numbers, text in cells
        ]
        return "\n".join(["  ".join(row).rstrip() for row in rows] + self._notes())

    def _repr_html_(self) -> str:
        header, *body = [[html.escape(cell) for cell in row] for row in self._cells()]
        rows = ["".join(f"<th>{cell}</th>" for cell in header)]
        for *cells, text in body:
            code = f'<td style="text-align: left"><code>{text}</code></td>'
            rows.append("".join(f"<td>{cell}</td>" for cell in cells) + code)
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<table>{table}</table><p>{' '.join(self._notes())}</p>"

    def _cells(self) -> list[list[str]]:
        lines, kinds = self.lines, [*KINDS_OF_TIME]
        rows = [["line", "calls", "ms", *kinds[:4], "MB", "GB/s", *kinds[4:], "source"]]
        for each in lines[:_MOST_PRINTED_LINES]:
            place = Line(each.file, each.line)
            is_long = len(text := place.text) > _LONGEST_TEXT
            shown = text[: _LONGEST_TEXT - 3] + "..." if is_long else text
            rows.append([str(place), *_sums_of([each]), shown])
        if rest := lines[_MOST_PRINTED_LINES:]:
            rows.append([f"{len(rest)} more", *_sums_of(rest), ""])
        return [*rows, ["all", *_sums_of(lines), ""]]

    def _notes(self) -> list[str]:
        cut = [f"The trace is cut after {MOST_SPANS:,} spans. The table is whole."]
        return ["Times are in milliseconds.", *cut * self._ledger.is_cut]


def _sums_of(lines: list[LineTimes]) -> list[str]:
    calls, nbytes, *seconds = [
        sum([getattr(each, name) for each in lines])
        for name in ("calls", "bytes_moved", "seconds", *KINDS_OF_TIME)
    ]
    total, *parts = [f"{each * 1e3:.2f}" if each >= 5e-6 else "" for each in seconds]
    kernels, traffic = seconds[1 + KINDS_OF_TIME.index("kernels")], ["", ""]
    if nbytes >= 5e4 and kernels:
        traffic = [f"{nbytes / 1e6:.1f}", f"{nbytes / kernels / 1e9:.1f}"]
    return [str(calls or ""), total or "0.00", *parts[:4], *traffic, *parts[4:]]


def _trace_events(ledger: Ledger) -> Iterator[dict[str, object]]:
    """In whole microseconds, so that no rounding makes two spans overlap."""
    origin, end = ledger.spans[0].start if ledger.spans else 0, 0
    for track, name in ((_HOST, "host"), (_DEVICE, "kernels")):
        yield {"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": name}}
    for name, kind, lines, *times in ledger.spans:
        start, end = [(each - origin) // 1000 for each in times]
        yield {
            "ph": "X",
            "name": name if kind == "kernels" else f"{name} {lines[0]}",
            "cat": kind,
            "pid": 1,
            "tid": _DEVICE if kind == "kernels" else _HOST,
            "ts": start,
            "dur": end - start,
            "args": {"lines": ", ".join(f"{file}:{line}" for file, line in lines)},
        }
    if ledger.is_cut:
        name = f"the trace is cut here, after {MOST_SPANS:,} spans"
        yield {"ph": "i", "s": "g", "name": name, "pid": 1, "tid": _HOST, "ts": end}


@contextmanager
def profile() -> Iterator[Profile]:
    """Times the dpnp and syclprims calls of a `with` block, by source line.

    It watches real calls in this thread, whether they are eager, fused or replayed, and changes no
    result. It waits for each kernel, so that the time goes to the lines that made it.

    Examples:
        >>> x = dpnp.ones((300, 300), dtype="f4")
        >>> with sp.profile() as report:
        ...     y = sp.fuse(lambda: dpnp.exp(x).sum())()
        >>> [line.kernels > 0 for line in report.lines].count(True)
        1
    """
    start = perf_counter_ns()
    from syclprims._tools.profiler.timeline import timing  # it imports dpnp

    report = Profile()
    with timing(report._ledger, start):
        yield report
