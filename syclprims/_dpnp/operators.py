"""Puts the shortcuts in front of the arrays' operators, each with the memo of its handler."""

import functools
from collections.abc import Callable
from typing import Any

import dpnp

from syclprims._dpnp import hooks, reads, shortcuts
from syclprims._dpnp.handlers import arithmetic, creation, maps
from syclprims._runtime.lines import DPNP_FOLDER
from syclprims._runtime.sycl.private import UFUNC_CLASSES

_ARITHMETIC = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide"}
_ARITHMETIC |= {"floordiv": "floor_divide", "mod": "remainder"}
_ARITHMETIC |= {"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"}
_ARITHMETIC |= {"lshift": "left_shift", "rshift": "right_shift"}
_COMPARISONS = {"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"}
_COMPARISONS |= {"eq": "equal", "ne": "not_equal"}


def install() -> None:
    """It may be run again after a Ctrl-C."""
    for ufunc in vars(dpnp).values():
        if isinstance(ufunc, UFUNC_CLASSES):
            hooks.map_memos[ufunc] = maps.memos[arithmetic.name_of(ufunc), maps.NEW]
    hooks.map_memos[dpnp.where] = maps.memos["where", maps.NEW]
    for short, name in (_ARITHMETIC | _COMPARISONS).items():
        name = arithmetic.name_of(getattr(dpnp, name))
        _put(f"__{short}__", shortcuts.operator, maps.memos[name, maps.NEW])
        if short in _ARITHMETIC:
            _put(f"__r{short}__", shortcuts.reflected_operator, maps.memos[name, maps.NEW])
            _put(f"__i{short}__", shortcuts.in_place_operator, maps.memos[name, maps.IN_PLACE])
    _put("__pow__", shortcuts.power_operator, maps.memos["power", maps.NEW])
    _put("__matmul__", shortcuts.operator, hooks.handlers[dpnp.matmul].memo)
    _put("__init__", creation.constructor)
    _put("__getitem__", shortcuts.getitem)
    _put("__setitem__", shortcuts.setitem, maps.memos["copy", maps.ASSIGNED])
    for name in reads.KINDS:
        _put(f"__{name}__", reads.conversion, name)
    _put("item", reads.conversion, "item")


def _put(name: str, shortcut: Callable[..., Any], *settings: Any) -> None:
    """What the program has put into dpnp is the program's."""
    member = vars(dpnp.ndarray)[name]
    if getattr(member, "__wrapped__", member).__code__.co_filename.startswith(DPNP_FOLDER):
        setattr(dpnp.ndarray, name, functools.update_wrapper(shortcut(*settings, member), member))
