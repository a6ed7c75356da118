"""Joins `A @ x` and a later `y @ A` into one call, which reads a large matrix once on a CPU.

`y` may be the first product, as in `(A @ x) @ A`. The two may also come in the other order.
"""

from typing import NamedTuple

from syclprims._compiler.bodies import Across, Body, Elementwise, ExternBody, is_plain_read
from syclprims._compiler.grouping import Group
from syclprims._ir.matvec_pairs import MatvecPairProblem
from syclprims._ir.overlaps import overlap
from syclprims._ir.specs import DeviceCaps
from syclprims._ir.statements import Extern, Kind, Op
from syclprims._ir.views import View

# A smaller matrix is still in the cache for the second product.
_LEAST_BYTES, _LEAST_EXTENT = 4 << 20, 128
_MOST_BODIES_BETWEEN = 8


class _Matvec(NamedTuple):
    """The rows of `matrix` are contiguous. The sum is along them, or else down the columns."""

    matrix: View
    vector: View
    target: View
    is_along_rows: bool


def _as_matvec(body: Body | ExternBody) -> _Matvec | None:
    if not isinstance(body, Body) or len(body.nodes) != 4 or body.target.ndim != 2:
        return None
    dtype, (*reads, product, total) = body.target.dtype, body.nodes
    if not (
        type(total) is Across
        and type(product) is Elementwise
        and total.subject[0] == Op(Kind.REDUCE, "sum")
        and product.subject == Op(Kind.MAP, "multiply", (dtype, dtype))
        and len(total.axes) == 1
        and all(is_plain_read(read) and read.dtype == dtype for read in reads)
    ):
        return None
    (reduced,), kept = total.axes, 1 - total.axes[0]
    vector, matrix = sorted([read.subject[0] for read in reads], key=lambda view: view.footprint)
    is_large = (
        matrix.footprint * dtype.itemsize >= _LEAST_BYTES and min(matrix.shape) >= _LEAST_EXTENT
    )
    if vector.strides[kept] or 1 not in matrix.strides or dtype.char not in "fd" or not is_large:
        return None
    along = matrix.strides.index(1)
    ordered, target = matrix.with_axes([1 - along, along]), body.target.with_axes([kept])
    return _Matvec(ordered, vector.with_axes([reduced]), target, reduced == along)


def _pair(first: _Matvec, second: _Matvec) -> Extern | None:
    if first.matrix != second.matrix or first.is_along_rows == second.is_along_rows:
        return None
    across, down = (first, second) if first.is_along_rows else (second, first)
    views = across.matrix, across.vector, down.vector, across.target, down.target
    is_chained = first is across and down.vector == across.target
    sources = views[: 2 if is_chained else 3]
    clashes = [overlap(target, view) for target in views[3:] for view in sources]
    if across.vector.strides != (1,) or any(clashes) or overlap(*views[3:]):
        return None
    return Extern(MatvecPairProblem.of(*views), views, (3, 4))


def with_products_paired(
    bodies: list[Body | ExternBody], caps: DeviceCaps
) -> list[Body | ExternBody]:
    """The pair's Extern has a problem for its executable."""
    if caps.is_gpu:
        return bodies
    paired: list[Body | ExternBody] = []
    waiting: list[tuple[int, _Matvec]] = []
    for body in bodies:
        paired.append(body)
        if not (own := _as_matvec(body)):
            continue
        waiting = [each for each in waiting if len(paired) - each[0] <= _MOST_BODIES_BETWEEN + 2]
        for place, earlier in waiting:
            between = (Group([each]) for each in paired[place + 1 : -1])
            if (extern := _pair(earlier, own)) and all(
                map(Group([body]).is_independent_of, between)
            ):
                first, second = paired[place], paired.pop()
                inlined = first.inlined | second.inlined | {second.time}
                paired[place] = ExternBody(first.time, extern, first.needs | second.needs, inlined)
                waiting.remove((place, earlier))
                break
        else:
            waiting.append((len(paired) - 1, own))
    return paired
