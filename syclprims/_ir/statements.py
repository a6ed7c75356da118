"""Statements: what a call does to arrays, with no word of how. Front ends describe work in them."""

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from syclprims._ir.overlaps import whole
from syclprims._ir.specs import DType
from syclprims._ir.views import View


class ScalarArgument(NamedTuple):
    """A number that each call passes in `slot`, so that a new value needs no new plan."""

    slot: int
    dtype: DType


Source: TypeAlias = View | ScalarArgument


class Kind(enum.IntEnum):
    """What an Op does. From REDUCE on, a result depends on many steps of the statement's loops."""

    MAP = enum.auto()
    """The function `name` of elementwise.py. `detail` has the dtypes that it computes in."""
    GATHER = enum.auto()
    """The first source is a table, with further axes that the next sources index. One index into
    several axes counts in C order. `name` is the bounds mode, and a scalar is the fill value."""
    PIECES = enum.auto()
    """Each source fills a box of the target, over those before it. `detail` has their corners."""
    REDUCE = enum.auto()
    """The mode `name`, over the axes on which the target's stride is 0. `detail` may have the
    degrees of freedom that are lost, and then a dtype to compute in. For a position, a second
    source is a counter that numbers the elements."""
    POOL = enum.auto()
    """The same of the rows of a table that a bag's entries pick. `detail` is a Pooling."""
    SCAN = enum.auto()
    """Each running "sum" or "prod". The last source is a counter that numbers the elements of each
    row. `detail` may have a dtype to compute in."""
    NORMALIZE = enum.auto()
    """The function `name` of normalizing.py, over such rows. `detail` has `eps`, and then whether
    each source after the first is the "weight" or the "bias"."""


class Op(NamedTuple):
    kind: Kind
    name: str = ""
    detail: Any = ()


COPY = Op(Kind.MAP, "copy")
"""It also casts, to the dtype of the target."""


class Pooling(NamedTuple):
    """A POOL's sources are a table, its indices, the `extras`, and a counter of the bags.

    Attributes:
        extras: Of "weight", "offsets" and "order". The last two have one further axis.
        padding: A row of the table that counts toward nothing.
        longest, may_fall: As for a BagProblem.
    """

    bounds_mode: str
    extras: tuple[str, ...]
    padding: int | None
    longest: int
    may_fall: bool


class Statement(NamedTuple):
    """`target[...] = op(*sources)`. It reads all of its sources before it writes.

    The target's shape is the statement's loops, and each source is broadcast to it.
    """

    op: Op
    target: View
    sources: tuple[Source, ...]

    @property
    def reads(self) -> list[View]:
        return [source for source in self.sources if isinstance(source, View)]

    @property
    def writes(self) -> list[View]:
        return [self.target]

    def with_views(self, change: Callable[[View], View]) -> "Statement":
        sources = [change(each) if isinstance(each, View) else each for each in self.sources]
        return Statement(self.op, change(self.target), tuple(sources))

    def with_slots(self, change: Callable[[int], int]) -> "Statement":
        sources = [
            each if isinstance(each, View) else ScalarArgument(change(each.slot), each.dtype)
            for each in self.sources
        ]
        return Statement(self.op, self.target, tuple(sources))


class Extern(NamedTuple):
    """A call that is built already. Nothing fuses into it, but it keeps its place in a batch.

    It may read any element of its arrays' buffers, and write any of those that are `written`.

    Attributes:
        executable: What runs it.
        arrays, scalars: What stands in each of the executable's slots.
        written: Slots of `arrays`.
    """

    executable: Any
    arrays: tuple[View | None, ...]
    written: tuple[int, ...]
    scalars: tuple[int, ...] = ()

    @property
    def reads(self) -> list[View]:
        return [whole(view) for view in self.arrays if view]

    @property
    def writes(self) -> list[View]:
        return [whole(view) for slot in self.written if (view := self.arrays[slot])]

    def with_views(self, change: Callable[[View], View]) -> "Extern":
        return self._replace(arrays=tuple([view and change(view) for view in self.arrays]))

    def with_slots(self, change: Callable[[int], int]) -> "Extern":
        return self._replace(scalars=tuple(map(change, self.scalars)))


AnyStatement: TypeAlias = Statement | Extern


def reduced_axes(target: View) -> tuple[int, ...]:
    """Those of the reduction that writes `target`."""
    return tuple([axis for axis, stride in enumerate(target.strides) if not stride])


def tiling(target: View, source: View) -> Statement:
    """Fills `target` with repeats of `source`, which has as many axes and extents that divide."""
    axes = []
    for have, want, step, stride in zip(
        source.shape, target.shape, target.strides, source.strides, strict=True
    ):
        axes += [(have and want // have, step * have, 0), (have, step, stride)]
    shape, to, of = ([axis[k] for axis in axes if axis[0] != 1] for k in range(3))
    return Statement(COPY, target.laid_out(shape, to), (source.laid_out(shape, of),))


def table_over(shape: Sequence[int], table: View, indexed: range) -> View:
    """`table` as a source of loops over `shape`, with its `indexed` axes as the further ones.

    The axes before those pair with the first loops, and the axes after them with the last.
    """
    steps = [stride * (n != 1) for n, stride in zip(table.shape, table.strides, strict=True)]
    before = steps[: indexed.start]
    further = slice(indexed.start, indexed.stop)
    after = steps[indexed.stop :]
    added = [0] * (len(shape) - len(before) - len(after))
    return table.laid_out(
        (*shape, *table.shape[further]), (*before, *added, *after, *table.strides[further])
    )
