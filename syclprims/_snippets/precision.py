"""Decides whether a kernel's literals, and its maths functions of integers, are doubles.

They are where the device has fp64, as in CUDA. Elsewhere they are floats, so that float32 code
still runs, unless that would change a result by more than its last digits.
"""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from syclprims._errors import DeviceError
from syclprims._ir import dtypes
from syclprims._ir.plan import Program
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._runtime.compiler import cache, frontend
from syclprims._snippets import cpp_dialect, dialect, lost_digits
from syclprims._snippets.language import Generated, Language, compiles, in_its_language
from syclprims._snippets.parameters import Arguments
from syclprims._snippets.tokens import tokens
from syclprims._snippets.user_code import WRAPPER

_ONE_FUNCTION_EACH = """\
#pragma OPENCL FP_CONTRACT OFF
#pragma clang attribute push(__attribute__((always_inline)), apply_to = function)
{}
#pragma clang attribute pop
"""


def _outgrows_float(dtype: DType) -> bool:
    return dtype.kind in "iu" and dtype.itemsize >= 4


def _described(generated: Generated, caps: DeviceCaps) -> bytes:
    """SPIR-V with a function for each snippet, which calls no other."""
    code = generated.functors.user_code.replace(WRAPPER, f"{WRAPPER} __attribute__((used))")
    program = Program(_ONE_FUNCTION_EACH.format(code), "", generated.functors.options, False)
    return cache.spirv_of(caps, program, debug=True)


class Precision:
    """That of one kernel, for one set of dtypes. `accumulated` are those of its reduce_type."""

    def __init__(
        self,
        name: str,
        snippets: Mapping[str, str],
        headers: str,
        arguments: Arguments,
        accumulated: Sequence[DType],
    ) -> None:
        self._name = name
        inputs = [p.dtype for p in arguments.inputs]
        results = [*(p.dtype for p in arguments.outputs), *accumulated]
        self._has_doubles = any(map(dtypes.needs_fp64, (*inputs, *results))) or any(
            re.fullmatch(r"double\d*", word) for word in tokens("\n".join(snippets.values()))
        )
        self._has_floats = any(dtype.kind in "fc" for dtype in inputs)
        self._has_whole_results = any(dtype.kind not in "fc" for dtype in results)
        self._has_wide_results = any(map(_outgrows_float, results))
        self._wide_inputs = [p for p in arguments.inputs if _outgrows_float(p.dtype)]

        computing = [text for label, text in snippets.items() if label != "identity"]
        words = tokens("\n".join([*computing, headers]))
        self._constants = list(filter(dialect.is_double_constant, words))
        functions = [word for word in words if word in dialect.MATH or word in cpp_dialect.SPECIAL]
        self._causes = self._constants + functions
        identity = tokens(snippets.get("identity", ""))
        self._may_differ = bool(self._causes) or any(map(dialect.is_double_constant, identity))

    def choose(self, generate: Callable[[Language], Generated], caps: DeviceCaps) -> Generated:
        in_floats = functools.partial(in_its_language, generate, False, caps)
        if self._has_doubles:
            return in_its_language(generate, True, caps)
        if not self._may_differ:
            return in_floats()
        if not caps.fp64:
            self._require_small_integers()
        if not frontend.is_installed():
            return in_its_language(generate, caps.fp64, caps)
        if not (caps.fp64 or self._constants or self._wide_inputs):
            return in_floats()

        with_fp64 = replace(caps, fp64=True)
        as_in_cuda = in_its_language(generate, True, with_fp64)
        if not compiles(as_in_cuda, with_fp64):
            # OpenCL's own functions and vectors don't mix the two, as in `clamp(x, 0.0, 1.0)`.
            if any(
                lost_digits.is_extreme(word, bool(self._wide_inputs)) for word in self._constants
            ):
                _described(as_in_cuda, with_fp64)  # raises what the compiler says
            return in_floats()
        if caps.fp64:
            return as_in_cuda
        if compiles(narrow := in_floats(), caps):
            self._require_same_values(_described(as_in_cuda, with_fp64), _described(narrow, caps))
        return narrow

    def _require_small_integers(self) -> None:
        """A kernel of nothing but integers is expected to be exact."""
        may_be_large = self._wide_inputs or ("pow" in self._causes and self._has_wide_results)
        if self._causes and self._has_whole_results and may_be_large and not self._has_floats:
            cause = self._causes[0]
            in_float = f"{cause}_F" if cause[0].isupper() else f"{cause}f"
            raise DeviceError(
                f"{self._name} uses {cause} with integers, which needs fp64 to be exact past "
                "2**24, and the device has none; use integer arithmetic (abs, min, max, *, /), "
                f"or write {in_float} to accept float32"
            )

    def _require_same_values(self, in_doubles: bytes, in_floats: bytes) -> None:
        inputs, whole = self._wide_inputs, self._has_whole_results
        if loss := lost_digits.first_loss(in_doubles, in_floats, inputs, whole):
            raise DeviceError(
                f"{self._name} {loss}, which needs fp64, and the device has none; use integer "
                "arithmetic or numbers that a float holds, or write 0.5f for 0.5 and fmodf for "
                "fmod, and so on, to accept float32"
            )
