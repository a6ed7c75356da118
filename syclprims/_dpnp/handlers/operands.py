"""What the handlers share: how they are hooked, and dpnp's rules for operands and results."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import dpnp
import numpy as np

from syclprims._compiler import elementwise
from syclprims._compiler.statements import COPY, Kind, Op, Source
from syclprims._compiler.views import COUNTER, View, dense_strides
from syclprims._ir import dtypes
from syclprims._ir.specs import MAX_RANK, DType, Shape, c_strides
from syclprims._runtime.sycl.backend import MEMORY_KINDS
from syclprims._runtime.sycl.interception import hooks
from syclprims._runtime.sycl.interception.placeholders import Place
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.tape import Tape

Handler = TypeVar("Handler", bound=Callable[..., Any])
Operand: TypeAlias = View | complex | np.generic
"""An array's view, or a scalar as the program gave it."""


def records(*functions: Any) -> Callable[[Handler], Handler]:
    """Lets a handler stand in for dpnp's functions. It takes the Recorder, and their arguments."""

    def hook(handler: Handler) -> Handler:
        for function in functions:
            hooks.hook_function(function, handler)
        return handler

    return hook


def records_method(name: str, *classes: type) -> Callable[[Handler], Handler]:
    def hook(handler: Handler) -> Handler:
        for cls in classes or (dpnp.ndarray,):
            hooks.hook_method(cls, name, handler)
        return handler

    return hook


def require_defaults(**arguments: tuple[object, object]) -> None:
    """Each is the value that was given, and the only one that fuses."""
    for name, (given, default) in arguments.items():
        if given is not default and not (isinstance(given, str) and given == default):
            raise Unfusable(f"it fuses only with {name}={default!r}")


def is_scalar(value: object) -> bool:
    return type(value) in (bool, int, float, complex) or isinstance(value, np.number | np.bool_)


def operand(tape: Tape, value: Any) -> Operand:
    return tape.view(value) if type(value) is dpnp.ndarray or not is_scalar(value) else value


def as_shape(shape: Any) -> Shape:
    extents = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else [shape]))
    if len(extents) > MAX_RANK:
        raise ValueError("there are too many axes")
    return extents


def as_dtype(dtype: Any, place: Place) -> DType:
    """None and `float` are the device's default."""
    caps = place.queue.caps
    if dtype is None or dtype is float or dtype is complex:
        return dtypes.common(caps, np.dtype(dtype))
    wanted: DType = np.dtype(dtype)
    dtypes.require_supported(wanted, caps, "dtype")
    if wanted == dtypes.FLOAT16 and not caps.fp16:
        raise TypeError("the device has no float16")
    return wanted


def place_for(tape: Tape, operands: Sequence[object]) -> Place:
    """Of a result. Device memory wins over shared, and shared over host."""
    if tape.only_place and View in map(type, operands):
        return tape.only_place
    views = [each for each in operands if isinstance(each, View) and each.buffer != COUNTER]
    if not views:
        raise TypeError("no operand is an array")
    return min(map(tape.place_of, views), key=lambda place: MEMORY_KINDS.index(place.kind))


def new_like(
    tape: Tape, dtype: DType, shape: Shape, operands: Sequence[object], order: str | None = "K"
) -> View:
    """A buffer for the result of `operands`, laid out as dpnp would."""
    return tape.new(place_for(tape, operands), dtype, shape, strides_for(shape, operands, order))


def strides_for(shape: Shape, operands: Sequence[object], order: str | None) -> Shape:
    """The operands matter to the orders K and A."""
    layouts = tuple([x[2:4] if isinstance(x, View) else ((), ()) for x in operands])
    return _strides_for(shape, layouts, order)


@functools.lru_cache(maxsize=1024)
def _strides_for(shape: Shape, layouts: tuple[Any, ...], order: str | None) -> Shape:
    if min(shape, default=0) < 0:
        raise ValueError("an extent is negative")
    views = [View(0, dtypes.BOOL, *layout) for layout in layouts]
    order = "K" if order is None else order
    if order not in ("C", "F", "A", "K", "c", "f", "a", "k"):
        raise ValueError(f"order is {order!r}")
    order, axes = order.upper(), range(len(shape))
    full = [view for view in views if view.ndim == len(shape)]
    if len(full) == len(views) - 1 > 0 and all(view.shape == shape for view in full):
        views = full if order == "K" else views
    if order == "C" or (order == "K" and any(view.is_c_contiguous for view in views)):
        return dense_strides(shape, axes)
    if order == "F" or all(view.is_f_contiguous for view in views):
        return dense_strides(shape, axes[::-1])
    if order == "A":
        return dense_strides(shape, axes)
    steps = [[view.strides[k] if k < view.ndim else 0 for view in views] for k in axes]
    moves = [[k < view.ndim and view.shape[k] > 1 for view in views] for k in axes]
    sizes = [[abs(a) * b for a, b in zip(steps[k], moves[k], strict=True)] for k in axes]
    strides = dense_strides(shape, sorted(axes, key=sizes.__getitem__, reverse=True))
    return tuple([-strides[k] if max(steps[k]) < 0 else strides[k] for k in axes])


@functools.lru_cache(maxsize=1024)
def broadcast_shape(*shapes: Shape) -> Shape:
    return np.broadcast_shapes(*shapes)


def shape_of(operands: Iterable[object]) -> Shape:
    return broadcast_shape(*[each.shape for each in operands if isinstance(each, View)])


def record_map(tape: Tape, op: Op, target: View, operands: Sequence[Operand]) -> View:
    """Scalars take the dtype that `op` computes in, or else the target's."""
    sources: list[Source] = []
    for k, each in enumerate(operands):
        if isinstance(each, View):
            sources.append(each.broadcast_to(target.shape))
        else:
            sources.append(tape.number(each, op.detail[k] if op.detail else target.dtype))
    tape.record(op, target, *sources)
    return target


def compute(tape: Tape, name: str, dtype: DType, *operands: Operand, result: Any = None) -> View:
    """A step of a function that is made of several. It computes in `dtype`, in C order."""
    op, shape = Op(Kind.MAP, name, (dtype,) * len(operands)), shape_of(operands)
    result = dtype if result is None else result
    elementwise.cost(op, result)
    target = tape.new(place_for(tape, operands), result, shape, c_strides(shape))
    return record_map(tape, op, target, operands)


def converted(tape: Tape, view: View, dtype: DType) -> View:
    return view if view.dtype == dtype else copied(tape, view, dtype, "K")


def copied(tape: Tape, view: View, dtype: DType, order: str | None) -> View:
    return record_map(tape, COPY, new_like(tape, dtype, view.shape, [view], order), [view])


def delivered(tape: Tape, result: View, out: Any) -> Any:
    """The array of a result, which is `out` if that is given."""
    if out is None:
        return tape.array(result)
    target = tape.target(out)
    if (target.dtype, target.shape) != (result.dtype, result.shape):
        raise Unfusable("it fuses only if out has the result's dtype and shape")
    tape.record(COPY, target, result)
    return out
