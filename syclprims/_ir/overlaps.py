"""How two views of one buffer relate: whether they overlap, and where one lies in the other."""

import functools
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from syclprims._ir import loops
from syclprims._ir.specs import Shape
from syclprims._ir.symbols import atomic
from syclprims._ir.views import View, dot, memory_order

_MOST_OVERLAP_WORK: Any = 10_000  # NumPy's stubs allow only its two special values
_ANY_ADDRESS = 1 << 60
_WHOLE = (1 << 60,)


def whole(view: View) -> View:
    """A view that has every element of the same buffer, however large that is."""
    return View(view.buffer, view.dtype, _WHOLE, (1,), -_WHOLE[0] // 2)


def ghost(address: int, shape: Shape, byte_strides: Shape, typestr: str) -> NDArray[Any]:
    """A NumPy array over addresses that aren't the host's, so it must never be read."""
    layout = {"data": (address, True), "shape": shape, "strides": byte_strides, "typestr": typestr}
    return np.asarray(SimpleNamespace(__array_interface__=layout | {"version": 3}))


def ghosts_overlap(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Whether they have a byte in common, or that is too hard to rule out."""
    try:
        return np.shares_memory(first, second, max_work=_MOST_OVERLAP_WORK)
    except np.exceptions.TooHardError:
        return True


@functools.lru_cache(maxsize=4096)
def bounds(view: View) -> tuple[int, int]:
    """Its lowest and its highest offset."""
    return loops.span(view.offset, view.shape, view.strides)


def overlap(first: View, second: View) -> bool:
    """Whether two views have an element in common. `x[::2]` and `x[1::2]` have none."""
    if first.buffer != second.buffer:
        return False
    (low, high), (other_low, other_high) = bounds(first), bounds(second)
    if high < other_low or other_high < low:
        return False
    if low == other_low or _WHOLE in (first.shape, second.shape):
        return True
    layouts = [(x.offset, *x.shape, *x.strides) for x in (first, second)]
    return _layouts_overlap(first.ndim, *layouts[0], *layouts[1])


@atomic
def _layouts_overlap(rank: int, *numbers: int) -> bool:
    """Each of the two is an offset, a shape and strides. `rank` is that of the first."""
    ghosts = []
    for offset, *axes in (numbers[: 1 + 2 * rank], numbers[1 + 2 * rank :]):
        shape, strides = tuple(axes[: len(axes) // 2]), tuple(axes[len(axes) // 2 :])
        ghosts.append(ghost(_ANY_ADDRESS + offset, shape, strides, "u1"))
    return ghosts_overlap(*ghosts)


class Placement(NamedTuple):
    """Where a view lies in a frame, which is another view of the same buffer.

    Attributes:
        origin: The frame's index of the view's first element.
        steps: For each axis of the view, how one step along it changes that index.
    """

    shape: Shape
    origin: Shape
    steps: tuple[Shape, ...]

    def of(self, other: View) -> View:
        """The matching elements of a view with the frame's shape. Any further axes are kept."""
        rank = len(self.origin)
        strides = other.strides[:rank]
        return other.laid_out(
            (*self.shape, *other.shape[rank:]),
            (*[dot(step, strides) for step in self.steps], *other.strides[rank:]),
            dot(self.origin, strides),
        )


class Split(NamedTuple):
    """An axis of a view that runs over several of a frame's, as after `ravel`."""

    axis: int
    inner: int


@functools.lru_cache(maxsize=4096)
def place(view: View, frame: View) -> Placement | Split | None:
    """Finds `view` in `frame`, or the split that it needs first. None if it can't be found."""
    origin = _index_in(frame, view.offset)
    if origin is None:
        return None
    steps = []
    for axis, (extent, stride) in enumerate(zip(view.shape, view.strides, strict=True)):
        second = _index_in(frame, view.offset + stride * (extent > 1))
        if second is None:
            return None
        steps.append(tuple([b - a for a, b in zip(origin, second, strict=True)]))
        room = zip(origin, steps[-1], frame.shape, strict=True)
        run = min(
            [(n - 1 - at if d > 0 else at) // abs(d) + 1 for at, d, n in room if d] or [extent]
        )
        if run < extent:
            return None if extent % run else Split(axis, run)
    for k, (at, extent) in enumerate(zip(origin, frame.shape, strict=True)):
        lowest, highest = loops.span(at, view.shape, [step[k] for step in steps])
        if lowest < 0 or highest >= extent:
            return None
    return Placement(view.shape, origin, tuple(steps))


def _index_in(frame: View, offset: int) -> Shape | None:
    """The index of the frame's element at `offset`, if it has one there."""
    rest, index = offset - bounds(frame)[0], [0] * frame.ndim
    for axis in memory_order(frame):
        extent, stride = frame.shape[axis], frame.strides[axis]
        if extent > 1 and stride:
            steps, rest = divmod(rest, abs(stride))
            if not 0 <= steps < extent:
                return None
            index[axis] = steps if stride > 0 else extent - 1 - steps
    return None if rest else tuple(index)
