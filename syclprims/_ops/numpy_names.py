"""The modes of contract under NumPy's names.

Arguments are in NumPy's order up to `dtype`; the rest are keywords, as for `contract`.
"""

import numbers

from numpy.typing import DTypeLike

from syclprims._dispatch.calls import Call, operation
from syclprims._ops.contract import contract_call
from syclprims._ops.options import Ints
from syclprims._runtime.backend import Array


def _checked_ddof(ddof: object) -> float:
    if not isinstance(ddof, numbers.Real):
        raise TypeError(f"ddof is {ddof!r}; it must be a number")
    return float(ddof)


@operation
def sum(
    x: Array,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """The sum over `axis`, as `numpy.sum`.

    Examples:
        >>> print(sp.sum(dpnp.asarray([[1, 5], [3, 2]]), axis=1))
        [6 5]
    """
    return contract_call(x, "sum", axis, keepdims, dtype, out, kernel)


@operation
def prod(
    x: Array,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """The product over `axis`, as `numpy.prod`.

    Examples:
        >>> print(sp.prod(dpnp.asarray([[1, 5], [3, 2]]), axis=1))
        [5 6]
    """
    return contract_call(x, "prod", axis, keepdims, dtype, out, kernel)


@operation
def mean(
    x: Array,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """The mean over `axis`, as `numpy.mean`.

    Examples:
        >>> print(sp.mean(dpnp.asarray([[1, 5], [3, 2]]), axis=0))
        [2.  3.5]
    """
    return contract_call(x, "mean", axis, keepdims, dtype, out, kernel)


@operation
def var(
    x: Array,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """The variance over `axis`, with divisor `n - ddof`, as `numpy.var`.

    Examples:
        >>> print(sp.var(dpnp.asarray([[1, 5], [3, 2]]), axis=1, ddof=1))
        [8.  0.5]
    """
    return contract_call(x, "var", axis, keepdims, dtype, out, kernel, _checked_ddof(ddof))


@operation
def std(
    x: Array,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """The standard deviation over `axis`, with divisor `n - ddof`, as `numpy.std`.

    Examples:
        >>> print(sp.std(dpnp.asarray([[1, 5], [3, 2]]), axis=1))
        [2.  0.5]
    """
    return contract_call(x, "std", axis, keepdims, dtype, out, kernel, _checked_ddof(ddof))


@operation
def max(
    x: Array,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """The greatest value over `axis`, as `numpy.max`.

    Examples:
        >>> print(sp.max(dpnp.asarray([[1, 5], [3, 2]]), axis=0))
        [3 5]
    """
    return contract_call(x, "max", axis, keepdims, None, out, kernel)


@operation
def min(
    x: Array,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """The least value over `axis`, as `numpy.min`.

    Examples:
        >>> print(sp.min(dpnp.asarray([[1, 5], [3, 2]]), axis=0))
        [1 2]
    """
    return contract_call(x, "min", axis, keepdims, None, out, kernel)


@operation
def argmax(
    x: Array,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """Where the greatest value first is, as `numpy.argmax`.

    Examples:
        >>> print(sp.argmax(dpnp.asarray([[1, 5], [3, 2]]), axis=1))
        [1 0]
    """
    return contract_call(x, "argmax", axis, keepdims, None, out, kernel)


@operation
def argmin(
    x: Array,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """Where the least value first is, as `numpy.argmin`.

    Examples:
        >>> print(sp.argmin(dpnp.asarray([[1, 5], [3, 2]]), axis=1))
        [0 1]
    """
    return contract_call(x, "argmin", axis, keepdims, None, out, kernel)


@operation
def all(
    x: Array,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """Whether every value over `axis` is true, as `numpy.all`.

    Examples:
        >>> print(sp.all(dpnp.asarray([[1, 5], [3, 2]]) > 1, axis=1))
        [False  True]
    """
    return contract_call(x, "all", axis, keepdims, None, out, kernel)


@operation
def any(
    x: Array,
    axis: Ints | None = None,
    *,
    keepdims: bool = False,
    out: Array | None = None,
    kernel: str | None = None,
) -> Call:
    """Whether any value over `axis` is true, as `numpy.any`.

    Examples:
        >>> print(sp.any(dpnp.asarray([[1, 5], [3, 2]]) > 4, axis=1))
        [ True False]
    """
    return contract_call(x, "any", axis, keepdims, None, out, kernel)
