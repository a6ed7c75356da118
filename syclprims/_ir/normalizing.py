"""Softmax, the norms and the modes of contract, as expressions over the statistics of a row."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from syclprims._ir import dtypes
from syclprims._ir.dtypes import FLOAT16
from syclprims._ir.expressions import (
    ACCUMULATOR,
    Apply,
    Constant,
    Expr,
    Member,
    Scalar,
    Variable,
    Where,
    cast,
)
from syclprims._ir.passes import FirstOfRow, Rescaling, Statistic, Summary, row_length
from syclprims._ir.reducers import ANY_STEP_BITS, SPREAD_MODES, Reduction, reduction_for
from syclprims._ir.scales import SCALES
from syclprims._ir.specs import DeviceCaps, DType
from syclprims._ir.ufuncs import averaged, cpu_exponential, ufunc

EPS_NAMES = ("eps", "shrunk_eps", "enlarged_eps")
"""The constants that `eps_at_each_scale` packs."""
ROW_PASSES = dict.fromkeys(["sum", "mean", "max", "min", "l1", "l2", "sum_square", "log_sum"], 1)
"""The modes of `row_reduction`, and the passes that each takes."""
ROW_PASSES |= {"log_sum_exp": 2, "var": 3, "std": 3}

_ACC = Variable("acc", ACCUMULATOR)
_add, _subtract, _multiply = (functools.partial(ufunc, f) for f in ("add", "subtract", "multiply"))


class RowFormula(NamedTuple):
    """A value that reads statistics, and what Passes needs to know of those."""

    value: Expr
    rescaling: Rescaling | None = None
    summary: Summary | None = None


def normalized(
    name: str, caps: DeviceCaps, result: DType, x: Expr, weight: Expr | None, bias: Expr | None
) -> RowFormula:
    real = dtypes.computed_in(result)
    mode = {"layer_norm": "var", "rms_norm": "sum_square"}.get(name, "log_sum_exp")
    reduction, x = reduction_for(mode, x.dtype, real, ANY_STEP_BITS, caps), cast(x, real)
    if mode == "log_sum_exp":
        formula = _softmax(x, reduction, functools.partial(_exp, caps, result), name != "softmax")
    else:
        formula = (_layer_norm if mode == "var" else _rms_norm)(x, _Factors(reduction, caps))
    value = _multiply(formula.value, cast(weight, real)) if weight else formula.value
    return formula._replace(value=cast(_add(value, cast(bias, real)) if bias else value, result))


def row_reduction(mode: str, caps: DeviceCaps, x: Expr, count: Expr) -> RowFormula:
    """The reduction of a row of floats that is held. `count` is what a mean divides by."""
    reduction = reduction_for(mode, x.dtype, None, ANY_STEP_BITS, caps)
    x = reduction.prepared(x)
    if mode == "log_sum_exp":
        peak = Statistic("peak", x)
        shift = Where(ufunc("isfinite", peak), peak, Constant(0, x.dtype))
        total: Expr = Statistic("sum", ufunc("exp", _subtract(x, shift)))
        return RowFormula(_add(ufunc("log", total), shift))
    if not reduction.adds_squares:
        total = Statistic(mode if mode in ("max", "min") else "sum", x)
        if mode == "mean":
            total = averaged(total, count) if caps.is_gpu else ufunc("divide", total, count)
        return RowFormula(ufunc("log", total) if mode == "log_sum" else total)

    factors, pivot = _Factors(reduction, caps), None
    if mode in SPREAD_MODES:
        pivot, _, deviation, rest = _deviations(x, factors.scale)
        squares = Statistic("sum", ufunc("square", _subtract(deviation, rest)))
    else:
        squares = Statistic("sum", ufunc("square", _multiply(x, factors.scale)))
    factor = ufunc("sqrt", ufunc("divide", row_length(x.dtype), squares))
    value = ufunc("divide", squares, count) if pivot else squares
    unit = ufunc("reciprocal", factors.scale)
    value = ufunc("sqrt", value) if mode in ("l2", "std") else _multiply(value, unit)
    return RowFormula(_multiply(value, unit), factors.rescaling(factor, pivot))


def eps_at_each_scale(eps: float, real: DType) -> list[bytes]:
    """If it is above 0, it stays so."""
    step, least = SCALES[real].step, float(np.finfo(real).smallest_subnormal) * (eps > 0)
    scaled = [max(eps * scale * scale, least) for scale in (1, 1 / step, step)]
    with np.errstate(over="ignore"):
        return [dtypes.scalar_slot(n, real) for n in scaled]


def _exp(caps: DeviceCaps, result: DType, negative: Expr) -> Expr:
    """A GPU's own instruction has bits to spare for a float16 result."""
    if caps.is_gpu:
        return Apply("native_exp" if result == FLOAT16 else "exp", negative.dtype, negative)
    return cpu_exponential("exp_of_negative", negative)


