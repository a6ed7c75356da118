"""Records the elementwise functions, `where`, `clip` and casts. dpnp settles their dtypes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import dpnp
import numpy as np

from syclprims._cache import BoundedCache
from syclprims._compiler import elementwise
from syclprims._compiler.statements import Buffer, Fate, Kind, Op
from syclprims._compiler.views import View
from syclprims._dpnp.handlers import masks, operands
from syclprims._dpnp.handlers.operands import Operand, records, records_method
from syclprims._ir.dtypes import BOOL
from syclprims._ir.specs import DType
from syclprims._runtime.sycl.interception import callers
from syclprims._runtime.sycl.interception.placeholders import Place, place_of, requested_place
from syclprims._runtime.sycl.private import UFUNC_CLASSES, data_of
from syclprims._tracing.recorder import Recorder
from syclprims._tracing.refusals import NoWork, Unfusable
from syclprims._tracing.tape import Tape

_OUR_NAMES = {"abs": "absolute", "conj": "conjugate", "atan2": "arctan2", "fix": "trunc"}
_OUR_NAMES |= {f"a{name}{h}": f"arc{name}{h}" for name in ("sin", "cos", "tan") for h in ("", "h")}

callers.see_through(dpnp.around, dpnp.gradient, dpnp.trapezoid)


class _Typing(NamedTuple):
    """`given` is the dtype of each operand. A scalar is converted to it before `op` casts."""

    op: Op
    result: DType
    given: tuple[DType, ...]


_typings: BoundedCache[tuple[Any, ...], _Typing] = BoundedCache(2048)


def _typing(
    place: Place,
    function: Callable[..., Any],
    name: str,
    values: Sequence[Operand],
    out: View | None,
    in_place: bool,
) -> _Typing:
    """Calls `function` on empty arrays, so dtypes and their errors are dpnp's own."""
    kinds = [each.dtype.str if isinstance(each, View) else type(each) for each in (*values, out)]
    key = place.queue.target, name, in_place, *kinds
    if known := _typings.get(key):
        return known
    samples = [place.empty_array(x.dtype) if isinstance(x, View) else type(x)(1) for x in values]
    target = samples[0] if in_place else out and place.empty_array(out.dtype)
    result = function(*samples, out=target).dtype
    numbers = samples[name == "where" :]
    common = dpnp.result_type(*numbers) if any(map(_is_array, numbers)) else result
    given = [each.dtype if isinstance(each, View) else common for each in values]
    if name.startswith("logical_"):
        working = [BOOL] * len(values)
    elif name == "where":
        working = [BOOL, result, result]
    elif result == BOOL and not in_place:
        is_mixed = {dtype.kind for dtype in given} == {"i", "u"}  # no float holds both exactly
        working = given if is_mixed else [common] * len(values)
    else:
        working = [common if common.kind == "c" != result.kind else result] * len(values)
    return _typings.put(key, _Typing(Op(Kind.MAP, name, tuple(working)), result, tuple(given)))


def _is_array(value: object) -> bool:
    return isinstance(value, dpnp.ndarray)


class _Step(NamedTuple):
    """A call's statement. `result` is its new buffer, if it has one, and a dtype is a scalar's."""

    op: Op
    result: Buffer | None
    target: View
    sources: tuple[View | DType, ...]


# A function that is called again makes the same steps, with the same buffer numbers.
_steps: BoundedCache[tuple[Any, ...], _Step] = BoundedCache(8192)


