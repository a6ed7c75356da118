"""Outputs for trial runs, which stand in for the user's, and how their values are compared."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from syclprims._core.specs import MAX_ALIGNMENT, ArraySpec
from syclprims._ops.call import copy_into
from syclprims._runtime.arrays import UsmArray
from syclprims._runtime.memory import allocate
from syclprims._runtime.stream import Stream

_UNWRITTEN_BYTE = 0x7B
"""Repeated, it is a large finite number in every dtype, and so an unlikely result."""
_SINGLE_EPSILON = float(np.finfo(np.float32).eps)


class StandIn:
    """An array with the strides and alignment of `spec`, so that it gets the same plan.

    `initial` is what it holds after `reset`, for code that reads its output.
    """

    def __init__(
        self, stream: Stream, spec: ArraySpec, usm_type: str, initial: UsmArray | None
    ) -> None:
        size = spec.dtype.itemsize
        reaches = [
            max(extent - 1, 0) * stride
            for extent, stride in zip(spec.shape, spec.strides, strict=True)
        ]
        before, after = -sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches)
        first = before + (spec.alignment - before * size) % MAX_ALIGNMENT // size
        self._stream, self._initial = stream, initial
        self._memory = allocate(stream, (first + after + 1) * size, usm_type)
        self.array = UsmArray(
            spec.shape, spec.dtype.char, buffer=self._memory, strides=spec.strides, offset=first
        )

    def reset(self) -> None:
        """Wipes the last run's result, which would hide what the next leaves unwritten."""
        self._stream.queue.wait()
        self._memory.memset(_UNWRITTEN_BYTE)
        if self._initial is not None:
            copy_into(self.array, self._initial)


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
