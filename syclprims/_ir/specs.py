"""Shapes, and what planning knows of a device."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]

MAX_ALIGNMENT = 32
"""No kernel asks for more, so plans don't tell greater alignments apart."""
MAX_RANK = 64
"""NumPy's limit."""


def broadcast_shapes(shapes: Sequence[Shape]) -> Shape | None:
    """None if they don't agree. NumPy's own takes only 32 axes."""
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    extents = [set(column) - {1} or {1} for column in columns][::-1]
    return None if any(len(each) > 1 for each in extents) else tuple(map(set.pop, extents))


def c_strides(shape: Sequence[int]) -> Shape:
    """The element strides of a C-contiguous array."""
    strides, stride = [], 1
    for extent in reversed(shape):
        strides.append(stride)
        stride *= extent
    return tuple(strides[::-1])


@dataclass(frozen=True)
class DeviceCaps:
    """The limits and features that plans may depend on."""

    is_gpu: bool
    max_group_size: int
    local_bytes: int
    compute_units: int
    sub_group_sizes: tuple[int, ...] = ()
    fp16: bool = False
    fp64: bool = False
    vector_bytes: int = 32
    """The width of a CPU's SIMD registers."""
    items_per_unit: int = 2048
    """The work-items that one compute unit of a GPU holds: 2,048 for an NVIDIA SM, and 112 to 320
    for an Intel EU."""
    atomic64: bool = False
    interpreted_steps: int = 0
    """A statement with no more steps than this is left to the interpreter kernel."""
    reset_seconds: int = 14
    """After how long on one launch the system may reset a GPU."""

    @property
    def resident_items(self) -> int:
        """The work-items that a GPU runs at once. Launches are sized by this."""
        return self.compute_units * self.items_per_unit

    @property
    def has_few_registers(self) -> bool:
        """A work-item of an Intel GPU has 256 bytes of them, and one of NVIDIA's up to 1,020."""
        return bool(self.sub_group_sizes)
