"""Launches a tape, and saves what can be saved if a kernel can't be built or memory runs out.

The program gets the error, and the tape stays open: each array has its data or its statements.
Using such an array tries again. It is lost only if that fails while something else can't wait.
"""

from collections.abc import Sequence

from syclprims._compiler.batch import Batch, Liveness
from syclprims._compiler.deferral import renumbered
from syclprims._dispatch.batches import built_batch
from syclprims._ir.statements import AnyStatement
from syclprims._ir.views import COUNTER
from syclprims._runtime.monitors import Activity, probed
from syclprims._runtime.sycl.startup import require_own_device
from syclprims._tracing.listings import Listing, calls_of, listed
from syclprims._tracing.placeholders import Lost, Pending, Placeholder
from syclprims._tracing.refusals import Needs
from syclprims._tracing.runs import CompiledRun, run, run_whole
from syclprims._tracing.state import unhooked
from syclprims._tracing.tape import Tape


def launch(tape: Tape, why: str | None, needs: Needs, wanted: Pending | None = None) -> None:
    """Afterwards `wanted` has an outcome. `why` is None at the end of a fused call."""
    if not tape.has_work:
        return
    require_own_device()
    unhooked(_attempt, tape, why, needs, wanted)


@probed(Activity.CUT, lambda tape, why, *_: why)
def _attempt(tape: Tape, why: str | None, needs: Needs, wanted: Pending | None) -> None:
    if tape.failure:
        _retry(tape, wanted)
        return
    try:
        run_whole(tape, wanted, needs)
    except MemoryError as error:
        # A piece at a time needs less, and may all fit.
        _note(tape, error)
        if (rest := _salvage(tape)) or _was_given_up(tape):
            tape.owner.after_failure(error)
            if rest and rest.written:  # the plain function would have stopped before these writes
                _give_up(rest)
            raise
    except Exception as error:
        _note(tape, error)
        tape.owner.after_failure(error)
        raise


def _retry(tape: Tape, wanted: Pending | None) -> None:
    """The program has had the error, so it is raised again only for the array that it wants."""
    try:
        run_whole(tape)
    except Exception as error:
        _note(tape, error)
        rest = _salvage(tape)
        data: object = wanted
        while isinstance(data, Placeholder) and data.outcome is not None:
            data = data.outcome
        if type(data) is Pending:
            raise
        if rest and wanted is None:
            _give_up(rest)


def _note(tape: Tape, error: Exception) -> None:
    kind = type(error) if isinstance(error, MemoryError) else RuntimeError
    tape.failure = kind(f"this array has no value, as its fused launch failed: {error}")
    tape.close_when_unseen()


def _salvage(failing: Tape) -> Tape | None:
    """Launches each visible write by itself, with what it needs. Returns the tape of the others.

    Another thread may be doing the same. Where its launch came first, the count starts again.
    """
    tape: Tape | None = failing
    failed = 0
    while tape:
        statements, goals = _listed(tape)[0].batch.statements, _goals(tape)
        if tape.runs:
            try:
                successor = tape.runs[0].finish(tape)
            except Exception as error:
                _note(tape, error)
                return tape
            tape, failed = successor, 0
            continue
        if failed >= max(len(goals), 1):
            tape.close_when_unseen()
            return tape
        part = _needed(statements, goals[failed : failed + 1])
        if not part.isdisjoint(goals[:failed]):
            failed += 1
            continue
        try:
            if not goals:  # there may be arrays that were never written
                run_whole(tape)
                continue
            successor = _run_part(tape, part, _needed(statements, goals) - part)
        except Exception as error:
            _note(tape, error)
            failed += 1
            continue
        if len(tape.runs) == 1:
            tape = successor
    return None


def _give_up(stalled: Tape) -> None:
    """Drops the first write that failed and all that depends on it, until the rest can run."""
    tape: Tape | None = stalled
    while tape:
        try:
            successor = _run_part(tape, set(), *_without_first_goal(tape))
        except Exception:
            if not tape.runs:
                raise
            for pending in tape.held():  # the queue doesn't take the rest of a launch
                pending.settle(Lost(pending.layout, pending.place, tape.failure))
            tape.close()
            return
        tape = successor and _salvage(successor)


def _was_given_up(tape: Tape | None) -> bool:
    """Whether a part of it was lost, as another thread's wait may have caused."""
    while tape and tape.runs:
        if tape.runs[0].lost:
            return True
        tape = tape.runs[0].successor
    return False


def _without_first_goal(tape: Tape) -> tuple[set[int], set[int]]:
    """The statements that are left, and the buffers that are lost."""
    (listing, held), goals = _listed(tape), _goals(tape)
    if not goals:
        return set(), held
    statements = listing.batch.statements
    lost, rest = _written_by(statements[goals[0]]), set(range(goals[0]))
    for time in range(goals[0], len(statements)):
        if lost.isdisjoint(_buffers_of([statements[time]])):
            rest.add(time)
        else:
            lost |= _written_by(statements[time])
    return rest, lost


def _listed(tape: Tape) -> tuple[Listing, set[int]]:
    """Its statements, and the new buffers that the program holds."""
    listing = listed(calls_of(sealed := tape.seal()), sealed.storages)
    return listing, {listing.latest[x.buffer] for x in sealed.held if x.buffer in listing.latest}


def _goals(tape: Tape) -> list[int]:
    """The statements whose writes can be seen. The pieces of one new array count as the last."""
    listing, new = _listed(tape)
    statements, buffers, *_ = listing.batch

    def is_continued(time: int, buffer: int) -> bool:
        return any(
            buffer in _written_by(later) and buffer not in [view.buffer for view in later.reads]
            for later in statements[time + 1 : time + 2]
        )

    return [
        time
        for time, statement in enumerate(statements)
        if any(
            buffers[k].is_external or (k in new and not is_continued(time, k))
            for k in _written_by(statement)
        )
    ]


def _needed(statements: Sequence[AnyStatement], goals: list[int]) -> set[int]:
    """The goals, and the statements that must run before them."""
    needed, used, written = set(goals), set[int](), set[int]()
    for time, statement in reversed(list(enumerate(statements))):
        buffers = _buffers_of([statement])
        if time in needed or _written_by(statement) & used or buffers & written:
            needed.add(time)
            used |= buffers
            written |= _written_by(statement)
    return needed


def _written_by(statement: AnyStatement) -> set[int]:
    return {view.buffer for view in statement.writes}


def _buffers_of(statements: list[AnyStatement]) -> set[int]:
    return {view.buffer for each in statements for view in (*each.writes, *each.reads)} - {COUNTER}


def _run_part(
    tape: Tape, now: set[int], later: set[int], lost: set[int] | None = None
) -> Tape | None:
    """Launches some statements, and leaves others to the tape that it returns."""
    listing, held = _listed(tape)
    sealed = tape.seal()
    statements, buffers, *_ = listing.batch
    part, rest = ([statements[time] for time in sorted(times)] for times in (now, later))
    visible = held - (lost or set())
    made = _buffers_of(part) & (visible | _buffers_of(rest))
    wanted = {k: Liveness.WANTED for k in made if not buffers[k].is_external}
    rows = [listing.rows[time] for time in sorted(now)]
    listing = listing._replace(batch=Batch(tuple(part), buffers), rows=rows).with_liveness(wanted)
    left = renumbered(rest, list(listing.batch.buffers), sorted(visible - made))
    built = built_batch(listing.batch, tape.queue)
    return run(tape, CompiledRun(tape, sealed, listing, built, left, lost or ()))
