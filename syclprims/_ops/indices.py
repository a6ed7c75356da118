"""Indices and offsets as users pass them, and the messages for bad ones."""

import numbers
from collections.abc import Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from syclprims._core import dtypes
from syclprims._core.specs import DType
from syclprims._runtime.arrays import ARRAY_TYPES, Array, UsmArray, usm_array
from syclprims._runtime.memory import upload
from syclprims._runtime.private import as_dpnp
from syclprims._runtime.stream import stream_of

Indices: TypeAlias = Array | NDArray[Any] | Sequence[Any] | int | np.integer[Any]

_LONG = np.iinfo(np.int64)


def on_device(values: Indices, name: str, x: UsmArray, wrap_at: int = 0) -> UsmArray:
    """`values` as they are if on a device, and else a copy beside `x`.

    Python ints past 64 bits saturate, or wrap at `wrap_at` if that is not 0.
    """
    if isinstance(values, ARRAY_TYPES):
        return usm_array(values, name)
    stream = stream_of(x.sycl_queue)
    host = np.asarray(values)
    if host.dtype.kind in "fO" and not isinstance(values, np.ndarray):
        exact = np.asarray(values, object)  # NumPy makes floats of no ints, and of very wide ones
        if all(isinstance(value, numbers.Integral) for value in exact.flat):
            whole = [int(value) % wrap_at if wrap_at else int(value) for value in exact.flat]
            fitted = [min(max(value, _LONG.min), _LONG.max) for value in whole]
            host = np.array(fitted, np.int64).reshape(exact.shape)
    if host.dtype.kind not in "iuf" or host.dtype.itemsize > 8:
        raise TypeError(f"{name} has dtype {host.dtype}; it must be integer or float")
    if host.dtype == dtypes.FLOAT64 and not stream.caps.fp64:
        host = _without_float64(host)
    return upload(stream, host, x.usm_type)


def _without_float64(host: NDArray[Any]) -> NDArray[Any]:
    """Keeps whole values exact, and others recognisable as fractions."""
    if np.all((host == np.trunc(host)) & (np.abs(host) < 2.0**63)):
        return host.astype(np.int64)
    with np.errstate(over="ignore"):
        narrow = host.astype(np.float32)
    if not np.array_equal(np.trunc(narrow), np.trunc(host), equal_nan=True):
        raise ValueError("indices are float64 that float32 can't hold, and the device has no fp64")
    return narrow


def _on_host(values: Indices) -> NDArray[Any]:
    if isinstance(values, ARRAY_TYPES):
        return np.asarray(as_dpnp(usm_array(values, "indices")).asnumpy())
    return np.asarray(values)


def _where(flat: int, shape: tuple[int, ...]) -> str:
    return f"[{', '.join(map(str, np.unravel_index(flat, shape)))}]" if shape else ""


def raise_bad_index(indices: Indices, x: UsmArray, axes: Sequence[int]) -> NoReturn:
    """Names the first bad index. With several `axes`, the last axis of `indices` runs over them."""
    host = _on_host(indices)
    extents = np.array([(x.shape or (1,))[axis] for axis in axes])
    values = host.astype(np.float64) if host.dtype.kind == "f" else host
    bad = np.asarray((values < -extents) | (values >= extents), bool).reshape(host.shape)
    fractional = values != np.trunc(values) if host.dtype.kind == "f" else np.zeros_like(bad)
    first = int(np.argmax(bad | fractional))
    where, value = f"indices{_where(first, host.shape)}", host.flat[first]
    if fractional.flat[first]:
        raise IndexError(f"{where} is {value}, which is not a whole number")
    axis, extent = axes[first % len(axes)], extents[first % len(axes)]
    raise IndexError(
        f"index {value} is out of bounds for axis {axis} with size {extent}: "
        f"{where} must be from {-extent} to {extent - 1}"
    )


def require_offsets(offsets: Indices, entries: int) -> None:
    host = _on_host(offsets)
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
