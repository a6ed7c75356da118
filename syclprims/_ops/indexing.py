"""The indices of a gather, a bag or a scatter, and the checks on them."""

import functools
from typing import NamedTuple

from syclprims._ir import loops
from syclprims._ir.expressions import Load, Outputs
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor, Functors
from syclprims._ir.jobs import Out
from syclprims._ir.lookups import BOUNDS_MODES, INDEX_PARAMETERS, Entry, PlainRow, Row
from syclprims._ir.problems import FAULT, MapProblem, Operand, Problem, Role, TableAxis
from syclprims._ir.specs import DType
from syclprims._ir.views import View


class IndexType(NamedTuple):
    """All that functors depend on of a call's indices.

    Attributes:
        components: How many indices select one slice, each on its own table axis.
        short_axes: Whether each of those axes is shorter than 2**31.
    """

    dtype: DType
    components: int
    mode: str
    short_axes: bool

    def rows(self) -> list[Row]:
        indices = [Load(f"index{k}", self.dtype) for k in range(self.components)]
        return [Row(index, k, self.mode, self.short_axes) for k, index in enumerate(indices)]


def row_functors(index_type: IndexType) -> tuple[Functor, Functor]:
    """Those of include/rows.cl."""
    entry = Entry(index_type.rows())
    return (
        Functor("look_up", INDEX_PARAMETERS, entry),
        Functor("plain_row", INDEX_PARAMETERS, PlainRow(entry)),
    )


class Indexing:
    """The index array of a call, whose components select from `table_axes`.

    With several components, `indices` describes the first, and the rest follow `component_stride`
    apart.
    """

    def __init__(
        self,
        indices: View,
        table_axes: tuple[TableAxis, ...],
        mode: str,
        component_stride: int = 0,
    ) -> None:
        if mode not in BOUNDS_MODES:
            raise ValueError(f"mode is {mode!r}; it must be one of {', '.join(BOUNDS_MODES)}")
        if indices.dtype.kind not in "iuf":
            raise TypeError(f"indices has dtype {indices.dtype}; it must be integer or float")
        self._indices, self.table_axes = indices, table_axes
        self.type = IndexType(indices.dtype, len(table_axes), mode, max(table_axes).extent < 2**31)
        self.buffers = (FAULT,) if mode == "raise" else ()
        self.components = [
            indices.laid_out(indices.shape, indices.strides, k * component_stride)
            for k in range(len(table_axes))
        ]

    @property
    def operands(self) -> list[Operand]:
        return [Operand.of(f"index{k}", Role.INPUT, x) for k, x in enumerate(self.components)]

    def require_rows(self, result_size: int) -> None:
        """Only "fill" has an answer for an index into an empty axis, so other modes stop here."""
        mode = self.type.mode
        needs_rows = self._indices.size and (mode == "raise" or result_size)
        if needs_rows and mode != "fill" and not min(self.table_axes).extent:
            raise IndexError("indices select from an axis of size 0, where no index is valid")

    def checks(self, out: Out, result_size: int) -> tuple[tuple[Problem, ...], bool]:
        """A job's `checks` and `checks_inline`.

        The kernel itself checks as it goes, unless `out` must survive a fault or nothing launches.
        """
        indices = self._indices
        if self.type.mode != "raise" or not indices.size:
            return (), False
        if result_size and not out.needs_checks_first:
            return (), True
        axes = loops.axes_of(indices.shape, *[indices.strides] * len(self.components))
        check = MapProblem.over(
            (axis for axis in axes if axis.strides[0]),
            self.operands,
            dtype=indices.dtype,
            functors=_check_functors(self.type),
            buffers=self.buffers,
            table_axes=self.table_axes,
        )
        return (check,), False

    def kernel_mode(self, checks_inline: bool) -> str:
        """Indices that have passed their check need only be counted from the end."""
        return "clamp" if self.type.mode == "raise" and not checks_inline else self.type.mode


@functools.lru_cache(maxsize=256)
def _check_functors(index_type: IndexType) -> Functors:
    return Functors(Functor("map", ELEMENT_PARAMETERS, Outputs({}, effects=index_type.rows())))
