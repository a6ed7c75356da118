"""Keeps the source line of each row of a tape, and shares a kernel's work out among them.

Only a tape that is monitored, or kept for a replay, pays for that.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from operator import itemgetter

from syclprims._compiler.costs import LOOKUP_COST
from syclprims._explanation import Line
from syclprims._ir import elementwise
from syclprims._ir.statements import Kind, Statement
from syclprims._runtime.lines import program_line
from syclprims._runtime.monitors import Shares, current_monitor, divided, monitors
from syclprims._tracing.steps import Step, read_row

# In the units of `elementwise.cost`: what an element costs besides its function, and a statement.
_COST_OF_AN_ELEMENT, _COST_OF_A_STATEMENT = 2, 256
# Finding a line takes as long as recording a small step. With no monitor, only so many are sampled.
_SAMPLED_ROWS = 64
_step_number = itemgetter(slice(8))


class SourceLines:
    """Those of one tape. A row that has none is taken to be like the samples of its step.

    Attributes:
        calls: How many each line has made.
    """

    def __init__(self) -> None:
        self.by_row: dict[int, Line | None] = {}
        self.calls = Counter[Line]()
        self._samples: dict[bytes, Counter[Line]] = defaultdict(Counter)

    def note_call(self, rows: range) -> Line:
        """They are about to be added."""
        self.calls[line := program_line()] += 1
        for row in rows:
            self.by_row[row] = line
        if monitors and (monitor := current_monitor()):
            monitor.after_row(line)
        return line

    def note_shortcut(self, row: int, step: Step, number: bytes) -> bool:
        """Whether the step's later rows may go unnoted."""
        line = self.note_call(range(row, row + 1))
        if monitors or not step.is_small:
            return False
        self._samples[number][line] += 1
        return row >= _SAMPLED_ROWS

    def assign(self, first_row: int, lines: Iterable[Line | None]) -> None:
        self.by_row.update(enumerate(lines, first_row))

    def shares(
        self, numbers: Sequence[int], rows: Sequence[bytes], steps: Sequence[Step]
    ) -> Shares:
        """Of the work of some rows. Those that went unnoted now join `calls`."""
        own_steps = map(_step_number, map(rows.__getitem__, numbers))
        counts = Counter(zip(map(self.by_row.get, numbers), own_steps, strict=True))
        shares = Counter[Line]()
        for (line, number), count in counts.items():
            parts = {line: count} if line else divided(count, self._samples[number])
            if not line:
                self.calls.update(parts)
            if work := _work_of(read_row(steps, number)[0]):
                shares.update({each: part * work for each, part in parts.items()})
        return shares


def _work_of(step: Step) -> int:
    """A rough measure, as no device times a part of a kernel."""
    work = _COST_OF_A_STATEMENT * len(step.statements)
    for each in step.statements:
        if isinstance(each, Statement):
            work += each.target.size * (_cost_of(each) + _COST_OF_AN_ELEMENT)
    return work


def _cost_of(statement: Statement) -> int:
    if (kind := statement.op.kind) is Kind.MAP:
        return elementwise.cost(statement.op, statement.target.dtype)
    return 2 * LOOKUP_COST if kind is Kind.GATHER else 1  # it is likely to miss the cache
