"""What a replayed function may use of the libraries, without any look inside.

A listed function has no effect but on its arguments, and a result that depends on nothing else.
dpnp's and ours are all listed, since a call of one that isn't recorded is seen as it is made.
"""

import builtins
import cmath
import functools
import itertools
import math
import operator
from collections.abc import Iterable
from types import BuiltinFunctionType, FunctionType
from typing import Any

import dpnp
import numpy as np

from syclprims._custom.arguments import Local
from syclprims._dispatch import calls, tracers
from syclprims._dpnp.hooks import MODULES
from syclprims._dpnp.replay.scans import TEXT
from syclprims._runtime.lines import is_library
from syclprims._runtime.sycl.places import DEVICE_CLASSES
from syclprims._runtime.sycl.private import TWO_OUTPUT_CLASSES, UFUNC_CLASSES

_NAMES = {
    builtins: """Ellipsis NotImplemented abs all any bool callable complex dict divmod enumerate
        filter float int isinstance issubclass iter len list map max min next pow range reversed
        round slice sorted str sum super tuple zip""",
    functools: "partial reduce",
    itertools: "accumulate chain combinations islice pairwise permutations product repeat starmap",
    operator: "add eq ge gt itemgetter le lt matmul mul ne neg pow sub truediv",
    np: "dtype finfo iinfo isscalar issubdtype max min ndim prod result_type shape sum",
    dpnp: "finfo iinfo mgrid ndarray ogrid",
}
_UFUNCS = (*UFUNC_CLASSES, *TWO_OUTPUT_CLASSES)


def _members(module: Any) -> list[Any]:
    return [value for name, value in vars(module).items() if not name.startswith("_")]


def _listed() -> Iterable[Any]:
    yield from (Local, tuple.__new__)  # the second makes a named tuple
    for module, names in _NAMES.items():
        yield from [getattr(module, name) for name in names.split()]
    yield from [x for x in _members(math) + _members(cmath) if type(x) is BuiltinFunctionType]
    for value in _members(np):
        is_number_class = isinstance(value, type) and issubclass(value, np.number | np.bool_)
        if is_number_class or isinstance(value, np.ufunc):
            yield value
    for value in itertools.chain(*map(_members, MODULES)):
        if isinstance(value, _UFUNCS) or (
            type(value) is FunctionType and is_library(value.__code__)
        ):
            yield value


LISTED = {id(value): value for value in _listed()}
ATTRIBUTE_USED_BY = {id(str): TEXT} | {
    id(value): value.__name__
    for value in _members(np)
    if id(value) in LISTED and not isinstance(value, type)
}
"""By `id`. Given an object that it doesn't know, NumPy calls its method of the same name."""
OUR_OPERATIONS = {id(vars(calls)), id(vars(tracers))}
"""The `id` of the globals of any of them."""


def is_our_kernel(cls: type) -> bool:
    scope = getattr(vars(cls).get("__call__"), "__globals__", None)
    return cls.__module__ == "syclprims" and id(scope) in OUR_OPERATIONS


def _unsafe_attributes() -> set[str]:
    """Those that have an effect, or lead out of what is guarded, on a value that needs no guard."""
    methods = {k for cls in DEVICE_CLASSES for k in dir(cls) if callable(getattr(cls, k))}
    private = {
        k for cls in (dpnp.ndarray, *DEVICE_CLASSES, *_UFUNCS) for k in dir(cls) if k[0] == "_"
    }
    others = "ctypes dump dumps format format_map get_array gi_code gi_frame mro tofile"
    return (methods | private | {*others.split()}) - {"copy"}


_UNSAFE = _unsafe_attributes()
_SAFE_SPECIALS = {"__call__", "__class__", "__getitem__", "__init__", "__len__", "__post_init__"}


def is_unsafe(attribute: str) -> bool:
    is_special = attribute.startswith("__") and attribute.endswith("__")
    return attribute not in _SAFE_SPECIALS if is_special else attribute in _UNSAFE


def array_class_is_dpnps() -> bool:
    """Whether the program has put no member of its own on dpnp's arrays."""
    for name, member in vars(dpnp.ndarray).items():
        parts = (member.fget, member.fset) if isinstance(member, property) else (member,)
        for part in filter(callable, parts):
            code = getattr(getattr(part, "__func__", part), "__code__", None)
            if not (code and is_library(code)) and name != "_syclprims_data":
                return False
    return True
