"""What snippets in C++ get beyond dialect.py: the rest of CUDA's library, and CuPy's classes."""

import re
from collections.abc import Collection, Iterator

from syclprims._ir.sources import defines, kernel_file
from syclprims._ir.specs import DeviceCaps
from syclprims._snippets import dialect

OPTIONS = "-cl-std=CLC++2021"
OPENCL_WORDS = ("constant", "generic", "global", "half", "kernel", "local", "pipe")
"""Ordinary names in CUDA. Our own code spells the address spaces as `__global` does."""

_TESTS = ("isfinite", "isinf", "isnan", "signbit")
SPECIAL = {
    **dict.fromkeys(("erfcx", "erfinv", "erfcinv", "normcdf", "normcdfinv"), "x"),
    **dict.fromkeys(("cyl_bessel_i0", "cyl_bessel_i1", "rcbrt", "nearbyint"), "x"),
    **{"rhypot": "xy", "norm3d": "xyz"},
}
_ATOMICS = (
    *("atomicAdd", "atomicSub", "atomicMin", "atomicMax", "atomicInc", "atomicDec"),
    *("atomicAnd", "atomicOr", "atomicXor", "atomicExch", "atomicCAS"),
)
# C++ has these itself, or they are functions here.
_ONLY_IN_C = {"inline", "constexpr", "auto", "min", "max", "abs", "atomicAdd"}
_ONLY_IN_C |= {"real", "imag", "conj", "norm", "arg", *dialect.MATH}

_ROUNDINGS = {"rn": "rte", "rz": "rtz", "ru": "rtp", "rd": "rtn"}
_INTEGERS = {"int": "int", "uint": "uint", "ll": "long", "ull": "ulong"}
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}


def _conversions() -> Iterator[tuple[str, str]]:
    """Such as `__float2int_rd`. Like CUDA's, those to an integer saturate."""
    for mode, rounding in _ROUNDINGS.items():
        yield f"__double2float_{mode}", f"(x) convert_float_{rounding}((double)(x))"
        for real in ("float", "double"):
            for name, whole in _INTEGERS.items():
                yield f"__{real}2{name}_{mode}", f"(x) convert_{whole}_sat_{rounding}(({real})(x))"
                yield f"__{name}2{real}_{mode}", f"(x) convert_{real}_{rounding}(({whole})(x))"


def _rounded_to_nearest() -> Iterator[tuple[str, str]]:
    """Such as `__fmul_rn`. A statement of its own is never contracted into an fma."""
    for letter, real in (("f", "float"), ("d", "double")):
        for name, sign in _OPERATORS.items():
            step = f"({real})(x) {sign} ({real})(y)"
            yield f"__{letter}{name}_rn", f"(x, y) ({{ const {real} __step = {step}; __step; }})"
        yield f"__{letter}rcp_rn", f"(x) (1 / ({real})(x))"
        yield f"__{letter}sqrt_rn", f"(x) ::sqrt(({real})(x))"


_MACROS = {
    **dict(_conversions()),
    **dict(_rounded_to_nearest()),
    **{f"{name}f": dialect.in_float(name, xs) for name, xs in SPECIAL.items()},
    "__constant__": " const",  # OpenCL's `constant` data can't be passed as a plain pointer
    "__noinline__": "",
    **dict.fromkeys(("half", "__half"), " float16"),
    "__half2float": "(x) (float)(x)",
    **dict.fromkeys(("__float2half", "__float2half_rn"), "(x) float16(x)"),
    "__float_as_uint": "(x) as_uint((float)(x))",
    "__uint_as_float": "(x) as_float((uint)(x))",
    "__double_as_longlong": "(x) as_long((double)(x))",
    "__longlong_as_double": "(x) as_double((long)(x))",
    "__fmaf_rn": dialect.in_float("::fma", "xyz"),
    "__fma_rn": "(x, y, z) ::fma((double)(x), (double)(y), (double)(z))",
    "__frsqrt_rn": "(x) ::rsqrt((float)(x))",
    "__clzll": "(x) (int)::clz((ulong)(x))",
    "__ffs": "(x) ({ const uint __bits = (x); __bits ? (int)::ctz(__bits) + 1 : 0; })",
    "__ffsll": "(x) ({ const ulong __bits = (x); __bits ? (int)::ctz(__bits) + 1 : 0; })",
    "__mulhi": "(x, y) ::mul_hi((int)(x), (int)(y))",
    "__umulhi": "(x, y) ::mul_hi((uint)(x), (uint)(y))",
    "__mul64hi": "(x, y) ::mul_hi((long)(x), (long)(y))",
    "__umul64hi": "(x, y) ::mul_hi((ulong)(x), (ulong)(y))",
    "__ldg": "(address) (*(address))",
    **dict.fromkeys(("lrint", "llrint", "lrintf", "llrintf"), "(x) (long)::rint(x)"),
    **dict.fromkeys(("lround", "llround", "lroundf", "llroundf"), "(x) (long)::round(x)"),
    **dict.fromkeys(("scalbn", "scalbnf", "ldexpf"), " ldexp"),
    **dict.fromkeys(("sincosf", "__sincosf"), " sincos"),
    **{f"{name}f": f" {name}" for name in ("sincospi", "frexp", "modf", "ilogb", "nan")},
    **{f"make_{name}3": f"(...) (({name}3)(__VA_ARGS__))" for name in ("int", "float", "double")},
    "assert": "(...) ((void)0)",  # under NDEBUG
    "NULL": " 0",
    "CUDART_INF": " INFINITY",
    "CUDART_NAN": " NAN",
    "CUDART_PI": " 3.14159265358979323846",
    "CUDART_PI_F": " M_PI_F",
    **dict.fromkeys(("INT64_MAX", "LLONG_MAX"), " LONG_MAX"),
    **dict.fromkeys(("INT64_MIN", "LLONG_MIN"), " LONG_MIN"),
    **dict.fromkeys(("UINT64_MAX", "ULLONG_MAX"), " ULONG_MAX"),
    **{"INT32_MAX": " INT_MAX", "INT32_MIN": " INT_MIN", "UINT32_MAX": " UINT_MAX"},
}

