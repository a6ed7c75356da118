"""Records the elementwise functions, `where` and `clip`. dpnp settles their dtypes and strides."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import dpnp
import numpy as np

from syclprims._cache import BoundedCache
from syclprims._dpnp import resolution
from syclprims._dpnp.handlers import assigned, maps, masks, operands
from syclprims._dpnp.handlers.operands import Operand, records, records_method
from syclprims._dpnp.resolution import Typing
from syclprims._ir import elementwise
from syclprims._ir.dtypes import BOOL
from syclprims._ir.statements import Kind, Op
from syclprims._ir.views import View
from syclprims._runtime.sycl.places import Place, array_holding
from syclprims._runtime.sycl.private import UFUNC_CLASSES
from syclprims._tracing.memos import Resize, learned
from syclprims._tracing.placeholders import Pending
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.steps import Made, Step, new_buffer
from syclprims._tracing.tape import Tape

_OUR_NAMES = {"abs": "absolute", "conj": "conjugate", "atan2": "arctan2", "fix": "trunc"}
_OUR_NAMES |= {f"a{name}{h}": f"arc{name}{h}" for name in ("sin", "cos", "tan") for h in ("", "h")}

_Typer: TypeAlias = Callable[[Any, Place, Sequence[Operand], bool], Typing]
"""It takes dpnp's function, the place, the operands, and whether the call is in place."""


_typings: BoundedCache[tuple[Any, ...], Typing] = BoundedCache(2048)


def name_of(function: Any) -> str:
    """Ours, for one of dpnp's ufuncs."""
    return _OUR_NAMES.get(function.name_, function.name_)


def _elementwise(
    tape: Tape,
    typer: _Typer,
    function: Any,
    name: str,
    arguments: Sequence[Any],
    out: Any,
    order: str | None,
) -> Any:
    if tape.owner.postponed and (unmasked := masks.unmasked(tape, arguments, out)):
        whole_arguments, whole_out, mask = unmasked
        whole = _elementwise(tape, typer, function, name, whole_arguments, whole_out, order)
        return masks.selected(tape, whole, mask) if out is None else out
    values = [each if operands.is_scalar(each) else tape.pending_of(each) for each in arguments]
    target = None if out is None else tape.pending_of(out)
    in_place = out is arguments[0] and len(arguments) == 2 and order == "K"
    chained = _chained(values[1]) if name == "power" else None

    key = tuple(map(maps.kind_of, values))
    aliased: list[int] = []
    way: Any = maps.NEW if order == "K" else order
    if target is not None:
        shares = [maps.shares_buffer(each, target) for each in values]
        aliased = [k for k, x in enumerate(values, 1) if shares[k - 1] and x is not target]
        if in_place:
            way, aliased, key = maps.IN_PLACE, [2] * shares[1], (*key, shares[1])
        else:
            way, key = (order,), (*key, target.layout, *aliased)
    if name == "power" and not isinstance(values[1], Pending):
        key += (chained,)

    def make(resize: Resize) -> Step:
        views, place = maps.formal_views(values, resize), operands.place_for(tape, values)
        dtypes = [each.dtype.str if isinstance(each, View) else type(each) for each in views]
        typed = place.queue.target, name, in_place, *dtypes
        typing = _typings.get(typed) or _typings.put(typed, typer(function, place, views, in_place))
        op, written = _op(name, typing, chained), resize(target.layout).view(0) if target else None
        result = _result(place, op, typing, views, written, order)
        forms = [x if isinstance(x, View) else t for x, t in zip(views, typing.given, strict=True)]
        return maps.step_for(tape, op, result, forms[: len(op.detail)], aliased)

    step = (memo := maps.memos[name, way]).get(key) or learned(memo, key, make)
    if target is None:
        return array_holding(tape.make(step, *tape.addresses_of(step, values)))
    maps.write(tape, step, target, values)
    return out


def _op(name: str, typing: Typing, exponent: float | None) -> Op:
    _, working, dtype = typing
    if exponent is not None and (dtype.kind == "f" or (exponent >= 0 and exponent.is_integer())):
        name, working = elementwise.CHAINED_POWERS[exponent], (dtype,)
    elif name.startswith("logical_"):
        working = (BOOL,) * len(working)
    op = Op(Kind.MAP, name, working)
    if reason := elementwise.unsupported(op, dtype):
        raise Unfusable(reason)
    return op


