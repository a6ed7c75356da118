"""The indices of a gather, a bag or a scatter, and the checks on them."""

import functools
from collections.abc import Sequence
from typing import Any

from syclprims._ir import loops
from syclprims._ir.expressions import Load, Outputs
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor, Functors
from syclprims._ir.jobs import Out
from syclprims._ir.lookups import BOUNDS_MODES, INDEX_PARAMETERS, Entry, PlainRow, Row
from syclprims._ir.problems import FAULT, MapProblem, Operand, Problem, Role, TableAxis
from syclprims._ir.specs import DType, c_strides
from syclprims._ir.views import View


class Indexing:
    """Indices whose `components` each select from an axis of one of these `extents`.

    As operands, they look up a row's number among those axes.
    """

    def __init__(self, components: Sequence[View], extents: Sequence[int], mode: str) -> None:
        first = components[0]
        if mode not in BOUNDS_MODES:
            raise ValueError(f"mode is {mode!r}; it must be one of {', '.join(BOUNDS_MODES)}")
        if first.dtype.kind not in "iuf":
            raise TypeError(f"indices has dtype {first.dtype}; it must be integer or float")
        self._components = components
        self._extents = extents
        self._mode = mode
        self._size = first.size
        self._type = first.dtype, len(extents), mode, max(extents) < 2**31

    @property
    def operands(self) -> list[Operand]:
        return [Operand.of(f"index{k}", Role.INPUT, x) for k, x in enumerate(self._components)]

    @property
    def fields(self) -> dict[str, Any]:
        """Those of a problem that has `operands`."""
        axes = tuple(map(TableAxis, self._extents, c_strides(self._extents)))
        return {"table_axes": axes, "buffers": (FAULT,) * (self._mode == "raise")}

    @property
    def row_functors(self) -> tuple[Functor, ...]:
        """Those of include/rows.cl."""
        return _functors(*self._type).extras

    def require_rows(self, result_size: int) -> None:
        """Only "fill" has an answer for an index into an empty axis, so other modes stop here."""
        needs_rows = self._size and (self._mode == "raise" or result_size)
        if needs_rows and self._mode != "fill" and not min(self._extents):
            raise IndexError("indices select from an axis of size 0, where no index is valid")

    def checks(self, out: Out, result_size: int) -> tuple[tuple[Problem, ...], bool]:
        """A job's `checks` and `checks_inline`. If it can, the kernel itself checks as it goes."""
        if self._mode != "raise" or not self._size:
            return (), False
        if result_size and not out.needs_checks_first:
            return (), True
        first, functors = self._components[0], _functors(*self._type)
        axes = loops.axes_of(first.shape, *[first.strides] * len(self._components))
        moving = [axis for axis in axes if axis.strides[0]]
        check = MapProblem.over(
            moving, self.operands, dtype=first.dtype, functors=functors, **self.fields
        )
        return (check,), False

    def kernel_mode(self, checks_inline: bool) -> str:
        """Indices that have passed their check need only be counted from the end."""
        return "clamp" if self._mode == "raise" and not checks_inline else self._mode


@functools.lru_cache(maxsize=256)
def _functors(dtype: DType, components: int, mode: str, axes_are_short: bool) -> Functors:
    """A map that only checks the indices."""
    entry = Entry(
        [Row(Load(f"index{k}", dtype), k, mode, axes_are_short) for k in range(components)]
    )
    look_up = Functor("look_up", INDEX_PARAMETERS, entry)
    extras = look_up, Functor("plain_row", INDEX_PARAMETERS, PlainRow(entry))
    return Functors(Functor("map", ELEMENT_PARAMETERS, Outputs({}, entry.rows)), extras=extras)
