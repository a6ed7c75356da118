"""Decides what a fused kernel computes in double.

Float is the rule, so that float32 code runs on a GPU without fp64. But a float holds 24 bits, so
integer results of maths on wider integers need double.
"""

import re
from collections.abc import Mapping, Sequence

from syclprims._errors import DeviceError
from syclprims._fusion.dialect import Doubles, is_double_in_cuda
from syclprims._fusion.parameters import Arguments
from syclprims._fusion.tokens import tokens
from syclprims._ir import dtypes
from syclprims._ir.specs import DeviceCaps, DType


def _outgrows_float(dtype: DType) -> bool:
    return dtype.kind in "iu" and dtype.itemsize >= 4


def doubles_of(
    name: str,
    snippets: Mapping[str, str],
    arguments: Arguments,
    accumulated: Sequence[DType],
    caps: DeviceCaps,
) -> Doubles:
    inputs = [p.dtype for p in arguments.inputs]
    results = [*(p.dtype for p in arguments.outputs), *accumulated]
    if any(map(dtypes.needs_fp64, (*inputs, *results))) or any(
        re.fullmatch(r"double\d*", token) for token in tokens("\n".join(snippets.values()))
    ):
        return Doubles.ALL

    computing = "\n".join(text for label, text in snippets.items() if label != "identity")
    causes = [token for token in tokens(computing) if is_double_in_cuda(token)]
    whole_results = any(dtype.kind not in "fc" for dtype in results)
    if not (causes and whole_results and any(map(_outgrows_float, (*inputs, *results)))):
        return Doubles.NONE
    has_floats = any(dtype.kind in "fc" for dtype in inputs)
    if caps.fp64:
        return Doubles.FUNCTIONS if has_floats else Doubles.ALL
    if not has_floats and ("pow" in causes or any(map(_outgrows_float, inputs))):
        cause = causes[0]
        in_float = f"{cause}_F" if cause.startswith("M_") else f"{cause}f"
        raise DeviceError(
            f"{name} uses {cause} with integers, which needs fp64 to be exact past 2**24, and the "
            f"device has none; use integer arithmetic (abs, min, max, *, /), or write {in_float} "
            "to accept float32"
        )
    return Doubles.NONE
