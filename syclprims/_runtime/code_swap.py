"""Redirects a Python function by replacing its code, so that every name for it has the change."""

import functools
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any


def _trampoline(*args: Any, **kwargs: Any) -> Any:
    target: Any = "the target"  # each copy of this code has its own function for this constant
    return target(*args, **kwargs)


def swap_code(function: Any, wrap: Callable[[Any], Callable[..., Any]]) -> None:
    """Makes `function` call `wrap(original)`. It keeps the original in `__wrapped__`."""
    original = copy_of(function)
    code = _calling(wrap(original), function.__name__)
    function.__wrapped__ = original  # for inspect.signature and help
    function.__code__ = code


def redirected(function: Any, wrap: Callable[[Any], Callable[..., Any]]) -> CodeType:
    """The code that `swap_code` would give it."""
    return _calling(wrap(copy_of(function)), function.__name__)


def copy_of(function: Any) -> FunctionType:
    copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    copy.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(copy, function)
    del vars(copy)["__wrapped__"]
    return copy


def _calling(target: Callable[..., Any], name: str) -> CodeType:
    code = _trampoline.__code__
    constants = tuple([target if each == "the target" else each for each in code.co_consts])
    return code.replace(co_consts=constants, co_name=name)
