"""A kernel's params_t. One set of named values gives both its C fields and its bytes."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from syclprims._ir import loops, symbols
from syclprims._ir.loops import Axis, Nest


class Divisor(NamedTuple):
    """A number that the kernel divides by: a divisor_t."""

    value: int


class Strides(NamedTuple):
    """One stride for each operand: a position_t."""

    values: tuple[int, ...]


Value: TypeAlias = int | Divisor | Strides | Axis | Nest


class Field(NamedTuple):
    """`length` is 0 unless it is an array."""

    ctype: str
    name: str
    length: int = 0

    def __str__(self) -> str:
        return f"{self.ctype} {self.name}{f'[{self.length}]' if self.length else ''};"


def pack(values: Mapping[str, Value], bits: int) -> tuple[tuple[tuple[str, str, int], ...], bytes]:
    """The Fields, and their bytes. All are made of indices of `bits`, so there is no padding."""
    fields = []
    numbers: list[int] = []
    for name, value in values.items():
        if isinstance(value, int | symbols.Symbol):
            fields.append(("index_t", name, 0))
            numbers.append(value)
        elif isinstance(value, Divisor):
            fields.append(("divisor_t", name, 0))
            numbers += (value.value, *loops.division_by(value.value, bits))
        elif isinstance(value, Strides):
            fields.append(("position_t", name, 0))
            numbers += value.values
        else:
            fields.append(("axis_t", name, 0 if isinstance(value, Axis) else len(value)))
            for extent, strides in (value,) if isinstance(value, Axis) else value:
                numbers += (extent, *loops.division_by(extent, bits), *strides)
    # A stride too wide for an index is that of a loop which never steps, so it may wrap.
    mask = (1 << bits) - 1
    code = f"{len(numbers)}{'I' if bits == 32 else 'Q'}0Q"  # "0Q" pads the end to 8 bytes
    return tuple(fields), symbols.pack(code, *[number & mask for number in numbers])
