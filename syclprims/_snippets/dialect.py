"""Lets OpenCL C read the CUDA C of CuPy's snippets. A program gets only what its text uses."""

import re
from collections.abc import Collection, Mapping

from syclprims._snippets.tokens import NUMBER, QUOTED

INLINE = "static inline __attribute__((always_inline))"

_UNARY = """acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc exp exp10 exp2 expm1
    fabs floor lgamma log log10 log1p log2 logb rint round rsqrt sin sinh sinpi sqrt tan tanh tgamma
    trunc"""
_BINARY = "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder"
MATH = {**dict.fromkeys(_UNARY.split(), "x"), **dict.fromkeys(_BINARY.split(), "xy"), "fma": "xyz"}
_INLINED = "min max abs fabs fabsf fmin fminf fmax fmaxf"
_FAST_MATH = ("cos", "exp", "exp10", "log", "log10", "log2", "sin", "tan")
_CONSTANTS = "E LOG2E LOG10E LN2 LN10 PI PI_2 PI_4 1_PI 2_PI 2_SQRTPI SQRT2 SQRT1_2"
CAST_TYPES = (
    *("bool", "char", "uchar", "short", "ushort", "int", "uint", "unsigned", "long", "ulong"),
    *("size_t", "float", "double", "_complex_float", "_complex_double"),
)


def _once_each(parameters: str, statements: str) -> str:
    """A macro that copies each argument `x` to `__x`, so nested calls don't grow exponentially."""
    copies = "".join(f"__auto_type __{name} = +({name}); " for name in parameters)
    return f"({', '.join(parameters)}) ({{ {copies}{statements}; }})"


def in_float(function: str, parameters: str) -> str:
    """A macro that converts each argument to float, and calls `function`."""
    arguments = ", ".join(f"(float)({name})" for name in parameters)
    return f"({', '.join(parameters)}) {function}({arguments})"


# Each macro's parameters, if it has any, and its body.
_MACROS = {
    **dict.fromkeys(("__device__", "__host__", "__forceinline__", "__inline__"), ""),
    "inline": "",  # in C it leaves the function without a definition to link to
    "__constant__": " constant",
    "constexpr": " const",
    "auto": " __auto_type",
    **{
        f"{u}int{bits}_t": f" {u}{name}"
        for u in ("", "u")
        for bits, name in {8: "char", 16: "short", 32: "int", 64: "long"}.items()
    },
    # OpenCL's want two of one type, and are undefined for NaN and infinity.
    "min": _once_each("xy", "__y < __x || __x != __x ? __y : __x"),
    "max": _once_each("xy", "__y > __x || __x != __x ? __y : __x"),
    **dict.fromkeys(("abs", "labs", "llabs"), "(x) _abs(x)"),
    **{f"__{name}f": f"(x) native_{name}((float)(x))" for name in _FAST_MATH},
    "__powf": "(x, y) native_powr((float)(x), (float)(y))",
    "__fdividef": "(x, y) native_divide((float)(x), (float)(y))",
    "__saturatef": "(x) clamp((float)(x), 0.0f, 1.0f)",
    "__float_as_int": "(x) as_int((float)(x))",
    "__int_as_float": "(x) as_float((int)(x))",
    "__popc": "(x) (int)popcount((uint)(x))",
    "__popcll": "(x) (int)popcount((ulong)(x))",
    "__clz": "(x) (int)clz((uint)(x))",
    "CUDART_INF_F": " INFINITY",
    "CUDART_NAN_F": " NAN",
    "atomicAdd": "(address, x) _atomic_add(address, x)",
    **{
        f"make_{name}{n}": f"(...) (({name}{n})(__VA_ARGS__))"
        for name in ("int", "float", "double")
        for n in (2, 4)
    },
    **{f"{name}f": in_float(name, xs) for name, xs in MATH.items()},
}
_COMPLEX_MACROS = {
    "real": "(z) (z).x",
    "imag": "(z) (z).y",
    **{name: f"(...) _{name}(__VA_ARGS__)" for name in ("conj", "norm", "arg", "cexp")},
    **{name: f"(x, y) _{name}(x, y)" for name in ("cadd", "csub", "cmul", "cdiv")},
}