_CURES = {
    "cudaTextureObject_t tex1D tex2D tex3D tex1Dfetch tex2DLayered surf2Dread surf2Dwrite": (
        "textures don't port; pass the data as a raw array, and interpolate in the snippet"
    ),
    "threadIdx blockIdx blockDim gridDim warpSize __shared__ __syncthreads __syncwarp __shfl_sync "
    "__shfl_up_sync __shfl_down_sync __shfl_xor_sync __ballot_sync __any_sync __all_sync": (
        "a snippet has no threads or blocks; use i, or write an sp.Kernel"
    ),
    "_in_ind _out_ind": "only its size() ports; work the coordinates out from _i and _J",
    "cupy": "that namespace doesn't port; copy what you need of it into the preamble",
    "asm __asm__": "PTX doesn't port; write it in C",
    "curand_init curand_uniform curand_normal curandState": (
        "cuRAND doesn't port; draw the numbers with dpnp.random, and pass them as an input"
    ),
}
_BESSEL = [f"{kind}{order}{suffix}" for kind in "jy" for order in "01n" for suffix in ("", "f")]
_NO_BESSEL = "the Bessel functions J and Y don't port; define the one you need in the preamble"

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*[<"]([^>"\n]*)[>"]', re.MULTILINE)
_BUILT_IN_HEADER = re.compile(
    r"c?(math|float|limits|stdint|stddef|assert)(\.h)?|(cupy/)?math_constants\.h|cuda_fp16\.h"
    r"|cuda/std/limits|cuda_runtime\.h|thrust/complex\.h|cupy/(complex|carray|atomics)\.cuh"
)
_CUDA_HEADER = re.compile(r"(cupy|cub|thrust|cuda)/.*|curand.*|cooperative_groups\.h")


def without_cuda_headers(text: str) -> str:
    """What the usual headers declare is built in. CUDA's others are errors."""

    def replacement(match: re.Match[str]) -> str:
        if _BUILT_IN_HEADER.fullmatch(match[1]):
            return ""
        if _CUDA_HEADER.fullmatch(match[1]):
            return f'#error "{match[1]} is for CUDA; copy what you need of it into the preamble"'
        return match[0]

    return _INCLUDE.sub(replacement, text)


def _file(name: str) -> str:
    path = f"snippets/{name}.clcpp"
    return f'#line 1 "{path}"\n{kernel_file(path)}#line 1 "<functions of CUDA>"\n'


def library(used: Collection[str], wide: bool, complex_numbers: bool, caps: DeviceCaps) -> str:
    """The classes and functions for the names in `used`. It must come before `macros`."""
    used = {*used, *[name.removesuffix("f") for name in used]}
    special, atomics = ([name for name in names if name in used] for names in (SPECIAL, _ATOMICS))
    parts = [
        defines({"_INTEGER_AS": "double" if wide else "float", "_ATOMIC64": caps.atomic64}),
        _file("basics") + _file("arrays") + _file("complex") * complex_numbers,
        dialect.overloads(wide, complex_numbers, "typedef complex<REAL> PAIR;"),
        _file("complex_functions") * complex_numbers,
        _file("special") * bool(special) + _file("atomics") * bool(atomics),
    ]
    calls = {name: f"::{name}(_real_t<X...>(x)...)" for name in (*dialect.MATH, *_TESTS)}
    calls |= {name: f"_{name}(_real_t<X...>(x)...)" for name in special}
    calls |= {name: f"_{name}(x...)" for name in ("min", "max", "abs", *atomics)}
    # Any template of the user's is more specialised than these, and so is chosen over them.
    parts += [
        f"template <class... X> _INLINE auto {name}(X... x) {{ return {call}; }}"
        for name, call in calls.items()
        if name in used
    ]
    return "\n".join(parts)


def missing_functions(called: Collection[str]) -> str:
    """Declarations that make a call an error. These names are also common for variables."""
    start = f'template <class... X> __attribute__((unavailable("{_NO_BESSEL}"))) float'
    return "\n".join(f"{start} {name}(X...);" for name in _BESSEL if name in called)


def macros(used: Collection[str], wide: bool, complex_numbers: bool) -> dict[str, str]:
    """Those for the names in `used`. One that doesn't port is an error that names the cure."""
    table = dialect.macros({*used} - _ONLY_IN_C, wide, complex_numbers, {}) | _MACROS
    for names, cure in _CURES.items():
        for name in names.split():
            table[name] = f' _Pragma("GCC error \\"{name}: {cure}\\"") {name}'
    return {name: body for name, body in table.items() if name in used}
