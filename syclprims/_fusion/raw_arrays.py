"""Raw arrays, which a snippet subscripts in C order whatever their strides."""

from collections.abc import Mapping, Sequence

from syclprims._fusion.parameters import Argument
from syclprims._ir import dtypes, loops
from syclprims._ir.functors import Functors
from syclprims._ir.problems import Operand, Role
from syclprims._ir.specs import ArraySpec


class RawArrays:
    """Those of one call.

    Attributes:
        ranks: For each, the loops that finding an element takes: 0 if it is contiguous. Programs
            depend on this, and on no extent or stride.
    """

    def __init__(self, arguments: Sequence[Argument], specs: Sequence[ArraySpec]) -> None:
        self._numbers: dict[str, int] = {}
        buffers, ranks = [], []
        for p in (p for p in arguments if p.raw):
            array = specs[p.slot]
            axes = loops.merged(loops.axes_of(array.shape, array.strides), 1)
            if array.size <= 1 or (len(axes) == 1 and axes[0].strides == (1,)):
                axes = ()
            self._numbers[f"_{p.name}_size"] = array.size
            for k, (extent, (stride,)) in enumerate(axes):
                self._numbers |= {f"_{p.name}_extent{k}": extent, f"_{p.name}_stride{k}": stride}
            buffers.append(Operand.of(f"array{p.slot}", Role.BUFFER, p.slot, array))
            ranks.append((p.name, len(axes)))
        self.buffers, self.ranks = tuple(buffers), tuple(ranks)

    def constants(self, functors: Functors, **others: int) -> bytes:
        """The slots of the sizes and strides that the functors read, from these and `others`."""
        numbers: Mapping[str, int] = self._numbers | others
        wanted = (numbers[name] for name in functors.constants if name in numbers)
        return b"".join([dtypes.scalar_slot(number, dtypes.INT64) for number in wanted])


def position_in_view(name: str, rank: int) -> tuple[str, list[str]]:
    """C for where element `_k` of a view lies, and the names of the constants that it reads."""
    steps, names = [], []
    for k in range(rank):
        extent, stride = f"_{name}_extent{k}", f"_{name}_stride{k}"
        if k == rank - 1:
            steps.append(f"_at + _n * {stride};")
            names.append(stride)
        else:
            steps.append(f"_at += _n % {extent} * {stride}; _n /= {extent};")
            names += [extent, stride]
    return f"({{ long _n = (_k), _at = 0; {' '.join(steps)} }})", names
