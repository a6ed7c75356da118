"""NumPy's elementwise functions as expressions, with NumPy's result dtypes and edge cases."""

import numpy as np

from syclprims._ir import dtypes
from syclprims._ir.dtypes import BOOL, FLOAT16, FLOAT32, UINT64
from syclprims._ir.expressions import Apply, Constant, Expr, Where, cast
from syclprims._ir.sources import include, instantiate

_COMPARISONS = {"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
_EQUALITIES = {"equal": "==", "not_equal": "!="}
_NAMED_ALIKE = "cbrt cos cosh exp exp2 expm1 log log10 log1p log2 sin sinh sqrt tan tanh"

# For each function, its C by the kinds of dtype: bool, signed, unsigned, float and complex.
# {a} and {b} are the arguments, {T} their type, and {R} the type of a complex number's parts.
# Overflow of a signed type is undefined in C, so integers are computed in an unsigned one, {U}.
_PLAIN: dict[str, dict[str, str]] = {
    "add": {"b": "{a} | {b}", "iu": "({U}){a} + ({U}){b}", "fc": "{a} + {b}"},
    "subtract": {"iu": "({U}){a} - ({U}){b}", "fc": "{a} - {b}"},
    "multiply": {"b": "{a} & {b}", "iu": "({U}){a} * ({U}){b}", "f": "{a} * {b}"},
    "divide": {"f": "{a} / {b}"},
    "square": {"iu": "({U}){a} * ({U}){a}", "f": "{a} * {a}"},
    "reciprocal": {"f": "1 / {a}"},
    # Intel's GPU compiler folds a plain `-a` or `abs(a)` into an instruction that widens it, where
    # it no longer wraps. These two forms hide them. {TOP} is the highest bit.
    "negative": {"iu": "-({a} & ({TOP} - 1)) ^ ({a} & {TOP})", "fc": "-{a}"},
    "absolute": {"bu": "{a}", "i": "({U})({a} ^ -({a} < 0)) + ({a} < 0)", "f": "fabs({a})"},
    "positive": {"iufc": "{a}"},
    "conjugate": {"iuf": "{a}", "c": "({T})(({a}).x, -({a}).y)"},
    "sign": {"iu": "({a} > 0) - ({a} < 0)", "f": "{a} != {a} ? {a} : ({a} > 0) - ({a} < 0)"},
    "maximum": {"biuf": "{a} >= {b} || {a} != {a} ? {a} : {b}"},
    "minimum": {"biuf": "{a} <= {b} || {a} != {a} ? {a} : {b}"},
    "fmax": {"biuf": "{a} >= {b} || {b} != {b} ? {a} : {b}"},
    "fmin": {"biuf": "{a} <= {b} || {b} != {b} ? {a} : {b}"},
    **{name: {"biuf": f"{{a}} {sign} {{b}}"} for name, sign in _COMPARISONS.items()},
    "equal": {"biuf": "{a} == {b}", "c": "all({a} == {b})"},
    "not_equal": {"biuf": "{a} != {b}", "c": "any({a} != {b})"},
    "logical_and": {"biuf": "({a} != 0) & ({b} != 0)"},
    "logical_or": {"biuf": "({a} != 0) | ({b} != 0)"},
    "logical_xor": {"biuf": "({a} != 0) ^ ({b} != 0)"},
    "logical_not": {"biuf": "{a} == 0"},
    "bitwise_and": {"biu": "{a} & {b}"},
    "bitwise_or": {"biu": "{a} | {b}"},
    "bitwise_xor": {"biu": "{a} ^ {b}"},
    "invert": {"b": "!{a}", "iu": "~{a}"},
    # OpenCL C takes a shift modulo the width, and NumPy shifts every bit out.
    "left_shift": {"iu": "({U}){b} < 8 * sizeof({T}) ? ({U}){a} << {b} : 0"},
    "right_shift": {"iu": "({U}){b} < 8 * sizeof({T}) ? {a} >> {b} : -({a} < 0)"},
    "isnan": {"biuf": "{a} != {a}", "c": "any(isnan({a}))"},
}
_CALLS: dict[str, dict[str, str]] = {
    **{name: {"f": f"{name}({{a}})"} for name in (*_NAMED_ALIKE.split(), "fabs", "rint")},
    **{name: {"biu": "{a}", "f": f"{name}({{a}})"} for name in ("floor", "ceil", "trunc")},
    **{
        f"arc{name}": {"f": f"a{name}({{a}})"}
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    "arctan2": {"f": "atan2({a}, {b})"},
    "hypot": {"f": "hypot({a}, {b})"},
    "copysign": {"f": "copysign({a}, {b})"},
    "signbit": {"f": "signbit({a})"},
    "isinf": {"biu": "0", "f": "isinf({a})", "c": "any(isinf({a}))"},
    "isfinite": {"biu": "1", "f": "isfinite({a})", "c": "all(isfinite({a}))"},
    "absolute": {"c": "hypot(({a}).x, ({a}).y)"},
    "multiply": {"c": "complex_multiply_{R}({a}, {b})"},
    "square": {"c": "complex_multiply_{R}({a}, {a})"},
    "divide": {"c": "complex_divide_{R}({a}, {b})"},
    "logaddexp": {"f": "logaddexp_{R}({a}, {b})"},
    # NumPy refuses a negative exponent of an integer, so the caller must rule one out.
    "power": {"iu": "integer_power({a}, {b})", "f": "pow({a}, {b})"},
    # Dividing an integer by 0, or the lowest one by -1, would trap on a CPU.
    "floor_divide": {
        "i": "{b} == 0 ? 0 : {b} == -1 ? -({U}){a} : {a} / {b} - ({a} % {b} && ({a} ^ {b}) < 0)",
        "u": "{b} == 0 ? 0 : {a} / {b}",
        "f": "floor_divide_{R}({a}, {b})",
    },
    "remainder": {
        "i": "{b} == 0 || {b} == -1 ? 0 : {a} % {b} + ({a} % {b} && ({a} ^ {b}) < 0 ? {b} : 0)",
        "u": "{b} == 0 ? 0 : {a} % {b}",
        "f": "remainder_{R}({a}, {b})",
    },
    "fmod": {
        "i": "{b} == 0 || {b} == -1 ? 0 : {a} % {b}",
        "u": "{b} == 0 ? 0 : {a} % {b}",
        "f": "fmod({a}, {b})",
    },
}
NAMES = frozenset(_PLAIN) | frozenset(_CALLS)


class Ufunc(Expr):
    """The function `name` of arguments that have one dtype. `ufunc` makes these."""

    def __init__(self, name: str, type: np.dtype[np.generic], *arguments: Expr) -> None:
        super().__init__(type, *arguments)
        dtype = arguments[0].dtype
        forms = [
            (form, table is _PLAIN)
            for table in (_PLAIN, _CALLS)
            for kinds, form in table.get(name, {}).items()
            if dtype.kind in kinds
        ]
        if not forms:
            raise TypeError(f"no kernel computes {name} of {dtype}")
        self.name = name
        self._form, self.is_plain = forms[0]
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
    *wanted, result = getattr(np, name).resolve_dtypes((*(a.dtype for a in arguments), None))
    if len(set(wanted)) > 1:
        return _compare_across_signs(name, *map(cast, arguments, wanted))
    # float16 is computed in float32, and rounded.
    working = [FLOAT32 if dtype == FLOAT16 else dtype for dtype in (result, *wanted)]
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