_OVERLOAD = "static inline __attribute__((always_inline, overloadable))"
_ABS = """\
OVERLOAD int _abs(int x) { return abs(x); }
OVERLOAD long _abs(long x) { return abs(x); }
OVERLOAD uint _abs(uint x) { return x; }
OVERLOAD ulong _abs(ulong x) { return x; }
"""
_REAL_ABS = "OVERLOAD REAL _abs(REAL x) { return fabs(x); }\n"
_ATOMIC_ADD = """\
OVERLOAD int _atomic_add(global int *p, int x) { return atomic_add(p, x); }
OVERLOAD uint _atomic_add(global uint *p, uint x) { return atomic_add(p, x); }
OVERLOAD float _atomic_add(global float *p, float x)
{
    uint expected, found = 0;
    do {
        expected = found;
        found = atomic_cmpxchg((global uint *)p, expected, as_uint(as_float(expected) + x));
    } while (found != expected);
    return as_float(found);
}
"""
# The operators of a float2 would give wrong answers. A struct has none, so they are left to C++.
_PAIR = "typedef struct { REAL x, y; } PAIR;"
_COMPLEX = """\
OVERLOAD PAIR _to_complex(REAL2 z) { return (PAIR){z.x, z.y}; }
OVERLOAD REAL2 _to_REAL2(PAIR z) { return (REAL2)(z.x, z.y); }
OVERLOAD REAL2 _to_REAL2(REAL x) { return (REAL2)(x, 0); }
OVERLOAD PAIR _conj(PAIR z) { return (PAIR){z.x, -z.y}; }
OVERLOAD REAL _norm(PAIR z) { return z.x * z.x + z.y * z.y; }
OVERLOAD REAL _abs(PAIR z) { return hypot(z.x, z.y); }
OVERLOAD REAL _arg(PAIR z) { return atan2(z.y, z.x); }
OVERLOAD PAIR _cexp(PAIR z)
{
    const bool halved = z.x > 64; // the size may overflow where its parts don't
    const REAL size = exp(halved ? z.x / 2 : z.x), rest = halved ? size : 1;
    if (size == 0 && !isfinite(z.y)) return (PAIR){0, 0};
    return (PAIR){size * cos(z.y) * rest, z.y == 0 ? z.y : size * sin(z.y) * rest};
}
OVERLOAD PAIR _cadd(PAIR a, PAIR b) { return (PAIR){a.x + b.x, a.y + b.y}; }
OVERLOAD PAIR _csub(PAIR a, PAIR b) { return (PAIR){a.x - b.x, a.y - b.y}; }
OVERLOAD PAIR _cmul(PAIR a, PAIR b) { return (PAIR){a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
OVERLOAD PAIR _cdiv(PAIR a, PAIR b)
{
    // Smith's algorithm: with the larger part of b scaled to 1, no square overflows.
    const bool flat = fabs(b.x) >= fabs(b.y);
    const REAL larger = flat ? b.x : b.y, smaller = flat ? b.y : b.x, ratio = smaller / larger;
    const REAL x = flat ? 1 : ratio, y = flat ? ratio : 1, size = larger + smaller * ratio;
    if (b.x == 0 && b.y == 0) return (PAIR){a.x / fabs(b.x), a.y / fabs(b.x)};
    return (PAIR){(a.x * x + a.y * y) / size, (a.y * x - a.x * y) / size};
}
""" + "".join(
    f"OVERLOAD PAIR _{name}(PAIR a, REAL b) {{ return _{name}(a, (PAIR){{b}}); }}\n"
    f"OVERLOAD PAIR _{name}(REAL a, PAIR b) {{ return _{name}((PAIR){{a}}, b); }}\n"
    for name in ("cadd", "csub", "cmul", "cdiv")
)
_BETWEEN_WIDTHS = """\
OVERLOAD float2 _to_float2(_complex_double z) { return (float2)((float)z.x, (float)z.y); }
OVERLOAD double2 _to_double2(_complex_float z) { return (double2)(z.x, z.y); }
"""

