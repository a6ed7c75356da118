"""The value of an assignment, if it is an array or a scalar that its target holds.

dpnp's functions convert a scalar in several ways, on the host or on the device. They agree only on
one that is in range, so any other is left to dpnp.
"""

import functools
import math
from typing import Any

import numpy as np

from syclprims._dpnp.handlers.operands import Operand, is_scalar
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._ir.views import View
from syclprims._tracing.refusals import Unfusable
from syclprims._tracing.tape import Tape


def stored(tape: Tape, value: Any, target: View) -> Operand:
    if not is_scalar(value):
        return tape.view(value)
    return number_for(target.dtype, value, tape.place_of(target).queue.caps)


def number_for(dtype: DType, scalar: Any, caps: DeviceCaps) -> complex:
    number: complex = scalar.item() if isinstance(scalar, np.generic) else scalar
    if not _holds(dtype, number, caps.fp64):
        raise Unfusable(f"{scalar!r} is out of the range of {dtype}")
    return number


def filling(tape: Tape, value: Any, target: View) -> Operand:
    """The same for `full` and `fill`, which convert a NumPy scalar only within its kind."""
    if isinstance(value, np.generic) and not np.can_cast(value.dtype, target.dtype, "same_kind"):
        raise Unfusable(f"it casts a {value.dtype} to {target.dtype}")
    return stored(tape, value, target)


def _holds(dtype: DType, number: complex, has_fp64: bool) -> bool:
    if isinstance(number, complex):
        parts = number.real, number.imag
        return dtype.kind == "c" and all(_holds(dtype, part, has_fp64) for part in parts)
    if isinstance(number, int) and not -(2**63) <= number < 2**64:
        return False
    lowest, highest = _range(dtype)
    if dtype.kind in "fc":
        return lowest <= number <= highest or not math.isfinite(number)
    if has_fp64 or isinstance(number, int):
        return lowest <= number <= highest
    with np.errstate(over="ignore"):  # without fp64, dpnp may go by way of float32
        single, convert = float(np.float32(number)), bool if dtype.kind == "b" else int
    return lowest <= number <= highest and convert(single) == convert(number)


@functools.cache
def _range(dtype: DType) -> tuple[float, float]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    highest = math.inf if dtype.kind == "b" else float(np.finfo(dtype).max)
    return -highest, highest
