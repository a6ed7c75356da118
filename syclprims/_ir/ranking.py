"""The functors of top_k, sorts and quantiles. They rank elements by keys made of their bits."""

import functools
import math

import numpy as np

from syclprims._ir import dtypes
from syclprims._ir.dtypes import BOOL, INT64
from syclprims._ir.expressions import (
    Constant,
    Expr,
    Load,
    Opaque,
    Outputs,
    Stored,
    Variable,
    Where,
    cast,
)
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor, Functors
from syclprims._ir.specs import DType
from syclprims._ir.ufuncs import ufunc


def key_dtype(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.itemsize}")


def _bits_of_infinity(dtype: DType) -> int:
    return int(np.array(np.inf, dtype).view(key_dtype(dtype)))


def float_keys(dtype: DType) -> tuple[int, int]:
    """Those of zero and of infinity."""
    zero = 1 << (8 * dtype.itemsize - 1)
    return zero, zero + _bits_of_infinity(dtype)


def ordered_key(bits: Expr, dtype: DType) -> Expr:
    """An unsigned number that orders as the `dtype` with these bits. NaN is the greatest."""
    unsigned = bits.dtype
    sign = Constant(1 << (8 * dtype.itemsize - 1), unsigned)
    if dtype.kind != "f":
        flipped = ufunc("bitwise_xor", bits, sign)
        return {"b": cast(cast(bits, BOOL), unsigned), "u": bits, "i": flipped}[dtype.kind]
    magnitude = ufunc("bitwise_and", bits, ufunc("invert", sign))
    above, below = ufunc("add", sign, magnitude), ufunc("subtract", sign, magnitude)
    infinity = Constant(_bits_of_infinity(dtype), unsigned)
    number = Where(ufunc("greater", bits, sign), below, above)
    return Where(
        ufunc("greater", magnitude, infinity), Constant(2 * sign.value - 1, unsigned), number
    )


@functools.cache
def ranking_functors(dtype: DType, largest: bool, gives_values: bool) -> Functors:
    """The source is read as `key_dtype(dtype)`."""
    key = ordered_key(Load("source", key_dtype(dtype)), dtype)
    outputs: dict[str, Expr] = {"target": Variable("position", INT64)}
    if gives_values:
        outputs["values"] = Load("source", Opaque("source_t"))
    return Functors(
        Functor("map", ELEMENT_PARAMETERS, key if largest else ufunc("invert", key)),
        Functor("finish", "inputs_t in, index_t position", Outputs(outputs)),
    )


def _bits_of_key(key: Expr, dtype: DType) -> Expr:
    """The inverse of `ordered_key`, but for the sign of a zero and the bits of a NaN."""
    if dtype.kind != "f":
        return key if dtype == BOOL else ordered_key(key, dtype)
    sign = Constant(float_keys(dtype)[0], key.dtype)
    negative = ufunc("bitwise_or", ufunc("subtract", sign, key), sign)
    return Where(ufunc("less", key, sign), negative, ufunc("subtract", key, sign))


@functools.cache
def sorting_functors(dtype: DType, descending: bool) -> Functors:
    """`key_of(bits)` and `bits_of(key)`. NaN has the greatest key in both directions."""
    unsigned = key_dtype(dtype)

    def reversed_if(kinds: str, value: Expr) -> Expr:
        if not descending or dtype.kind not in kinds:
            return value
        flipped = float_keys(dtype)[0] if dtype.kind == "f" else np.iinfo(unsigned).max
        return ufunc("bitwise_xor", value, Constant(flipped, unsigned))

    key = reversed_if("biu", ordered_key(reversed_if("f", Variable("bits", unsigned)), dtype))
    bits = reversed_if("f", _bits_of_key(reversed_if("biu", Variable("key", unsigned)), dtype))
    ctype = dtypes.value_ctype(unsigned)
    inverse = Functor("bits_of", f"{ctype} key", bits)
    return Functors(Functor("key_of", f"{ctype} bits", key), extras=(inverse,))


@functools.cache
def quantile_functors(dtype: DType, result: DType) -> Functors:
    """Those of a sort, and `interpolated`, which takes the bits of two neighbours."""
    real, ctype = dtypes.computed_in(result), dtypes.stored(dtype).ctype
    lower, upper = (cast(Stored(f"as_{ctype}({x})", dtype), real) for x in ("lower", "upper"))
    fraction, gap = Variable("fraction", real), ufunc("subtract", upper, lower)
    rest = ufunc("subtract", Constant(1, real), fraction)
    # As in NumPy, it is measured from the nearer end. A gap that overflows has no such form.
    from_lower = ufunc("add", lower, ufunc("multiply", gap, fraction))
    from_upper = ufunc("subtract", upper, ufunc("multiply", gap, rest))
    near = Where(ufunc("less", fraction, rest), from_lower, from_upper)
    blend = ufunc("add", ufunc("multiply", lower, rest), ufunc("multiply", upper, fraction))
    between = Where(ufunc("isfinite", gap), near, blend)
    value = Where(ufunc("equal", fraction, Constant(0, real)), lower, between)
    value = Where(Variable("has_nan", BOOL), Constant(math.nan, real), value)
    parameters = "source_t lower, source_t upper, fractions_t fraction, bool has_nan"
    finish = Functor("interpolated", parameters, Outputs({"target": cast(value, result)}))
    sorting = sorting_functors(dtype, False)
    return Functors(sorting.map, finish, extras=sorting.extras, rounds_products=True)
