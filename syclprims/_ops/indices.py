"""Indices and offsets as users pass them, and the messages for bad ones."""

import numbers
import reprlib
from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from syclprims._core import dtypes
from syclprims._core.specs import DType, Shape
from syclprims._runtime.arrays import ARRAY_TYPES, Array, UsmArray, usm_array
from syclprims._runtime.memory import upload
from syclprims._runtime.private import as_dpnp
from syclprims._runtime.stream import stream_of

Indices: TypeAlias = Array | NDArray[Any] | Sequence[Any] | int | np.integer[Any]
Indexed: TypeAlias = int | slice | None
"""One axis, those that the last axis of the indices runs over, or None for the flattened array."""

_LONG = np.iinfo(np.int64)


def indices_on_device(indices: Indices, x: UsmArray, mode: str, indexed: Indexed) -> UsmArray:
    """`indices` as they are if on a device, and else a copy beside `x` that selects the same."""
    if isinstance(indices, ARRAY_TYPES):
        return usm_array(indices, "indices")
    host = _on_host(indices, "indices")
    if host.dtype.kind == "f":  # as ints, they need no fp64
        host = _truncated(host, refuse_fractions=mode == "raise")
    elif host.dtype.kind == "O":
        if mode == "wrap":
            np.mod(host, np.maximum(_extents(x, indexed, host.shape), 1), out=host, dtype=object)
        host = _saturated(host)
    return upload(stream_of(x.sycl_queue), host, x.usm_type)


def offsets_on_device(offsets: Indices, x: UsmArray) -> UsmArray:
    if isinstance(offsets, ARRAY_TYPES):
        return usm_array(offsets, "offsets")
    host = _on_host(offsets, "offsets")
    if host.dtype.kind == "f":
        raise TypeError(f"offsets has dtype {host.dtype}; it must be an integer dtype")
    fitted = _saturated(host) if host.dtype.kind == "O" else host
    return upload(stream_of(x.sycl_queue), fitted, x.usm_type)


def _on_host(values: Indices, name: str) -> NDArray[Any]:
    """Integers or floats. Python ints that no dtype holds stay exact, as objects."""
    if isinstance(values, ARRAY_TYPES):
        return np.asarray(as_dpnp(usm_array(values, name)).asnumpy())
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


def _truncated(host: NDArray[Any], refuse_fractions: bool) -> NDArray[np.int64]:
    """What `whole_part` in lib/lookup.cl makes of floats."""
    whole = np.trunc(host.astype(np.promote_types(host.dtype, np.float64)))
    fits = (np.abs(whole) < 2.0**63) & ((whole == host) | (not refuse_fractions))
    beyond = np.where(whole > 0, _LONG.max, _LONG.min)
    return np.where(fits, np.where(fits, whole, 0).astype(np.int64), beyond)


def _extents(x: UsmArray, indexed: Indexed, shape: Shape) -> NDArray[np.int64]:
    """Of the axis that each index selects from, or 1 if the call is one that planning refuses."""
    if indexed is None:
        return np.array(x.size)
    if isinstance(indexed, slice):
        extents = x.shape[indexed][: shape[-1]] if shape else ()
        return np.array(extents if shape[-1:] == (len(extents),) else 1, np.int64)
    return np.array(x.shape[indexed] if -x.ndim <= indexed < x.ndim else 1)


def raise_bad_index(indices: Indices, x: UsmArray, indexed: Indexed) -> NoReturn:
    """Names the first bad index."""
    host = _on_host(indices, "indices")
    extents = np.broadcast_to(_extents(x, indexed, host.shape), host.shape)
    floats = host.dtype.kind == "f"
    values = _truncated(host, refuse_fractions=True) if floats else host
    bad = np.asarray((values < -extents) | (values >= extents), bool)
    place = np.unravel_index(np.argmax(bad), host.shape)
    value, extent = host[place], extents[place]
    where = f"indices[{', '.join(map(str, place))}]" if place else "indices"
    if floats and value != np.trunc(value):
        raise IndexError(f"{where} is {value!s}, which is not a whole number")
    if indexed is None:
        axis = "the flattened array"
    elif isinstance(indexed, slice):
        axis = f"axis {indexed.start + place[-1]}"
    else:
        axis = f"axis {indexed % max(x.ndim, 1)}"
    raise IndexError(
        f"index {value!s} is out of bounds for {axis} with size {extent}: "
        f"{where} must be from {-extent} to {extent - 1}"
    )


def require_offsets(offsets: Indices, entries: int) -> None:
    host = _on_host(offsets, "offsets")
    bad = np.asarray(host > entries, bool)
    bad[1:] |= host[1:] < host[:-1]
    bad[:1] |= host[:1] != 0
    if bad.any():
        first = int(np.argmax(bad))
        raise ValueError(
            f"offsets[{first}] is {host[first]}; offsets must start at 0, never fall, "
            f"and be at most {entries}, the number of indices"
        )


def fill_slot(fill_value: object, dtype: DType) -> bytes:
    value = fill_value.item() if isinstance(fill_value, np.generic) else fill_value
    if not isinstance(value, numbers.Complex) or (isinstance(value, complex) and dtype.kind != "c"):
        raise TypeError(f"fill_value is {fill_value!r}; it must be a number that {dtype} can hold")
    try:
        with np.errstate(over="raise"):
            return dtypes.scalar_slot(value, dtype)
    except (OverflowError, FloatingPointError, ValueError):
        raise ValueError(f"fill_value is {fill_value!r}, which {dtype} can't hold") from None