def _elementwise(
    recorder: Recorder,
    function: Callable[..., Any],
    name: str,
    arguments: Sequence[Any],
    out: Any,
    order: str | None,
) -> Any:
    tape = recorder.tape
    if recorder.selections and (mask := masks.shared_by(recorder, *arguments, out)):
        whole = _elementwise(recorder, function, name, *masks.unmasked(arguments, out), order)
        return masks.selected(recorder, whole, mask) if out is None else out
    values = [operands.operand(tape, each) for each in arguments]
    target = None if out is None else tape.target(out)
    in_place = out is arguments[0] and len(arguments) == 2 and order == "K"
    place = operands.place_for(tape, values)
    chained = _chained(values[1]) if name == "power" else None
    kinds = [each if type(each) is View else type(each) for each in values]
    key = place.queue.target, name, chained, order, in_place, target or tape.next_buffer, *kinds
    if (step := _steps.get(key)) is None:
        typing = recorder.unrecorded(None, _typing, place, function, name, values, target, in_place)
        step = _steps.put(key, _step(tape, typing, chained, values, target, order))

    op, result, target, forms = step
    sources = [
        form if isinstance(form, View) else tape.number(value, form)
        for form, value in zip(forms, values, strict=False)
    ]
    if result:
        tape.add(result, place)
    tape.record(op, target, *sources)
    return tape.array(target) if result else out


def _step(
    tape: Tape,
    typing: _Typing,
    exponent: float | None,
    values: Sequence[Operand],
    out: View | None,
    order: str | None,
) -> _Step:
    op, dtype, given = typing
    if exponent is not None and (dtype.kind == "f" or (exponent >= 0 and exponent.is_integer())):
        op = Op(Kind.MAP, elementwise.CHAINED_POWERS[exponent], (dtype,))
    if reason := elementwise.unsupported(op, dtype):
        raise Unfusable(reason)
    shape = operands.shape_of(values)
    if out and out.shape != shape:
        raise ValueError("out has the wrong shape")
    target = out or tape.next_layout(dtype, shape, operands.strides_for(shape, values, order))
    forms = [
        each.broadcast_to(shape) if isinstance(each, View) else own
        for each, own in zip(values, given, strict=True)
    ]
    return _Step(
        op, None if out else Buffer(target, Fate.DEAD), target, tuple(forms[: len(op.detail)])
    )


def _chained(exponent: Operand) -> float | None:
    """The exponent, if it is a common one that has a quicker function. It is then compiled in."""
    if isinstance(exponent, View | complex | np.complexfloating):
        return None
    return float(exponent) if exponent in elementwise.CHAINED_POWERS else None


@records_method("__call__", *UFUNC_CLASSES)
def _ufunc(
    recorder: Recorder,
    function: Any,
    *arguments: Any,
    out: Any = None,
    order: str | None = "K",
    dtype: Any = None,
    where: Any = True,
    subok: Any = True,
) -> Any:
    if not (dtype is None and where is True and subok is True):
        raise Unfusable("it fuses only without dtype, where and subok")
    count = function.nin
    if len(arguments) == count + 1 and out is None:
        arguments, out = arguments[:count], arguments[count]
    if len(arguments) != count:
        raise TypeError("it has the wrong number of arguments")
    name = _OUR_NAMES.get(function.name_, function.name_)

    def call(*samples: Any, out: Any) -> Any:
        """A subclass has done its own part by now."""
        return UFUNC_CLASSES[count - 1].__call__(function, *samples, out=out)

    return _elementwise(recorder, call, name, arguments, out, order)


@records(dpnp.where)
def _where(
    recorder: Recorder, condition: Any, *choices: Any, order: str = "K", out: Any = None
) -> Any:
    if not choices:
        raise Unfusable("the shape of its result depends on the data")
    return _elementwise(recorder, dpnp.where, "where", (condition, *choices), out, order)


@records(dpnp.clip)
def _clip(
    recorder: Recorder, a: Any, /, min: Any = None, max: Any = None, *, out: Any = None
) -> Any:
    if min is None and max is None:
        raise Unfusable("it has no bounds")
    if min is not None and max is not None:
        return _elementwise(recorder, dpnp.clip, "clip", (a, min, max), out, "K")

    def clip(array: Any, bound: Any, out: Any) -> Any:
        return dpnp.clip(array, *((None, bound) if min is None else (bound, None)), out=out)

    name, bound = ("clip above", max) if min is None else ("clip below", min)
    return _elementwise(recorder, clip, name, (a, bound), out, "k")


