"""What each operation must give, in NumPy. Floats are computed in float64, and float64 in wider."""

import warnings

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple


def broadcast(x, shape, axes=None):
    lacking = range(len(shape) - x.ndim) if axes is None else axes
    x = np.expand_dims(x, tuple(lacking))
    return np.tile(x, [want // max(have, 1) for have, want in zip(x.shape, shape, strict=True)])


def resolve(indices, extent, mode):
    """The row that each index selects, and whether it selects one."""
    whole = np.array([int(index) for index in np.ravel(indices).tolist()], object)
    rows = np.clip(whole, 0, extent - 1) if mode == "clip" else whole % max(extent, 1)
    found = ((whole >= -extent) & (whole < extent)) | (mode != "fill")
    return rows.astype(np.intp).reshape(np.shape(indices)), found.reshape(np.shape(indices))


def _rows_or_fill(x, indices, axis, mode, fill_value):
    """`x` with one more slice, of `fill_value`, and the indices into that."""
    rows, found = resolve(indices, x.shape[axis], mode)
    filler = np.full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), fill_value, x.dtype)
    return np.concatenate([x, filler], axis), np.where(found, rows, x.shape[axis])


def gather(x, indices, axis=0, batch_dims=0, mode="raise", fill_value=0):
    x, axis = (x.reshape(-1), 0) if axis is None else (x, axis % x.ndim)
    x, rows = _rows_or_fill(x, indices, axis, mode, fill_value)
    result = np.empty(x.shape[:axis] + rows.shape[batch_dims:] + x.shape[axis + 1 :], x.dtype)
    for batch in np.ndindex(x.shape[:batch_dims]):
        result[batch] = np.take(x[batch], rows[batch], axis - batch_dims)
    return result


def gather_elements(x, indices, axis=0, mode="raise", fill_value=0):
    x, axis = (x.reshape(-1), 0) if axis is None else (x, axis % x.ndim)
    x, rows = _rows_or_fill(x, indices, axis, mode, fill_value)
    where = list(np.indices(rows.shape, sparse=True))
    where[axis] = rows
    return x[tuple(where)]


def gather_nd(x, indices, batch_dims=0, mode="raise", fill_value=0):
    where = list(np.indices(indices.shape[:-1], sparse=True))[:batch_dims]
    for k in range(indices.shape[-1]):
        x, rows = _rows_or_fill(x, indices[..., k], batch_dims + k, mode, fill_value)
        where.append(rows)
    return np.asarray(x[tuple(where)])


def result_dtype(mode, source, dtype=None, default_float="f8"):
    """Asks NumPy, but averages integers in the device's default float."""
    source = np.dtype(source)
    one = np.ones(1, dtype or source)
    if mode in ("all", "any", "max", "min", "argmax", "argmin"):
        return getattr(np, mode)(one).dtype
    if mode in ("sum", "prod", "l1", "sum_square"):
        result = one.sum(dtype=dtype).dtype
    else:
        result = one.dtype if dtype or source.kind in "fc" else np.dtype(default_float)
    is_real = mode in ("l1", "l2", "sum_square", "var", "std")
    return np.ones(1, result).real.dtype if is_real else result


def _exact(x):
    wide = np.longdouble if x.dtype.char not in "efF" else np.float64
    return x.astype(np.result_type(x.dtype, wide))


def _log_sum_exp(x, **axes):
    peak = np.max(x.real, axes["axis"], keepdims=True, initial=-np.inf)
    peak = np.where(np.isfinite(peak), peak, 0)
    total = np.log(np.sum(np.exp(x - peak), **axes))
    return total + peak.reshape(total.shape)


def _position(find, x, axis, keepdims):
    """Several axes count as one, in C order."""
    reduced = sorted(range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim))
    moved = np.moveaxis(x, reduced, range(x.ndim - len(reduced), x.ndim))
    steps = int(np.prod([x.shape[k] for k in reduced]))
    found = find(moved.reshape(*moved.shape[: x.ndim - len(reduced)], steps), axis=-1)
    return np.expand_dims(found, tuple(reduced)) if keepdims else found


_COMPOSED = {
    "l1": lambda x, **axes: np.sum(abs(x), **axes),
    "sum_square": lambda x, **axes: np.sum(abs(x) ** 2, **axes),
    "l2": lambda x, **axes: np.sqrt(np.sum(abs(x) ** 2, **axes)),
    "log_sum": lambda x, **axes: np.log(np.sum(x, **axes)),
    "log_sum_exp": _log_sum_exp,
}


def contract(x, mode, axis=None, keepdims=False, dtype=None, default_float="f8"):
    """The result, before any rounding to its dtype."""
    result, axes = result_dtype(mode, x.dtype, dtype, default_float), {"axis": axis}
    axes["keepdims"] = keepdims
    if mode in ("argmax", "argmin"):
        return _position(getattr(np, mode), x, axis, keepdims)
    with warnings.catch_warnings(action="ignore"):  # of NaN, and of empty slices
        if dtype is not None:
            x = x.astype(dtype)
        if mode in ("all", "any", "max", "min"):
            return getattr(np, mode)(x, **axes)
        if result.kind in "fc":
            return (_COMPOSED.get(mode) or getattr(np, mode))(_exact(x), **axes)
        if mode in _COMPOSED:
            return _COMPOSED[mode](x.astype(result), dtype=result, **axes)
        return getattr(np, mode)(x, dtype=result, **axes)


