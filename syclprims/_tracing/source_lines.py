"""Keeps the source line of each row of a tape, and shares a kernel's work out among them.

Only a tape that is monitored, or kept for a replay, pays for that.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Self

from syclprims._explanation import Line
from syclprims._ir import elementwise
from syclprims._ir.statements import Kind, Statement
from syclprims._runtime.lines import program_line
from syclprims._runtime.monitors import Shares, current_monitor, monitors
from syclprims._tracing.steps import Step, read_row

# In the units of `elementwise.cost`: what an element costs besides its function, and a statement.
_COST_OF_AN_ELEMENT, _COST_OF_A_STATEMENT = 2, 256
_step_number = itemgetter(slice(8))


class RowsWithLines(list[bytes]):
    """Stands in for a tape's list of rows.

    Attributes:
        lines: By row. A signal's handler may cause a gap.
        calls: How many each line has made.
    """

    def __init__(self) -> None:
        self.lines: dict[int, Line | None] = {}
        self.calls = Counter[Line]()

    def append(self, row: bytes) -> None:
        self.lines[len(self)] = self._line_of_call()
        list.append(self, row)

    def __iadd__(self, rows: Sequence[bytes]) -> Self:  # type: ignore[override, misc]
        """Those of one call. Any that were given a line beforehand keep it."""
        if rows and len(self) not in self.lines:
            self.assign(len(self), [self._line_of_call()] * len(rows))
        self.extend(rows)
        return self

    def assign(self, first_row: int, lines: Iterable[Line | None]) -> None:
        self.lines.update(enumerate(lines, first_row))

    def _line_of_call(self) -> Line:
        self.calls[line := program_line()] += 1
        if monitors and (monitor := current_monitor()):
            monitor.after_row(line)
        return line

    def shares(self, numbers: Sequence[int], steps: Sequence[Step]) -> Shares:
        """Of the work of some rows."""
        rows = map(_step_number, map(self.__getitem__, numbers))
        counts = Counter(zip(map(self.lines.get, numbers), rows, strict=True))
        shares = Counter[Line]()
        for (line, row), count in counts.items():
            if line and (work := _work_of(read_row(steps, row)[0])):
                shares[line] += count * work
        return shares


def _work_of(step: Step) -> int:
    """A rough measure, as no device times a part of a kernel."""
    work = _COST_OF_A_STATEMENT * len(step.statements)
    for each in step.statements:
        if isinstance(each, Statement):
            own = elementwise.cost(each.op, each.target.dtype) if each.op.kind is Kind.MAP else 1
            work += each.target.size * (own + _COST_OF_AN_ELEMENT)
    return work
