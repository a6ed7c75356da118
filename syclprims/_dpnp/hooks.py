"""Hooks in all of dpnp's entry points, but for those that only pass their arrays on.

In a fused call a hook tries its handler, and then its decomposition. Otherwise, and in any other
thread, it launches what is recorded of the call's arguments. While dpnp is calling itself, it does
nothing.
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType
from typing import Any, NamedTuple

import dpnp
import dpnp.scipy.linalg
import dpnp.scipy.special
import numpy as np

from syclprims._dpnp import shortcuts
from syclprims._dpnp.effects import EFFECTS, HOST_READS, MAKES_VIEWS, Effect, outputs_of
from syclprims._dpnp.replay.varying import Varying, with_varying
from syclprims._ir.specs import MAX_RANK
from syclprims._runtime.code_swap import copy_of, swap_code
from syclprims._runtime.lines import DPNP_FOLDER, is_foreign
from syclprims._runtime.monitors import Activity, probed
from syclprims._runtime.sycl import startup
from syclprims._runtime.sycl.private import TWO_OUTPUT_CLASSES, UFUNC_CLASSES
from syclprims._tracing.hazards import unrecorded, viewing
from syclprims._tracing.memos import Memo
from syclprims._tracing.refusals import BAD_ARGUMENTS, Declined, Unfusable
from syclprims._tracing.state import thread

handlers: dict[Any, Any] = {}
"""What stands in for a function, or for a class and the name of its member. It takes a tape too."""
decompositions: dict[Any, Any] = {}
"""By the same keys: what does a call's work by other calls."""
map_memos: dict[Any, Memo] = {}
"""The steps of each elementwise function's calls that have no keyword."""

MODULES = (dpnp, dpnp.linalg, dpnp.fft, dpnp.random, dpnp.scipy.linalg, dpnp.scipy.special)
# The other subclasses of the ufuncs' classes only call those, after a warning or a test.
_CLASSES = {
    dpnp.ndarray: "ndarray",
    dpnp.flatiter: "flatiter",
    dpnp.random.RandomState: "RandomState",
    type(dpnp.mgrid): "mgrid",
    type(dpnp.ogrid): "ogrid",
    **dict.fromkeys([*UFUNC_CLASSES, *TWO_OUTPUT_CLASSES, type(dpnp.round)], "ufunc"),
}
_NOT_FUSED = Declined("it is not one of the functions that fuse")


class EntryPoint(NamedTuple):
    """`key` is that of its handler, and `replace` puts what it is given round the function."""

    name: str
    function: FunctionType
    key: Any
    replace: Callable[[Callable[[Any], Any]], None]


def entry_points() -> Iterator[EntryPoint]:
    """A function that has several names comes once for each."""
    for module in MODULES:
        for name, value in vars(module).items():
            if isinstance(value, FunctionType) and not name.startswith("_"):
                path = f"{module.__name__}.{name}".removeprefix("dpnp.")
                yield EntryPoint(path, value, value, functools.partial(swap_code, value))
    for cls, prefix in _CLASSES.items():
        for name, member in list(vars(cls).items()):
            is_public = not name.startswith("_") or name.endswith("__")
            if is_public and (prefix != "ufunc" or name in ("__call__", "outer")):
                yield from _members(cls, prefix, name, member)


def _members(cls: type, prefix: str, name: str, member: Any) -> Iterator[EntryPoint]:
    """A method, or a property's getter and setter."""

    def replace(function: Any, part: str | None, wrap: Callable[[Any], Any]) -> None:
        wrapper = functools.update_wrapper(wrap(function), function)
        setattr(cls, name, getattr(vars(cls)[name], part)(wrapper) if part else wrapper)

    parts = [(member, None, name)]
    if isinstance(member, property):
        parts = [(member.fget, "getter", name), (member.fset, "setter", f"{name}=")]  # type: ignore[list-item]
    for function, part, key in parts:
        if isinstance(function, FunctionType):
            install = functools.partial(replace, function, part)
            yield EntryPoint(f"{prefix}.{key}", function, (cls, key), install)


def install() -> None:
    """It may be run again after a Ctrl-C. What the program has put into dpnp is the program's."""
    for name, function, key, replace in {each.key: each for each in entry_points()}.values():
        is_dpnps = function.__code__.co_filename.startswith(DPNP_FOLDER)
        if is_dpnps and EFFECTS.get(name) is not Effect.PASSES:
            replace(functools.partial(_hook, name, key))


def _hook(name: str, key: Any, original: Any) -> Callable[..., Any]:
    handler, decomposition = handlers.get(key), decompositions.get(key)
    effect, outputs = EFFECTS.get(name), outputs_of(name, original)
    unhandled = Declined(None) if effect is Effect.LOOKS else _NOT_FUSED
    is_ufunc = name == "ufunc.__call__"
    path = f"{name.rpartition('.')[0]}.{original.__name__}".replace("RandomState", "random")
    recall = getattr(handler, "shortcut", None)
    by_dpnp = _read_by_dpnp if name in HOST_READS else _called_by_dpnp
    keywords = _keywords_of(original.__code__)

    def hook(*args: Any, **kwargs: Any) -> Any:
        if thread.in_call is not None:
            return original(*args, **kwargs)
        recorder = thread.recorder
        if recorder is None:
            return by_dpnp(original, args, kwargs, outputs)
        if startup.is_forked:
            startup.require_own_device()
        if recorder.watches and Varying in map(type, args):
            return with_varying(hook, handler if is_ufunc else None, args, kwargs)
        result = None
        if recall:
            result = recall(args, kwargs)
        elif not kwargs and (memo := map_memos.get(args[0] if is_ufunc else key)):
            result = shortcuts.call(memo, args[is_ufunc:])
        if result is not None:
            return result
        if kwargs and keywords is not None and not keywords.issuperset(kwargs):
            # dpnp refuses it. A handler might pass it on to one that takes more keywords.
            return by_dpnp(original, args, kwargs, outputs)
        result = recorder.record(handler, args, kwargs) if handler else unhandled
        if type(result) is not Declined:
            return result
        if decomposition and result.reason:
            try:
                return decomposition(*args, **kwargs)
            except (Unfusable, *BAD_ARGUMENTS) as refusal:
                if is_foreign(refusal):
                    raise
                result = result if handler else Declined.by(refusal)

        reason, may_be_wrong = result
        called = args[0].name_ if is_ufunc else path
        if reason and not may_be_wrong:
            recorder.report(called, reason)
        call = original, args, kwargs, outputs
        if name in MAKES_VIEWS:
            result = viewing(by_dpnp, *call)
        elif not recorder.watches:
            result = by_dpnp(*call)
        elif name in ("array", "asarray") and args and _is_numbers(args[0]):
            result = recorder.uploaded(viewing(by_dpnp, *call))
        else:
            recorder.doubt(f"it calls `{called.rpartition('.')[2]}`, which isn't recorded")
            result = by_dpnp(*call)
        if reason and may_be_wrong:  # dpnp had no error of its own to raise
            recorder.report(called, reason)
        return result

    return hook


def _keywords_of(code: CodeType) -> set[str] | None:
    """None if it takes any."""
    if code.co_flags & inspect.CO_VARKEYWORDS:
        return None
    return {*code.co_varnames[code.co_posonlyargcount : code.co_argcount + code.co_kwonlyargcount]}


def _name_of(function: Any, args: Any, *_: Any) -> str:
    name: str = function.__name__
    return getattr(args[0], "name_", name) if name == "__call__" and args else name


_called_by_dpnp = probed(Activity.DPNP_CALL, _name_of)(copy_of(unrecorded))
_read_by_dpnp = probed(Activity.HOST_READ)(copy_of(unrecorded))


def _is_numbers(value: Any, depth: int = MAX_RANK) -> bool:
    """Whether it is one, or lists of them. A NumPy array may have come from a file."""
    if type(value) in (list, tuple):
        return depth > 0 and all(_is_numbers(each, depth - 1) for each in value)
    return isinstance(value, int | float | complex | np.number | np.bool_)
