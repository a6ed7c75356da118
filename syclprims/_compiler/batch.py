"""A batch: the statements that are launched together, and the buffers that they name."""

import enum
from typing import NamedTuple

from syclprims._ir.statements import AnyStatement
from syclprims._ir.views import View, dense_strides, memory_order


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
    """`layout` is all of a new buffer. For an external one, it has only the dtype and alignment."""

    layout: View
    liveness: Liveness
    is_large: bool = False

    @property
    def is_external(self) -> bool:
        return self.liveness is Liveness.EXTERNAL


class Batch(NamedTuple):
    """All that the kernels for some statements depend on, and so the key of their plan.

    Attributes:
        carried: How many of the statements an earlier batch deferred. They come first.
        may_park: Whether it may defer results that are merely still named.
    """

    statements: tuple[AnyStatement, ...]
    buffers: tuple[Buffer, ...]
    carried: int = 0
    may_park: bool = False


def temporary(buffers: list[Buffer], like: View) -> View:
    """Adds a buffer to hold the elements of `like`. The result repeats them as `like` does."""
    shape = like.without_repeats().shape
    layout = View(len(buffers), like.dtype, shape, dense_strides(shape, memory_order(like)))
    buffers.append(Buffer(layout, Liveness.DEAD))
    return layout.broadcast_to(like.shape)
