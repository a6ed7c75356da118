"""What gathers and bags share: indices as operands, and the checks on them."""

from collections.abc import Sequence
from dataclasses import dataclass

from syclprims._core import dtypes, loops
from syclprims._core.dtypes import UINT64, Element
from syclprims._core.plan import FAULT_SLOT
from syclprims._core.problems import Lookup, MapProblem, Operand, Role
from syclprims._core.sources import defines, include
from syclprims._core.specs import ArraySpec
from syclprims._problems.arguments import operand

INDEX_MODES = ("raise", "fill", "wrap", "clip")
FAULT = Operand("fault", Role.BUFFER, FAULT_SLOT, Element("int", 4))
_INDICES_SLOT = 1


def require_index_mode(mode: object) -> None:
    if mode not in INDEX_MODES:
        raise ValueError(f"mode is {mode!r}; it must be one of {', '.join(INDEX_MODES)}")


@dataclass(frozen=True)
class Indexing:
    """The index array of a call, whose components select from the table axes in `lookups`.

    With several, `indices` describes the first, and the rest follow `component_stride` apart.
    """

    indices: ArraySpec
    lookups: tuple[Lookup, ...]
    mode: str
    component_stride: int = 0

    def __post_init__(self) -> None:
        require_index_mode(self.mode)
        if self.indices.dtype.kind not in "iuf":
            raise TypeError(f"indices has dtype {self.indices.dtype}; it must be integer or float")

    def require_rows(self, result_size: int) -> None:
        """Only "fill" can answer an index into nothing, so the kernels never meet one."""
        needs_rows = (
            self.indices.size if self.mode == "raise" else result_size and self.indices.size
        )
        if needs_rows and self.mode != "fill" and any(not axis.extent for axis in self.lookups):
            raise IndexError("indices select from an axis of size 0, where no index is valid")

    @property
    def operands(self) -> list[Operand]:
        return [
            operand(f"index{k}", Role.INPUT, _INDICES_SLOT, self.indices).moved(
                k * self.component_stride
            )
            for k in range(len(self.lookups))
        ]

    @property
    def buffers(self) -> tuple[Operand, ...]:
        return (FAULT,) if self.mode == "raise" else ()

    @property
    def defines(self) -> str:
        """The settings of lib/lookup.cl."""
        dtype = self.indices.dtype
        fits_int = dtype.kind != "f" and dtype.itemsize + (dtype.kind == "u") <= 4
        narrow = fits_int and all(axis.extent < 2**31 for axis in self.lookups)
        return defines(
            {
                "MODE": self.mode.upper(),
                "INDICES(X)": " ".join(f"X(index{k}, {k})" for k in range(len(self.lookups))),
                "INDEX_T": dtypes.value_ctype(dtype),
                "INDEX_VALUE(stored)": dtypes.decode("stored", dtype),
                "WHOLE_T": "int" if narrow else "long",
                "FLOAT_INDEX": "" if dtype.kind == "f" else None,
                "ULONG_INDEX": "" if dtype == UINT64 else None,
            }
        )

    def checks(self, out: ArraySpec | None, result_size: int) -> tuple[Sequence[MapProblem], bool]:
        """A job's `checks` and `checks_inline`.

        The kernel itself checks as it goes, unless `out` must survive a fault or nothing launches.
        """
        if self.mode != "raise" or not self.indices.size:
            return (), False
        if out is None and result_size:
            return (), True
        axes = loops.axes_of(self.indices.shape, *[self.indices.strides] * len(self.lookups))
        check = MapProblem.over(
            (axis for axis in axes if axis.strides[0]),
            self.operands,
            family="map",
            dtype=self.indices.dtype,
            settings=self.defines,
            hooks=include("hooks/check_indices.cl"),
            buffers=self.buffers,
            lookups=self.lookups,
        )
        return (check,), False
