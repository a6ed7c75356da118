"""Counts replays, checks them against recordings, and makes them tighten at once."""

import contextlib
import math
from unittest import mock

from syclprims._dispatch.plan_cache import plans
from syclprims._dpnp.replay.history import History
from syclprims._dpnp.replay.memo import NOT_REPLAYED, KeyedCall
from syclprims._tracing import tightening

# Another thread, a signal's handler or a failed launch has had a hand in the recording.
_DISTURBED = (
    "was disturbed",
    "reads a value",
    "outside any",
    "isn't recorded",
    "doesn't fit in one batch",
)


@contextlib.contextmanager
def counting():
    """Gives a mock, whose `call_count` is that of the replays."""
    original = History.after_replay
    with mock.patch.object(History, "after_replay", autospec=True, side_effect=original) as count:
        yield count


def replays_among(count, call):
    """For each of so many calls, whether it was replayed."""
    found = []
    for _ in range(count):
        with counting() as replays:
            call()
        found.append(bool(replays.call_count))
    return found


def _would_be_replayed(call):
    if not (call.entry and (replay := call.entry.replay)):
        return False
    numbers = call.entry.formulas.numbers(call._given.values()) if call.entry.formulas else ()
    if numbers is None or any(1e38 < abs(each) < math.inf for each in numbers):
        return False  # a float32 can't hold it
    return call._outer or replay._finds_its_indices(call._arrays)


@contextlib.contextmanager
def checking():
    """Each call that would be replayed is recorded, and must launch what the replay would have."""
    faults, recorded = [], KeyedCall.recorded

    def compared(call, *arguments):
        is_due = _would_be_replayed(call)
        result, why_not = recorded(call, *arguments)
        if is_due and why_not and not any(each in why_not for each in _DISTURBED):
            faults.append(why_not)
        if is_due and not why_not and plans.get(call.key).digest != call.entry.digest:
            faults.append(call.reach.doubt("it recorded something else"))
        return result, why_not

    with mock.patch.multiple(KeyedCall, replayed=lambda _: NOT_REPLAYED, recorded=compared):
        yield
    assert not faults


def tightening_everything():
    names = "_LEAST_WORK", "_LEAST_WORK_OF_A_ROW", "_WORK_BEFORE_TIGHTENING"
    return mock.patch.multiple(tightening, **dict.fromkeys(names, 0))
