"""Gives a statement its body. In a batch, those that aren't stored are recomputed in it."""

from collections.abc import Collection
from typing import NamedTuple

from syclprims._compiler.bodies import (
    Access,
    Across,
    Body,
    Elementwise,
    Filled,
    Gathered,
    Graph,
    Inside,
    Passed,
    Read,
    Unbound,
    WholeRead,
    is_plain_read,
)
from syclprims._compiler.dataflow import Dataflow
from syclprims._ir.dtypes import BOOL
from syclprims._ir.loops import span
from syclprims._ir.overlaps import Placement, Split, overlap, place
from syclprims._ir.specs import Shape
from syclprims._ir.statements import COPY, Kind, Op, ScalarArgument, Source, Statement, reduced_axes
from syclprims._ir.views import COUNTER, View

_BOTH = Op(Kind.MAP, "logical_and", (BOOL, BOOL))


class _Indices(NamedTuple):
    """What the further axes of a table are looked up by."""

    mode: str
    nodes: tuple[Unbound, ...]


class _Box(NamedTuple):
    """The steps of a placement that fall in one piece, which starts at `start` in its array."""

    piece: View
    start: Shape
    corner: Shape
    shape: Shape


class Expansion:
    """Builds one body. Under a guard, views are a box of the loops that starts at `corner`.

    What can't be recomputed is read from memory, and so must be stored after all.

    Args:
        flow: That of its batch, in which it has the place `time`. Without one it only reads.
        stored: The statements that it shouldn't recompute.

    Attributes:
        inlined: The statements that it recomputes.
        needs: Those whose values it reads.
        split: If it is set, one of those could be recomputed in loops that are split so.
    """

    split: Split | None = None

    def __init__(
        self,
        statement: Statement,
        flow: Dataflow | None = None,
        stored: Collection[int] = (),
        time: int = 0,
    ) -> None:
        self._flow, self._stored, self._path = flow, stored, [time]
        self._kind, self._target = statement.op.kind, statement.target
        self._graph = Graph()
        self._values: dict[tuple[int, View, Shape, _Indices | None], Unbound] = {}
        self._reads: list[tuple[Access, tuple[int, ...]]] = []
        self.inlined: set[int] = set()
        self.needs: set[int] = set()
        value = self._compute(statement, None, (0,) * self._target.ndim)
        nodes = tuple(self._graph.values())
        needs, inlined = frozenset(self.needs), frozenset(self.inlined)
        self.body = Body(time, self._target, nodes, value, needs, inlined)

    def too_late(self, flow: Dataflow, running: set[int]) -> set[int]:
        """The inlined statements that read what one of `running` would have overwritten."""
        found, time = set(), self.body.time
        for read, path in self._reads:
            writes = running.intersection(flow.writes_between(read.view, path[-1], time))
            # Only a map is sure to visit each element once.
            is_own = is_plain_read(read) and read.view == self._target and self._kind < Kind.REDUCE
            if not is_own and overlap(read.view, self._target):
                writes.add(time)
            if writes:
                # A copy is there to be stored. Otherwise keep as much fused as can be.
                is_copy = flow.is_copy(path[-1]) and len(path) > 1
                found.add(path[-1] if is_copy else max(t for t in path if t < min(writes)))
        return found

    def _compute(
        self, statement: Statement, at: Placement | None, corner: Shape, by: _Indices | None = None
    ) -> Unbound:
        """Its value where it lies `at`, or with none on its own loops."""
        op, target, sources = statement
        if op.kind is Kind.PIECES:
            return self._pieces(statement, at or _identity(target.shape), corner)
        if at:
            sources = tuple([at.of(each) if isinstance(each, View) else each for each in sources])
        if op.kind is Kind.GATHER:
            return self._gather(op.name, sources, corner)
        if op.kind >= Kind.REDUCE:
            return self._across(statement, corner)
        arguments = [self._read(source, corner, by) for source in sources]
        if op == COPY and sources[0].dtype == target.dtype:
            return arguments[0]
        return self._graph.add(Elementwise, target.dtype, op, *arguments)

    def _gather(self, mode: str, sources: tuple[Source, ...], corner: Shape) -> Unbound:
        table, *others = sources
        assert isinstance(table, View)
        indices = [self._read(each, corner) for each in others if isinstance(each, View)]
        fill = [self._read(each, corner) for each in others if not isinstance(each, View)]
        by = _Indices(mode, tuple(indices))
        if (value := self._recomputed(table, corner, by)) is None:
            return self._looked_up(table, by, *fill)
        if mode != "fill":
            return value
        lookup = next(x for x in value.nodes() if type(x) is Gathered and x.children == by.nodes)
        return self._graph.add(Filled, table.dtype, None, lookup, value, *fill)

    def _across(self, statement: Statement, corner: Shape) -> Unbound:
        op, target, sources = statement.op, statement.target, statement.reads
        counter = sources.pop() if len(sources) > 1 else None
        axes = reduced_axes(target)
        if counter and op.kind >= Kind.SCAN:
            axes = tuple([axis for axis, stride in enumerate(counter.strides) if stride])
        if op.kind is Kind.POOL:
            arguments = [self._gather(op.detail.bounds_mode, tuple(sources[:2]), corner)]
            for name, view in zip(op.detail.extras, sources[2:], strict=True):
                if name == "weight":
                    arguments.append(self._read(view, corner))
                else:
                    arguments.append(self._noted(self._graph.add(WholeRead, view.dtype, (view,))))
        else:
            arguments = [self._read(source, corner) for source in sources]
        return self._graph.add(Across, target.dtype, (op, counter, axes), *arguments)

    def _read(self, source: Source, corner: Shape, by: _Indices | None = None) -> Unbound:
        if isinstance(source, ScalarArgument):
            return self._graph.add(Passed, source.dtype, source.slot)
        if value := self._recomputed(source, corner, by):
            return value
        if by:
            return self._looked_up(source, by)
        is_box = source.shape != self._target.shape
        guard = self._guard(corner, source.shape) if is_box and source.buffer != COUNTER else ()
        subject = source, corner if is_box else None
        return self._noted(self._graph.add(Read, source.dtype, subject, *guard))

    def _looked_up(self, table: View, by: _Indices, *fill: Unbound) -> Unbound:
        subject = table, by.mode, len(by.nodes)
        return self._noted(self._graph.add(Gathered, table.dtype, subject, *by.nodes, *fill))

    def _noted(self, read: Access) -> Unbound:
        if self._flow:
            self.needs.update(self._flow.writers(read.view, self._path[-1]))
            self._reads.append((read, tuple(self._path)))
        return read

    def _recomputed(self, view: View, corner: Shape, by: _Indices | None) -> Unbound | None:
        """The value of `view`, by the statement that wrote it; or None if it must be read."""
        if not self._flow or (time := self._flow.producer(view, self._path[-1])) is None:
            return None
        key = time, view, corner, by
        if key not in self._values:
            statement = self._flow.statements[time]
            assert isinstance(statement, Statement)
            if time in self._stored or not (at := self._placement(statement, view, by)):
                return None
            self.inlined.add(time)
            self._path.append(time)
            is_own = view == statement.target
            self._values[key] = self._compute(statement, None if is_own else at, corner, by)
            self._path.pop()
        return self._values[key]

    def _placement(self, producer: Statement, view: View, by: _Indices | None) -> Placement | None:
        """Where `view` lies in what `producer` writes, if it can be recomputed there."""
        kind, reads, is_whole = producer.op.kind, producer.reads, view.shape == self._target.shape
        is_plain = kind is Kind.MAP and all(each.buffer != COUNTER for each in reads)
        if (by or self._kind in (Kind.POOL, Kind.NORMALIZE)) and not is_plain:
            return None
        if by and not reads:  # there would be no lookup to say what is out of bounds
            return None
        if kind is Kind.GATHER and not is_whole:  # a lookup can't be guarded
            return None
        found = place(view, producer.target)
        if isinstance(found, Split):
            self.split = self.split or (found if is_whole else None)
            return None
        return None if found and kind is Kind.PIECES and not _boxes(producer, found) else found

    def _guard(self, corner: Shape, shape: Shape) -> tuple[Unbound, ...]:
        """The test of whether a step is in a box, or nothing if every step is."""
        guard: tuple[Unbound, ...] = ()
        for axis, extent in enumerate(self._target.shape):
            if shape[axis] != extent:
                test = self._graph.add(Inside, BOOL, (axis, corner[axis], shape[axis]))
                guard = (
                    self._graph.add(Elementwise, BOOL, _BOTH, *guard, test) if guard else test,
                )
        return guard

    def _pieces(self, statement: Statement, at: Placement, corner: Shape) -> Unbound:
        value = None
        for piece, start, first, shape in _boxes(statement, at):
            origin = tuple([a - b for a, b in zip(at.origin, start, strict=True)])
            inner_corner = tuple([a + b for a, b in zip(corner, first, strict=True)])
            chosen = self._read(
                at._replace(origin=origin).of(piece).box(first, shape), inner_corner
            )
            if value:
                op = Op(Kind.MAP, "where", (BOOL, piece.dtype, piece.dtype))
                guard = self._guard(inner_corner, shape)
                chosen = self._graph.add(Elementwise, piece.dtype, op, *guard, chosen, value)
            value = chosen
        assert value is not None
        return value


