"""Products that are a matrix product of other views."""

from typing import Any

import dpnp

from syclprims._dpnp.decompositions.common import (
    decomposes,
    place_of_array,
    recorded,
    require_arrays,
    require_flags,
    require_real,
)
from syclprims._dpnp.handlers import products
from syclprims._dpnp.handlers.operands import as_dtype, as_index, require_defaults
from syclprims._ir import dtypes
from syclprims._ops.windows import sliding_windows
from syclprims._tracing.refusals import Unfusable

# From here on dpnp may take an FFT.
_LONG_FILTER = 10**4


def _conjugate(x: Any) -> Any:
    return x.conj() if x.dtype.kind == "c" else x


@decomposes(dpnp.vecdot)
def _vecdot(x1: Any, x2: Any, /, *, axis: Any = None) -> Any:
    require_arrays(x1, x2)
    order = "F" if x1.flags.fnc and x2.flags.fnc else "C"
    x1, x2 = (dpnp.moveaxis(x, -1 if axis is None else as_index(axis), -1) for x in (x1, x2))
    result = recorded(products.product, _conjugate(x1)[..., None, :], x2[..., None])
    return dpnp.asarray(result[..., 0, 0], order=order)


@decomposes(dpnp.matvec)
def _matvec(x1: Any, x2: Any, /) -> Any:
    require_arrays(x1, x2)
    if x1.ndim < 2 or not x2.ndim:
        raise ValueError("it takes matrices and vectors")
    return (x1 @ x2[..., None])[..., 0]


@decomposes(dpnp.vecmat)
def _vecmat(x1: Any, x2: Any, /) -> Any:
    require_arrays(x1, x2)
    if x2.ndim < 2 or not x1.ndim:
        raise ValueError("it takes vectors and matrices")
    return (_conjugate(x1)[..., None, :] @ x2)[..., 0, :]


@decomposes(dpnp.dot)
def _dot(a: Any, b: Any, out: Any = None) -> Any:
    """With more than two axes, it is no `matmul`."""
    require_arrays(a, b)
    require_defaults(out=(out, None))
    if not (a.ndim and b.ndim):
        return a * b
    if max(a.ndim, b.ndim) <= 2:
        raise Unfusable(products.STAYS_DPNPS)
    return a @ b if 1 in (a.ndim, b.ndim) else dpnp.tensordot(a, b, axes=(-1, -2))


@decomposes(dpnp.convolve)
def _convolve(a: Any, v: Any, mode: str = "full", method: str = "auto") -> Any:
    return _filtered(a, v, mode, method, reverses=True)


@decomposes(dpnp.correlate)
def _correlate(a: Any, v: Any, mode: str = "valid", method: str = "auto") -> Any:
    return _filtered(a, v, mode, method, reverses=False)


def _filtered(a: Any, v: Any, mode: Any, method: Any, reverses: bool) -> Any:
    """Each window of the longer row, times the shorter."""
    require_real(a, v)
    if a.ndim != 1 or v.ndim != 1 or not 0 < min(a.size, v.size) < _LONG_FILTER:
        raise Unfusable(f"it fuses only for rows, of which one is shorter than {_LONG_FILTER}")
    if not isinstance(method, str) or method not in ("auto", "direct") or not isinstance(mode, str):
        raise Unfusable("it fuses only by the direct method")
    signal, taps = (v, a) if v.size > a.size else (a, v)
    count = taps.size - 1
    before = {"valid": 0, "same": (count + 1) // 2, "full": count}.get(mode)
    if before is None:
        raise ValueError(f"mode is {mode!r}")
    after = count - before if mode == "same" else before
    taps = taps[::-1] if reverses else taps
    result = recorded(products.product, sliding_windows(signal, taps.size), taps)
    if before:
        head = _overhanging(signal[:count], (before, 0), taps, result.dtype)
        tail = [_overhanging(signal[-count:], (0, after), taps, result.dtype)] if after else []
        result = dpnp.concatenate([head, result, *tail])
    return result[::-1].copy("C") if signal is not a and not reverses else result


def _overhanging(end: Any, widths: tuple[int, int], taps: Any, dtype: Any) -> Any:
    """The windows that reach past an end. An infinite tap must not multiply the padding."""
    windows, inside = (
        sliding_windows(dpnp.pad(x, widths), taps.size)
        for x in (end, dpnp.ones_like(end, dtype="?"))
    )
    return dpnp.where(inside, windows * taps, False).sum(axis=-1).astype(dtype, copy=False)


@decomposes(dpnp.cov)
def _cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    given = [m] if y is None else [m, y]
    require_real(*given)
    require_flags(rowvar, bias)
    require_defaults(fweights=(fweights, None), aweights=(aweights, None))
    place = place_of_array(m)
    wanted = dtypes.default_float(place.queue.caps) if dtype is None else as_dtype(dtype, place)
    if wanted.char not in "fd" or not all(x.ndim in (1, 2) and x.size for x in given):
        raise Unfusable("it fuses only for rows or matrices, as float32 or float64")
    rows = [
        (x[None] if x.ndim == 1 else x if rowvar else x.T).astype(wanted, copy=False) for x in given
    ]
    x = rows[0] if y is None else dpnp.concatenate(rows)
    ddof = int(not bias) if ddof is None else ddof
    if type(ddof) is not int or x.shape[1] <= ddof:
        raise ValueError("there are no degrees of freedom")
    centred = x - x.mean(axis=1, keepdims=True)
    return (recorded(products.product, centred, centred.T) / (x.shape[1] - ddof)).squeeze()