def _softmax(
    x: Expr, reduction: Reduction, exp: Callable[[Expr], Expr], logarithm: bool
) -> RowFormula:
    peak = Statistic("peak", x)
    shifted = _subtract(x, peak)
    power = exp(shifted)
    total = Statistic("sum", power, functools.partial(ufunc, "log" if logarithm else "reciprocal"))
    result = _subtract(shifted, total) if logarithm else _multiply(power, total)
    scaled, greatest = Member(_ACC, "scaled", x.dtype), Member(_ACC, "peak", x.dtype)
    # An infinite peak makes the whole row NaN.
    poisoned = _add(scaled, _subtract(greatest, greatest))
    known: dict[Expr, Expr] = {peak: greatest, total: total.finish(poisoned)}
    return RowFormula(result, None, Summary(reduction, x, known))


class _Factors:
    """Makes a norm's factor, `1 / sqrt(mean_square + eps)`, and the `scale` that keeps it in range.

    `sample` is any value in the row's range, if the squares are those of deviations.
    """

    def __init__(self, reduction: Reduction, caps: DeviceCaps) -> None:
        self.reduction, self._is_gpu, self._real = reduction, caps.is_gpu, reduction.count_dtype
        self.one, self.is_scaled = Constant(1, self._real), reduction.reducer.is_scaled
        self.scale = Variable("scale", self._real) if self.is_scaled else self.one

    def at(self, scale: Expr, mean_square: Expr) -> Expr:
        """For values that were multiplied by `scale`."""
        eps, shrunk, enlarged = (Scalar(name, self._real) for name in EPS_NAMES)
        scaled = Where(ufunc("less", scale, self.one), shrunk, enlarged)
        total = _add(mean_square, Where(ufunc("equal", scale, self.one), eps, scaled))
        if self._is_gpu:
            return Apply("rsqrt", self._real, total)
        return ufunc("reciprocal", ufunc("sqrt", total))  # a CPU's rsqrt is a call

    def rescaling(self, factor: Expr, sample: Expr | None = None) -> Rescaling | None:
        return Rescaling(self.scale, self._needed(factor, sample)) if self.is_scaled else None

    def summarised(self, factor: Expr, sample: Expr | None = None) -> tuple[dict[Expr, Expr], Expr]:
        """The scale and `factor` from `acc`; and that scale over the one that `acc` has."""
        unit = self.reduction.unit
        mean_square = self.reduction.mean_square(row_length(self._real))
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


def _rms_norm(x: Expr, factors: _Factors) -> RowFormula:
    scale, one = factors.scale, factors.one
    squares = ufunc("square", _multiply(x, scale))
    factor = Statistic("mean", squares, functools.partial(factors.at, scale))
    known, _ = factors.summarised(factor)
    if not factors.is_scaled:
        return RowFormula(_multiply(x, factor), None, Summary(factors.reduction, x, known))
    # Shrinking `x` itself would take the digits of the row's small elements, so the factor is
    # shrunk. For an enlarged row both are negated, so that a map needs to load only `second`.
    zero, minus_one, minus_step = (Constant(n, x.dtype) for n in (0, -1, -SCALES[x.dtype].step))
    is_enlarged = ufunc("greater", scale, one)
    first = Where(is_enlarged, minus_step, one)
    second = _multiply(factor, Where(is_enlarged, minus_one, scale))
    derived: dict[Expr, Expr] = {first: Where(ufunc("less", second, zero), minus_step, one)}
    summary = Summary(factors.reduction, x, {second: second.replacing(known)}, derived)
    return RowFormula(_multiply(_multiply(x, first), second), factors.rescaling(factor), summary)


def _deviations(x: Expr, scale: Expr) -> tuple[Expr, Statistic, Expr, Statistic]:
    """A pivot, the mean, each element's deviation from it, and the `rest` that the mean missed.

    The mean is measured from the pivot, the row's first element, so equal values give exact zeros.
    What an outlier in that place costs it, the rest makes good.
    """
    pivot = FirstOfRow(x)
    scaled, origin = _multiply(x, scale), _multiply(pivot, scale)
    mean = Statistic("mean", _subtract(scaled, origin), functools.partial(_add, origin))
    deviation = _subtract(scaled, mean)
    return pivot, mean, deviation, Statistic("mean", deviation)


def _layer_norm(x: Expr, factors: _Factors) -> RowFormula:
    """The pass that finds the rest finds the mean square too."""
    pivot, mean, deviation, rest = _deviations(x, factors.scale)

    def from_squares(mean_square: Expr) -> Expr:
        variance = _subtract(mean_square, ufunc("square", rest))
        return factors.at(factors.scale, ufunc("absolute", variance))  # underflow may flip its sign

    factor = Statistic("mean", ufunc("square", deviation), from_squares, is_joint=True)
    parts = {mean: Member(_ACC, "mean[0]", x.dtype), rest: Member(_ACC, "rest[0]", x.dtype)}
    summarised, ratio = factors.summarised(factor, parts[mean])
    summarised |= {node: _multiply(part, ratio) for node, part in parts.items()}
    result = _multiply(_subtract(deviation, rest), factor)
    return RowFormula(
        result, factors.rescaling(factor, pivot), Summary(factors.reduction, x, summarised)
    )
