"""The problem behind gather_reduce, and behind a scatter whose updates have been grouped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from syclprims._cache import cached_property
from syclprims._ir import loops
from syclprims._ir.functors import FINISH_PARAMETERS
from syclprims._ir.loops import Nest
from syclprims._ir.problems import FAULT, CombiningProblem, Operand, Role, TableAxis, layout_class

TARGET, TABLE, BAG = range(3)
"""The first operands. The last of them counts the bags."""
BAG_COUNTER = Operand("bag", Role.COUNTER)
POOL_PARAMETERS = "context_t c, table_t element, inputs_t in"
"""Those of the prologue."""
BAG_FINISH_PARAMETERS = f"{FINISH_PARAMETERS}, index_t size"


@dataclass(frozen=True, kw_only=True)
class BagProblem(CombiningProblem):
    """Reduces rows of a table, a bag of them for each row of the target.

    Each entry of a bag looks its row up, or if there are no `table_axes`, has a row of its own. A
    buffer `order` lists the entries, if they aren't in the order of their bags. An operand `old`
    has what the target's elements were before.

    Attributes:
        nest: The loops over the target.
        entries: The loops over one bag's entries, or over all of them if the bags are ragged.
        offsets: For ragged bags, the length and stride of the buffer that says where each starts.
        runs: If not empty, a buffer `keys` has each entry's row among these loops, in sorted order.
            A bag is then a run of equal rows, and `nest` has a step for each entry.
        longest: No bag has more entries.
        may_fall: Whether the offsets may be out of order.
        takes_last: Whether only a bag's last entry counts.
        in_place: Whether an empty bag leaves the target as it is.
    """

    family = "bag"

    nest: Nest
    entries: Nest
    longest: int
    offsets: TableAxis | None = None
    runs: Nest = ()
    may_fall: bool = False
    takes_last: bool = False
    in_place: bool = False

    @property
    def is_ragged(self) -> bool:
        return self.offsets is not None

    @property
    def may_overlap(self) -> bool:
        """Whether bags may share entries. Offsets that are an error are found too late for that."""
        return self.may_fall or (self.is_ragged and FAULT in self.buffers)

    @cached_property
    def row(self) -> Nest:
        """The loops of `nest` that stay within one bag."""
        return tuple([axis for axis in self.nest if not axis.strides[BAG]])

    @cached_property
    def bag_count(self) -> int:
        return loops.count(axis for axis in self.nest if axis.strides[BAG])

    @cached_property
    def entry_count(self) -> int:
        return loops.count(self.entries)

    @property
    def mean_size(self) -> float:
        return self.entry_count / (max(self.bag_count, 1) if self.is_ragged else 1)

    @property
    def nests(self) -> dict[str, Nest]:
        nests = {"loops": self.nest, "ragged" if self.is_ragged else "entries": self.entries}
        return nests | ({"runs": self.runs} if self.runs else {})

    @property
    def defines(self) -> dict[str, object]:
        names = [operand.name for operand in (*self.operands, *self.buffers)]
        return {
            "RAGGED": self.is_ragged,
            "RUNS": bool(self.runs),
            "LOOKS_UP": bool(self.table_axes),
            "ORDERED": "order" in names,
            "READS_OLD": "old" in names,
            "TAKES_LAST": self.takes_last,
            "IN_PLACE": self.in_place,
        }

    @property
    def flat_steps(self) -> int:
        outputs = loops.count(axis for axis in self.nest if axis.extent)
        return max(outputs, self.entry_count, loops.count(self.runs))

    @cached_property
    def total_steps(self) -> int:
        rows = self.entry_count * (1 if self.is_ragged else self.bag_count) + self.bag_count
        return rows * loops.count(self.row)

    @cached_property
    def work_bytes(self) -> int:
        return self.total_steps * self.operands[TABLE].element.size

    def with_operand(self, operand: Operand, strides: Sequence[int] = ()) -> Self:
        """The same with one more operand, which has these strides in `nest`."""
        return replace(
            self,
            operands=(*self.operands, operand),
            nest=loops.with_operand(self.nest, strides),
            entries=loops.with_operand(self.entries),
            runs=loops.with_operand(self.runs),
        )

    def _classes(self) -> tuple[str, str]:
        """The axis is "inner" if neighbouring columns can't share their entries."""
        strides = self.nest[0].strides
        differs = any(strides[k] for k in (BAG, *self.having(Role.INPUT)))
        return layout_class(strides[TABLE]), "inner" if differs else "outer"
