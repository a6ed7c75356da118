"""Takes the arrays that users pass, and finds their backend and queue."""

import functools
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from syclprims._ir.specs import MAX_ALIGNMENT, ArraySpec
from syclprims._runtime.backend import Arrays, Backend, DeviceArray, Queue

_other_backends: list[Backend] = []


def register(backend: Backend) -> None:
    """Lets the operations take another library's arrays."""
    _other_backends.append(backend)
    backend_for.cache_clear()


def _find_backend(array_type: type) -> Backend | None:
    backends = _other_backends.copy()
    if sys.modules.get("dpnp"):  # if not, this is none of its types
        from syclprims._runtime.sycl.backend import BACKEND

        backends.append(BACKEND)
    return next((each for each in backends if issubclass(array_type, each.array_types)), None)


backend_for: Any = functools.lru_cache(maxsize=256)(_find_backend)
"""The Backend of a type of array, or None for any other type."""


def is_array(value: object) -> bool:
    return backend_for(type(value)) is not None


def as_array(value: object, name: str) -> DeviceArray:
    """The device array behind the argument `name`."""
    backend: Backend | None = backend_for(type(value))
    if backend is not None:
        return backend.unwrap(value)
    kind = "a NumPy array" if isinstance(value, np.ndarray) else type(value).__name__
    raise TypeError(
        f"{name} must be a dpnp.ndarray or a usm_ndarray, not {kind}; "
        f"put it on the device with dpnp.asarray({name})"
    )


def queue_of(arrays: Arrays) -> Queue:
    """The one queue of the arrays. With no array, it is dpnp's default queue."""
    for array in arrays:
        if array is not None:
            backend: Backend = backend_for(type(array))
            return backend.queue_of(arrays)
    from syclprims._runtime.sycl.backend import open_queue

    return open_queue()


def queue_among(values: Iterable[object]) -> Queue:
    """The same for a user's arguments, of which only some are arrays."""
    arrays = []
    for value in values:
        if backend := backend_for(type(value)):
            arrays.append(backend.unwrap(value))
    return queue_of(arrays)


def address_of(array: DeviceArray) -> int:
    backend: Backend = backend_for(type(array))
    return backend.address(array)


def spec_of(array: DeviceArray) -> ArraySpec:
    address = address_of(array) | MAX_ALIGNMENT
    return ArraySpec(array.dtype, array.shape, array.strides, address & -address)
