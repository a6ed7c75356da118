"""Arrays of any layout on the device, made and read by plain copies so that dpnp builds nothing."""

from dataclasses import dataclass

import dpctl.memory
import dpnp
import numpy as np
from dpnp.tensor import usm_ndarray

from syclprims._runtime.sycl.devices import find_queue

QUEUE = find_queue()
FP64 = QUEUE.sycl_device.has_aspect_fp64
DEFAULT_FLOAT = np.dtype("f8" if FP64 else "f4")
DTYPES = ("f4", "u1", "f2", "i8", "c8", "i2", "?", "i4", "i1", "u2", "u4", "u8") + FP64 * (
    "f8",
    "c16",
)

GUARD_BYTES = 256
# Large in every dtype, so that a stray read spoils a result.
GUARD = 0x7B
_MEMORIES = {
    "device": dpctl.memory.MemoryUSMDevice,
    "shared": dpctl.memory.MemoryUSMShared,
    "host": dpctl.memory.MemoryUSMHost,
}


@dataclass(frozen=True)
class View:
    """How an array lies in memory. The default is C-contiguous and aligned.

    Attributes:
        order: The axes from the outermost in memory to the innermost.
        steps: Of each axis, as in a slice. 0 broadcasts it.
        gap: Unused elements after each innermost run.
        offset: Unused elements before the first.
    """

    order: tuple[int, ...] = ()
    steps: tuple[int, ...] = ()
    gap: int = 0
    offset: int = 0

    def strides(self, shape):
        strides, pitch, gap = [0] * len(shape), 1, self.gap
        for axis in reversed(self.order or range(len(shape))):
            step = self.steps[axis] if self.steps else 1
            strides[axis] = step * pitch
            if step:
                pitch, gap = pitch * abs(step) * max(shape[axis], 1) + gap, 0
        return tuple(strides)


CONTIGUOUS = View()


class Placed:
    """A device array amid guard bytes. `host` is its twin, with the same strides."""

    def __init__(self, values, view=CONTIGUOUS, usm_type="device", queue=QUEUE):
        values = np.asarray(values)
        shape, size, strides = values.shape, values.itemsize, view.strides(values.shape)
        reaches = [stride * max(n - 1, 0) for n, stride in zip(shape, strides, strict=True)]
        first = GUARD_BYTES // size + view.offset - sum(min(reach, 0) for reach in reaches)
        last = first + sum(max(reach, 0) for reach in reaches)
        self._bytes = np.full((last + 1) * size + GUARD_BYTES, GUARD, np.uint8)
        self._layout = {"offset": first * size, "strides": [stride * size for stride in strides]}
        self.host = np.ndarray(shape, values.dtype, self._bytes, **self._layout)
        self.host[...] = values
        self._memory = _MEMORIES[usm_type](self._bytes.size, alignment=64, queue=queue)
        self._memory.copy_from_host(self._bytes)
        array = usm_ndarray(shape, values.dtype, strides or None, self._memory, offset=first)
        self.device = dpnp.asarray(array)

    def _download(self):
        self._memory.sycl_queue.wait()
        return self._memory.copy_to_host()

    def read(self):
        """The array's values now. Fails if any byte around or between them has changed."""
        now = self._download()
        view = np.ndarray(self.host.shape, self.host.dtype, now, **self._layout)
        values = view.copy()
        view[...] = self.host
        stray = np.flatnonzero(now != self._bytes)
        assert not stray.size, f"{stray.size} bytes outside the array were written: {stray[:8]}"
        return values

    def is_untouched(self):
        return np.array_equal(self._download(), self._bytes)


def guarded(shape, dtype, view=CONTIGUOUS):
    """An array for `out=`, which holds guard bytes itself."""
    element = np.full(np.dtype(dtype).itemsize, GUARD, np.uint8).view(dtype)[0]
    return Placed(np.broadcast_to(element, shape), view)


def put(values, dtype=None, view=CONTIGUOUS, **placement):
    return Placed(np.asarray(values, dtype), view, **placement).device


def assert_same(result, expected):
    """The same shape, dtype and values, with NaN equal to NaN."""
    np.testing.assert_array_equal(dpnp.asnumpy(result), expected, strict=True)
