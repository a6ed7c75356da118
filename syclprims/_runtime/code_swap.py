"""Redirects a Python function by replacing its code, so that every name for it has the change."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any


def _trampoline(*args: Any, **kwargs: Any) -> Any:
    target: Any = "the target"  # each copy of this code has its own function for this constant
    return target(*args, **kwargs)


def swap_code(function: Any, wrap: Callable[[Any], Callable[..., Any]]) -> None:
    """Makes `function` call `wrap(original)`. It keeps the original in `__wrapped__`."""
    original = FunctionType(function.__code__, function.__globals__, None, function.__defaults__)
    original.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(original, function)
    del vars(original)["__wrapped__"]
    target, code = wrap(original), _trampoline.__code__
    constants = tuple([target if each == "the target" else each for each in code.co_consts])
    function.__wrapped__ = original  # for inspect.signature and help
    function.__code__ = code.replace(co_consts=constants, co_name=function.__name__)
