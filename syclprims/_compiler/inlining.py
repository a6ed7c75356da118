"""Gives each stored statement a body, in which the statements that aren't stored are recomputed.

That moves their reads later, and onto other loops. Where this can't be done, or where a write would
come first, the statement is stored after all.
"""

from operator import methodcaller

from syclprims._compiler.bodies import (
    INSIDE,
    LOAD,
    NUMBER,
    Access,
    Body,
    Instruction,
    Instructions,
    fits_a_kernel,
)
from syclprims._compiler.dataflow import Dataflow
from syclprims._compiler.statements import COPY, Kind, Number, Op, Source, Statement
from syclprims._compiler.views import COUNTER, Placement, Split, View, overlap, place
from syclprims._ir.dtypes import BOOL
from syclprims._ir.loops import span
from syclprims._ir.specs import DType, Shape

_BOTH = Op(Kind.MAP, "logical_and", (BOOL, BOOL))
_MOST_SPLITS = 6


class _MustStore(Exception):
    def __init__(self, time: int) -> None:
        self.time = time


class _MustSplit(Exception):
    def __init__(self, split: Split) -> None:
        self.split = split


def bodies_of(flow: Dataflow, stored: set[int]) -> list[Body]:
    """In order. `stored` is the cost model's choice, and grows."""
    done: dict[int, _Expansion] = {}

    def store(time: int) -> None:
        stored.add(time)
        for stale in [key for key, expansion in done.items() if time in expansion.inlined]:
            del done[stale]

    while True:
        needed, waiting = set(flow.results), sorted(flow.results)
        try:
            while waiting:
                time = waiting.pop()
                if time not in stored:
                    store(time)
                if time not in done:
                    done[time] = _expand(flow, stored, time)
                waiting += sorted(done[time].needs - needed)
                needed |= done[time].needs
        except _MustStore as demand:
            store(demand.time)
            continue
        if not needed <= done.keys():
            continue
        hazards = {time for key in needed for time in done[key].too_late(needed)}
        if not hazards:
            return [done[time].body for time in sorted(needed)]
        # Storing one may settle others, as when two stencils read one copy.
        copies = {time for time in hazards if flow.statements[time].op == COPY}
        for time in copies or hazards:
            store(time)


def _expand(flow: Dataflow, stored: set[int], time: int) -> "_Expansion":
    statement, splits = flow.statements[time], 0
    while True:
        may_split = splits < _MOST_SPLITS and statement.op.kind is not Kind.PIECES
        try:
            return _Expansion(flow, stored, time, statement, may_split)
        except _MustSplit as demand:
            statement = statement.with_views(methodcaller("split", *demand.split))
            splits += 1


class _Expansion:
    """Builds one body. Under a guard, views are a box of the loops that starts at `corner`.

    Attributes:
        inlined: The statements that it recomputes.
        needs: Those whose values it loads.
    """

    def __init__(
        self, flow: Dataflow, stored: set[int], time: int, statement: Statement, may_split: bool
    ) -> None:
        self._flow, self._stored, self._time, self._may_split = flow, stored, time, may_split
        self._target = target = statement.target
        self._instructions = Instructions()
        self._values: dict[tuple[int, View, Shape], int] = {}
        self._path = [time]
        self._reads: list[tuple[Instruction, tuple[int, ...]]] = []
        self.inlined: set[int] = set()
        self.needs: set[int] = set()

        whole = Placement(target.shape, (0,) * target.ndim, _unit_steps(target.ndim))
        value = self._compute(statement, whole, whole.origin, is_identity=True)
        if self.inlined and not fits_a_kernel(self._instructions, target.ndim):
            raise _MustStore(sorted(self.inlined)[len(self.inlined) // 2])
        reduces = statement.op.kind is Kind.REDUCE
        self.body = Body(
            time, target, (*self._instructions,), value, frozenset(self.needs), reduces
        )

    def too_late(self, running: set[int]) -> set[int]:
        """The inlined statements that read what one of `running` would have overwritten."""
        found = set()
        for read, path in self._reads:
            view = read.subject.view
            writes = running.intersection(self._flow.writes_between(view, path[-1], self._time))
            is_own_element = read.is_plain_load and view == self._target
            if not is_own_element and overlap(view, self._target):
                writes.add(self._time)
            if writes:
                # A copy is there to be stored. Otherwise keep as much fused as can be.
                is_copy = self._flow.statements[path[-1]].op == COPY and len(path) > 1
                found.add(path[-1] if is_copy else max(t for t in path if t < min(writes)))
        return found

    def _compute(
        self, statement: Statement, at: Placement, corner: Shape, is_identity: bool
    ) -> int:
        op, target, sources = statement
        if op.kind is Kind.PIECES:
            return self._pieces(statement, at, corner)
        if not is_identity:
            sources = tuple([at.of(each) if isinstance(each, View) else each for each in sources])
        if op.kind is Kind.GATHER:
            table, *indices = sources
            assert isinstance(table, View)
            if at.shape != self._target.shape:  # a lookup can't be guarded
                raise _MustStore(self._path[-1])
            arguments = tuple([self._read(index, corner) for index in indices])
            return self._from_memory(Instruction(op, target.dtype, arguments, Access(table)))
        arguments = tuple([self._read(source, corner) for source in sources])
        if op == COPY and sources[0].dtype == target.dtype:
            return arguments[0]
        return self._instructions.add(Instruction(op, target.dtype, arguments))

    def _read(self, source: Source, corner: Shape) -> int:
        if isinstance(source, Number):
            return self._instructions.add(Instruction(NUMBER, source.dtype, (), source.slot))
        producer = self._flow.producer(source, self._path[-1])
        if producer is None or producer in self._stored:
            guard = () if source.buffer == COUNTER else self._guard(corner, source.shape)
            access = Access(source, corner if source.shape != self._target.shape else None)
            return self._from_memory(Instruction(LOAD, source.dtype, guard, access))
        key = producer, source, corner
        if key not in self._values:
            self._values[key] = self._inline(producer, source, corner)
        return self._values[key]

    def _inline(self, time: int, view: View, corner: Shape) -> int:
        statement = self._flow.statements[time]
        found = place(view, statement.target)
        if isinstance(found, Split) and self._may_split and view.shape == self._target.shape:
            raise _MustSplit(found)
        if not isinstance(found, Placement):
            raise _MustStore(time)
        self.inlined.add(time)
        self._path.append(time)
        value = self._compute(statement, found, corner, view == statement.target)
        self._path.pop()
        return value

    def _from_memory(self, read: Instruction) -> int:
        self.needs.update(self._flow.writers(read.subject.view, self._path[-1]))
        self._reads.append((read, tuple(self._path)))
        return self._instructions.add(read)

    def _guard(self, corner: Shape, shape: Shape) -> tuple[int, ...]:
        """The test of whether a step is in a box, or nothing if every step is."""
        guard: tuple[int, ...] = ()
        for axis, extent in enumerate(self._target.shape):
            if shape[axis] != extent:
                tested = axis, corner[axis], shape[axis]
                test = self._instructions.add(Instruction(INSIDE, BOOL, (), tested))
                both = Instruction(_BOTH, BOOL, (*guard, test))
                guard = (self._instructions.add(both) if guard else test,)
        return guard

    def _pieces(self, statement: Statement, at: Placement, corner: Shape) -> int:
        visible = []
        for start, piece in reversed(list(zip(statement.op.detail, statement.reads, strict=True))):
            if box := self._steps_within(at, start, piece.shape):
                visible.append((start, piece, *box))
                if box[1] == at.shape:
                    break
        if not visible:  # no one wrote these elements
            raise _MustStore(self._path[-1])
        value = None
        for start, piece, first, shape in reversed(visible):
            in_piece = at._replace(
                origin=tuple(a - b for a, b in zip(at.origin, start, strict=True))
            )
            inner_corner = tuple([a + b for a, b in zip(corner, first, strict=True)])
            chosen = self._read(in_piece.of(piece).box(first, shape), inner_corner)
            if value is not None:
                arguments = *self._guard(inner_corner, shape), chosen, value
                chosen = self._instructions.add(
                    Instruction(_where(piece.dtype), piece.dtype, arguments)
                )
            value = chosen
        assert value is not None
        return value

    def _steps_within(
        self, at: Placement, start: Shape, extents: Shape
    ) -> tuple[Shape, Shape] | None:
        """The corner and the shape of the steps of `at` that fall in a piece. None if none do."""
        lows, highs = [0] * len(at.shape), list(at.shape)
        for k, origin in enumerate(at.origin):
            below, above = start[k] - origin, start[k] + extents[k] - 1 - origin
            lowest, highest = span(0, at.shape, [step[k] for step in at.steps])
            if below <= lowest and highest <= above:
                continue
            moving = [(axis, step[k]) for axis, step in enumerate(at.steps) if step[k]]
            if not moving:
                return None
            if len(moving) > 1:  # the steps are no box
                raise _MustStore(self._path[-1])
            ((axis, step),) = moving
            first, last = (below, above) if step > 0 else (-above, -below)
            lows[axis] = max(lows[axis], -(-first // abs(step)))
            highs[axis] = min(highs[axis], last // abs(step) + 1)
        shape = tuple([high - low for low, high in zip(lows, highs, strict=True)])
        return (tuple(lows), shape) if min(shape, default=1) > 0 else None


def _unit_steps(rank: int) -> tuple[Shape, ...]:
    return tuple([tuple([int(k == axis) for k in range(rank)]) for axis in range(rank)])


def _where(dtype: DType) -> Op:
    return Op(Kind.MAP, "where", (BOOL, dtype, dtype))