def bags_of(indices, offsets):
    """Where each bag's entries are in `indices`. Bad offsets are clamped."""
    if offsets is None:
        return list(range(len(indices)))
    starts = [min(max(int(start), 0), len(indices)) for start in offsets]
    return [slice(*ends) for ends in zip(starts, [*starts[1:], None], strict=False)]


def gather_reduce(
    x,
    indices,
    offsets=None,
    reduce="sum",
    weights=None,
    mode="raise",
    padding_index=None,
    bags=None,
):
    """The result, before any rounding or wrapping to its dtype. `bags` overrides `offsets`."""
    floats = reduce == "mean" or "f" in (x.dtype.kind, weights is not None and weights.dtype.kind)
    x = _exact(x) if floats or x.dtype.kind == "c" else x.astype(np.int64)
    rows, counts = gather(x, indices, mode=mode), np.ones(indices.shape, bool)
    if padding_index is not None:
        counts = gather(
            np.arange(len(x)), indices, mode=mode, fill_value=-1
        ) != padding_index % len(x)
    if weights is not None:
        rows = rows * weights.astype(x.dtype).reshape(
            weights.shape + (1,) * (rows.ndim - weights.ndim)
        )
    bags = bags_of(indices, offsets) if bags is None else bags
    result = np.zeros((len(bags), *x.shape[1:]), x.dtype)
    for number, bag in enumerate(bags):
        if counts[bag].any():
            result[number] = getattr(np, reduce)(rows[bag][counts[bag]], axis=0)
    return result


def log_softmax(x, axis=-1):
    with np.errstate(all="ignore"):
        shifted = _exact(x) - np.max(_exact(x), axis, keepdims=True, initial=-np.inf)
        return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax(x, axis=-1):
    return np.exp(log_softmax(x, axis))


def rms_norm(x, weight=1, axis=-1, eps=1e-5):
    x = _exact(x)
    return x / np.sqrt(contract(x * x, "mean", axis, keepdims=True) + eps) * weight


def layer_norm(x, weight=1, bias=0, axis=-1, eps=1e-5):
    x = _exact(x)
    return rms_norm(x - contract(x, "mean", axis, keepdims=True), weight, axis, eps) + bias


def cumsum(x, axis=None):
    return np.cumsum(_exact(x) if x.dtype.kind in "fc" else x, axis)


def top_k_indices(x, k, axis=-1, largest=True):
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)  # every NaN shares the last
    return np.argsort(-ranks if largest else ranks, axis, kind="stable").take(range(k), axis)


def _combined(x, places, updates, reduce, include_self):
    """`x`, with `updates` at its flat `places`. A place of -1 is dropped."""
    updates = np.broadcast_to(updates, places.shape)[places >= 0]
    places, result = places[places >= 0], x.flatten()
    if reduce is None:
        result[places] = updates.astype(x.dtype)  # NumPy assigns in order
        return result.reshape(x.shape)
    if x.dtype.kind in "fc":
        result = _exact(result)
    updates, sizes = updates.astype(result.dtype), np.bincount(places, minlength=x.size)
    if not include_self:
        result[places] = updates if reduce in ("max", "min") else reduce == "prod"
    ufunc = {"prod": np.multiply, "max": np.maximum, "min": np.minimum}.get(reduce, np.add)
    with np.errstate(all="ignore"):
        ufunc.at(result, places, updates)
    if reduce == "mean":
        result /= np.maximum(sizes + include_self, 1)
    return result.reshape(x.shape)


def scatter(x, indices, updates, reduce=None, include_self=True, mode="raise", like=gather, **axis):
    """The updates go where the gather `like` reads. The result is not rounded."""
    numbers, mode = np.arange(x.size).reshape(x.shape), "fill" if mode == "drop" else mode
    places = like(numbers, indices, **axis, mode=mode, fill_value=-1)
    return _combined(x, np.asarray(places), updates, reduce, include_self)


def segment_reduce(x, ids, count, reduce="sum", mode="raise", default_float="f8"):
    dtype = result_dtype(reduce, x.dtype, None, default_float)
    empty = np.full((count, *x.shape[ids.ndim :]), reduce == "prod", dtype)
    return scatter(empty, ids, x, reduce, False, mode)


def sorted_indices(x, axis=-1, descending=False):
    """Stable, with NaN last either way."""
    ranks = np.unique(x, return_inverse=True)[1].reshape(x.shape)
    return np.argsort(np.where(x != x, 1, -ranks) if descending else ranks, axis, kind="stable")


def philox(counters, key, high_counter=0):
    """The four words of Philox4x32-10 for each counter, as the paper defines it."""
    low, counters = np.uint64(2**32 - 1), np.asarray(counters, "u8")
    words = [
        counters & low,
        counters >> 32,
        *np.array([high_counter % 2**32, high_counter >> 32], "u8"),
    ]
    keys = [key % 2**32, key >> 32]
    for _ in range(10):
        first, second = words[0] * 0xD2511F53, words[2] * 0xCD9E8D57
        words = [
            second >> 32 ^ words[1] ^ keys[0],
            second & low,
            first >> 32 ^ words[3] ^ keys[1],
            first & low,
        ]
        keys = [(keys[0] + 0x9E3779B9) % 2**32, (keys[1] + 0xBB67AE85) % 2**32]
    return np.array(words, "u4")
