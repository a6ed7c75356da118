"""What a MAP statement computes: a function of the table in ufuncs.py, or one composed of those."""

import functools
import math
from collections.abc import Callable

import numpy as np

from syclprims._ir import dtypes
from syclprims._ir.dtypes import BOOL
from syclprims._ir.expressions import Constant, Expr, Load, Member, Struct, Where, cast
from syclprims._ir.random_numbers import DRAWS
from syclprims._ir.specs import DType
from syclprims._ir.statements import Kind, Op
from syclprims._ir.ufuncs import FUNCTIONS, averaged, cpu_exponential, ufunc

CHAINED_POWERS = {halves / 2: f"power {halves / 2}" for halves in range(-16, 25)}
"""The name of the function for each exponent that multiplications and a square root can do."""
FOLDS = {"sum": "add", "prod": "multiply", "max": "maximum", "min": "minimum"}
"""The function that merges two terms of a reduction, for each mode that needs nothing more."""
FOLDS |= {"any": "maximum", "all": "minimum"}

# In simple vector instructions.
_CALL_COST = 24


def expression(op: Op, dtype: DType, is_gpu: bool, *arguments: Expr) -> Expr:
    """It raises TypeError if no kernel can compute `op` of these dtypes."""
    if op.detail:
        arguments = tuple(map(cast, arguments, op.detail))
    # float16 is rounded once, at the end.
    wide = [cast(each, dtypes.computed_in(each.dtype)) for each in arguments]
    if op.name not in _COMPOSED:
        if op.name not in FUNCTIONS:
            raise TypeError(f"no kernel computes {op.name}")
        return cast(ufunc(op.name, *wide), dtype)
    if op.name == "exp" and not is_gpu and dtype.kind == "f":
        return cast(cpu_exponential("exp", *wide), dtype)
    if op.name == "average" and is_gpu:  # a CPU's division is correctly rounded
        return cast(averaged(*wide), dtype)
    return cast(_COMPOSED[op.name](*wide), dtype)


@functools.lru_cache(maxsize=1024)
def cost(op: Op, dtype: DType) -> int:
    """Of one element. It raises as `expression` does."""
    if not op.detail:  # a copy
        return 0
    result = expression(op, dtype, True, *[Load("operand", each) for each in op.detail])
    steps = [node for node in result.nodes() if node.children]
    return sum([x.cost or (1 if x.is_plain or dtype.kind == "c" else _CALL_COST) for x in steps])


@functools.lru_cache(maxsize=1024)
def unsupported(op: Op, dtype: DType) -> str | None:
    try:
        cost(op, dtype)
    except TypeError as error:
        return str(error)
    return None


def can_fold(op: Op) -> bool:
    return op.kind is Kind.REDUCE and op.name in FOLDS and not op.detail


def _part(name: str, z: Expr) -> Expr:
    if z.dtype.kind != "c":
        return z if name == "x" else Constant(0, z.dtype)
    return Member(z, name, dtypes.real_part(z.dtype))


def _exp(z: Expr) -> Expr:
    if z.dtype.kind != "c":
        return ufunc("exp", z)
    # The size may overflow where a part of the result doesn't, so it comes in two factors.
    x, y = _part("x", z), _part("y", z)
    root, zero = ufunc("exp", _scaled(0.5, x)), Constant(0, x.dtype)
    vanishes = ufunc("equal", x, Constant(-math.inf, x.dtype))  # even at an angle that is NaN
    angle = Where(ufunc("isfinite", y), y, Where(vanishes, zero, y))
    real, imaginary = (_folded("multiply", ufunc(f, angle), root, root) for f in ("cos", "sin"))
    is_real = ufunc("equal", angle, zero)  # infinity times 0 would be NaN
    return Struct(z.dtype, [real, Where(is_real, angle, imaginary)])


def _power(base: Expr, exponent: Expr) -> Expr:
    if exponent.dtype.kind != "i":
        return ufunc("power", base, exponent)
    zero = Constant(0, exponent.dtype)  # dpnp's result for a negative exponent
    whole = ufunc("power", base, ufunc("maximum", exponent, zero))
    return Where(ufunc("less", exponent, zero), zero, whole)


