"""Chooses the language of a user's snippets: C if they are C, and otherwise C++.

Only the compiler can tell which, so it is asked. C is first because every OpenCL driver builds it.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from syclprims._errors import DeviceError
from syclprims._ir.functors import Functors
from syclprims._ir.plan import Program
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._runtime.compiler import cache, frontend
from syclprims._snippets.c_code import CCode
from syclprims._snippets.cpp_code import CppCode
from syclprims._snippets.user_code import UserCode

Language: TypeAlias = Callable[..., UserCode]
"""A subclass of UserCode, with `wide` already given."""


class Generated(NamedTuple):
    """What a definition's snippets become.

    Attributes:
        count_dtype: That of the constant `element_count`, if a reduction's result reads it.
    """

    functors: Functors
    count_dtype: DType | None = None


def compiles(generated: Generated, caps: DeviceCaps) -> bool:
    code = generated.functors
    return cache.compiles(caps, Program(code.user_code, "", code.options, trusted=False))


def in_its_language(
    generate: Callable[[Language], Generated], wide: bool, caps: DeviceCaps
) -> Generated:
    """Text that is neither is left to fail as C++, when it is built."""
    c, cpp = (functools.partial(language, wide=wide) for language in (CCode, CppCode))
    try:
        in_c = generate(c)
    except (ValueError, DeviceError):  # such as a pointer into a view, which a class can stand for
        if compiles(in_cpp := generate(cpp), caps):
            return in_cpp
        raise
    # Under a driver that isn't Intel's there is no front end to ask, and no C++.
    return in_c if not frontend.is_installed() or compiles(in_c, caps) else generate(cpp)
