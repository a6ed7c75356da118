"""The table of elementwise functions, with NumPy's result dtypes and edge cases."""

import re

import numpy as np

from syclprims._ir import dtypes
from syclprims._ir.dtypes import BOOL, UINT64
from syclprims._ir.expressions import Apply, Constant, Expr, Where, cast
from syclprims._ir.sources import include, instantiate
from syclprims._ir.specs import DType


class Function:
    """A function's C, by the kinds of dtype: bool, signed, unsigned, float and complex.

    In it, {a} and {b} are the arguments, {T} their type, and {R} that of a complex number's parts.
    Overflow of a signed type is undefined in C, so integers are computed in an unsigned one, {U}.

    Args:
        cost: In simple vector instructions, if it is neither one of those nor a long call.
    """

    def __init__(self, cost: int | None = None, **forms: str) -> None:
        self.cost = cost
        self.forms = {kind: form for kinds, form in forms.items() for kind in kinds}


_NAMED_ALIKE = "cbrt cos cosh erf erfc exp exp2 expm1 log log10 log1p log2 sin sinh tan tanh"
_COMPARISONS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}

FUNCTIONS = {
    "add": Function(b="{a} | {b}", iu="({U}){a} + ({U}){b}", fc="{a} + {b}"),
    "subtract": Function(iu="({U}){a} - ({U}){b}", fc="{a} - {b}"),
    "multiply": Function(
        b="{a} & {b}", iu="({U}){a} * ({U}){b}", f="{a} * {b}", c="complex_multiply_{R}({a}, {b})"
    ),
    "square": Function(iu="({U}){a} * ({U}){a}", f="{a} * {a}", c="complex_multiply_{R}({a}, {a})"),
    "divide": Function(4, f="{a} / {b}", c="complex_divide_{R}({a}, {b})"),
    "reciprocal": Function(4, f="1 / {a}"),
    # Intel's GPU compiler folds a plain `-a` or `abs(a)` into an instruction that widens it, where
    # it no longer wraps. These two forms hide them. {TOP} is the highest bit.
    "negative": Function(iu="-({a} & ({TOP} - 1)) ^ ({a} & {TOP})", fc="-{a}"),
    "absolute": Function(
        bu="{a}",
        i="({U})({a} ^ -({a} < 0)) + ({a} < 0)",
        f="fabs({a})",
        c="hypot(({a}).x, ({a}).y)",
    ),
    "fabs": Function(f="fabs({a})"),
    "positive": Function(iufc="{a}"),
    "conjugate": Function(iuf="{a}", c="({T})(({a}).x, -({a}).y)"),
    "sign": Function(iu="({a} > 0) - ({a} < 0)", f="{a} != {a} ? {a} : ({a} > 0) - ({a} < 0)"),
    "maximum": Function(biuf="{a} >= {b} || {a} != {a} ? {a} : {b}"),
    "minimum": Function(biuf="{a} <= {b} || {a} != {a} ? {a} : {b}"),
    "fmax": Function(biuf="{a} >= {b} || {b} != {b} ? {a} : {b}"),
    "fmin": Function(biuf="{a} <= {b} || {b} != {b} ? {a} : {b}"),
    **{name: Function(biuf=f"{{a}} {sign} {{b}}") for name, sign in _COMPARISONS.items()},
    "equal": Function(biuf="{a} == {b}", c="all({a} == {b})"),
    "not_equal": Function(biuf="{a} != {b}", c="any({a} != {b})"),
    "logical_and": Function(biuf="({a} != 0) & ({b} != 0)"),
    "logical_or": Function(biuf="({a} != 0) | ({b} != 0)"),
    "logical_xor": Function(biuf="({a} != 0) ^ ({b} != 0)"),
    "logical_not": Function(biuf="{a} == 0"),
    "bitwise_and": Function(biu="{a} & {b}"),
    "bitwise_or": Function(biu="{a} | {b}"),
    "bitwise_xor": Function(biu="{a} ^ {b}"),
    "invert": Function(b="!{a}", iu="~{a}"),
    # OpenCL C takes a shift modulo the width, and NumPy shifts every bit out.
    "left_shift": Function(iu="({U}){b} < 8 * sizeof({T}) ? ({U}){a} << {b} : 0"),
    "right_shift": Function(iu="({U}){b} < 8 * sizeof({T}) ? {a} >> {b} : -({a} < 0)"),
    "isnan": Function(biuf="{a} != {a}", c="any(isnan({a}))"),
    "isinf": Function(1, biu="0", f="isinf({a})", c="any(isinf({a}))"),
    "isfinite": Function(1, biu="1", f="isfinite({a})", c="all(isfinite({a}))"),
    **{name: Function(1, biu="{a}", f=f"{name}({{a}})") for name in ("floor", "ceil", "trunc")},
    "rint": Function(1, f="rint({a})"),
    **{name: Function(5, f=f"{name}({{a}})") for name in ("sqrt", "rsqrt")},
    **{name: Function(f=f"{name}({{a}})") for name in _NAMED_ALIKE.split()},
    **{
        f"arc{name}": Function(f=f"a{name}({{a}})")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    "arctan2": Function(f="atan2({a}, {b})"),
    "hypot": Function(f="hypot({a}, {b})"),
    "copysign": Function(f="copysign({a}, {b})"),
    "signbit": Function(f="signbit({a})"),
    "logaddexp": Function(f="logaddexp_{R}({a}, {b})"),
    # NumPy refuses a negative exponent of an integer, so the caller must rule one out.
    "power": Function(48, iu="integer_power({a}, {b})", f="pow({a}, {b})"),
    # Dividing an integer by 0, or the lowest one by -1, would trap on a CPU.
    "floor_divide": Function(
        i="{b} == 0 ? 0 : {b} == -1 ? -({U}){a} : {a} / {b} - ({a} % {b} && ({a} ^ {b}) < 0)",
        u="{b} == 0 ? 0 : {a} / {b}",
        f="floor_divide_{R}({a}, {b})",
    ),
    "remainder": Function(
        i="{b} == 0 || {b} == -1 ? 0 : {a} % {b} + ({a} % {b} && ({a} ^ {b}) < 0 ? {b} : 0)",
        u="{b} == 0 ? 0 : {a} % {b}",
        f="remainder_{R}({a}, {b})",
    ),
    "fmod": Function(
        i="{b} == 0 || {b} == -1 ? 0 : {a} % {b}", u="{b} == 0 ? 0 : {a} % {b}", f="fmod({a}, {b})"
    ),
}
"""By NumPy's name, or else dpnp's. Under `fuse`, dpnp's function of that name is then recorded."""

_CALL = re.compile(r"\b(?!all|any|fabs|isnan|sizeof)[a-z][\w{}]*\(")


class Ufunc(Expr):
    """The function `name` of arguments that have one dtype. `ufunc` makes these."""

    def __init__(self, name: str, type: DType, *arguments: Expr) -> None:
        super().__init__(type, *arguments)
        dtype, function = arguments[0].dtype, FUNCTIONS[name]
        if (form := function.forms.get(dtype.kind)) is None:
            raise TypeError(f"no kernel computes {name} of {dtype}")
        divides_integers = dtype.kind in "iu" and ("/" in form or "%" in form)
        self._form, self.cost, self.divides = form, function.cost, "/" in form
        self.is_plain = not (divides_integers or _CALL.search(form))
        real = dtypes.value_ctype(dtypes.real_part(dtype))
        unsigned = "ulong" if dtype.itemsize == 8 else "uint"
        self._types = {"T": dtypes.value_ctype(dtype), "R": real, "U": unsigned}
        self._types["TOP"] = f"(({unsigned})1 << {8 * dtype.itemsize - 1})"
        if not self.is_plain:
            self.header = include("include/integer_functions.cl")
            if dtype.kind in "fc":
                names = {"REAL": real, "PAIR": f"{real}2", "NAMED(name)": f"name##_{real}"}
                self.header = instantiate("include/float_functions.cl", names)

    def render(self, *children: str) -> str:
        return self._form.format(**dict(zip("ab", children, strict=False)), **self._types)


def ufunc(name: str, *arguments: Expr) -> Expr:
    """`getattr(numpy, name)(*arguments)`. It raises TypeError for dtypes that have no form."""
    *wanted, result = *[a.dtype for a in arguments], arguments[0].dtype
    if isinstance(numpys := getattr(np, name, None), np.ufunc):
        *wanted, result = numpys.resolve_dtypes((*wanted, None))
    if len(set(wanted)) > 1:
        return _compare_across_signs(name, *map(cast, arguments, wanted))
    # float16 is computed in float32, and rounded.
    working = [dtypes.computed_in(dtype) for dtype in (result, *wanted)]
    return cast(Ufunc(name, working[0], *map(cast, arguments, working[1:])), result)


def cpu_exponential(name: str, x: Expr) -> Expr:
    """A function of include/exponential.cl, of a float32 or a float64."""
    real, bits = dtypes.value_ctype(x.dtype), dtypes.bits(x.dtype.itemsize).ctype
    power = Apply(f"{name}_{real}", x.dtype, x)
    names = {"REAL": real, "BITS": bits, "NAMED(name)": f"name##_{real}"}
    power.header = instantiate("include/exponential.cl", names)
    return power


def averaged(total: Expr, count: Expr) -> Expr:
    """`total / count`, exact where the quotient is. `total` is a float32 or wider."""
    real, number = dtypes.real_part(total.dtype), dtypes.value_ctype(total.dtype)
    mean = Apply(f"divided_{number}", total.dtype, total, cast(count, real))
    mean.cost = FUNCTIONS["divide"].cost
    names = {"NUMBER": number, "REAL": dtypes.value_ctype(real), "NAMED(name)": f"name##_{number}"}
    mean.header = instantiate("include/quotient.cl", names)
    return mean


def _compare_across_signs(name: str, first: Expr, second: Expr) -> Expr:
    """No dtype holds both int64 and uint64, so a negative value is settled apart."""
    signed = first if first.dtype.kind == "i" else second
    if_negative = getattr(np, name)(*((-1, 0) if signed is first else (0, -1)))
    return Where(
        ufunc("less", signed, Constant(0, signed.dtype)),
        Constant(if_negative, BOOL),
        ufunc(name, cast(first, UINT64), cast(second, UINT64)),
    )
