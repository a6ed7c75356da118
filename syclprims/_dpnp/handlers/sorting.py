"""Puts off a sort until it is used, so that `argsort(x)[:, :5]` is a `top_k`.

The whole result has its memory from the start, and each slice is a view of that. Only the part that
a slice covers is filled in when the slice is used.
"""

from typing import Any

import dpnp

from syclprims._ir.dtypes import INT64
from syclprims._ir.overlaps import bounds
from syclprims._ir.views import View, counter
from syclprims._ops.order import argsort, sort
from syclprims._ops.top_k import top_k
from syclprims._runtime.lines import on_behalf_of, program_line
from syclprims._runtime.sycl.places import array_holding, place_of
from syclprims._tracing.placeholders import Postponed, current_data
from syclprims._tracing.tape import Tape

_MOST_SELECTED, _LEAST_SAVING = 128, 8


def _mirrored(result: Any, of_order: bool, length: int) -> Any:
    """What a result for reversed rows is for the rows themselves, in reverse."""
    return (length - 1 - result if of_order else result)[..., ::-1]


def in_order(rows: Any, of_order: bool, descending: bool, out: Any = None) -> Any:
    """As dpnp sorts the last axis. Unlike ours, its descending sort puts NaN first."""
    ours = argsort if of_order else sort
    if not (descending and rows.dtype.kind == "f"):
        return ours(rows, descending=descending, out=out)
    out = (
        dpnp.empty_like(rows, dtype=INT64 if of_order else None, order="C") if out is None else out
    )
    out[...] = _mirrored(ours(rows[..., ::-1].copy("C")), of_order, rows.shape[-1])
    return out


class Sorting:
    """A sort of a copy of `rows`. Of its `result`, the ranks of `missing` are still to fill."""

    def __init__(self, rows: Any, of_order: bool, descending: bool) -> None:
        self._rows, self._of_order, self._descending = rows.copy("K"), of_order, descending
        self.result = dpnp.empty_like(rows, dtype=INT64 if of_order else None, order="C")
        self.missing, self.line = range(rows.shape[-1]), program_line()

    def fill(self, ranks: range) -> None:
        """What has been filled before stays as it is, since the program may have written to it."""
        rows, missing, length = self._rows, self.missing, self.result.shape[-1]
        if max(ranks.start, missing.start) >= min(ranks.stop, missing.stop):
            return
        most = min(_MOST_SELECTED, length // _LEAST_SAVING)
        if ranks.stop <= most:
            filled, left = range(missing.start, ranks.stop), range(ranks.stop, missing.stop)
            values = top_k(rows, ranks.stop, largest=self._descending)[self._of_order]
            self.result[..., filled.start : filled.stop] = values[..., filled.start :]
        elif (count := length - ranks.start) <= most:
            filled, left = range(ranks.start, missing.stop), range(missing.start, ranks.start)
            values = top_k(rows[..., ::-1].copy("C"), count, largest=not self._descending)
            values = _mirrored(values[self._of_order], self._of_order, length)
            self.result[..., filled.start : filled.stop] = values[..., : len(filled)]
        else:
            left, is_whole, part = (
                range(0),
                len(missing) == length,
                slice(missing.start, missing.stop),
            )
            out = self.result if is_whole else None
            values = in_order(rows, self._of_order, self._descending, out)
            if not is_whole:
                self.result[..., part] = values[..., part]
        self.missing, self._rows = left, rows if left else None


class Unsorted(Postponed):
    """Stands for `array`, a view of a Sorting's result. Each element of `ranks` is its own rank."""

    __slots__ = ("array", "outcome", "ranks", "sorting")

    def __init__(self, sorting: Sorting, array: Any, ranks: View) -> None:
        self.sorting, self.array, self.ranks, self.outcome = sorting, array, ranks, None

    dtype = property(lambda self: self.array.dtype)
    shape = property(lambda self: self.array.shape)
    strides = property(lambda self: current_data(self.array).strides)
    place = property(lambda self: place_of(current_data(self.array)))

    def resolve(self) -> None:
        if self.ranks.size:
            lowest, highest = bounds(self.ranks)
            on_behalf_of(self.sorting.line, self.sorting.fill, range(lowest, highest + 1))
        self.outcome = current_data(self.array)


def postponed(tape: Tape, sorting: Sorting, axis: int) -> Any:
    """Its result, with the sorted axis at `axis`."""
    view = tape.view(sorting.result)
    order = list(range(view.ndim - 1))
    order.insert(axis, view.ndim - 1)
    ranks = counter(view.shape, (*[0] * (view.ndim - 1), 1)).with_axes(order)
    whole = tape.pending_of(sorting.result)
    moved = view.with_axes(order)
    array = array_holding(whole.view(whole.layout.like(moved.shape, moved.strides), 0))
    return tape.owner.postpone(Unsorted(sorting, array, ranks))
