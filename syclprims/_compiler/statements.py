"""What `fuse` records: a list of statements, each of which writes one view of one buffer."""

import enum
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from syclprims._compiler.views import View, dense_strides, memory_order
from syclprims._ir.specs import MAX_ALIGNMENT, DType, Shape


class Number(NamedTuple):
    """A Python scalar. Its value is a kernel argument, and so no part of the graph."""

    slot: int
    dtype: DType


Source: TypeAlias = View | Number


class Kind(enum.IntEnum):
    """What an Op does. The last four appear only in the body of a kernel."""

    MAP = enum.auto()
    """The function `name` of elementwise.py. `detail` has the dtypes that it computes in."""
    REDUCE = enum.auto()
    """The mode `name`, over the axes on which the target's stride is 0."""
    GATHER = enum.auto()
    """The first source is a table, with one more axis for each of the others, which index it.
    `name` says what an index out of bounds does."""
    PIECES = enum.auto()
    """Each source fills a box of the target, over those before it. `detail` has their corners."""
    LOAD = enum.auto()
    NUMBER = enum.auto()
    INSIDE = enum.auto()
    STORE = enum.auto()


class Op(NamedTuple):
    kind: Kind
    name: str = ""
    detail: tuple[Any, ...] = ()


COPY = Op(Kind.MAP, "copy")
"""It also casts, to the dtype of the target."""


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

    def with_views(self, change: Callable[[View], View]) -> "Statement":
        sources = [change(each) if isinstance(each, View) else each for each in self.sources]
        return Statement(self.op, change(self.target), tuple(sources))


def reduced_axes(target: View) -> tuple[int, ...]:
    """Those of the reduction that writes `target`."""
    return tuple([axis for axis, stride in enumerate(target.strides) if not stride])


class Liveness(enum.IntEnum):
    """Who may look at a buffer once a batch has run."""

    EXTERNAL = enum.auto()
    """It had memory before the batch."""
    LIVE = enum.auto()
    """The program still holds an array of it."""
    WANTED = enum.auto()
    """It is live, and the program is waiting for it."""
    DEAD = enum.auto()


class Buffer(NamedTuple):
    """`layout` is all of a new buffer. For an external one, it has only the dtype."""

    layout: View
    liveness: Liveness
    alignment: int = MAX_ALIGNMENT
    is_large: bool = False


class Batch(NamedTuple):
    """All that the kernels for some statements depend on, and so the key of their plan.

    Attributes:
        carried: How many of the statements an earlier batch deferred. They come first.
    """

    statements: tuple[Statement, ...]
    buffers: tuple[Buffer, ...]
    carried: int = 0


def temporary(buffers: list[Buffer], like: View) -> View:
    """Adds a buffer to hold the elements of `like`. The result repeats them as `like` does."""
    shape: Shape = like.without_repeats().shape
    layout = View(len(buffers), like.dtype, shape, dense_strides(shape, memory_order(like)))
    buffers.append(Buffer(layout, Liveness.DEAD))
    return layout.broadcast_to(like.shape)
