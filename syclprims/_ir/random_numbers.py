"""Random numbers as elementwise functions.

Each takes an element's index, the number in the stream of element 0, the key, and two parameters.
"""

from collections.abc import Callable

from syclprims._ir import dtypes
from syclprims._ir.dtypes import UINT64
from syclprims._ir.expressions import Apply, Expr
from syclprims._ir.sources import instantiate
from syclprims._ir.ufuncs import ufunc

# In simple vector instructions.
_BLOCK_COST, _NORMAL_COST = 80, 48


def _float(name: str, cost: int) -> Callable[..., Expr]:
    def draw(index: Expr, start: Expr, key: Expr, shift: Expr, scale: Expr) -> Expr:
        real, bits = dtypes.value_ctype(scale.dtype), dtypes.bits(scale.dtype.itemsize).ctype
        standard = Apply(f"{name}_{real}", scale.dtype, ufunc("add", index, start), key)
        names = {"REAL": real, "BITS": bits, "NAMED(name)": f"name##_{real}"}
        standard.header, standard.cost = instantiate("include/random_floats.cl", names), cost
        return ufunc("add", shift, ufunc("multiply", scale, standard))

    return draw


def _uniform(index: Expr, start: Expr, key: Expr, low: Expr, high: Expr) -> Expr:
    return _float("random_uniform", _BLOCK_COST)(
        index, start, key, low, ufunc("subtract", high, low)
    )


def _integer(index: Expr, start: Expr, key: Expr, low: Expr, highest: Expr) -> Expr:
    arguments = ufunc("add", index, start), key, ufunc("subtract", highest, low)
    above = Apply("random_integer", UINT64, *arguments, source="include/philox.cl")
    above.cost = _BLOCK_COST
    return ufunc("add", low, above)


DRAWS: dict[str, Callable[..., Expr]] = {
    "random uniform": _uniform,
    "random normal": _float("random_normal", _BLOCK_COST + _NORMAL_COST),
    "random integer": _integer,
}
