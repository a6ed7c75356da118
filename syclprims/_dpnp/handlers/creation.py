"""Records `zeros`, `arange` and their kin. Such an array is computed where it is read."""

import math
import operator
from collections.abc import Callable
from typing import Any

import dpnp
import numpy as np

from syclprims._dpnp import hooks, resolution
from syclprims._dpnp.handlers import assigned, copying, operands, shapes
from syclprims._dpnp.handlers.operands import records
from syclprims._ir import dtypes
from syclprims._ir.dtypes import BOOL, INT64
from syclprims._ir.specs import DType, Shape, c_strides
from syclprims._ir.statements import COPY, Kind, Op
from syclprims._ir.views import View, counter
from syclprims._runtime.sycl.places import Place, requested_place
from syclprims._runtime.sycl.private import data_of, set_data
from syclprims._tracing.refusals import Declined, Unfusable
from syclprims._tracing.state import thread
from syclprims._tracing.tape import Tape


def _new(tape: Tape, place: Place, dtype: DType, shape: Shape, order: Any = "C") -> View:
    if order not in ("C", "F", None):
        raise ValueError(f"order is {order!r}")
    _require_possible(place, dtype, shape)
    return tape.new(place, dtype, shape, resolution.result_strides(place, shape, (), order or "C"))


def _require_possible(place: Place, dtype: DType, shape: Shape) -> None:
    if min(shape, default=0) < 0:
        raise ValueError("an extent is negative")
    if math.prod(shape) * dtype.itemsize > place.queue.target.memory_bytes:
        raise ValueError("no memory would hold it")


def _filled(tape: Tape, target: View, value: Any) -> Any:
    if value is not None:
        operands.record_map(tape, COPY, target, [assigned.stored(tape, value, target)])
    return tape.array(target)


def _dtype_of(values: list[Any], dtype: Any, place: Place) -> DType:
    """`dtype`, or else the device's default for the kind of these scalars."""
    if not all(map(operands.is_scalar, values)):
        raise Unfusable("it fuses only with scalars")
    if dtype is not None:
        return operands.as_dtype(dtype, place)
    return resolution.default_dtype(place, np.result_type(*map(type, values)))


def _record_constant(function: Any, like: Any, value: int | None) -> None:
    @records(function)
    def handler(
        tape: Tape, shape: Any, *, dtype: Any = None, order: Any = "C", **where: Any
    ) -> Any:
        place = requested_place(**where)
        wanted, extents = operands.as_dtype(dtype, place), operands.as_shape(shape)
        return _filled(tape, _new(tape, place, wanted, extents, order), value)

    @records(like, is_pure=True)
    def like_handler(tape: Tape, a: Any, /, **options: Any) -> Any:
        return _filled(tape, _new_like(tape, a, **options), value)


_record_constant(dpnp.empty, dpnp.empty_like, None)
_record_constant(dpnp.zeros, dpnp.zeros_like, 0)
_record_constant(dpnp.ones, dpnp.ones_like, 1)


def constructor(original: Callable[..., None]) -> Callable[..., None]:
    """`dpnp.ndarray(shape, dtype)` is `dpnp.empty`."""

    def method(self: Any, /, *args: Any, **kwargs: Any) -> None:
        recorder = thread.recorder if thread.in_call is None else None
        if recorder and type(empty := recorder.record(_constructed, args, kwargs)) is not Declined:
            return set_data(self, data_of(empty))
        return original(self, *args, **kwargs)

    return method


def _constructed(tape: Tape, shape: Any, dtype: Any = None) -> Any:
    return hooks.handlers[dpnp.empty](tape, shape, dtype=dtype)


def _new_like(
    tape: Tape, a: Any, dtype: Any = None, order: Any = "K", shape: Any = None, **where: Any
) -> View:
    view = tape.view(a)
    place = requested_place(tape.place_of(view), **where)
    wanted = view.dtype if dtype is None else operands.as_dtype(dtype, place)
    if not (shape is None or operands.is_scalar(shape) or isinstance(shape, tuple | list)):
        raise TypeError("shape must be an int or a sequence")
    extents = view.shape if shape is None else operands.as_shape(shape)
    if order not in ("K", None):
        return _new(tape, place, wanted, extents, order)
    _require_possible(place, wanted, extents)
    return tape.new(place, wanted, extents, resolution.strides_like(place, extents, view))


@records(dpnp.full)
def _full(
    tape: Tape, shape: Any, fill_value: Any, *, dtype: Any = None, order: Any = "C", **where: Any
) -> Any:
    place = requested_place(**where)
    wanted, extents = _dtype_of([fill_value], dtype, place), operands.as_shape(shape)
    target = _new(tape, place, wanted, extents, order)
    return _filled(tape, target, assigned.filling(tape, fill_value, target))


@records(dpnp.full_like)
def _full_like(tape: Tape, a: Any, /, fill_value: Any, **options: Any) -> Any:
    if fill_value is None:
        raise TypeError("there is no value")
    return _filled(tape, _new_like(tape, a, **options), fill_value)