@records(dpnp.nan_to_num)
def _nan_to_num(
    recorder: Recorder,
    x: Any,
    copy: bool = True,
    nan: Any = 0.0,
    posinf: Any = None,
    neginf: Any = None,
) -> Any:
    tape = recorder.tape
    view = tape.view(x)
    if view.dtype.kind != "f" or not copy:
        raise Unfusable("it fuses only for a copy of real floats")
    highest = float(np.finfo(view.dtype).max)
    values = [nan, highest if posinf is None else posinf, -highest if neginf is None else neginf]
    if not all(isinstance(value, int | float) for value in values):
        raise Unfusable("it fuses only with Python numbers")
    op = Op(Kind.MAP, "nan_to_num", (view.dtype,) * 4)
    target = operands.new_like(tape, view.dtype, view.shape, [view])
    return tape.array(operands.record_map(tape, op, target, [view, *values]))


@records(dpnp.astype)
def _astype(
    recorder: Recorder,
    x: Any,
    dtype: Any,
    /,
    *,
    order: str | None = "K",
    casting: Any = "unsafe",
    copy: bool = True,
    device: Any = None,
) -> Any:
    operands.require_defaults(device=(device, None))
    tape = recorder.tape
    view = tape.view(x)
    wanted = operands.as_dtype(dtype, tape.place_of(view))
    if not np.can_cast(view.dtype, wanted, casting):
        raise TypeError(f"casting is {casting!r}")
    if not copy and wanted == view.dtype:
        operands.require_defaults(order=(order or "K", "K"))
        return x
    return tape.array(operands.copied(tape, view, wanted, order))


@records(dpnp.copy)
def _copy(recorder: Recorder, a: Any, order: str = "K", subok: Any = False, **where: Any) -> Any:
    return _array(recorder, a, order=order, subok=subok, **where)


@records(dpnp.asarray)
def _asarray(
    recorder: Recorder,
    a: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    copy: Any = None,
    **rest: Any,
) -> Any:
    return _array(recorder, a, dtype, order=order, copy=copy, **rest)


@records(dpnp.array)
def _array(
    recorder: Recorder,
    a: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str | None = "K",
    subok: Any = False,
    ndmin: int = 0,
    like: Any = None,
    **where: Any,
) -> Any:
    if isinstance(a, list | tuple) and a and all(map(_is_array, a)) and copy is not False:
        a, copy = dpnp.stack(a), None
    if not _is_array(a):
        raise NoWork
    operands.require_defaults(subok=(subok, False), like=(like, None))
    tape = recorder.tape
    view = tape.view(a)
    place = tape.place_of(view)
    if requested_place(place, **where) != place:
        raise NoWork
    wanted = view.dtype if dtype is None else operands.as_dtype(dtype, place)
    is_laid_out = {"C": view.is_c_contiguous, "F": view.is_f_contiguous, "K": True}
    if (order or "K") not in is_laid_out or view.ndim < ndmin:
        raise Unfusable("it fuses only with the orders C, F and K, and if it adds no axes")
    if not copy and wanted == view.dtype and is_laid_out[order or "K"]:
        return a
    if copy is False:
        raise ValueError("it needs a copy")
    return tape.array(operands.copied(tape, view, wanted, order))


callers.see_through(dpnp.asanyarray, dpnp.ascontiguousarray, dpnp.asfortranarray)


def _with_empty_arrays(function: Any) -> None:
    """For a function that looks only at dtypes."""

    @records(function)
    def handler(recorder: Recorder, *args: Any, **kwargs: Any) -> Any:
        def call() -> Any:
            empty = [place_of(data_of(x)).empty_array(x.dtype) if _is_array(x) else x for x in args]
            return function(*empty, **kwargs)

        return recorder.unrecorded(None, call)


_with_empty_arrays(dpnp.result_type)
_with_empty_arrays(dpnp.can_cast)
