"""The functors of top_k. They rank elements by unsigned keys that are made of their bits."""

import functools

import numpy as np

from syclprims._ir.dtypes import BOOL, INT64
from syclprims._ir.expressions import Constant, Expr, Load, Opaque, Outputs, Variable, Where, cast
from syclprims._ir.functors import ELEMENT_PARAMETERS, Functor, Functors
from syclprims._ir.specs import DType
from syclprims._ir.ufuncs import ufunc


def key_dtype(dtype: DType) -> DType:
    return np.dtype(f"u{dtype.itemsize}")


def ordered_key(bits: Expr, dtype: DType) -> Expr:
    """An unsigned number that orders as the `dtype` with these bits. NaN is the greatest."""
    unsigned = bits.dtype
    sign = Constant(1 << (8 * dtype.itemsize - 1), unsigned)
    if dtype.kind != "f":
        flipped = ufunc("bitwise_xor", bits, sign)
        return {"b": cast(cast(bits, BOOL), unsigned), "u": bits, "i": flipped}[dtype.kind]
    magnitude = ufunc("bitwise_and", bits, ufunc("invert", sign))
    above, below = ufunc("add", sign, magnitude), ufunc("subtract", sign, magnitude)
    infinity = Constant(np.array(np.inf, dtype).view(unsigned).item(), unsigned)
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