def _counted(tape: Tape, name: str, target: View, *numbers: Any) -> View:
    """`name` of each element's position, and of `numbers`."""
    op = Op(Kind.MAP, name, (target.dtype,) * (1 + len(numbers)))
    return operands.record_map(tape, op, target, [counter(target.shape, (1,)), *numbers])


@records(dpnp.arange)
def _arange(
    tape: Tape, start: Any, /, stop: Any = None, step: Any = 1, *, dtype: Any = None, **where: Any
) -> Any:
    place = requested_place(**where)
    start, stop = (0, start) if stop is None else (start, stop)
    wanted = _dtype_of([start, stop, step], dtype, place)
    steps = (stop - start) / step
    if wanted.kind not in "iuf" or wanted.itemsize < 4 or np.iscomplexobj(steps):
        raise Unfusable("it fuses only for real numbers of 32 or 64 bits")
    target = _new(tape, place, wanted, (max(int(steps + (0 <= int(steps) < steps)), 0),))
    # dpnp steps by the distance between the first two elements, once they are rounded.
    first = np.asarray(start, wanted)[None]
    second = np.asarray(start + step, wanted)[None] if target.size > 1 else first
    return tape.array(_counted(tape, "affine", target, first[0], (second - first)[0]))


@records(dpnp.linspace)
def _linspace(
    tape: Tape,
    start: Any,
    stop: Any,
    /,
    num: int,
    *,
    dtype: Any = None,
    endpoint: bool = True,
    retstep: bool = False,
    **where: Any,
) -> Any:
    place, count = requested_place(**where), operator.index(num)
    _dtype_of([start, stop], None, place)
    natural = dtypes.common(place.queue.caps, np.result_type(start, stop, 1.0))
    wanted = natural if dtype is None else operands.as_dtype(dtype, place)
    if natural.char not in "fd" or wanted.kind != "f" or count < 2:
        raise Unfusable("it fuses only for two or more real floats")
    if not (isinstance(endpoint, bool) and isinstance(retstep, bool)):
        raise TypeError("endpoint and retstep must be bools")
    steps = count - endpoint
    points = _counted(tape, "blend", _new(tape, place, natural, (count,)), steps, start, stop)
    result = tape.array(operands.converted(tape, points, wanted))
    if not retstep:
        return result
    step = (stop - start) / steps
    own = dtypes.common(place.queue.caps, np.result_type(step))
    return result, _filled(tape, _new(tape, place, own, ()), step)


def _diagonals(tape: Tape, place: Place, name: str, shape: Shape, k: int) -> View:
    """Compares each element's diagonal, which is its column less its row, with `k`."""
    mask = tape.new(place, BOOL, shape, c_strides(shape))
    diagonal = counter(shape, (-1, 1), -min(max(operator.index(k), -shape[0]), shape[1]))
    return operands.record_map(tape, Op(Kind.MAP, name, (INT64, INT64)), mask, [diagonal, 0])


@records(dpnp.eye)
def _eye(tape: Tape, N: int, /, M: Any = None, k: int = 0, dtype: Any = None, **where: Any) -> Any:
    place = requested_place(**where)
    shape = operands.as_shape((N, N if M is None else M))
    target = _new(tape, place, operands.as_dtype(dtype, place), shape)
    tape.record(COPY, target, _diagonals(tape, place, "equal", shape, k))
    return tape.array(target)


def _record_triangle(function: Any, comparison: str) -> None:
    @records(function, is_pure=True)
    def handler(tape: Tape, m: Any, /, *, k: int = 0) -> Any:
        view = tape.view(m)
        if not view.ndim:
            raise TypeError("it has no axis")
        view = view.broadcast_to(view.shape * 2) if view.ndim == 1 else view
        mask = _diagonals(tape, tape.place_of(view), comparison, view.shape[-2:], k)
        op = Op(Kind.MAP, "where", (BOOL, view.dtype, view.dtype))
        order = "F" if view.is_f_contiguous else "C"
        target = _new(tape, tape.place_of(view), view.dtype, view.shape, order)
        return tape.array(operands.record_map(tape, op, target, [mask, view, 0]))


_record_triangle(dpnp.tril, "less_equal")
_record_triangle(dpnp.triu, "greater_equal")


@records(dpnp.meshgrid)
def _meshgrid(
    tape: Tape, *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> Any:
    if indexing not in ("xy", "ij") or not xi:
        raise ValueError(f"indexing is {indexing!r}")
    for x in xi:
        tape.view(x)
    axes = list(range(len(xi)))
    if indexing == "xy" and len(xi) > 1:
        axes[:2] = 1, 0
    grids = [
        shapes.reshape(tape, x, [-1 if k == axis else 1 for k in range(len(xi))])
        for x, axis in zip(xi, axes, strict=True)
    ]
    grids = grids if sparse else shapes.broadcast_arrays(tape, *grids)
    return [copying.copy(tape, grid) for grid in grids] if copy else grids
