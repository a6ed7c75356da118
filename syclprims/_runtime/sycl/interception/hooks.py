"""Hooks in dpnp's functions, and a guard on its arrays' data, for the threads that are listening.

A hook replaces a function's code and not the function, so a name from `from dpnp import sum` has it
too. Hooks stay once set, and in any other thread only pass the call on. The guard is there only
while some thread listens.
"""

import functools
import sys
import threading
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any, Protocol

import dpnp

from syclprims._runtime.sycl.interception import callers
from syclprims._runtime.sycl.interception.placeholders import is_raw
from syclprims._runtime.sycl.private import DATA_SLOT, data_of, set_data


class Listener(Protocol):
    """`is_deaf` says that dpnp is working for the listener itself."""

    is_deaf: bool

    def on_call(self, hook: "Hook", args: Any, kwargs: Any, caller: FrameType) -> Any:
        """Stands in for a hooked function."""

    def on_access(self, data: Any, frame: FrameType | None, exposes: bool) -> None:
        """Comes before any thread gets an array's data. Afterwards, that must be up to date.

        If the access `exposes` the data, code outside dpnp gets it, and may use it at any time.
        """

    def on_exposure(self, data: Any) -> None:
        """Follows such an access."""

    def on_creation(self, data: Any, frame: FrameType) -> None:
        """Comes as dpnp makes an array in the listener's thread."""


listeners: dict[int, Listener] = {}
"""By thread."""
_switching = threading.Lock()


class Hook:
    """`handler` is whatever the listener needs to stand in for `original`."""

    def __init__(self, original: Callable[..., Any], handler: Any) -> None:
        self.original, self.handler = original, handler

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if (
            listeners
            and (listener := listeners.get(threading.get_ident()))
            and not listener.is_deaf
        ):
            if caller := callers.outside_caller(sys._getframe(2)):
                return listener.on_call(self, args, kwargs, caller)
        return self.original(*args, **kwargs)


def _trampoline(*args: Any, **kwargs: Any) -> Any:
    hook: Any = "the hook"  # each copy of this code has its own Hook for this constant
    return hook(args, kwargs)


def hook_function(function: Any, handler: Any) -> None:
    original = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    original.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(original, function)
    del vars(original)["__wrapped__"]
    hook, code = Hook(original, handler), _trampoline.__code__
    constants = tuple([hook if each == "the hook" else each for each in code.co_consts])
    function.__wrapped__ = original  # for inspect.signature and help
    function.__code__ = code.replace(co_consts=constants, co_name=function.__name__)


def hook_method(cls: type, name: str, handler: Any) -> None:
    member = vars(cls)[name]
    original = member.fget if isinstance(member, property) else member
    hook = Hook(original, handler)

    @functools.wraps(original)
    def method(*args: Any, **kwargs: Any) -> Any:
        return hook(args, kwargs)

    setattr(cls, name, member.getter(method) if isinstance(member, property) else method)


def _codes(*names: str) -> set[int]:
    members = [vars(dpnp.ndarray)[name] for name in names]
    return {id((each.fget if isinstance(each, property) else each).__code__) for each in members}


_METADATA = _codes(
    *("shape", "dtype", "ndim", "size", "itemsize", "nbytes", "strides", "__len__"),
    *("device", "sycl_queue", "sycl_device", "sycl_context", "usm_type"),
)
_FLAGS = _codes("flags")
_EXPOSING = _codes(
    "get_array", "data", "__dlpack__", "__sycl_usm_array_interface__", "__usm_ndarray__"
)


def _guarded_get(array: dpnp.ndarray) -> Any:
    frame = sys._getframe(1)
    code = id(frame.f_code)
    if code in _METADATA or (code in _FLAGS and is_raw(data_of(array))):
        return data_of(array)
    exposes = code in _EXPOSING and callers.is_outside_dpnp(frame.f_back)
    for listener in (*listeners.values(),):
        listener.on_access(data_of(array), frame, exposes)
    for listener in (*listeners.values(),) if exposes else ():
        listener.on_exposure(data_of(array))
    return data_of(array)


def announce(value: object, but_to: Listener) -> None:
    """Tells the other listeners of an access to `value`, if it is an array."""
    if isinstance(value, dpnp.ndarray):
        for listener in (*listeners.values(),):
            if listener is not but_to:
                listener.on_access(data_of(value), None, False)


def _guarded_set(array: dpnp.ndarray, data: Any) -> None:
    set_data(array, data)
    if listener := listeners.get(threading.get_ident()):
        listener.on_creation(data, sys._getframe(1))


_GUARD = property(_guarded_get, _guarded_set)


def listen(listener: Listener) -> None:
    with _switching:
        listeners[threading.get_ident()] = listener
        setattr(dpnp.ndarray, DATA_SLOT.__name__, _GUARD)


def stop_listening() -> None:
    with _switching:
        listeners.pop(threading.get_ident(), None)
        if not listeners:
            setattr(dpnp.ndarray, DATA_SLOT.__name__, DATA_SLOT)