_CAST = re.compile(r"\bstatic_cast\s*<([\w\s*]+)>")
_LITERAL = re.compile(rf"{QUOTED}|[A-Za-z_]\w*|({NUMBER})")
_DOUBLE_LITERAL = re.compile(r"(\d*\.\d*|\d+(?=e))(e[+-]?\d+)?|0x[\da-f.]+p[+-]?\d+", re.IGNORECASE)


def is_double_constant(token: str) -> bool:
    """Whether it is a literal or a constant that is a double in CUDA."""
    named = token == "CUDART_PI" or (token.startswith("M_") and token[2:] in _CONSTANTS.split())
    return named or bool(_DOUBLE_LITERAL.fullmatch(token) and token != ".")


def inlined_names(placeholders: Collection[str]) -> set[str]:
    """The names whose calls are casts or a few instructions, and so vectorize as operators do."""
    return {*placeholders, *CAST_TYPES, *_INLINED.split()}


def respelled(text: str, wide: bool) -> str:
    """Rewrites what neither language reads as CUDA does. Columns stay nearly where they were."""

    def literal(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        if not wide and _DOUBLE_LITERAL.fullmatch(match[1]):
            return match[1] + "f"
        return re.sub("(?i)ll", "L", match[1])

    text = re.sub(r"\blong +long\b", lambda match: "long".rjust(len(match[0])), text)
    text = re.sub(r"\b(?:(?:cuda::)?std|thrust)::", lambda match: " " * len(match[0]), text)
    return _LITERAL.sub(literal, text)


def as_c(text: str) -> str:
    """Rewrites the commonest spellings of C++ that a macro can't reach."""
    text = _CAST.sub(lambda match: f"({match[1]})".rjust(len(match[0])), text)
    text = text.replace(".real()", ".x     ").replace(".imag()", ".y     ")
    return re.sub(r"\bcomplex<(float|double)>", r"_complex_\1", text)


def functions(used: Collection[str], wide: bool, complex_numbers: bool) -> str:
    """What `macros` call in C. It must come before them."""
    text = _ATOMIC_ADD.replace("OVERLOAD", _OVERLOAD) * ("atomicAdd" in used)
    if complex_numbers or any(name in used for name in ("abs", "labs", "llabs")):
        text += overloads(wide, complex_numbers, _PAIR)
    return text


def overloads(wide: bool, complex_numbers: bool, pair: str) -> str:
    """`_abs`, and the functions of complex numbers. `pair` defines their type, PAIR, from REAL."""
    text, each_real = _ABS, _REAL_ABS + f"{pair}\n{_COMPLEX}" * complex_numbers
    for real in ("float", "double")[: 1 + wide]:
        text += each_real.replace("PAIR", "_complex_REAL").replace("REAL", real)
    text += _BETWEEN_WIDTHS * (wide and complex_numbers)
    return text.replace("OVERLOAD", _OVERLOAD)


def macros(
    used: Collection[str], wide: bool, complex_numbers: bool, constructors: Mapping[str, bool]
) -> dict[str, str]:
    """The macros for the names in `used`.

    `constructors` are types that are called as in C++, and whether each takes several values.
    """
    table = _MACROS | (_COMPLEX_MACROS if complex_numbers else {})
    for name, xs in MATH.items():  # C++ converts mixed and integer arguments, and OpenCL won't
        total = " + ".join(f"__{x}" for x in xs)
        real = f"{total} + 0.0f"
        if wide:
            real = f"_Generic({total}, float: 0.0f, default: {total} + 0.0)"
        call = f"{name}({', '.join(f'(__real_t)__{x}' for x in xs)})"
        table[name] = _once_each(xs, f"typedef __typeof__({real}) __real_t; {call}")
    if not wide:
        table |= {f"M_{name}": f" M_{name}_F" for name in _CONSTANTS.split()}
    for name, several in constructors.items():
        table[name] = f"(...) (({name}){{__VA_ARGS__}})" if several else f"(x) (({name})(x))"
    return {name: definition for name, definition in table.items() if name in used}
