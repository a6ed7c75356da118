"""Hooks in dpnp's functions, for the threads that are listening.

A hook replaces a function's code and not the function, so a name from `from dpnp import sum` has it
too. Hooks stay once set, and in any other thread only pass the call on.
"""

import functools
import sys
import threading
from collections.abc import Callable
from types import FrameType, FunctionType
from typing import Any, Protocol

import dpnp

from syclprims._runtime.sycl.interception import callers

_EXPOSING = ("get_array", "data", "__dlpack__", "__sycl_usm_array_interface__", "__usm_ndarray__")


class Listener(Protocol):
    """`is_deaf` says that dpnp is working for the listener itself."""

    is_deaf: bool

    def on_call(self, hook: "Hook", args: Any, kwargs: Any, caller: FrameType) -> Any:
        """Stands in for a hooked function."""

    def on_exposure(self, array: dpnp.ndarray) -> None:
        """Comes before code outside dpnp, in any thread, gets data that it may use at any time."""


listeners: dict[int, Listener] = {}
"""By thread."""


class Hook:
    """`handler` is whatever the listener needs to stand in for `original`."""

    def __init__(self, original: Callable[..., Any], handler: Any) -> None:
        self.original, self.handler = original, handler

    def __call__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        listener = listeners.get(threading.get_ident()) if listeners else None
        if listener and not listener.is_deaf:
            caller = callers.outside_caller(sys._getframe(2))
            if caller:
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


def _replace_member(cls: type, name: str, wrap: Callable[[Any], Any]) -> None:
    """Replaces a method, or a property's getter, with what `wrap` makes of it."""
    member = vars(cls)[name]
    original: Any = member.fget if isinstance(member, property) else member
    wrapper = functools.update_wrapper(wrap(original), original)
    setattr(cls, name, member.getter(wrapper) if isinstance(member, property) else wrapper)


def hook_method(cls: type, name: str, handler: Any) -> None:
    def wrap(original: Any) -> Any:
        hook = Hook(original, handler)
        return lambda *args, **kwargs: hook(args, kwargs)

    _replace_member(cls, name, wrap)


def hook_exposures() -> None:
    """Tells the listeners whenever code outside dpnp takes an array's data."""

    def wrap(original: Any) -> Any:
        def member(array: dpnp.ndarray, **options: Any) -> Any:
            if listeners and callers.is_outside_dpnp(sys._getframe(1)):
                for listener in (*listeners.values(),):
                    listener.on_exposure(array)
            return original(array, **options)

        return member

    for name in _EXPOSING:
        _replace_member(dpnp.ndarray, name, wrap)
