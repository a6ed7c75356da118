"""The modes of contract: for each, a reducer and the C that goes before and after it."""

from dataclasses import dataclass

import numpy as np

from syclprims._core import dtypes
from syclprims._core.dtypes import BOOL, FLOAT16, FLOAT32, INT64, UINT64, convert, value_ctype
from syclprims._core.problems import Reducer
from syclprims._core.sources import defines, include
from syclprims._core.specs import DeviceCaps, DType

MODES = (
    *("sum", "prod", "all", "any", "max", "min", "mean", "argmax", "argmin"),
    *("l1", "l2", "sum_square", "log_sum", "log_sum_exp", "var", "std"),
)
ORDERED_MODES = ("max", "min", "argmax", "argmin")
"""These need an ordering, and so real values, and at least one of them."""
POSITION_MODES = ("argmax", "argmin")
SPREAD_MODES = ("var", "std")

_TRUTH_MODES = ("all", "any")
_WIDENING_MODES = ("sum", "prod", "l1", "sum_square")
_FLOAT_ONLY_MODES = ("l2", "log_sum", "log_sum_exp", *SPREAD_MODES)
_REAL_MODES = ("l1", "l2", "sum_square", *SPREAD_MODES)

_FINISHES = {
    "mean": "divided(acc, count)",
    "l2": "sqrt(acc)",
    "log_sum": "logarithm(acc)",
    "log_sum_exp": "log_of_sum(acc)",
    "var": "acc.squares / count",
    "std": "sqrt(acc.squares / count)",
    "argmax": "acc.ordinal",
    "argmin": "acc.ordinal",
}


@dataclass(frozen=True)
class Reduction:
    """A mode, resolved for one dtype.

    Attributes:
        operand: What elements are cast to first.
        result: The dtype of the output.
        count_dtype: The type of the variable `count` that `finish` reads.
    """

    mode: str
    reducer: Reducer
    operand: DType
    value: DType
    result: DType
    count_dtype: DType

    def cast(self, expression: str, source: DType) -> str:
        """C for the `value_t` that the reducer takes, from a value of dtype `source`."""
        element = convert(expression, source, self.operand)
        if self.mode == "l1" and self.operand.kind == "c":
            return f"hypot(({element}).x, ({element}).y)"
        if self.mode in ("l2", "sum_square") and self.operand.kind == "c":
            return f"dot({element}, {element})"
        if self.mode == "l1" and self.operand.kind in "if":
            element = f"{'fabs' if self.operand.kind == 'f' else 'abs'}({element})"
        element = f"(value_t)({element})"
        return f"squared_norm({element})" if self.mode in ("l2", "sum_square") else element

    def bytewise(self, source: DType) -> str:
        """The define of lib/bytes.cl, if that file can do this reduction of `source`."""
        function = {"any": "any_byte", "all": "all_bytes"}.get(self.mode)
        if self.mode == "sum" and self.operand.kind in "iu":
            function = {"b": "count_bytes", "u": "sum_bytes"}.get(source.kind)
        return defines({"MAP_BYTES": function if source.itemsize == 1 else None})

    def finish(self) -> str:
        """C for the result's value, from `acc` and `count`."""
        expression = _FINISHES.get(self.mode, "acc")
        if self.mode == "mean" and self.result.kind in "iu":
            expression = (
                f"({value_ctype(self.result)})acc / max(count, ({value_ctype(self.count_dtype)})1)"
            )
        return f"({value_ctype(self.result)})({expression})"


def require_mode(mode: object, name: str = "mode") -> None:
    if mode not in MODES:
        raise ValueError(f"{name} is {mode!r}; it must be one of {', '.join(MODES)}")


