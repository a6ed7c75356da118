"""A guard on the data of every dpnp array, for as long as any thread has put off some work."""

import sys
import threading
from types import FrameType
from typing import Any, Protocol

import dpnp

from syclprims._runtime.sycl.interception import callers
from syclprims._runtime.sycl.interception.placeholders import Selection, is_raw
from syclprims._runtime.sycl.private import DATA_SLOT, data_of, set_data


class Watcher(Protocol):
    def on_access(self, data: Any, frame: FrameType | None) -> None:
        """Comes before any thread gets an array's data. Afterwards, that must be up to date."""

    def on_creation(self, data: Any, frame: FrameType) -> None:
        """Comes as dpnp makes an array in the watcher's thread."""


watchers: dict[int, Watcher] = {}
"""By thread."""
_switching = threading.Lock()


def _codes(*names: str) -> set[int]:
    members = [vars(dpnp.ndarray)[name] for name in names]
    return {id(getattr(each, "fget", each).__code__) for each in members}


_PLACEMENT = _codes("dtype", "device", "sycl_queue", "sycl_device", "sycl_context", "usm_type")
_LAYOUT = _codes("shape", "ndim", "size", "itemsize", "nbytes", "strides", "__len__")
_FLAGS = _codes("flags")


def _guarded_get(array: dpnp.ndarray) -> Any:
    """A placeholder can answer for the metadata, so asking for that launches nothing."""
    frame, data = sys._getframe(1), data_of(array)
    code = id(frame.f_code)
    if code in _PLACEMENT:
        return data
    if isinstance(data, Selection):
        data = data.resolve(array)
    if code in _LAYOUT:
        return data
    # The program may set a flag, so only dpnp's transparent code gets a placeholder's.
    if code in _FLAGS and (is_raw(data) or callers.is_transparent(frame.f_back)):
        return data
    for watcher in (*watchers.values(),):
        watcher.on_access(data_of(array), frame)
    return data_of(array)


def _guarded_set(array: dpnp.ndarray, data: Any) -> None:
    set_data(array, data)
    if watcher := watchers.get(threading.get_ident()):
        watcher.on_creation(data, sys._getframe(1))


_GUARD = property(_guarded_get, _guarded_set)


def watch(thread: int, watcher: Watcher) -> None:
    with _switching:
        watchers[thread] = watcher
        setattr(dpnp.ndarray, DATA_SLOT.__name__, _GUARD)


def stop_watching(thread: int) -> None:
    with _switching:
        if watchers.pop(thread, None) and not watchers:
            setattr(dpnp.ndarray, DATA_SLOT.__name__, DATA_SLOT)
