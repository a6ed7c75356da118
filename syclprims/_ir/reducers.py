"""The modes of contract: for each, a reducer and the expressions that go before and after it."""

import functools
from dataclasses import dataclass

import numpy as np

from syclprims._ir import dtypes
from syclprims._ir.dtypes import BOOL, FLOAT16, FLOAT32, INT64, UINT64, limit, value_ctype
from syclprims._ir.expressions import (
    ACCUMULATOR,
    Apply,
    Constant,
    Expr,
    Load,
    Member,
    Opaque,
    Outputs,
    Variable,
    cast,
)
from syclprims._ir.functors import ELEMENT_PARAMETERS, FINISH_PARAMETERS, Functor, Functors, Reducer
from syclprims._ir.scales import SCALES, may_leave_range
from syclprims._ir.sources import defines, include
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._ir.ufuncs import averaged, ufunc

MODES = (
    *("sum", "prod", "all", "any", "max", "min", "mean", "argmax", "argmin"),
    *("l1", "l2", "sum_square", "log_sum", "log_sum_exp", "var", "std"),
)
ORDERED_MODES = ("max", "min", "argmax", "argmin")
"""These need an ordering, and so real values, and at least one of them."""
POSITION_MODES = ("argmax", "argmin")
SPREAD_MODES = ("var", "std")
AVERAGING_MODES = ("mean", *SPREAD_MODES)
"""These divide by a count."""

_STEP_BITS = (15, 23, 31, 63)
"""Below 2**15 or 2**23 steps, 32 bits hold a sum of 16-bit or 8-bit integers. Below 2**31 they hold
a position, and 64 bits hold a sum of 32-bit integers."""
ANY_STEP_BITS = _STEP_BITS[-1]

_TRUTH_MODES = ("all", "any")
SQUARING_MODES = ("l2", "sum_square", *SPREAD_MODES)
_WIDENING_MODES = ("sum", "prod", "l1", "sum_square")
_FLOAT_ONLY_MODES = ("l2", "log_sum", "log_sum_exp", *SPREAD_MODES)
_REAL_MODES = ("l1", "l2", "sum_square", *SPREAD_MODES)


@dataclass(frozen=True, eq=False)
class Reduction:
    """A mode, resolved for one dtype.

    Attributes:
        operand: What elements are cast to first.
        value: What the reducer takes.
        result: The dtype of the output.
        count_dtype: That of the `count` which `finished` takes.
    """

    mode: str
    reducer: Reducer
    operand: DType
    value: DType
    result: DType
    count_dtype: DType

    @property
    def adds_squares(self) -> bool:
        """Whether it has a reducer of its own for squares, which keeps them in range."""
        return self.mode in SQUARING_MODES and self.value.kind in "fc"

    @property
    def takes_step_count(self) -> bool:
        """Whether its epilogue's `number` is the exact number of elements."""
        return self.mode in SPREAD_MODES and not self.adds_squares

    def prepared(self, element: Expr) -> Expr:
        """The value that the reducer takes for an element."""
        element = cast(element, self.operand)
        if self.operand == FLOAT16:
            element = cast(element, FLOAT32)
        if self.mode == "l1":
            element = ufunc("absolute", element)
        elif self.mode == "sum_square" and self.value.kind in "iu":
            return ufunc("square", cast(element, self.value))
        return cast(element, self.value)

    def lifted(self, value: Expr, ordinal: Expr | None = None) -> Expr:
        """The accumulator of one prepared value. Only argmax and argmin need its ordinal."""
        if self.reducer.is_scaled:
            value = Apply("scaled", self.value, value, Variable("c.scale", self.count_dtype))
        return Apply("lift", ACCUMULATOR, value, ordinal or Constant(0, INT64))

    def finished(self, count: Expr, number: Expr | None = None) -> Expr:
        """The result, from the number of elements and the functor's parameter `acc`.

        `number` takes the place of an `acc` that is a plain number.
        """
        whole = Variable("acc", ACCUMULATOR)
        if self.mode in POSITION_MODES:
            return cast(number or Member(whole, "y", INT64), self.result)
        result = number = number or Variable("acc", self.value)
        if self.adds_squares:
            result = self._from_squares(count)
        elif self.takes_step_count:
            result = Apply("variance", self.result, whole, count, number)
            result = ufunc("sqrt", result) if self.mode == "std" else result
        elif self.mode == "log_sum_exp":
            result = Apply("log_of_sum", self.value, whole)
        elif self.mode == "log_sum":
            result = Apply("logarithm", self.value, number)
        elif self.mode == "mean" and self.result.kind in "iu":
            # The sum wraps in the result's dtype, and the quotient is truncated, as in NumPy.
            total = cast(cast(number, self.result), self.count_dtype)
            result = Apply("truncated_mean", self.count_dtype, total, count)
        elif self.mode == "mean" and self.value.kind == "i":
            result = ufunc("divide", cast(number, self.result), count)
        elif self.mode == "mean":
            result = averaged(number, count)
        return cast(result, self.result)

    def contracted(self, count: Expr, number: Expr | None = None) -> Expr:
        """`finished`, for whole axes. Their sum starts from +0, as in NumPy, and so is never -0."""
        if self.mode == "sum" and self.value.kind in "fc":
            number = ufunc("add", number or Variable("acc", self.value), Constant(0, self.value))
        return self.finished(count, number)

    @property
    def unit(self) -> Expr:
        """In an epilogue, what undoes the scale at which the values were reduced."""
        real = self.count_dtype
        return Variable("c.unit", real) if self.reducer.is_scaled else Constant(1, real)

    def mean_square(self, count: Expr) -> Expr:
        """Of the scaled values, or of their deviations."""
        real = self.count_dtype
        if self.mode in SPREAD_MODES:
            return Apply("variance", real, Variable("acc", ACCUMULATOR), count)
        return ufunc("divide", Variable("acc", real), count)

    def _from_squares(self, count: Expr) -> Expr:
        squares = ufunc("absolute", Variable("acc", self.count_dtype))  # a sum of zeros is -0
        if self.mode in SPREAD_MODES:
            squares = self.mean_square(count)
        if self.mode in ("l2", "std"):
            return ufunc("multiply", ufunc("sqrt", squares), self.unit)
        return ufunc("multiply", ufunc("multiply", squares, self.unit), self.unit)

    def byte_reducer(self, source: DType) -> str | None:
        """The function of reduce/bytes.cl that can do this reduction of `source`."""
        function = {"any": "any_byte", "all": "all_bytes"}.get(self.mode)
        if self.mode in ("sum", "mean") and self.operand.kind in "iu":
            function = {"b": "count_bytes", "u": "sum_bytes"}.get(source.kind)
        return function if source.itemsize == 1 else None


@functools.lru_cache(maxsize=256)
def plain_functors(reduction: Reduction, source: DType) -> Functors:
    """From the operand `source` to `target`, for a mode that needs no count."""
    value = reduction.lifted(reduction.prepared(Load("source", source)))
    result = Outputs({"target": reduction.finished(Constant(1, INT64))})
    return Functors(
        Functor("map", ELEMENT_PARAMETERS, value),
        Functor("finish", FINISH_PARAMETERS, result),
        reduction.reducer,
    )


def counted(reduction: Reduction, count: DType) -> Reducer:
    """A reducer of plain numbers, as the members `inner` and `count` of a struct."""
    inner, names = reduction.reducer, ("acc_t", "identity", "merge")
    renamed = defines({name: f"inner_{name}" for name in names}) + inner.code
    renamed += "".join(f"#undef {name}\n" for name in names)
    code = renamed + defines({"COUNT_T": value_ctype(count)}) + include("reducers/counted.cl")
    return inner._replace(code=code, size=2 * max(inner.size, count.itemsize))


def shielded(value: Expr, caps: DeviceCaps) -> Expr:
    """`value`, with its last operation hidden from the optimizer by a zero that it can't see.

    With AVX-512, Intel's CPU compiler makes wrong code of a running max or min of `~x`.
    """
    dtype = value.type
    if caps.is_gpu or isinstance(dtype, Opaque) or dtype.kind not in "iu" or dtype.itemsize < 4:
        return value
    zero = Variable(f"({value_ctype(dtype)})get_global_offset(0)", dtype)
    return ufunc("bitwise_xor", value, zero)


def require_mode(mode: object, name: str = "mode") -> None:
    if mode not in MODES:
        raise ValueError(f"{name} is {mode!r}; it must be one of {', '.join(MODES)}")


def step_bits(steps: int) -> int:
    """The class of a reduction's length: it has fewer than `2 ** step_bits` steps."""
    return next((bits for bits in _STEP_BITS if steps < 1 << bits), ANY_STEP_BITS)


def reduction_for(
    mode: str, source: DType, dtype: DType | None, step_bits: int, caps: DeviceCaps
) -> Reduction:
    """`mode` of elements of dtype `source`, computed in `dtype` or as NumPy would."""
    # float64 compares equal to None, so None can't be part of a key.
    return _reduction(mode, source, step_bits, caps, *([] if dtype is None else [dtype]))


@functools.lru_cache(maxsize=1024)
def _reduction(
    mode: str, source: DType, step_bits: int, caps: DeviceCaps, dtype: DType | None = None
) -> Reduction:
    require_mode(mode)
    operand = _operand_dtype(mode, source, dtype, caps)
    result = INT64 if mode in POSITION_MODES else operand
    if mode in _REAL_MODES:
        result = dtypes.real_part(result)
    if operand == BOOL and mode in _WIDENING_MODES:  # asked for by dtype=bool
        mode = "all" if mode == "prod" else "any"

    value = operand if mode in SQUARING_MODES or mode in POSITION_MODES else result
    if value == FLOAT16:
        value = FLOAT32
    elif value.kind in "iu" and mode not in ORDERED_MODES:
        is_narrow = dtype is not None and mode in ("sum", "prod") and value.itemsize <= 4
        value = np.dtype(np.uint32) if is_narrow else UINT64
    count_dtype = dtypes.real_part(value) if value.kind in "fc" else INT64
    if result.kind == "u":
        count_dtype = UINT64
    if source.kind in "biu" and dtype is None and (mode == "sum" or (mode == "mean" and caps.fp64)):
        # An integer that can't overflow is exact, and quicker than a wider one or a double.
        needed = 8 * source.itemsize + step_bits
        if needed < (32 if mode == "sum" else 64):
            operand = value = np.dtype(np.int32 if needed < 32 else np.int64)
    is_narrow = source.kind in "biu" and source.itemsize <= 4
    if mode in SPREAD_MODES and is_narrow and dtype is None and step_bits < ANY_STEP_BITS:
        operand = value = np.dtype(np.int32 if 16 * source.itemsize + step_bits < 32 else np.int64)
        reducer = _integer_moments(value, 2 if source.itemsize == 4 else 1, result)
    elif mode in SQUARING_MODES and value.kind in "fc":
        is_scaled = all(may_leave_range(each, count_dtype) for each in (source, operand))
        reducer = _squaring_reducer(mode in SPREAD_MODES, value, is_scaled, caps)
    else:
        reducer = _reducer(mode, value, step_bits > 31)
    return Reduction(mode, reducer, operand, value, result, count_dtype)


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


def _number_settings(value: DType) -> dict[str, object]:
    """Those of reducers/numbers.cl."""
    real = dtypes.real_part(value)
    return {
        "VALUE_T": value_ctype(value),
        "REAL_T": value_ctype(real) if real.kind == "f" else None,
        "COMPLEX": "" if value.kind == "c" else None,
    }


def _squaring_reducer(is_centred: bool, value: DType, is_scaled: bool, caps: DeviceCaps) -> Reducer:
    real = dtypes.real_part(value)
    is_padded = is_centred and value == FLOAT32 and not caps.is_gpu
    size = 2 * value.itemsize + (2 + is_padded) * real.itemsize if is_centred else real.itemsize
    settings = _number_settings(value) | {
        "REAL_MAX": "FLT_MAX" if real == FLOAT32 else "DBL_MAX",
        "ON_GPU": caps.is_gpu,
        "PADDED": "" if is_padded else None,
    }
    code = include("reducers/moments.cl" if is_centred else "reducers/squares.cl")
    if is_scaled:
        step, least = (Constant(n, real).render() for n in SCALES[real][:2])
        settings |= {"SCALED": "", "SCALE_STEP": step, "LEAST_SUM": least}
        settings["REAL_BITS_T"] = dtypes.bits(real.itemsize).ctype
        code += include("reducers/partials.cl")
    member, fp64 = dtypes.stored(real), dtypes.needs_fp64(value)
    return Reducer(
        defines(settings) + code,
        size,
        member,
        fp64,
        is_costly=is_centred,
        is_scaled=is_scaled,
        counts=is_centred,
        excess_size=real.itemsize,
    )


def _integer_moments(value: DType, halves: int, real: DType) -> Reducer:
    member = dtypes.bits(value.itemsize)
    settings = {"SUM_T": member.ctype, "HALVES": halves, "RESULT_T": value_ctype(real)}
    code = defines(_number_settings(value) | settings) + include("reducers/integer_moments.cl")
    return Reducer(code, (1 + halves) * member.size, member, dtypes.needs_fp64(real))


def _reducer(mode: str, value: DType, is_long: bool) -> Reducer:
    settings, member = _number_settings(value), dtypes.stored(dtypes.real_part(value))
    greatest = mode in ("max", "argmax", "any")
    if mode in POSITION_MODES:
        member = dtypes.bits(8 if is_long else max(value.itemsize, 4))
        key = np.dtype(f"{'u' if value.kind == 'u' else 'i'}{member.size}")
        settings |= {
            "BEATS": ">" if greatest else "<",
            "KEY_T": value_ctype(key),
            "WORST": limit(key, not greatest),
            "BEST": limit(key, greatest),
            "LAST": limit(key, True),
            "BITS_T": "long" if value.itemsize == 8 else "int",
        }
        file, size = "position", 2 * member.size
    elif mode in ORDERED_MODES or mode in _TRUTH_MODES:
        settings |= {"BEATS": ">" if greatest else "<", "WORST": limit(value, not greatest)}
        file, size = "extreme", value.itemsize
    elif mode == "log_sum_exp":
        file, size = "log_sum_exp", 2 * value.itemsize
    else:
        file, size = "product" if mode == "prod" else "sum", value.itemsize
    code = defines(settings) + include(f"reducers/{file}.cl")
    return Reducer(code, size, member, dtypes.needs_fp64(value), mode == "log_sum_exp")
