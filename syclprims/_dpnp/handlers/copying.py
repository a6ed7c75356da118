"""Records casts and copies, and answers questions about dtypes."""

from typing import Any

import dpnp
import numpy as np

from syclprims._dpnp.handlers import joining, operands
from syclprims._dpnp.handlers.operands import records
from syclprims._runtime.sycl.places import place_of, requested_place
from syclprims._tracing.placeholders import current_data
from syclprims._tracing.refusals import NoWork, Unfusable
from syclprims._tracing.tape import Tape


def _is_array(value: object) -> bool:
    return isinstance(value, dpnp.ndarray)


@records(dpnp.astype, is_pure=True)
def _astype(
    tape: Tape,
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
    view = tape.view(x)
    wanted = operands.as_dtype(dtype, tape.place_of(view))
    if not np.can_cast(view.dtype, wanted, casting):
        raise TypeError(f"casting is {casting!r}")
    if not copy and wanted == view.dtype:
        operands.require_defaults(order=("K" if order is None else order, "K"))
        return x
    return tape.array(operands.copied(tape, view, wanted, order))


@records(dpnp.copy, is_pure=True)
def copy(tape: Tape, a: Any, order: str = "K", subok: Any = False, **where: Any) -> Any:
    return _array(tape, a, order=order, subok=subok, **where)


@records(dpnp.asarray)
def _asarray(
    tape: Tape, a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None, **rest: Any
) -> Any:
    return _array(tape, a, dtype, order=order, copy=copy, **rest)


@records(dpnp.array)
def _array(
    tape: Tape,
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
    if not (copy is None or isinstance(copy, bool)) or type(ndmin) is not int:
        raise TypeError("copy or ndmin has the wrong type")
    if isinstance(a, list | tuple) and a and all(map(_is_array, a)) and copy is not False:
        if len({each.dtype for each in a}) > 1 and dtype is not None:
            raise Unfusable("it casts arrays of several dtypes")
        a, copy = joining.stack(tape, a), None
    if not _is_array(a):
        raise NoWork
    operands.require_defaults(subok=(subok, False), like=(like, None))
    view = tape.view(a)
    place = tape.place_of(view)
    if requested_place(place, **where) != place:
        raise NoWork
    wanted = view.dtype if dtype is None else operands.as_dtype(dtype, place)
    is_laid_out = {"C": view.is_c_contiguous, "F": view.is_f_contiguous, "K": True}
    order = "K" if order is None else order
    if order not in is_laid_out or view.ndim < ndmin:
        raise Unfusable("it fuses only with the orders C, F and K, and if it adds no axes")
    if not copy and wanted == view.dtype and is_laid_out[order]:
        return a
    if copy is False:
        raise ValueError("it needs a copy")
    return tape.array(operands.copied(tape, view, wanted, order))


@records(dpnp.result_type)
def _result_type(tape: Tape, *values: Any) -> Any:
    def emptied(array: Any) -> Any:
        return place_of(current_data(array)).empty_array(array.dtype)

    return dpnp.result_type(*[emptied(each) if _is_array(each) else each for each in values])
