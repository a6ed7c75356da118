"""Counts by bin, as summing scatters. Each waits once if the data decide its bins."""

from typing import Any

import dpnp
import numpy as np
from numpy.typing import NDArray

from syclprims._dpnp.decompositions.common import decomposes, place_of_array, require_real
from syclprims._dpnp.decompositions.searches import places
from syclprims._ir import dtypes
from syclprims._ir.dtypes import INT64
from syclprims._ir.specs import DType
from syclprims._ops.scatters import scatter
from syclprims._tracing.refusals import Unfusable

_MOST_GUESSED_BINS = 1 << 22


def _extremes(values: Any) -> NDArray[Any]:
    both: NDArray[Any] = dpnp.stack([values.min(), values.max()]).asnumpy()
    return both


def _require_data(values: Any, weights: Any) -> None:
    require_real(values, *[weights] * (weights is not None))
    if not values.size or (weights is not None and weights.shape != values.shape):
        raise Unfusable("it fuses only for some values, and with a weight for each or none")


def _totals(numbers: Any, count: int, weights: Any, dtype: DType) -> Any:
    """A number from `count` on is in no bin."""
    terms = dpnp.ones_like(numbers, shape=(), dtype=dtype) if weights is None else weights
    zeros = dpnp.zeros_like(numbers, shape=count, dtype=dtype)
    return scatter(zeros, numbers, terms, reduce="sum", mode="drop")


@decomposes(dpnp.bincount)
def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    _require_data(x, weights)
    if x.ndim != 1 or x.dtype.kind not in "iu" or type(minlength) is not int or minlength < 0:
        raise TypeError("it takes a row of integers, and a length")
    lowest, highest = _extremes(x).tolist()
    if lowest < 0:
        raise ValueError("a value is negative")
    dtype = INT64 if weights is None else dtypes.default_float(place_of_array(x).queue.caps)
    return _totals(x, max(highest + 1, minlength), weights, dtype)


def _even_edges(values: Any, count: int, ends: Any) -> NDArray[Any]:
    """NumPy's."""
    if not (ends is None or (type(ends) in (tuple, list) and {*map(type, ends)} <= {int, float})):
        raise Unfusable("it fuses only with a range of two Python numbers")
    first, last = _extremes(values) if ends is None else ends
    if count < 1 or not (np.isfinite([first, last]).all() and first <= last):
        raise ValueError("there are no such bins")
    if first == last:
        first, last = first - 0.5, last + 0.5
    is_float, caps = values.dtype.kind == "f", place_of_array(values).queue.caps
    with np.errstate(all="ignore"):
        edges = np.linspace(
            first, last, count + 1, dtype=values.dtype if is_float else dtypes.default_float(caps)
        )
    if not np.isfinite(edges).all():
        raise ValueError("the range is too wide")
    return edges


def _guessed_bins(values: Any, edges: Any, on_host: NDArray[Any]) -> Any:
    """By a product that is at most one bin out, and is then mended. None if it may be further."""
    count, first = len(on_host) - 1, on_host[0]
    with np.errstate(all="ignore"):
        scale = count / (on_host[-1] - first)
        errors = np.arange(count + 1) - np.floor((on_host - first) * scale)
    if count > _MOST_GUESSED_BINS or not np.isin(errors, (0, 1)).all():
        return None
    guess = dpnp.fmin(dpnp.fmax((values - first) * scale, 0), count - 1).astype(np.int32)
    return guess - (values < edges[guess]) + (values >= edges[1:][guess])


def _binned(values: Any, bins: Any, ends: Any) -> tuple[Any, Any]:
    """Each value's bin, and their edges."""
    if values.dtype.char in "?e":
        raise Unfusable(f"it doesn't fuse for {values.dtype}")
    place, numbers = place_of_array(values), None
    if type(bins) is int:
        on_host = _even_edges(values, bins, ends)
        edges = place.upload(on_host)
        values = values.astype(edges.dtype, copy=False)
        numbers = _guessed_bins(values, edges, on_host)
    else:
        edges = place.upload(bins) if type(bins) in (list, tuple, np.ndarray) else bins
        require_real(values, edges)
        if edges.ndim != 1 or edges.size < 2 or not (edges[:-1] <= edges[1:]).all():
            raise ValueError("the edges must rise")
    numbers = places(edges, values, True) - 1 if numbers is None else numbers
    is_inside, count = (values >= edges[0]) & (values <= edges[-1]), edges.size - 1
    return dpnp.where(is_inside, dpnp.minimum(numbers, count - 1), count), edges


@decomposes(dpnp.histogram)
def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    _require_data(a, weights)
    if weights is not None and (
        weights.dtype not in ("f4", "f8", "i8") or place_of_array(weights) != place_of_array(a)
    ):
        raise Unfusable(
            "it fuses only with weights of float32, float64 or int64, beside the values"
        )
    numbers, edges = _binned(a.reshape(-1), bins, range)
    terms, dtype = (None, INT64) if weights is None else (weights.reshape(-1), weights.dtype)
    counts = _totals(numbers, edges.size - 1, terms, dtype)
    counts = place_of_array(a).upload(counts)  # wherever the edges are
    if density:
        widths = dpnp.diff(edges).astype(dtypes.default_float(place_of_array(a).queue.caps))
        counts = counts / widths / counts.sum()
    return counts, edges
