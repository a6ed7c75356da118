"""Reads the call stack: who called a dpnp function, and which one wants an array's data."""

import enum
import inspect
import itertools
import os
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

import dpnp

from syclprims._runtime.sycl.private import RAW_ACCESSORS, UFUNC_CLASSES

_DPNP = os.path.dirname(dpnp.__file__) + os.sep
_INTERCEPTION = os.path.dirname(__file__) + os.sep
_SYCLPRIMS = _INTERCEPTION.removesuffix(os.path.join("_runtime", "sycl", "interception", ""))
_WITHIN = _DPNP, _INTERCEPTION
_UNWRAPPING = dpnp.get_usm_ndarray.__code__


class Effect(enum.IntEnum):
    """What a call that isn't recorded may do with an array."""

    LOOKS = enum.auto()
    """It copies the array to the host or makes a view of it, which is no work for the device."""
    READS = enum.auto()
    WRITES = enum.auto()


# NumPy's functions that write to an argument other than `out`.
_WRITERS = {"copyto", "fill", "dpnp_fill", "fill_diagonal", "nan_to_num", "place", "put"}
_WRITERS |= {"put_along_axis", "putmask", "shuffle", "__setitem__"}
_LOOKERS = {"asnumpy", "item", "tolist", "tobytes", "tofile", "flags", "shape", "real", "imag"}
_LOOKERS |= {"view", "diagonal", "get_array", "get_usm_ndarray", "data", "synchronize_array_data"}
_LOOKERS |= {"to_device", "from_dlpack", "array_repr", "array_str", "array2string"}
_LOOKERS |= {
    f"__{name}__"
    for name in (
        *("bool", "int", "float", "complex", "index", "str", "repr", "format", "bytes"),
        *("array_namespace", "dlpack", "dlpack_device", "sycl_usm_array_interface", "usm_ndarray"),
    )
}


class Call(NamedTuple):
    """A call from outside dpnp to the function `name`, whose frame is `frame`."""

    name: str
    effect: Effect
    frame: FrameType


def _code_of(member: Any) -> Iterator[CodeType]:
    function = member.fget if isinstance(member, property) else member
    if isinstance(function, FunctionType):
        yield function.__code__
        yield from (each for each in function.__code__.co_consts if isinstance(each, CodeType))


def _classes_under(base: Any) -> list[type]:
    return [base, *(each for child in base.__subclasses__() for each in _classes_under(child))]


transparent: set[int] = {
    id(code)
    for cls in (dpnp.ndarray, *(each for base in UFUNC_CLASSES for each in _classes_under(base)))
    for member in vars(cls).values()
    for code in _code_of(member)
}
"""dpnp's code that only passes arrays on to public functions, as `x + y` does to `dpnp.add`.

What it calls is recorded. What the rest of dpnp calls is not, since that code holds the arrays' raw
memory too, and would miss a write that was put off. The set is of `id`s, as code is slow to hash.
"""


def see_through(*functions: FunctionType) -> None:
    """Makes functions transparent, and with them the helpers that they call."""
    for function in functions:
        code = function.__code__
        if id(code) not in transparent and RAW_ACCESSORS.isdisjoint(code.co_names):
            transparent.update(map(id, _code_of(function)))
            names = [name for name in code.co_names if name.startswith(("_", "dpnp_"))]
            helpers = map(function.__globals__.get, names)
            see_through(*[each for each in helpers if isinstance(each, FunctionType)])


def is_transparent(frame: FrameType | None) -> bool:
    return frame is not None and id(frame.f_code) in transparent


def outside_caller(frame: FrameType | None) -> FrameType | None:
    """The frame that a call is made for, or None if dpnp makes it for its own purposes."""
    while frame and id(frame.f_code) in transparent:
        frame = frame.f_back
    return None if frame is None or frame.f_code.co_filename.startswith(_WITHIN) else frame


def is_outside_dpnp(frame: FrameType | None) -> bool:
    """Whether `frame` is not dpnp's, and is not `dpnp.get_usm_ndarray` called from such a frame."""
    if frame and frame.f_code is _UNWRAPPING:
        frame = frame.f_back
    return frame is None or not frame.f_code.co_filename.startswith(_DPNP)


def running_call(frame: FrameType | None) -> Call | None:
    """The dpnp call that `frame` is a part of, if any."""
    frames = []
    while frame and frame.f_code.co_filename.startswith(_WITHIN):
        if frame.f_code.co_filename.startswith(_DPNP):
            frames.append(frame)
        frame = frame.f_back
    if not frames:
        return None
    # The call is the outermost that does more than pass its arrays on or unwrap them.
    own_work = (
        each
        for each in reversed(frames)
        if not is_transparent(each) and each.f_code.co_name not in RAW_ACCESSORS
    )
    working = next(own_work, frames[-1])
    name = getattr(working.f_locals.get("self"), "name_", working.f_code.co_name)
    for each in frames:
        if each is working or is_transparent(each):
            variables = each.f_locals.items()
            if each.f_code.co_name in _WRITERS or any(itertools.starmap(_is_output, variables)):
                return Call(name, Effect.WRITES, working)
    is_private = name.startswith("_") and not name.endswith("__")
    innermost = frames[0].f_code.co_name
    only_looks = is_transparent(working) and innermost in _LOOKERS - RAW_ACCESSORS
    looks = name in _LOOKERS or is_private or only_looks
    return Call(name, Effect.LOOKS if looks else Effect.READS, working)


def _is_output(name: str, value: object) -> bool:
    if name.startswith("overwrite_"):
        return bool(value)
    return name in ("out", "out1", "out2") and value is not None


def user_line() -> tuple[str, int]:
    """The file and the line of the innermost frame that is neither dpnp's nor ours."""
    frame = inspect.currentframe()
    assert frame is not None
    while frame.f_back and frame.f_code.co_filename.startswith((_DPNP, _SYCLPRIMS)):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno
