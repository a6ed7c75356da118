"""What softmax and the norms compute, as expressions over the statistics of a row."""

import functools
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from syclprims._ir import dtypes
from syclprims._ir.dtypes import FLOAT16, FLOAT32
from syclprims._ir.expressions import (
    ACCUMULATOR,
    Apply,
    Constant,
    Expr,
    Load,
    Member,
    Outputs,
    Scalar,
    Variable,
    Where,
    cast,
)
from syclprims._ir.passes import Passes, Rescaling, Statistic, Summary, row_length
from syclprims._ir.reducers import ANY_STEP_BITS, Reduction, reduction_for
from syclprims._ir.scales import SCALES
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._ir.ufuncs import cpu_exponential, ufunc

_ACC = Variable("acc", ACCUMULATOR)
_SUMMARY_MODES = {"layer_norm": "var", "rms_norm": "sum_square"}
_EPS_NAMES = ("eps", "shrunk_eps", "enlarged_eps")
_add, _subtract, _multiply = (functools.partial(ufunc, f) for f in ("add", "subtract", "multiply"))


class _Definition(NamedTuple):
    """`summarised` and `derived` are for its Summary. The rest are as Passes takes them."""

    result: Expr
    summarised: Mapping[Expr, Expr]
    row_inputs: tuple[Expr, ...] = ()
    rescaling: Rescaling | None = None
    derived: Mapping[Expr, Expr] = {}


@functools.lru_cache(maxsize=256)
def passes_of(name: str, caps: DeviceCaps, result: DType, *arrays: tuple[str, DType]) -> Passes:
    """`arrays` has the dtype of "x", and of "weight" and "bias" if there are any."""
    real, types = FLOAT32 if result == FLOAT16 else result, dict(arrays)
    x, pivot = (cast(Load(operand, types["x"]), real) for operand in ("source", "pivot"))
    mode = _SUMMARY_MODES.get(name, "log_sum_exp")
    reduction = reduction_for(mode, types["x"], real, ANY_STEP_BITS, caps)
    if name == "layer_norm":
        definition = _layer_norm(x, pivot, _Factors(reduction, caps))
    elif name == "rms_norm":
        definition = _rms_norm(x, _Factors(reduction, caps))
    else:
        definition = _softmax(x, functools.partial(_exp, caps, result), name == "log_softmax")
    value, summarised, row_inputs, rescaling, derived = definition
    for role, function in (("weight", _multiply), ("bias", _add)):
        if role in types:
            value = function(value, cast(Load(role, types[role]), real))
    outputs = Outputs({"target": cast(value, result)})
    summary = Summary(reduction, x, summarised, derived)
    return Passes(outputs, summary, row_inputs, _EPS_NAMES, rescaling)


def constants_of(length: int, eps: float, real: DType) -> bytes:
    """`row_length`, and then `eps` at each scale. If it is above 0, it stays so."""
    step, least = SCALES[real].step, float(np.finfo(real).smallest_subnormal) * (eps > 0)
    scaled = [max(eps * scale * scale, least) for scale in (1, 1 / step, step)]
    with np.errstate(over="ignore"):
        return b"".join(dtypes.scalar_slot(n, real) for n in (length, *scaled))


def _exp(caps: DeviceCaps, result: DType, negative: Expr) -> Expr:
    """A GPU's own instruction has bits to spare for a float16 result."""
    if caps.is_gpu:
        return Apply("native_exp" if result == FLOAT16 else "exp", negative.dtype, negative)
    return cpu_exponential("exp_of_negative", negative)


def _softmax(x: Expr, exp: Callable[[Expr], Expr], logarithm: bool) -> _Definition:
    peak = Statistic("peak", x)
    shifted = _subtract(x, peak)
    power = exp(shifted)
    total = Statistic("sum", power, functools.partial(ufunc, "log" if logarithm else "reciprocal"))
    result = _subtract(shifted, total) if logarithm else _multiply(power, total)
    scaled, greatest = Member(_ACC, "scaled", x.dtype), Member(_ACC, "peak", x.dtype)
    # An infinite peak makes the whole row NaN.
    poisoned = _add(scaled, _subtract(greatest, greatest))
    return _Definition(result, {peak: greatest, total: total.finish(poisoned)})


class _Factors:
    """Makes a norm's factor, `1 / sqrt(mean_square + eps)`, and the `scale` that keeps it in range.

    `sample` is any value in the row's range, if the squares are those of deviations.
    """

    def __init__(self, reduction: Reduction, caps: DeviceCaps) -> None:
        self._reduction, self._is_gpu, self._real = reduction, caps.is_gpu, reduction.count_dtype
        self.one, self.is_scaled = Constant(1, self._real), reduction.reducer.is_scaled
        self.scale = Variable("scale", self._real) if self.is_scaled else self.one

    def at(self, scale: Expr, mean_square: Expr) -> Expr:
        """For values that were multiplied by `scale`."""
        eps, shrunk, enlarged = (Scalar(name, self._real) for name in _EPS_NAMES)
        scaled = Where(ufunc("less", scale, self.one), shrunk, enlarged)
        total = _add(mean_square, Where(ufunc("equal", scale, self.one), eps, scaled))
        if self._is_gpu:
            return Apply("rsqrt", self._real, total)
        return ufunc("reciprocal", ufunc("sqrt", total))  # a CPU's rsqrt is a call

    def rescaling(self, factor: Expr, sample: Expr | None = None) -> Rescaling | None:
        return Rescaling(self.scale, self._needed(factor, sample)) if self.is_scaled else None

    def summarised(self, factor: Expr, sample: Expr | None = None) -> tuple[dict[Expr, Expr], Expr]:
        """The scale and `factor` from `acc`; and that scale over the one that `acc` has."""
        unit = self._reduction.unit
        mean_square = self._reduction.mean_square(row_length(self._real))
        unscaled = self.at(self.one, _multiply(_multiply(mean_square, unit), unit))
        if not self.is_scaled:
            return {factor: unscaled}, self.one
        needed = self._needed(unscaled, sample and _multiply(sample, unit))
        ratio = _multiply(needed, unit)
        scaled = self.at(needed, _multiply(_multiply(mean_square, ratio), ratio))
        return {self.scale: needed, factor: scaled}, ratio

    def _needed(self, factor: Expr, sample: Expr | None) -> Expr:
        """The scale, from the factor at a scale of 1. After an overflow, that is 0 or NaN."""
        step, _, least_mean = SCALES[self._real]
        zero, most, enlarged, shrunk = (
            Constant(number, self._real) for number in (0, least_mean**-0.5, step, 1 / step)
        )
        is_tiny = ufunc("greater", factor, most)
        if sample:  # large values with so little spread are all equal, and would overflow
            is_small = ufunc("less", ufunc("absolute", sample), self.one)
            is_tiny = ufunc("logical_and", is_tiny, is_small)
        return Where(ufunc("greater", factor, zero), Where(is_tiny, enlarged, self.one), shrunk)


def _rms_norm(x: Expr, factors: _Factors) -> _Definition:
    scale, one = factors.scale, factors.one
    squares = ufunc("square", _multiply(x, scale))
    factor = Statistic("mean", squares, functools.partial(factors.at, scale))
    known, _ = factors.summarised(factor)
    if not factors.is_scaled:
        return _Definition(_multiply(x, factor), known)
    # Shrinking `x` itself would take the digits of the row's small elements, so the factor is
    # shrunk. For an enlarged row both are negated, so that a map needs to load only `second`.
    zero, minus_one, minus_step = (Constant(n, x.dtype) for n in (0, -1, -SCALES[x.dtype].step))
    is_enlarged = ufunc("greater", scale, one)
    first = Where(is_enlarged, minus_step, one)
    second = _multiply(factor, Where(is_enlarged, minus_one, scale))
    return _Definition(
        _multiply(_multiply(x, first), second),
        {second: second.replacing(known)},
        rescaling=factors.rescaling(factor),
        derived={first: Where(ufunc("less", second, zero), minus_step, one)},
    )


def _layer_norm(x: Expr, pivot: Expr, factors: _Factors) -> _Definition:
    """The first pass finds the mean, and the second also finds the `rest` that it missed.

    The first measures from `pivot`, the row's first element, so that equal values give exact zeros.
    What an outlier in that place costs it, the second makes good.
    """
    scaled, origin = _multiply(x, factors.scale), _multiply(pivot, factors.scale)
    mean = Statistic("mean", _subtract(scaled, origin), functools.partial(_add, origin))
    deviation = _subtract(scaled, mean)
    rest = Statistic("mean", deviation)

    def from_squares(mean_square: Expr) -> Expr:
        variance = _subtract(mean_square, ufunc("square", rest))
        return factors.at(factors.scale, ufunc("absolute", variance))  # underflow may flip its sign

    factor = Statistic("mean", ufunc("square", deviation), from_squares, is_joint=True)
    parts = {mean: Member(_ACC, "mean[0]", x.dtype), rest: Member(_ACC, "rest[0]", x.dtype)}
    summarised, ratio = factors.summarised(factor, parts[mean])
    summarised |= {node: _multiply(part, ratio) for node, part in parts.items()}
    result = _multiply(_subtract(deviation, rest), factor)
    return _Definition(result, summarised, (pivot,), factors.rescaling(factor, pivot))
