"""Restates a batch so that more of it can fuse. Each rewrite keeps what the batch computes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from syclprims._compiler.batch import Buffer, temporary
from syclprims._compiler.bodies import SURE_TO_FIT
from syclprims._ir.dtypes import computed_in
from syclprims._ir.elementwise import FOLDS, can_fold
from syclprims._ir.overlaps import Placement, overlap, place
from syclprims._ir.statements import COPY, AnyStatement, Extern, Kind, Op, Statement, reduced_axes
from syclprims._ir.views import View

Replacements: TypeAlias = Iterable[Sequence[AnyStatement]]
"""What takes the place of each statement in turn."""

EXPANSION = 4
"""A result this many times the size of what it is made from is cheaper to remake than to keep."""

MOST_FOLDED_STEPS = 8
MOST_COMPONENTS = 4
# With fewer steps of the other loops, a short axis isn't worth a program of its own.
_LEAST_OTHER_STEPS = 64
# Each piece has a guard on each axis, and all are a kernel's arguments.
_MOST_PIECES, _MOST_GUARDED_AXES = 5, 5
_GUARDED_EXTENT_LIMIT = 2**31


def without_unit_axes(statements: Iterable[AnyStatement]) -> list[AnyStatement]:
    return [
        _squeezed(each) if isinstance(each, Statement) and 1 in each.target.shape else each
        for each in statements
    ]


def _squeezed(statement: Statement) -> Statement:
    loops = statement.target.shape
    kept = [axis for axis, extent in enumerate(loops) if extent != 1]
    return statement.with_views(lambda view: view.with_axes([*kept, *range(len(loops), view.ndim)]))


def with_snapshots(statements: list[AnyStatement], buffers: list[Buffer]) -> Replacements:
    """Reads a copy of whatever could be overwritten too soon. A copy that isn't needed fuses away.

    That is a source which the statement's own target overlaps, as in `x += x[::-1]`. It is also a
    broadcast one that a later statement writes, as the copy is smaller than the result.
    """
    writes = defaultdict(list)
    for time, statement in enumerate(statements):
        for view in statement.writes:
            writes[view.buffer].append((time, view))
    for time, statement in enumerate(statements):
        if isinstance(statement, Extern):
            yield [statement]
            continue
        op, target, sources = statement
        safe, copies = list(sources), []
        for k, source in enumerate(sources):
            if not isinstance(source, View):
                continue
            later = [view for when, view in writes[source.buffer] if when > time]
            expands = EXPANSION * source.footprint <= target.footprint
            hazards = [target] * (source != target or op.kind >= Kind.REDUCE) + later * expands
            if any(overlap(source, view) for view in hazards):
                safe[k], copying = snapshot(source, buffers)
                copies.append(copying)
        yield [*copies, Statement(op, target, tuple(safe))]


def snapshot(source: View, buffers: list[Buffer]) -> tuple[View, Statement]:
    """A view of a new buffer to read in the place of `source`, and the statement that fills it."""
    copy = temporary(buffers, source)
    return copy, _squeezed(Statement(COPY, copy.without_repeats(), (source.without_repeats(),)))


def with_short_axes_unrolled(statements: Iterable[AnyStatement]) -> Replacements:
    """Takes an axis of a few coordinates out of a reduction's loops.

    If it is reduced, its terms become the sources of a map. If it is kept, each coordinate gets a
    reduction of its own, and those can share one kernel and its prologue.
    """
    for statement in statements:
        if isinstance(statement, Extern) or not can_fold(statement.op):
            yield [statement]
            continue
        op, target, (source,) = statement.op, statement.target, statement.reads
        reduced = reduced_axes(target)
        steps = target.size // target.footprint
        is_short = steps <= MOST_FOLDED_STEPS and target.footprint >= _LEAST_OTHER_STEPS
        if not reduced or (len(reduced) == 1 and is_short and target.ndim <= SURE_TO_FIT):
            terms = tuple([source.along(axis, k, 1) for axis in reduced for k in range(steps)])
            terms = terms or (source,)
            working = computed_in(target.dtype)
            fold = Op(Kind.MAP, f"fold {FOLDS[op.name]}", (working,) * steps)
            yield [Statement(fold, target.without_repeats(), terms)]
        elif _has_components(target, steps):
            last = target.ndim - 1
            yield [
                Statement(op, target.along(last, k, 1), (source.along(last, k, 1),))
                for k in range(target.shape[last])
            ]
        else:
            yield [statement]


def _has_components(target: View, steps: int) -> bool:
    is_kept = bool(target.strides[-1])
    return is_kept and target.shape[-1] <= MOST_COMPONENTS and steps >= _LEAST_OTHER_STEPS


def with_pieces_joined(statements: list[AnyStatement], buffers: list[Buffer]) -> Replacements:
    """Makes one statement of the first writes to a new array, such as its border and its interior.

    The array can then be computed where it is read, or be written in one pass.
    """
    runs: dict[int, dict[int, Statement]] = defaultdict(dict)
    ended = {number for number, buffer in enumerate(buffers) if buffer.is_external}
    for time, statement in enumerate(statements):
        ended.update(view.buffer for view in statement.reads)
        if isinstance(statement, Extern) or statement.op.kind >= Kind.REDUCE:
            ended.update(view.buffer for view in statement.writes)
        elif statement.target.buffer not in ended:
            runs[statement.target.buffer][time] = statement

    rewritten = [[statement] for statement in statements]
    for buffer, run in runs.items():
        if not 1 < len(run) <= _MOST_PIECES:
            continue
        layout, targets = buffers[buffer].layout, [each.target for each in run.values()]
        frame = layout.with_axes([k for k, extent in enumerate(layout.shape) if extent > 1])
        boxes = [box for target in targets if (box := _as_piece(target, frame))]
        if len(boxes) < len(run) or all(8 * target.size <= frame.size for target in targets):
            continue
        pieces = []
        for (time, writing), (_, axes) in zip(run.items(), boxes, strict=True):
            piece = temporary(buffers, writing.target)
            rewritten[time] = [writing._replace(target=piece)]
            pieces.append(piece.with_axes(axes))
        op = Op(Kind.PIECES, detail=tuple([corner for corner, _ in boxes]))
        rewritten[max(run)].append(Statement(op, frame, tuple(pieces)))
    return rewritten


def _as_piece(target: View, frame: View) -> tuple[tuple[int, ...], list[int | None]] | None:
    """The corner of a box of `frame`, and which of the box's axes lies along each of the frame's.

    Every piece is computed for every element, so it must be nearly all of the frame, or an edge.
    """
    found = place(target, frame)
    is_middling = frame.size < 8 * target.size < 6 * frame.size
    if not isinstance(found, Placement) or is_middling:
        return None
    if frame.ndim > _MOST_GUARDED_AXES or max(frame.shape, default=0) >= _GUARDED_EXTENT_LIMIT:
        return None
    axes: list[int | None] = [None] * frame.ndim
    for axis, step in enumerate(found.steps):
        if sorted(step) != [0] * (frame.ndim - 1) + [1] or axes[step.index(1)] is not None:
            return None
        axes[step.index(1)] = axis
    return found.origin, axes
