"""Indices and offsets as users pass them."""

import numbers
import reprlib
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from syclprims._errors import warn
from syclprims._ir import dtypes
from syclprims._ir.specs import Shape
from syclprims._ir.views import View
from syclprims._runtime.arrays import as_array, is_array, queue_of
from syclprims._runtime.backend import Array, DeviceArray

Mode: TypeAlias = Literal["raise", "fill", "wrap", "clip"]
ScatterMode: TypeAlias = Literal["raise", "drop", "wrap", "clip"]
Indices: TypeAlias = Array | NDArray[Any] | Sequence[Any] | int | np.integer[Any]
Indexed: TypeAlias = int | slice | None
"""One axis, those that the last axis of the indices runs over, or None for the flattened array."""
Shaped: TypeAlias = DeviceArray | View

_LONG = np.iinfo(np.int64)


class _Default(int):
    """A number that can be told from the same one passed by the user."""


ZERO_BY_DEFAULT = _Default(0)


def indices_on_device(indices: Indices, x: DeviceArray, mode: str, indexed: Indexed) -> DeviceArray:
    """`indices` as they are if on a device, and else a copy beside `x` that selects the same."""
    if is_array(indices):
        return as_array(indices, "indices")
    return upload_beside(x, host_indices(indices, x, mode, indexed))


def host_indices(indices: Indices, x: Shaped, mode: str, indexed: Indexed) -> NDArray[Any]:
    """Integers of a dtype that every device has, which select the same from `x`."""
    host = on_host(indices, "indices")
    if host.dtype.kind == "f":  # converted here, float64 indices need no fp64
        return truncated(host, refuse_fractions=mode == "raise")
    if host.dtype.kind == "O":
        if mode == "wrap":
            np.mod(host, np.maximum(extents_of(x, indexed, host.shape), 1), out=host, dtype=object)
        return _saturated(host)
    return host


def offsets_on_device(offsets: Indices, x: DeviceArray | None) -> DeviceArray:
    if is_array(offsets):
        return as_array(offsets, "offsets")
    host = on_host(offsets, "offsets")
    if host.dtype.kind == "f":
        raise TypeError(f"offsets has dtype {host.dtype}; it must be an integer dtype")
    return upload_beside(x, _saturated(host) if host.dtype.kind == "O" else host)


def upload_beside(x: DeviceArray | None, values: NDArray[Any]) -> DeviceArray:
    """With no `x`, they go to the default device."""
    queue = queue_of([x])
    return queue.upload(values, queue.backend.memory_kind([x]))


def on_host(values: Indices, name: str) -> NDArray[Any]:
    """Integers or floats. Python ints that no dtype holds stay exact, as objects."""
    try:
        host = np.asarray(values)
    except (TypeError, ValueError):
        raise ValueError(
            f"{name} is {reprlib.repr(values)}; it must be one array, or numbers in lists of "
            "equal lengths"
        ) from None
    # NumPy makes floats of an empty list, and of ints that need both int64 and uint64.
    if host.dtype.kind == "O" or (host.dtype.kind == "f" and not isinstance(values, np.ndarray)):
        exact = np.asarray(values, object)
        if all(isinstance(value, numbers.Integral) for value in exact.flat):
            return np.array([int(value) for value in exact.flat], object).reshape(exact.shape)
    if host.dtype.kind not in "iuf":
        raise TypeError(
            f"{name} is {reprlib.repr(values)}, of dtype {host.dtype}; it must hold integers"
            + (" or floats" if name == "indices" else "")
        )
    return host


def _saturated(whole: NDArray[Any]) -> NDArray[np.int64]:
    fitted = [min(max(value, _LONG.min), _LONG.max) for value in whole.flat]
    return np.array(fitted, np.int64).reshape(whole.shape)


def truncated(host: NDArray[Any], refuse_fractions: bool) -> NDArray[np.int64]:
    """What WHOLE_PART in include/lookup.cl makes of floats."""
    whole = np.trunc(host.astype(np.promote_types(host.dtype, np.float64)))
    fits = (np.abs(whole) < 2.0**63) & ((whole == host) | (not refuse_fractions))
    beyond = np.where(whole > 0, _LONG.max, _LONG.min)
    return np.where(fits, np.where(fits, whole, 0).astype(np.int64), beyond)


def extents_of(x: Shaped, indexed: Indexed, shape: Shape) -> NDArray[np.int64]:
    """Of the axis that each index selects from, or 1 if the call is one that planning refuses."""
    if indexed is None:
        return np.array(x.size)
    if isinstance(indexed, slice):
        extents = x.shape[indexed][: shape[-1]] if shape else ()
        return np.array(extents if shape[-1:] == (len(extents),) else 1, np.int64)
    return np.array(x.shape[indexed] if -x.ndim <= indexed < x.ndim else 1)


def fill_scalars(mode: str, fill_value: object, x: DeviceArray) -> tuple[bytes, ...]:
    """The scalar slot of `fill_value`, if the mode has one."""
    if mode != "fill":
        if fill_value is not ZERO_BY_DEFAULT:
            warn(f'fill_value is ignored, as mode is {mode!r}; pass mode="fill" to use it')
        return ()
    dtype = x.dtype
    value = fill_value.item() if isinstance(fill_value, np.generic) else fill_value
    if not isinstance(value, numbers.Complex) or (isinstance(value, complex) and dtype.kind != "c"):
        raise TypeError(f"fill_value is {fill_value!r}; it must be a number that {dtype} can hold")
    try:
        with np.errstate(over="raise"):
            return (dtypes.scalar_slot(value, dtype),)
    except (OverflowError, FloatingPointError, ValueError):
        raise ValueError(f"fill_value is {fill_value!r}, which {dtype} can't hold") from None
