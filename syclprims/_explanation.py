"""What `explain` gives, and how it prints."""

import linecache
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import PurePath
from typing import Any, NamedTuple

from syclprims._ir.plan import Program
from syclprims._ir.problems import Key


class Line(NamedTuple):
    """One of the program's own. It prints without its folder."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{PurePath(self.file).name}:{self.line}"

    @property
    def text(self) -> str:
        return linecache.getline(*self).strip()


class ExplainedLaunch(tuple[str, tuple[int, ...], tuple[int, ...]]):
    """An entry point, a global size and a group size.

    Attributes:
        source: The kernel's OpenCL C.
        lines: Those of the calls that went into it.
    """

    source: str
    lines: tuple[Line, ...]


def explained_launch(
    program: Program, gws: Iterable[int], lws: Iterable[int], lines: Iterable[Line] = ()
) -> ExplainedLaunch:
    launch = ExplainedLaunch((program.entry, tuple(gws), tuple(lws)))
    launch.source, launch.lines = program.source, tuple(lines)
    return launch


class Unfused(NamedTuple):
    """A call that `fuse` leaves to dpnp."""

    name: str
    file: str
    line: int
    reason: str

    def __str__(self) -> str:
        return f"{self.name} at {self.file}:{self.line}: {self.reason}"


class Cut(NamedTuple):
    """Where a batch ended before its function did."""

    file: str
    line: int
    reason: str


class WhyNotReplayed(str):
    """A sentence that starts with its `file` and `line`, and ends with its `reason`."""

    file: str
    line: int
    reason: str

    def __new__(cls, file: str, line: int, reason: str) -> "WhyNotReplayed":
        text = super().__new__(cls, f"{file}:{line}: {reason}")
        text.file, text.line, text.reason = file, line, reason
        return text

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.file, self.line, self.reason


@dataclass(frozen=True)
class Explanation:
    """Which kernels a call would run, and why. It prints as a table.

    That of a function prints by source line. Its attributes from `launches` on cover the whole
    call, and the others are of the first kernel that it generates.

    Attributes:
        kernel: The name of the chosen kernel.
        candidates: The kernels that could serve, best first. Any may be passed as `kernel=`.
        rejected: For each other kernel of the family, why it can't.
        source: The OpenCL C of the chosen kernel, or "" if the result is empty.
        gws: Its global size, in OpenCL's order.
        lws: Its group size.
        key: The family, dtype, layout class and axis class that the choice was made on.
        knobs: The kernel's settings.
        tuned: Whether the choice comes from a tuning file.
        launches: The entry point, global size and group size of every launch of the call. Each also
            has its kernel's `source`, and in `lines` the `(file, line)` of the calls that went into
            it.
        unfused: Each call that a function leaves to dpnp, with its `name`, `file`, `line` and
            `reason`.
        undone: Whether the arrays are as they were. False if a function stored an array where the
            program can reach it: its writes then stay too, so that its state is whole.
        replayed: Whether like calls of a fused function would skip its Python.
        why_not_replayed: If not, a sentence that also has the attributes `file`, `line` and
            `reason`.
        host_reads: The `(file, line)` of each wait for a value.
        cuts: The `file`, `line` and `reason` of each batch that ended before the function did.

    Examples:
        >>> why = sp.explain(sp.contract, dpnp.ones((64, 1000), dtype="f4"), "sum", 1)
        >>> why.key, why.kernel == why.candidates[0]
        (('reduce', 'float32', 'contiguous', 'inner'), True)
    """

    kernel: str
    candidates: tuple[str, ...]
    rejected: Mapping[str, str]
    source: str = field(repr=False)
    gws: tuple[int, ...]
    lws: tuple[int, ...] | None
    key: tuple[str, ...] = ()
    knobs: Mapping[str, int] = field(default_factory=dict)
    tuned: bool = False
    launches: tuple[ExplainedLaunch, ...] = ()
    unfused: tuple[Unfused, ...] = ()
    undone: bool = True
    replayed: bool = False
    why_not_replayed: WhyNotReplayed | None = None
    host_reads: tuple[Line, ...] = ()
    cuts: tuple[Cut, ...] = ()

    def __str__(self) -> str:
        is_of_function = self.replayed or self.why_not_replayed
        return "\n".join(_by_source_line(self) if is_of_function else _of_one_operation(self))

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        """How IPython shows it."""
        printer.text(str(self))


def _labelled(rows: Iterable[tuple[str, str]], indent: str = "") -> list[str]:
    return [f"{indent}{label:<11} {text}" for label, text in rows if text]


def _sizes(launch: ExplainedLaunch) -> str:
    return "gws={1} lws={2}".format(*launch)


def _of_one_operation(why: Explanation) -> list[str]:
    notes = [f"{name}={value}" for name, value in why.knobs.items()] + ["tuned"] * why.tuned
    rows = [("kernel", why.kernel + (f" ({', '.join(notes)})" if notes else ""))]
    rows.append(("key", ", ".join(map("{}={}".format, Key._fields, why.key))))
    rows += [("launch", f"{launch[0]} {_sizes(launch)}") for launch in why.launches]
    rows.append(("candidates", ", ".join(why.candidates)))
    rows += [("rejected", f"{name}: {reason}") for name, reason in why.rejected.items()]
    return _labelled(rows)


def _by_source_line(why: Explanation) -> list[str]:
    """A launch stands under the last of its lines."""
    rows: dict[Line, Counter[tuple[str, str]]] = defaultdict(Counter)
    alike = defaultdict(list)
    for launch in why.launches:
        alike[launch[0], launch.lines].append(_sizes(launch))
    for (entry, (*others, last)), sizes in alike.items():
        text = f"{entry} {sizes[0]}" if len(set(sizes)) == 1 else f"{entry} of several sizes"
        if others:
            text += f", with {_listed(sorted(others), last.file)}"
        rows.update({line: Counter() for line in others if line not in rows})
        rows[last]["launch", text] = len(sizes)
    for name, file, number, reason in why.unfused:
        rows[Line(file, number)]["unfused", f"{name}: {reason}"] += 1
    for line in why.host_reads:
        rows[line]["host read", "it waits for a value"] += 1
    for file, number, reason in why.cuts:
        rows[Line(file, number)]["cut", reason] += 1

    printed = []
    for line, counts in sorted(rows.items()):
        folded = [(label, text + f" ({n} times)" * (n > 1)) for (label, text), n in counts.items()]
        printed += [f"{line}  {line.text}".rstrip(), *_labelled(folded, "    ")]
    summary = [("nothing", "was recorded: it launches no work on dpnp's arrays" * (not rows))]
    summary.append(("replayed", "like calls skip its Python" * (why.replayed and bool(rows))))
    summary.append(("no replay", why.why_not_replayed or ""))
    summary.append(("not undone", "it stored an array, so it has run for real" * (not why.undone)))
    return printed + _labelled(summary)


def _listed(lines: Sequence[Line], file: str) -> str:
    """Such as "lines 3-5, 9, other.py:2"."""
    parts = []
    for _, run in groupby(enumerate(lines), lambda at: (at[1].file, at[1].line - at[0])):
        first, *rest = [line for _, line in run]
        start = first.line if first.file == file else first
        parts.append(f"{start}-{rest[-1].line}" if rest else str(start))
    return f"line{'s' * (len(lines) > 1)} {', '.join(parts)}"
