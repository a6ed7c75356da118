"""Raw arrays, which a snippet subscripts in C order whatever their strides."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from syclprims._ir import dtypes, loops
from syclprims._ir.functors import Functors
from syclprims._ir.problems import Operand, Role
from syclprims._ir.views import View
from syclprims._snippets.parameters import Argument


class RawLayout(NamedTuple):
    """All that a program knows of a raw array. It knows no extent or stride.

    Attributes:
        rank: The loops that finding an element takes: 0 if it is contiguous.
    """

    ndim: int
    rank: int


class RawArrays:
    """Those of one call. `layouts` has each one's name and RawLayout."""

    def __init__(self, arguments: Sequence[Argument], specs: Sequence[View]) -> None:
        self._slots: dict[str, bytes] = {}
        buffers, layouts = [], []
        for p in (p for p in arguments if p.raw):
            array = specs[p.slot]
            axes = loops.merged(loops.axes_of(array.shape, array.strides), 1)
            if array.size <= 1 or (len(axes) == 1 and axes[0].strides == (1,)):
                axes = ()
            self._slots[f"_size_of_{p.name}"] = _number(array.size)
            for k, (extent, (stride,)) in enumerate(axes):
                self._slots[f"_extent{k}_of_{p.name}"] = _number(extent)
                self._slots[f"_stride{k}_of_{p.name}"] = _number(stride)
            for k, (extent, stride) in enumerate(zip(array.shape, array.strides, strict=True)):
                self._slots[f"_axis{k}_of_{p.name}"] = struct.pack("qq", extent, stride)
            buffers.append(Operand.of(f"array{p.slot}", Role.BUFFER, array))
            layouts.append((p.name, RawLayout(array.ndim, len(axes))))
        self.buffers, self.layouts = tuple(buffers), tuple(layouts)

    def constants(self, functors: Functors, **others: int) -> bytes:
        """The slots of the sizes and strides that the functors read, from these and `others`."""
        slots = self._slots | {name: _number(number) for name, number in others.items()}
        return b"".join([slots[name] for name in functors.constants if name in slots])


def _number(value: int) -> bytes:
    return dtypes.scalar_slot(value, dtypes.INT64)


def position_in_view(name: str, rank: int) -> tuple[str, list[str]]:
    """C for where element `__k` of a view lies, and the names of the constants that it reads."""
    if not rank:
        return "(__k)", []
    steps, names = [], []
    for k in range(rank):
        extent, stride = f"_extent{k}_of_{name}", f"_stride{k}_of_{name}"
        if k == rank - 1:
            steps.append(f"__at + __n * {stride};")
            names.append(stride)
        else:
            steps.append(f"__at += __n % {extent} * {stride}; __n /= {extent};")
            names += [extent, stride]
    return f"({{ long __n = (__k), __at = 0; {' '.join(steps)} }})", names
