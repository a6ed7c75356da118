"""A guard on the one slot through which dpnp reaches an array's data.

It is the backstop for whatever no hook announced, and takes that for a write. An array's metadata
doesn't go through it, as a placeholder can answer for that.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import dpnp
from dpnp.tensor import usm_ndarray

from syclprims._ir.views import View
from syclprims._runtime.sycl.private import DATA_SLOT, data_of, set_data
from syclprims._tracing.hazards import note_creation, undeclared_use
from syclprims._tracing.placeholders import Pending, current_data
from syclprims._tracing.state import observers, open_tapes, thread, watching

_LAYOUT = "dtype ndim shape size"
_METADATA = "device itemsize nbytes sycl_context sycl_device sycl_queue usm_type"


def _guarded_get(array: dpnp.ndarray) -> Any:
    data = data_of(array)
    if open_tapes or observers or watching or type(data) is not usm_ndarray:
        return undeclared_use(array)
    return data


def _guarded_set(array: dpnp.ndarray, data: Any) -> None:
    set_data(array, data)
    if open_tapes or observers:
        note_creation(data)


class _Flags:
    """An array's flags in a fused call. A change launches it, as its steps were checked before.

    If it has no data yet, so does any other use but a test of its layout.
    """

    __slots__ = ("_array", "c_contiguous", "f_contiguous", "fnc")

    def __init__(self, array: dpnp.ndarray, data: Any) -> None:
        view = View(0, data.dtype, data.shape, data.strides)
        in_c, in_f = view.is_c_contiguous, view.is_f_contiguous
        for name, value in zip(self.__slots__, (array, in_c, in_f, in_f and not in_c), strict=True):
            object.__setattr__(self, name, value)

    def _real(self) -> Any:
        data = current_data(self._array)
        return (data if type(data) is usm_ndarray else undeclared_use(self._array)).flags

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real(), name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(undeclared_use(self._array).flags, name, value)

    def __getitem__(self, name: str) -> Any:
        return self._real()[name]

    def __setitem__(self, name: str, value: object) -> None:
        undeclared_use(self._array).flags[name] = value

    def __eq__(self, other: object) -> Any:
        return self._real() == (other._real() if isinstance(other, _Flags) else other)

    def __repr__(self) -> str:
        return repr(self._real())


def _flags(array: dpnp.ndarray) -> Any:
    data = current_data(array)
    is_real = type(data) is usm_ndarray
    if type(data) is Pending or (is_real and thread.recorder and thread.in_call is None):
        return _Flags(array, data)
    return (data if is_real else undeclared_use(array)).flags


def _length(array: dpnp.ndarray) -> int:
    if not (shape := array.shape):
        raise TypeError("len() of unsized object")
    return shape[0]  # type: ignore[no-any-return]


def _strides(array: dpnp.ndarray) -> tuple[int, ...]:
    data = current_data(array)
    return tuple([stride * data.itemsize for stride in data.strides])


def _of_layout(name: str) -> Callable[[dpnp.ndarray], Any]:
    """A Pending stays in its array for these, as the shortcuts look for it there."""
    read = attrgetter(name)

    def getter(array: dpnp.ndarray) -> Any:
        data = array._syclprims_data
        return read(data.layout if type(data) is Pending and data.token else current_data(array))

    return getter


def _of_data(read: Callable[[Any], Any]) -> Callable[[dpnp.ndarray], Any]:
    return lambda array: read(current_data(array))


def install() -> None:
    getters = {name: _of_data(attrgetter(name)) for name in _METADATA.split()}
    getters |= {name: _of_layout(name) for name in _LAYOUT.split()}
    for name, getter in (getters | {"flags": _flags, "strides": _strides}).items():
        original = vars(dpnp.ndarray)[name]
        setattr(dpnp.ndarray, name, property(getter, original.fset, doc=original.__doc__))
    dpnp.ndarray.__len__ = _length
    setattr(dpnp.ndarray, DATA_SLOT.__name__, property(_guarded_get, _guarded_set))