def _result(
    place: Place,
    op: Op,
    typing: Typing,
    values: Sequence[Operand],
    out: View | None,
    order: str | None,
) -> Made | View:
    given, working, dtype = typing
    shape = operands.shape_of(values)
    if out and (out.shape, out.dtype) != (shape, dtype):
        raise ValueError("out has the wrong shape or dtype")
    casts = [own != wanted for own, wanted in zip(given, working, strict=True)]
    if op.name == "where":  # dpnp tests a condition as it is
        casts[0] = False
    elif order == "K" and sum(casts) == 2:  # then F wins for an operand that is both C and F
        views = [each for each in values if isinstance(each, View)]
        is_c = all(view.is_c_contiguous for view in views)
        order = "F" if not is_c and all(view.is_f_contiguous for view in views) else order
    strides = resolution.result_strides(place, shape, values, order, casts)
    return out or new_buffer(place.queue.target, place.kind, dtype, shape, strides)


def _chained(exponent: maps.Value) -> float | None:
    """The exponent, if it is a common one that has a quicker function. It is then compiled in."""
    if isinstance(exponent, Pending | complex | np.complexfloating):
        return None
    return float(exponent) if exponent in elementwise.CHAINED_POWERS else None


@records_method("__call__", *UFUNC_CLASSES)
def ufunc(
    tape: Tape,
    function: Any,
    /,
    *arguments: Any,
    out: Any = None,
    order: str | None = "K",
    dtype: Any = None,
    where: Any = True,
    subok: Any = True,
) -> Any:
    if not (dtype is None and where is True and subok is True):
        raise Unfusable("with dtype, it fuses only for real arrays and no out")
    count = function.nin
    if len(arguments) == count + 1 and out is None:
        arguments, out = arguments[:count], arguments[count]
    if len(arguments) != count:
        raise TypeError("it has the wrong number of arguments")
    name = name_of(function)
    return _elementwise(tape, resolution.ufunc_typing, function, name, arguments, out, order)


@records_method("__call__", type(dpnp.round))
def _round(tape: Tape, function: Any, x: Any, /, decimals: Any = 0, out: Any = None) -> Any:
    if decimals != 0:
        raise Unfusable("with decimals, it fuses only for floats and no out")
    return ufunc(tape, function, x, out=out)


def _where_typing(function: Any, place: Place, values: Any, in_place: bool) -> Typing:
    given, working, result = resolution.typing_on_empty_arrays(function, place, values)
    return Typing(given, (BOOL, *working[1:]), result)


@records(dpnp.where)
def where(
    tape: Tape,
    condition: Any,
    x: Any = None,
    y: Any = None,
    /,
    *,
    order: str = "K",
    out: Any = None,
) -> Any:
    if x is None or y is None:
        raise Unfusable("the shape of its result depends on the data")
    return _elementwise(tape, _where_typing, dpnp.where, "where", (condition, x, y), out, order)


def _clip_typing(bounds: list[str], place: Place, values: Any, in_place: bool) -> Typing:
    def clip(array: Any, *given: Any) -> Any:
        return dpnp.clip(array, **dict(zip(bounds, given, strict=True)))

    return resolution.typing_on_empty_arrays(clip, place, values)


@records(dpnp.clip)
def _clip(
    tape: Tape, a: Any, /, min: Any = None, max: Any = None, *, out: Any = None, order: str = "K"
) -> Any:
    if isinstance(a, dpnp.ndarray) and a.dtype.kind in "iu":  # dpnp drops a bound that is no limit
        limits = np.iinfo(a.dtype)
        min = None if isinstance(min, int) and min <= limits.min else min
        max = None if isinstance(max, int) and max >= limits.max else max
    if min is None and max is None:
        min = a  # which copies it
    bounds = {name: each for name, each in (("min", min), ("max", max)) if each is not None}
    name = "clip above" if min is None else "clip below" if max is None else "clip"
    return _elementwise(tape, _clip_typing, [*bounds], name, (a, *bounds.values()), out, order)


@records(dpnp.nan_to_num)
def _nan_to_num(
    tape: Tape, x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    view = tape.view(x)
    if view.dtype.kind != "f" or not copy:
        raise Unfusable("it fuses only for a copy of real floats")
    highest, place = float(np.finfo(view.dtype).max), tape.place_of(view)
    values = [nan, highest if posinf is None else posinf, -highest if neginf is None else neginf]
    if not all(isinstance(value, int | float) for value in values):
        raise Unfusable("it fuses only with Python numbers")
    op = Op(Kind.MAP, "nan_to_num", (view.dtype,) * 4)
    strides = resolution.strides_like(place, view.shape, view)
    target = tape.new(place, view.dtype, view.shape, strides)
    numbers = [assigned.stored(tape, value, target) for value in values]
    return tape.array(operands.record_map(tape, op, target, [view, *numbers]))