def _chained_power(exponent: float, x: Expr) -> Expr:
    if exponent < 0 and x.dtype.kind != "f":
        raise TypeError("no kernel computes a negative power of this dtype")
    # A positive power overflows while its reciprocal is still subnormal. So the reciprocal is taken
    # first; or, to keep a whole power such as 10 ** -2 exact, a large one is scaled down.
    if exponent < -1 and exponent % 1:
        return _chained_power(-exponent, ufunc("reciprocal", x))
    whole, one = int(abs(exponent)), Constant(1, x.dtype)
    scale: Expr = one
    factors: list[Expr] = []
    if exponent < -1:
        tiny = Constant(2.0 ** -(8 * x.dtype.itemsize), x.dtype)
        scale = Where(ufunc("greater", ufunc("absolute", x), one), tiny, one)
        factors.append(scale)
    if exponent % 1:
        # pow gives the same for -inf as for inf, and for -0 as for 0.
        is_lowest = ufunc("equal", x, Constant(-math.inf, x.dtype))
        root = ufunc("sqrt", Where(is_lowest, ufunc("negative", x), x))
        factors.append(ufunc("absolute", root))
        x = ufunc("absolute", x)
    while whole:
        if whole == 2 and scale is not one:  # the last square comes after the scale
            factors += [x, x]
            break
        factors += [x] * (whole & 1)
        whole, x = whole >> 1, ufunc("square", x)
    product = _folded("multiply", *factors or [one])
    return ufunc("divide", scale, product) if exponent < 0 else product


def _folded(name: str, *terms: Expr) -> Expr:
    return functools.reduce(functools.partial(ufunc, name), terms)


def _scaled(factor: float, x: Expr) -> Expr:
    return ufunc("multiply", x, Constant(factor, x.dtype))


def _heaviside(x: Expr, at_zero: Expr) -> Expr:
    zero = Constant(0, x.dtype)
    return Where(ufunc("equal", x, zero), at_zero, ufunc("maximum", ufunc("sign", x), zero))


def _nan_to_num(x: Expr, nan: Expr, highest: Expr, lowest: Expr) -> Expr:
    bound = Where(ufunc("greater", x, Constant(0, x.dtype)), highest, lowest)
    return Where(ufunc("isnan", x), nan, Where(ufunc("isinf", x), bound, x))


def _blend(count: Expr, steps: Expr, start: Expr, stop: Expr) -> Expr:
    """The point `count` of `steps` from `start` to `stop`. Both ends are exact."""
    shares = [ufunc("divide", n, steps) for n in (ufunc("subtract", steps, count), count)]
    return ufunc("add", *map(functools.partial(ufunc, "multiply"), (start, stop), shares))


def _affine(count: Expr, start: Expr, step: Expr) -> Expr:
    return ufunc("add", start, ufunc("multiply", count, step))


_COMPOSED: dict[str, Callable[..., Expr]] = {
    "copy": lambda x: x,
    "where": lambda condition, a, b: Where(cast(condition, BOOL), a, b),
    "clip": lambda x, low, high: ufunc("minimum", ufunc("maximum", x, low), high),
    "clip above": functools.partial(ufunc, "minimum"),
    "clip below": functools.partial(ufunc, "maximum"),
    "nan_to_num": _nan_to_num,
    **DRAWS,
    "affine": _affine,
    "blend": _blend,
    "exp": _exp,
    "power": _power,
    "float_power": _power,
    "heaviside": _heaviside,
    **dict.fromkeys(["round", "rint"], lambda x: x if x.dtype.kind in "biu" else ufunc("rint", x)),
    "average": functools.partial(ufunc, "divide"),
    "real": functools.partial(_part, "x"),
    "imag": functools.partial(_part, "y"),
    "angle": lambda z: ufunc("arctan2", _part("y", z), _part("x", z)),
    **dict.fromkeys(["deg2rad", "radians"], functools.partial(_scaled, np.pi / 180)),
    **dict.fromkeys(["rad2deg", "degrees"], functools.partial(_scaled, 180 / np.pi)),
    **{name: functools.partial(_chained_power, n) for n, name in CHAINED_POWERS.items()},
    "fold add": lambda *terms: _folded("add", Constant(0, terms[0].dtype), *terms),  # never -0
    **{
        f"fold {name}": functools.partial(_folded, name)
        for name in ("multiply", "maximum", "minimum")
    },
}
