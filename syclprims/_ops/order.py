"""sort, argsort and quantile."""

import reprlib
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from syclprims._dispatch.calls import Call, operation
from syclprims._ir import dtypes, loops, ranking
from syclprims._ir.axis_problems import SOURCE
from syclprims._ir.dtypes import INT64
from syclprims._ir.jobs import Job, Out
from syclprims._ir.loops import Axis
from syclprims._ir.order_problems import QuantileProblem, SortProblem
from syclprims._ir.problems import Operand, Problem, Role
from syclprims._ir.specs import DeviceCaps, DType, Shape, c_strides
from syclprims._ir.views import View
from syclprims._ops.checks import checked_axis, require_order
from syclprims._ops.options import Ints, optional_int, optional_ints
from syclprims._ops.reduced_shape import ReducedShape
from syclprims._runtime.arrays import as_array, is_array, queue_of
from syclprims._runtime.backend import Array


@operation
def sort(
    x: Array,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """A sorted copy of `x`. Equal elements keep their order, and NaN comes last either way.

    Args:
        x: Real numbers, or bools.
        axis: The axis to sort along, or None to sort `x` as if flattened.
        descending: Whether the greatest comes first.
        out: An array of the result's shape and dtype to write to.
        kernel: The name of a kernel to force.

    Examples:
        >>> print(sp.sort(dpnp.asarray([[3, 1, 2], [0, 5, 4]])))
        [[1 2 3]
         [0 4 5]]
    """
    options = optional_int(axis, "axis"), bool(descending), False
    return Call(sort_job, (as_array(x, "x"),), (out,), options, kernel)


@operation
def argsort(
    x: Array,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """The int64 indices that put `x` in the order of `sort`, which has the same arguments.

    Examples:
        >>> print(sp.argsort(dpnp.asarray([2, 9, 2, 5]), descending=True))
        [1 3 0 2]
    """
    options = optional_int(axis, "axis"), bool(descending), True
    return Call(sort_job, (as_array(x, "x"),), (out,), options, kernel)


def sort_job(
    caps: DeviceCaps, x: View, out: Out, axis: int | None, descending: bool, of_order: bool
) -> Job[Problem]:
    require_order(x.dtype, "argsort" if of_order else "sort")
    axes = None if axis is None else (checked_axis(axis, x.ndim),)
    target = out.view(INT64 if of_order else x.dtype, (x.size,) if axis is None else x.shape)
    flat = [stride * target.strides[0] for stride in c_strides(x.shape)]
    strides = tuple(flat) if axis is None else target.strides
    problem = SortProblem.over(
        *ReducedShape(x.shape, axes, True).loops(x.strides, strides),
        [_as_bits("source", Role.INPUT, x), _as_bits("target", Role.OUTPUT, target)],
        dtype=x.dtype,
        functors=ranking.sorting_functors(x.dtype, descending),
        of_order=of_order,
    )
    return Job(problem, (target,))


def _as_bits(name: str, role: Role, view: View) -> Operand:
    return Operand.of(name, role, view, dtypes.bits(view.dtype.itemsize))


@operation
def quantile(
    x: Array,
    q: ArrayLike | Array,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """The value that a share `q` of the elements lie below, by `numpy.quantile`'s default method.

    It is NaN wherever one of the elements is.

    Args:
        x: Real numbers, or bools.
        q: A number from 0 to 1, or an array of them. Its axes come first in the result.
        axis: An int, a sequence of ints, or None for all.
        keepdims: Whether each of those axes stays, with an extent of 1.
        out: An array of the result's shape and dtype to write to.
        kernel: The name of a kernel to force.

    Examples:
        >>> print(sp.quantile(dpnp.asarray([4, 1, 3, 2]), [0.5, 1]))
        [2.5 4. ]
    """
    source, shares, axes = as_array(x, "x"), _shares(q), optional_ints(axis, "axis")
    require_order(source.dtype, "quantile")
    queue, layout = queue_of([source]), ReducedShape(source.shape, axes, False)
    layout.require_elements("quantile")
    dtype = source.dtype if source.dtype.kind == "f" else dtypes.default_float(queue.caps)
    if type(q) not in (int, float) and shares.dtype.kind == "f":
        dtype = dtypes.common(queue.caps, dtype, shares.dtype)
    fractions, ranks = np.modf(shares.astype(np.float64).ravel() * (layout.steps - 1))
    tables = ranks.astype(INT64), fractions.astype(dtypes.computed_in(dtype))
    kind = queue.backend.memory_kind([source])
    inputs = source, *[queue.upload(each, kind) for each in tables]
    return Call(quantile_job, inputs, (out,), (shares.shape, axes, bool(keepdims), dtype), kernel)


def _shares(q: Any) -> NDArray[Any]:
    if is_array(q):
        array = as_array(q, "q")
        q = queue_of([array]).download(array)
    try:
        shares = np.asarray(q)
    except ValueError:
        shares = np.asarray(None)
    if shares.dtype.kind not in "biuf":
        raise TypeError(f"q is {reprlib.repr(q)}; it must be a number, or an array of numbers")
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"q is {reprlib.repr(q)}; each must be from 0 to 1")
    return shares


def quantile_job(
    caps: DeviceCaps,
    x: View,
    ranks: View,
    fractions: View,
    out: Out,
    q_shape: Shape,
    axes: Shape | None,
    keepdims: bool,
    dtype: DType,
) -> Job[Problem]:
    layout, rank = ReducedShape(x.shape, axes, keepdims), len(q_shape)
    target = out.view(dtype, q_shape + layout.result)
    quantiles, *others = loops.merged(loops.axes_of(q_shape, target.strides[:rank]), 1)
    if others:
        raise ValueError("out has gaps between the axes of q; pass a contiguous array")
    spread = layout.spread(target.with_axes(range(rank, target.ndim)))
    rows, along = layout.loops(x.strides, spread.strides)
    problem = QuantileProblem.over(
        rows,
        sorted(along, key=lambda axis: abs(axis.strides[SOURCE])),
        [_as_bits("source", Role.INPUT, x), Operand.of("target", Role.OUTPUT, target)],
        dtype=x.dtype,
        functors=ranking.quantile_functors(x.dtype, dtype),
        buffers=(
            Operand.of("ranks", Role.BUFFER, ranks),
            Operand.of("fractions", Role.BUFFER, fractions),
        ),
        quantiles=Axis(quantiles.extent, (0, *quantiles.strides)),
    )
    return Job(problem, (target,))
