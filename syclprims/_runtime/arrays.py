"""Takes the arrays that users pass, and finds their backend and queue."""

import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np

from syclprims._ir.specs import MAX_ALIGNMENT
from syclprims._ir.views import View
from syclprims._runtime.backend import Arrays, Backend, DeviceArray, Queue

V = TypeVar("V")


class _ByType(dict[type, V]):
    """Finds a value for each type once. Every call looks up its arguments' types."""

    def __init__(self, pick: Callable[[Backend, type], V]) -> None:
        self._pick = pick

    def __missing__(self, value_type: type) -> Any:
        backends = _other_backends.copy()
        if sys.modules.get("dpnp"):  # if not, this is none of its types
            from syclprims._runtime.sycl.backend import BACKEND

            backends.append(BACKEND)
        for backend in backends:
            for array_type in backend.array_types:
                if issubclass(value_type, array_type):
                    return self.setdefault(value_type, self._pick(backend, array_type))
        nothing: Any = None
        return self.setdefault(value_type, nothing)


_other_backends: list[Backend] = []
BACKENDS: _ByType[Backend] = _ByType(lambda backend, array_type: backend)
"""For each type of DeviceArray."""
UNWRAPPERS: _ByType[Any] = _ByType(lambda backend, array_type: backend.array_types[array_type])
"""For a type of array, the function that gives its DeviceArray. For any other type, None."""


def register(backend: Backend) -> None:
    """Lets the operations take another library's arrays. Call it before making any."""
    _other_backends.append(backend)


def is_array(value: object) -> bool:
    return UNWRAPPERS[type(value)] is not None


def as_array(value: object, name: str) -> DeviceArray:
    """The device array behind the argument `name`."""
    if unwrap := UNWRAPPERS[type(value)]:
        array: DeviceArray = unwrap(value)
        return array
    kind = "a NumPy array" if isinstance(value, np.ndarray) else type(value).__name__
    raise TypeError(
        f"{name} must be a dpnp.ndarray or a usm_ndarray, not {kind}; "
        f"put it on the device with dpnp.asarray({name})"
    )


def backend_of(arrays: Arrays) -> Backend:
    """That of the first. With no array, it is dpnp's."""
    for array in arrays:
        if array is not None:
            return BACKENDS[type(array)]
    from syclprims._runtime.sycl.backend import BACKEND

    return BACKEND


def queue_of(arrays: Arrays) -> Queue:
    """The one queue of the arrays. With no array, it is dpnp's default queue."""
    return backend_of(arrays).queue_of(arrays)


def queue_among(values: Iterable[object]) -> Queue:
    """The same for a user's arguments, of which only some are arrays."""
    arrays = []
    for value in values:
        if unwrap := UNWRAPPERS[type(value)]:
            arrays.append(unwrap(value))
    return backend_of(arrays).queue_of(arrays)


def address_of(array: DeviceArray) -> int:
    return BACKENDS[type(array)].address(array)


def view_of(array: DeviceArray, slot: int = 0) -> View:
    """Its layout, as the buffer `slot` of a call. Element 0 is its own first element."""
    address = address_of(array) | MAX_ALIGNMENT
    return View(slot, array.dtype, array.shape, array.strides, 0, address & -address)