def _boxes(pieces: Statement, at: Placement) -> list[_Box]:
    """The pieces that show at `at`, the lowest first. There are none if one of them is no box."""
    visible: list[_Box] = []
    for start, piece in reversed(list(zip(pieces.op.detail, pieces.reads, strict=True))):
        if (ranges := _steps_within(at, start, piece.shape)) is None:
            return []
        if all(ranges):
            corner, shape = tuple([x.start for x in ranges]), tuple(map(len, ranges))
            visible.insert(0, _Box(piece, start, corner, shape))
            if shape == at.shape:
                break
    return visible


def _steps_within(at: Placement, start: Shape, extents: Shape) -> list[range] | None:
    """On each axis, the steps of `at` that fall in a piece. None if those steps are no box."""
    ranges = [range(extent) for extent in at.shape]
    for k, origin in enumerate(at.origin):
        below, above = start[k] - origin, start[k] + extents[k] - 1 - origin
        lowest, highest = span(0, at.shape, [step[k] for step in at.steps])
        if below <= lowest and highest <= above:
            continue
        moving = [(axis, step[k]) for axis, step in enumerate(at.steps) if step[k]]
        if len(moving) != 1:
            return None if moving else [range(0)]
        ((axis, step),) = moving
        first, last = (below, above) if step > 0 else (-above, -below)
        low, high = -(-first // abs(step)), last // abs(step) + 1
        ranges[axis] = range(max(ranges[axis].start, low), min(ranges[axis].stop, high))
    return ranges


def _identity(shape: Shape) -> Placement:
    axes = range(len(shape))
    steps = tuple([tuple([int(k == axis) for k in axes]) for axis in axes])
    return Placement(shape, (0,) * len(shape), steps)