def reduction_for(
    mode: str, source: DType, dtype: DType | None, steps: int, caps: DeviceCaps
) -> Reduction:
    """`mode` over `steps` elements of dtype `source`, computed in `dtype` or as NumPy would."""
    require_mode(mode)
    operand = _operand_dtype(mode, source, dtype, caps)
    result = INT64 if mode in POSITION_MODES else operand
    if mode in _REAL_MODES:
        result = dtypes.real_part(result)
    if operand == BOOL and mode in _WIDENING_MODES:  # asked for by dtype=bool
        mode = "all" if mode == "prod" else "any"

    value = operand if mode in SPREAD_MODES or mode in POSITION_MODES else result
    if value == FLOAT16:
        value = FLOAT32
    elif value.kind in "iu" and mode not in ORDERED_MODES:
        value = UINT64
    count_dtype = dtypes.real_part(value) if value.kind in "fc" else INT64
    if result.kind == "u":
        count_dtype = UINT64
    return Reduction(mode, _reducer(mode, value, steps), operand, value, result, count_dtype)


def _operand_dtype(mode: str, source: DType, dtype: DType | None, caps: DeviceCaps) -> DType:
    if mode in ORDERED_MODES and "c" in (source.kind, source.kind if dtype is None else dtype.kind):
        raise TypeError(f"{mode} needs an ordering, which complex numbers lack; pass real values")
    if mode in _TRUTH_MODES or mode in POSITION_MODES:
        natural = BOOL if mode in _TRUTH_MODES else INT64
        if dtype is not None and dtype != natural:
            raise TypeError(f"dtype is {dtype}, but {mode} gives {natural}; leave dtype out")
        return BOOL if mode in _TRUTH_MODES else source
    if dtype is None:
        if source.kind in "fc" or mode in ORDERED_MODES:
            return source
        if mode in _WIDENING_MODES:
            return UINT64 if source.kind == "u" else INT64
        return dtypes.default_float(caps)

    dtypes.require_supported(dtype, caps, "dtype")
    if (mode in _FLOAT_ONLY_MODES and dtype.kind not in "fc") or (mode, dtype) == ("mean", BOOL):
        raise TypeError(f"dtype is {dtype}, which can't hold a {mode}; pass a float dtype")
    if source.kind == "c" and dtype.kind not in "bc":
        if mode not in _REAL_MODES or dtype.kind != "f" or dtype == FLOAT16:
            raise TypeError(
                f"dtype is {dtype}, which would drop imaginary parts; pass a complex one"
            )
        return np.result_type(dtype, np.complex64)
    return dtype


def _reducer(mode: str, value: DType, steps: int) -> Reducer:
    real = dtypes.real_part(value)
    settings: dict[str, object] = {
        "VALUE_T": value_ctype(value),
        "REAL_T": value_ctype(real) if real.kind == "f" else None,
        "COMPLEX": "" if value.kind == "c" else None,
    }
    greatest = mode in ("max", "argmax", "any")
    plane = dtypes.stored(real)
    if mode in POSITION_MODES:
        key = np.dtype(f"{'u' if value.kind == 'u' else 'i'}{max(value.itemsize, 4)}")
        ordinal = np.dtype("i4" if steps < 2**31 else "i8")
        settings |= {
            "BEATS": ">" if greatest else "<",
            "KEY_T": value_ctype(key),
            "WORST": limit(key, not greatest),
            "BEST": limit(key, greatest),
            "ORDINAL_T": value_ctype(ordinal),
            "LAST": limit(ordinal, True),
        }
        file, plane = "position", dtypes.word(max(key.itemsize, ordinal.itemsize))
        size = 2 * plane.size
    elif mode in ORDERED_MODES or mode in _TRUTH_MODES:
        settings |= {"BEATS": ">" if greatest else "<", "WORST": limit(value, not greatest)}
        file, size = "extreme", value.itemsize
    elif mode in SPREAD_MODES:
        file, size = "moments", value.itemsize + 2 * real.itemsize
    elif mode == "log_sum_exp":
        file, size = "log_sum_exp", 2 * value.itemsize
    else:
        file, size = "product" if mode == "prod" else "sum", value.itemsize
    return Reducer(defines(settings) + include(f"reducers/{file}.cl"), size, plane)


def limit(dtype: DType, highest: bool) -> str:
    """C for the highest or lowest value of `dtype`."""
    if dtype.kind == "f":
        return "INFINITY" if highest else "-INFINITY"
    if dtype.kind in "bu" and not highest:
        return "0"
    return (
        "1"
        if dtype == BOOL
        else f"{value_ctype(dtype).upper().replace('SHORT', 'SHRT')}_{'MAX' if highest else 'MIN'}"
    )
