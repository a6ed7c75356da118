"""Turns the options that users pass into plain, hashable values."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

import numpy as np

from syclprims._ir.specs import DType

Ints: TypeAlias = SupportsIndex | Sequence[SupportsIndex]

_ONLY_INTS = frozenset([int])


def as_int(value: Any, name: str) -> int:
    if type(value) is int:
        return value
    try:
        if not isinstance(value, bool):
            return operator.index(value)
    except TypeError:
        pass
    raise TypeError(f"{name} is {value!r}; it must be an int")


def as_ints(value: Any, name: str) -> tuple[int, ...]:
    if type(value) is int:
        return (value,)
    if type(value) is tuple and _ONLY_INTS.issuperset(map(type, value)):
        return value
    many = isinstance(value, Iterable) and getattr(value, "ndim", 1) != 0
    try:
        return tuple([as_int(item, name) for item in (value if many else (value,))])
    except TypeError:
        raise TypeError(f"{name} is {value!r}; it must be an int or a sequence of ints") from None


def optional_int(value: Any, name: str) -> int | None:
    return None if value is None else as_int(value, name)


def optional_ints(value: Any, name: str) -> tuple[int, ...] | None:
    return None if value is None else as_ints(value, name)


def as_name(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} is {value!r}; it must be a str")
    return value


def as_dtype(value: Any) -> DType:
    try:
        dtype: DType = np.dtype(value)
    except (TypeError, ValueError):
        raise TypeError(f"dtype is {value!r}; it must be a dtype, such as 'float32'") from None
    return dtype
