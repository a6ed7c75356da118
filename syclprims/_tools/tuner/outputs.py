"""Outputs for trial runs, which stand in for the user's, and how their values are compared."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from syclprims._dispatch.calls import copy_into
from syclprims._ir.specs import MAX_ALIGNMENT
from syclprims._ir.views import View
from syclprims._runtime.backend import DeviceArray, Queue

_UNWRITTEN_BYTE = 0x7B
"""Repeated, it is a large finite number in every dtype, and so an unlikely result."""
_SINGLE_EPSILON = float(np.finfo(np.float32).eps)


class StandIn:
    """An array with the strides and alignment of `spec`, so that it gets the same plan.

    `initial` is what it holds after `reset`, for code that reads its output.
    """

    def __init__(
        self, queue: Queue, spec: View, memory_kind: str, initial: DeviceArray | None
    ) -> None:
        _, dtype, shape, strides, _, alignment = spec
        size = dtype.itemsize
        reaches = [max(n - 1, 0) * stride for n, stride in zip(shape, strides, strict=True)]
        before, after = -sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches)
        first = before + (alignment - before * size) % MAX_ALIGNMENT // size
        memory = queue.allocate((first + after + 1) * size, memory_kind)
        self.array = queue.view(shape, dtype.char, strides, memory, first)
        if initial is None:
            unwritten = queue.upload(np.full(size, _UNWRITTEN_BYTE, np.uint8), memory_kind)
            one_element = queue.backend.memory_of(unwritten)
            initial = queue.view(shape, dtype.char, (0,) * len(shape), one_element)
        self._initial = initial

    def reset(self) -> None:
        """Wipes the last run's result, which would hide what the next leaves unwritten."""
        copy_into(self.array, self._initial, "map_general")


def same_bits(got: NDArray[Any], want: NDArray[Any]) -> bool:
    got, want = (np.ascontiguousarray(array).reshape(-1).view(np.uint8) for array in (got, want))
    return bool(np.array_equal(got, want))


def same_but_for_rounding(
    got: NDArray[Any], want: NDArray[Any], term_norm: Callable[[], float]
) -> bool:
    """Whether two orders of the same float arithmetic could give these results.

    Where terms cancel, the error is in proportion to them and not to their sum. `term_norm` gives
    the Euclidean norm of one output's terms, and is called only if that matters.
    """
    if want.dtype.kind not in "fc":
        return False
    epsilon = float(np.finfo(want.dtype).eps)
    working = min(epsilon, _SINGLE_EPSILON)  # float16 is computed in float32
    relative = max(2 * epsilon, working**0.5)

    def within(absolute: float) -> bool:
        with np.errstate(all="ignore"):
            return bool(np.allclose(got, want, relative, absolute, equal_nan=True))

    largest = float(np.abs(want).max(where=np.isfinite(want), initial=0))
    return within(64 * working * largest) or within(16 * working * term_norm())
