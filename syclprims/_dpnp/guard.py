"""A guard on the one slot through which dpnp reaches an array's data.

It is the backstop for whatever no hook announced, and takes that for a write. An array's metadata
doesn't go through it, as a placeholder can answer for that.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import dpnp
from dpnp.tensor import usm_ndarray

from syclprims._runtime.sycl.private import (
    DATA_SLOT,
    FLAGS_CLASS,
    data_of,
    data_of_flags,
    flag_bits,
    set_data,
    set_on_builtin_class,
    set_writable,
)
from syclprims._tracing.hazards import note_creation, undeclared_use
from syclprims._tracing.placeholders import Pending, current_data
from syclprims._tracing.state import observers, open_tapes, watching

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


class _Flags(FLAGS_CLASS):  # type: ignore[misc]
    """Those of an array that has no data yet."""

    __slots__ = ("_array",)
    _array: dpnp.ndarray

    def __new__(cls, array: dpnp.ndarray, bits: int) -> Any:
        flags = super().__new__(cls, None, bits)
        flags._array = array
        return flags

    # dpnp's would take its own flags for unequal, as they are not of this class.
    def __eq__(self, other: object) -> Any:
        return super().__eq__(other.flags if isinstance(other, FLAGS_CLASS) else other)

    def __ne__(self, other: object) -> Any:
        return not self == other


def _guarded_set_writable(flags: Any, value: object) -> None:
    """It launches the array's steps, as they and the next are checked against the old flag."""
    if type(flags) is _Flags:
        flags = undeclared_use(flags._array).flags
    elif open_tapes or observers or watching:
        undeclared_use(data_of_flags(flags))
    set_writable(flags, value)


def _flags(array: dpnp.ndarray) -> Any:
    data = current_data(array)
    if type(data) is Pending:
        view = data.layout.view(0)
        bits = flag_bits(view.is_c_contiguous, view.is_f_contiguous, data.layout.is_writable)
        return _Flags(array, bits)
    return (data if type(data) is usm_ndarray else undeclared_use(array)).flags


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
    flag = FLAGS_CLASS.writable
    guarded_flag = property(flag.__get__, _guarded_set_writable, doc=flag.__doc__)
    set_on_builtin_class(FLAGS_CLASS, "writable", guarded_flag)
    setattr(dpnp.ndarray, DATA_SLOT.__name__, property(_guarded_get, _guarded_set))
