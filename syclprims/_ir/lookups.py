"""Expressions that index a table with a user's values. include/lookup.cl has their functions."""

from collections.abc import Sequence

from syclprims._ir.dtypes import BOOL, INT64, UINT64
from syclprims._ir.expressions import INDEX, Apply, Constant, Expr, Opaque, Type, Variable, decoded
from syclprims._ir.functors import Functor
from syclprims._ir.sources import include

BOUNDS_MODES = ("raise", "fill", "wrap", "clip")
"""What an index that is out of bounds does. Statements may also have the mode "clamp"."""
INDEX_PARAMETERS = "context_t c, inputs_t in"

_SOURCE = "include/lookup.cl"


def table_axis(number: int) -> Expr:
    """The extent and stride of one of a problem's `table_axes`."""
    return Variable(f"c.table_axis{number}", Opaque("table_axis_t"))


def _whole(index: Expr, exact: bool) -> Expr:
    if index.dtype.kind != "f":
        return index
    return Apply("WHOLE_PART", INT64, index, Constant(exact, BOOL), source=_SOURCE)


class Row(Expr):
    """The row of a table axis that `index` selects, or -1. Each Row has its own bounds mode.

    With no `mode`, the index must be known to be in bounds. `short_axis` promises an extent below
    2**31, which lets a narrow index be checked in 32 bits.
    """

    header, is_plain = include(_SOURCE), False

    def __init__(self, index: Expr, axis: int, mode: str | None, short_axis: bool = False) -> None:
        super().__init__(INDEX, _whole(index, exact=mode == "raise"), table_axis(axis))
        self.mode, self._short_axis = mode, short_axis

    def render(self, *children: str) -> str:
        (index, axis), dtype = children, self.children[0].dtype
        if self.mode is None:
            return index
        fits_int = self._short_axis and dtype.itemsize + (dtype.kind == "u") <= 4
        ctype = "ulong" if dtype == UINT64 else "int" if fits_int else "long"
        row = f"row_of_{ctype}({index}, {axis}, {self.mode.upper()})"
        return f"checked_row({row}, c.fault)" if self.mode == "raise" else row


class Entry(Expr):
    """The offset in a table of one row on each of some axes, and whether it needs filling."""

    def __init__(self, rows: Sequence[Row]) -> None:
        super().__init__(Opaque("entry_t"), *rows, *(row.children[1] for row in rows))
        self.rows = tuple(rows)

    def render(self, *children: str) -> str:
        names, axes = children[: len(self.rows)], children[len(self.rows) :]
        offset = " + ".join(map("row_offset({}, {})".format, names, axes))
        tests = [f"({n} >= 0)" for n, r in zip(names, self.rows, strict=True) if r.mode == "fill"]
        return f"(entry_t){{{offset}, {' & '.join(tests) or 'true'}}}"


class LikelyOffset(Expr):
    """A quick guess at an entry's offset, for prefetching. It checks nothing."""

    header, is_plain = include(_SOURCE), False

    def __init__(self, entry: Entry) -> None:
        super().__init__(INDEX, *(child for row in entry.rows for child in row.children))

    def render(self, *children: str) -> str:
        return " + ".join(map("likely_row_offset({}, {})".format, children[::2], children[1::2]))


class PlainRow(Expr):
    """The C-order number of an entry among its axes, found only if no index needs wrapping.

    It takes far fewer instructions than the entry itself.
    """

    def __init__(self, entry: Entry) -> None:
        super().__init__(entry.type, *(child for row in entry.rows for child in row.children))

    def render(self, *children: str) -> str:
        indices, axes = [f"(ulong){index}" for index in children[::2]], children[1::2]
        number = indices[0]
        for index, axis in zip(indices[1:], axes[1:], strict=True):
            number = f"({number}) * {axis}.extent + {index}"
        found = " & ".join(map("({} < (ulong){}.extent)".format, indices, axes))
        return f"(entry_t){{{number}, {found}}}"


class Lookup(Expr):
    """The element of the operand `table` at an entry, or `fill` if the entry is not found."""

    is_plain = False

    def __init__(self, table: str, type: Type, entry: Entry, fill: Expr | None = None) -> None:
        super().__init__(type, entry, *([] if fill is None else [fill]))
        self.table = table

    def render(self, *children: str) -> str:
        entry, *fill = children
        element = decoded(f"c.{self.table}[at.of[AT_{self.table}] + {entry}.offset]", self.type)
        return f"{entry}.found ? {element} : {fill[0]}" if fill else element


class Require(Expr):
    """Sets the fault flag unless `condition` holds."""

    is_plain = False

    def __init__(self, condition: Expr) -> None:
        super().__init__(BOOL, condition)

    def render(self, *children: str) -> str:
        return f"{children[0]} || (*c.fault = 1)"


def entry_functors(entry: Entry) -> tuple[Functor, ...]:
    """For the kernels that read the table themselves."""
    return (
        Functor("look_up", INDEX_PARAMETERS, entry),
        Functor("likely_offset", INDEX_PARAMETERS, LikelyOffset(entry)),
    )


def unravel(flat: Row, axes: range) -> list[Row]:
    """The rows on `axes`, innermost first, of the element that `flat` numbers in C order."""
    rest: Expr = Apply("max", INT64, Apply("convert_long", INT64, flat), Constant(0, INT64))
    rows = []
    for axis in axes:
        rows.append(Row(Apply("inner_index", INT64, rest, table_axis(axis)), axis, None))
        rest = Apply("outer_index", INT64, rest, table_axis(axis))
    return rows
