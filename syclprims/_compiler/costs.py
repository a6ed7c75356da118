"""The cost model: which values are written to memory, and which are recomputed where they are read.

Costs count simple vector instructions for one element. A choice to write is cheap to undo, since
grouping.py drops a write that only its own kernel reads.
"""

import math
from collections import defaultdict
from collections.abc import Hashable
from typing import NamedTuple

from syclprims._compiler.dataflow import Dataflow
from syclprims._ir import elementwise
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.statements import Extern, Kind, ScalarArgument, Statement
from syclprims._ir.views import COUNTER, View

# What a device could compute in the time that it takes to move one byte.
_CPU_COST_OF_A_BYTE, _GPU_COST_OF_A_BYTE = 3, 8
# This much hides behind the loads of any kernel.
_FREE_COST = 4
LOOKUP_COST = 12
_ELEMENTS_FOR_A_SPARSE_PICK = 32
# Two values at these limits, and the step that joins them, still fit in one kernel.
_MOST_STEPS, _MOST_LOADS, _MOST_SCALARS = 64, 10, 20


class _Use(NamedTuple):
    reader: int
    view: View
    steps: int
    is_lookup: bool


class _Cone(NamedTuple):
    """All that computing a value in place takes. What is needed twice in one place counts once."""

    steps: dict[Hashable, int]
    loads: dict[Hashable, View]
    scalars: set[int]

    @property
    def cost(self) -> int:
        gathers = sum([_is_scattered(view) for view in self.loads.values()])
        return sum(self.steps.values()) + len(self.loads) + LOOKUP_COST * gathers

    @property
    def loaded_bytes(self) -> int:
        """The shifted views of a stencil share their cache lines, so each buffer counts once."""
        sizes: dict[int, int] = defaultdict(int)
        for view in self.loads.values():
            sizes[view.buffer] = max(sizes[view.buffer], view.footprint * view.dtype.itemsize)
        return sum(sizes.values()) - sizes[COUNTER]

    @property
    def is_too_large(self) -> bool:
        return (
            len(self.steps) > _MOST_STEPS
            or len(self.loads) > _MOST_LOADS
            or len(self.scalars) > _MOST_SCALARS
        )


def _is_scattered(view: View) -> bool:
    """Whether no two of its elements are neighbours."""
    return min([abs(stride) for stride in view.strides if stride], default=1) > 1


def choose_stored(flow: Dataflow, caps: DeviceCaps) -> set[int]:
    """The statements to write to memory. inlining.py adds those that can't be recomputed."""
    stored, uses = _uses(flow)
    cones: dict[int, _Cone] = {}
    for time in sorted(uses.keys() - stored):
        statement = flow.statements[time]
        assert isinstance(statement, Statement)
        cone = _cone(flow, time, statement, cones)
        if cone.is_too_large or _is_worth_storing(statement.target, cone, uses[time], caps):
            stored.add(time)
        else:
            cones[time] = cone
    return stored


def _uses(flow: Dataflow) -> tuple[set[int], dict[int, set[_Use]]]:
    """The statements that must be stored, and the reads of the others."""
    stored, uses = set(flow.results), defaultdict[int, set[_Use]](set)
    for time, statement in reversed(list(enumerate(flow.statements))):
        if time not in stored and time not in uses:
            continue
        for view in statement.reads:
            if isinstance(statement, Extern) or (producer := flow.producer(view, time)) is None:
                stored.update(flow.writers(view, time))
            else:
                is_table = view.ndim > statement.target.ndim
                uses[producer].add(_Use(time, view, _steps(statement, view), is_table))
    return stored, uses


def _steps(statement: Statement, view: View) -> int:
    """How often a source is evaluated."""
    op, target, _ = statement
    if op.kind is not Kind.POOL:
        return math.prod(view.shape[: target.ndim])
    if view.ndim == target.ndim:  # an entry's index and weight serve its whole row
        return view.footprint
    # Ragged bags each have a loop over all the entries, but share them out.
    return target.size // (statement.reads[-1].footprint if "offsets" in op.detail.extras else 1)


def _cone(flow: Dataflow, time: int, statement: Statement, cones: dict[int, _Cone]) -> _Cone:
    op, target, sources = statement
    own = {Kind.GATHER: LOOKUP_COST, Kind.PIECES: 2 * len(sources)}.get(op.kind)
    own = elementwise.cost(op, target.dtype) if own is None else own
    cone = _Cone(
        {time: own}, {}, {each.slot for each in sources if isinstance(each, ScalarArgument)}
    )
    reads = statement.reads
    # The other pieces are edges, or are hidden by this one.
    for view in (
        [max(reads[::-1], key=lambda piece: 2 * piece.size > target.size)]
        if op.kind is Kind.PIECES
        else reads
    ):
        producer = flow.producer(view, time)
        if producer not in cones:
            cone.loads[view] = view
            continue
        inner = cones[producer]
        cone.scalars.update(inner.scalars)
        if [view] == flow.statements[producer].writes:
            cone.steps.update(inner.steps)
            cone.loads.update(inner.loads)
        else:  # other elements are needed, so nothing is shared with other reads
            cone.steps.update({(view, key): cost for key, cost in inner.steps.items()})
            cone.loads.update({(view, key): load for key, load in inner.loads.items()})
    return cone


def _is_worth_storing(target: View, cone: _Cone, uses: set[_Use], caps: DeviceCaps) -> bool:
    size, cost, readers = target.size, cone.cost, len({use.reader for use in uses})
    if size == 1 and cost <= LOOKUP_COST:  # compilers move it out of the loop
        return False
    if any(use.is_lookup for use in uses):  # one lookup becomes one in each of its own arrays
        # It can be stored by a pass that is made anyway, which is better unless few are picked.
        picks = sum([use.steps for use in uses if use.is_lookup])
        is_sparse = caps.is_gpu and picks * _ELEMENTS_FOR_A_SPARSE_PICK <= size
        if not (is_sparse or all(use.is_lookup for use in uses)):
            return True
        is_alike = any(view.strides == target.strides for view in cone.loads.values())
        cost += LOOKUP_COST * (len(cone.loads) - is_alike)
    byte = _GPU_COST_OF_A_BYTE if caps.is_gpu else _CPU_COST_OF_A_BYTE
    repeated = (sum([use.steps for use in uses]) - size) * max(cost - _FREE_COST, 0)
    recomputing = repeated + byte * (readers - 1) * cone.loaded_bytes
    return recomputing > byte * (1 + readers) * target.nbytes
