"""What the handlers share: how they are hooked, and dpnp's rules for operands and results."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import dpnp
import numpy as np

from syclprims._dpnp import hooks
from syclprims._dpnp.pure_handlers import PureHandler
from syclprims._dpnp.resolution import result_strides
from syclprims._ir import dtypes, elementwise
from syclprims._ir.specs import MAX_RANK, DType, Shape, broadcast_shapes
from syclprims._ir.statements import COPY, Kind, Op, Source
from syclprims._ir.views import COUNTER, View, dense_strides
from syclprims._runtime.sycl.backend import MEMORY_KINDS
from syclprims._runtime.sycl.places import Place
from syclprims._tracing.placeholders import Pending
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.tape import Tape

Handler = TypeVar("Handler", bound=Callable[..., Any])
Operand: TypeAlias = View | complex | np.generic
"""An array's view, or a scalar as the program gave it."""

_SCALAR_TYPES = {bool, int, float, complex, *dtypes.NUMPY_SCALARS}


def records(*functions: Any, is_pure: bool = False) -> Callable[[Handler], Handler]:
    """Lets a handler stand in for dpnp's functions. It takes a tape, and their arguments.

    One that `is_pure` becomes a PureHandler.
    """

    def hook(handler: Handler) -> Handler:
        hooks.handlers.update(
            dict.fromkeys(functions, PureHandler(handler) if is_pure else handler)
        )
        return handler

    return hook


def records_method(
    name: str, *classes: type, is_pure: bool = False
) -> Callable[[Handler], Handler]:
    return records(*[(cls, name) for cls in classes or (dpnp.ndarray,)], is_pure=is_pure)


def require_defaults(**arguments: tuple[object, object]) -> None:
    """Each is the value that was given, and the only one that fuses."""
    for name, (given, default) in arguments.items():
        if given is not default and not (isinstance(given, str) and given == default):
            raise Unfusable(f"it fuses only with {name}={default!r}")


def is_scalar(value: object) -> bool:
    return type(value) in _SCALAR_TYPES


def as_index(value: Any) -> int:
    """dpnp takes a bool for an integer in some places, and not in others."""
    if isinstance(value, bool):
        raise TypeError("a bool is no integer")
    return operator.index(value)


def as_shape(shape: Any) -> Shape:
    extents = tuple(map(as_index, shape if isinstance(shape, tuple | list) else [shape]))
    if len(extents) > MAX_RANK:
        raise ValueError("there are too many axes")
    return extents


def as_dtype(dtype: Any, place: Place) -> DType:
    """None is the device's default."""
    if isinstance(dtype, dpnp.ndarray):
        raise TypeError("an array is no dtype")
    caps = place.queue.caps
    wanted: DType = dtypes.default_float(caps) if dtype is None else np.dtype(dtype)
    lacked = "dD" * (not caps.fp64) + "e" * (not caps.fp16)
    if wanted not in dtypes.C_NAMES or wanted.char in lacked:
        raise TypeError(f"the device has no {wanted}")
    return wanted


def place_for(tape: Tape, operands: Sequence[object]) -> Place:
    """Of a result of views or Pendings. Device memory wins over shared, and shared over host."""
    arrays = [each for each in operands if isinstance(each, View | Pending)]
    if not arrays:
        raise TypeError("no operand is an array")
    places = (tape.storages[each.buffer].place for each in arrays if each.buffer != COUNTER)
    return tape.only_place or min(places, key=lambda place: MEMORY_KINDS.index(place.kind))


def new_result(tape: Tape, dtype: DType, shape: Shape, operands: Sequence[object]) -> View:
    """A buffer in C order, where dpnp would put the result of `operands`."""
    return tape.new(
        place_for(tape, operands), dtype, shape, dense_strides(shape, range(len(shape)))
    )


@functools.lru_cache(maxsize=1024)
def broadcast_shape(*shapes: Shape) -> Shape:
    if (shape := broadcast_shapes(shapes)) is None:
        raise ValueError("the shapes can't be broadcast together")
    return shape


def shape_of(operands: Iterable[object]) -> Shape:
    return broadcast_shape(*[each.shape for each in operands if isinstance(each, View)])


def record_map(tape: Tape, op: Op, target: View, operands: Sequence[Operand]) -> View:
    """Scalars take the dtype that `op` computes in, or else the target's."""
    sources: list[Source] = []
    for k, each in enumerate(operands):
        if isinstance(each, View):
            sources.append(each.broadcast_to(target.shape))
        else:
            sources.append(tape.scalar(each, op.detail[k] if op.detail else target.dtype))
    tape.record(op, target, *sources)
    return target


def compute(tape: Tape, name: str, dtype: DType, *operands: Operand, result: Any = None) -> View:
    """A step of a function that is made of several. It computes in `dtype`, in C order."""
    op, shape = Op(Kind.MAP, name, (dtype,) * len(operands)), shape_of(operands)
    result = dtype if result is None else result
    elementwise.cost(op, result)
    return record_map(tape, op, new_result(tape, result, shape, operands), operands)


def converted(tape: Tape, view: View, dtype: DType) -> View:
    return view if view.dtype == dtype else copied(tape, view, dtype, "K")


def copied(tape: Tape, view: View, dtype: DType, order: str | None) -> View:
    place = tape.place_of(view)
    strides = result_strides(place, view.shape, [view], order)
    return record_map(tape, COPY, tape.new(place, dtype, view.shape, strides), [view])


def delivered(tape: Tape, result: View, out: Any) -> Any:
    """The array of a result, which is `out` if that is given."""
    if out is None:
        return tape.array(result)
    target = tape.target(out)
    if (target.dtype, target.shape) != (result.dtype, result.shape):
        raise Unfusable("it fuses only if out has the result's dtype and shape")
    tape.record(COPY, target, result)
    return out
