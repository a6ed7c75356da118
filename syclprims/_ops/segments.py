"""Segments: ids that are grouped once, for many calls."""

import functools
import math
from typing import Any, NoReturn, Self, SupportsIndex

from syclprims._dispatch.calls import Call, contiguous_copy, run
from syclprims._ir import loops
from syclprims._ir.dtypes import INT64
from syclprims._ir.expressions import interned
from syclprims._ir.functors import Functor, Functors
from syclprims._ir.jobs import Job, Out
from syclprims._ir.problems import Operand, Problem, Role
from syclprims._ir.scatter_problems import GroupingProblem, ordinal_dtype
from syclprims._ir.specs import DeviceCaps, Shape
from syclprims._ir.statements import Kind, Op, Statement
from syclprims._ir.views import View
from syclprims._ops.bad_indices import raise_bad_index, require_offsets
from syclprims._ops.contract import contract
from syclprims._ops.indexing import Indexing
from syclprims._ops.indices import (
    Indices,
    ScatterMode,
    host_indices,
    offsets_on_device,
    upload_beside,
)
from syclprims._ops.options import as_int, as_name
from syclprims._ops.scatter_jobs import Grouped, bounds_mode
from syclprims._runtime.arrays import as_array, is_array, queue_of
from syclprims._runtime.backend import DeviceArray, NewArray


class Segments:
    """Ids that have been grouped, so that each call that takes them needs no sort.

    They may stand for the ids of `segment_reduce`, the indices of `scatter`, and the offsets of
    `gather_reduce`. They keep their own copy of what they need. Making them waits for the device.

    Args:
        ids: The segment of each element, in any order. Ids on the host go to the default device.
        count: The number of segments.
        mode: What an id outside `[-count, count)` does, as for `scatter`.

    Examples:
        >>> segments = sp.Segments([2, 0, 2], 4)
        >>> print(len(segments), segments.counts)
        4 [1 0 2 0]
    """

    def __init__(self, ids: Indices, count: SupportsIndex, *, mode: ScatterMode = "raise") -> None:
        count = as_count(count)
        placed = ids_on_device(ids, None, count, mode)
        fault = functools.partial(raise_bad_id, ids, count)
        results = run(Call(_grouping_job, (placed,), (None,) * 3, (count, mode), raise_fault=fault))
        order, keys, offsets = (as_array(result, "ids") for result in results)
        self._keep(placed.shape, offsets, order, keys)

    @classmethod
    def from_offsets(cls, indptr: Indices) -> Self:
        """Segments that lie in order, as the rows of a CSR matrix do.

        Args:
            indptr: Where each segment starts, and then where the last ends. They must start at 0
                and never fall.

        Examples:
            >>> print(sp.Segments.from_offsets([0, 2, 2, 5]).counts)
            [2 0 3]
        """
        given = offsets_on_device(indptr, None)
        if given.dtype.kind not in "iu":
            raise TypeError(f"indptr has dtype {given.dtype}; it must be an integer dtype")
        if given.ndim != 1 or not given.size:
            raise ValueError(f"indptr has shape {given.shape}; it must be 1-D, and not empty")
        offsets = contiguous_copy(given)
        first, last = (int(number_in(contiguous_copy(offsets[k]))) for k in (0, -1))
        segments = cls.__new__(cls)
        segments._keep((last,), offsets, None, None)
        # A fall shows as a negative count, unless the difference wraps.
        least = [_extreme(each, "min") for each in (offsets, segments.counts)]
        if first or min(least) < 0 or _extreme(offsets, "max") >= 2**63:
            require_offsets(indptr, 2**63 - 1)
        return segments

    def _keep(
        self,
        shape: Shape,
        offsets: DeviceArray,
        order: DeviceArray | None,
        keys: DeviceArray | None,
    ) -> None:
        self._shape, self._offsets, self._parts = shape, offsets, (order, offsets, keys)
        # It is rounded up, so that like segments share a plan.
        longest = _extreme(self.counts, "max")
        step = loops.ceil_power_of_two(longest) // 4 or 1
        self._longest = loops.ceil_div(longest, step) * step

    def __len__(self) -> int:
        return self._offsets.size - 1

    def __repr__(self) -> str:
        return f"<Segments: {math.prod(self._shape)} ids in {len(self)} segments>"

    @property
    def counts(self) -> NewArray:
        """The size of each segment, as a new int64 array."""
        return run(Call(_counts_job, (self._offsets,), (None,), ()))[0]

    @property
    def _grouped(self) -> Grouped:
        return Grouped(self._shape, len(self), self._longest)


def as_count(count: SupportsIndex) -> int:
    number = as_int(count, "count")
    if number < 0:
        raise ValueError(f"count is {number}; it must not be negative")
    return number


def ids_on_device(ids: Indices, x: DeviceArray | None, count: int, mode: str) -> DeviceArray:
    if is_array(ids):
        return as_array(ids, "ids")
    return upload_beside(x, host_indices(ids, _rows(count), as_name(mode, "mode"), 0))


def raise_bad_id(ids: Indices, count: int) -> NoReturn:
    raise_bad_index(ids, _rows(count), 0)


def _rows(count: int) -> View:
    return View.contiguous(0, INT64, (count,))


def number_in(array: Any) -> Any:
    """Waits for the device, and reads an array of one element."""
    element = as_array(array, "the number")
    return queue_of([element]).download(element).item()


def _extreme(array: Any, mode: Any) -> int:
    return int(number_in(contract(array, mode))) if array.size else 0


def _grouping_job(caps: DeviceCaps, ids: View, *rest: Any) -> Job[Problem]:
    *outs, count, mode = rest
    indexing, word = Indexing([ids], [count], bounds_mode(mode)), ordinal_dtype(count, ids.size)
    indexing.require_rows(ids.size)
    lengths = ids.size, ids.size, count + 1
    outputs = [out.view(word, (length,)) for out, length in zip(outs, lengths, strict=True)]
    order, keys, offsets = (Operand.of("", Role.BUFFER, each) for each in outputs)
    problem = GroupingProblem(
        dtype=ids.dtype,
        operands=(Operand("base", Role.COUNTER), *indexing.operands),
        functors=interned(_lookup, *indexing.row_functors),
        **indexing.fields,
        nest=loops.merged(loops.axes_of(ids.shape, (0,) * ids.ndim, ids.strides), 2),
        key_count=count,
        order=order,
        keys=keys,
        offsets=offsets,
    )
    checks, inline = indexing.checks(outs[0], ids.size)
    return Job(problem, tuple(outputs), checks, inline)


def _lookup(look_up: Functor, plain_row: Functor) -> Functors:
    return Functors(look_up, extras=(plain_row,))


def _counts_job(caps: DeviceCaps, offsets: View, out: Out) -> Job[Statement]:
    counts = out.view(INT64, (offsets.size - 1,))
    ends, starts = (offsets.along(0, first, counts.size) for first in (1, 0))
    subtract = Op(Kind.MAP, "subtract", (INT64, INT64))
    return Job(Statement(subtract, counts, (ends, starts)), (counts,))
