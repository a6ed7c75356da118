"""Values at which one element missed, repeated or misplaced changes the result."""

import numpy as np


def bits(rng, shape, dtype):
    """Any bit pattern, signalling NaNs included: a move must carry them all."""
    dtype = np.dtype(dtype)
    count = int(np.prod(shape)) * dtype.itemsize
    raw = rng.integers(0, 2 if dtype.kind == "b" else 256, count, np.uint8)
    return raw.view(dtype).reshape(shape)


def small(rng, shape, dtype):
    """Of magnitude near 1, or whole numbers whose products fit in 8 bits."""
    dtype = np.dtype(dtype)
    if dtype.kind in "biu":
        low, high = {"b": (0, 2), "i": (-11, 12), "u": (0, 12)}[dtype.kind]
        return np.asarray(rng.integers(low, high, shape), dtype)
    values = rng.standard_normal(shape)
    return np.asarray(
        values + 1j * rng.standard_normal(shape) if dtype.kind == "c" else values, dtype
    )


def for_mode(rng, shape, dtype, mode, steps):
    """For a reduction of `steps` elements to each output."""
    dtype = np.dtype(dtype)

    def rarely(times_an_output):
        return rng.random(shape) < min(0.5, times_an_output / max(steps, 1))

    values = small(rng, shape, dtype)
    if mode in ("any", "all") or (dtype.kind == "b" and mode in ("prod", "max", "min")):
        true = rarely(0.7) != (mode in ("all", "prod", "min"))
        return np.where(true, np.where(values == 0, 1, values), 0).astype(dtype)
    if mode == "prod" and dtype.kind in "fc":
        units = rng.choice([1, -1, 1j, -1j] if dtype.kind == "c" else [1, -1], shape)
        return np.asarray(units * np.where(rarely(4), rng.uniform(0.6, 1.6, shape), 1), dtype)
    if mode in ("log_sum", "log_sum_exp") and dtype.kind != "b":  # far from cancelling
        return np.asarray(values / 8 + 1 if dtype.kind == "c" else abs(values), dtype)
    if dtype.kind in "iu" and mode in ("prod", "sum", "l1", "sum_square", "max", "min"):
        return np.asarray(bits(rng, shape, dtype) | dtype.type(mode == "prod"))
    if mode in ("argmax", "argmin", "max", "min"):  # a few tied winners, anywhere
        winners = (np.nan, np.inf, 99) if dtype.kind == "f" else (99,)
        if mode.endswith("min"):
            winners = (0,) if dtype.kind in "bu" else np.negative(winners)
            values = values + dtype.type(dtype.kind == "u")
        return np.where(rarely(2), rng.choice(winners, shape), values).astype(dtype)
    return values


def indices(rng, shape, dtype, extent, mode):
    """Valid ones for "raise". For other modes, also some just outside and some far outside."""
    dtype = np.dtype(dtype)
    beyond = 0 if mode == "raise" else extent + 2
    if dtype.kind == "f":
        highest = 2 ** np.finfo(dtype).nmant
        lowest = -highest
    else:
        lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    low, high = max(-extent - beyond, lowest), min(extent + beyond, highest)
    values = np.asarray(rng.integers(low, max(high, low + 1), shape), dtype)
    if mode != "raise":
        if dtype.kind == "f":
            values += np.asarray(rng.choice([0, 0.5], shape), dtype)
        extremes = rng.choice(np.array([lowest, highest], dtype), shape)
        values = np.where(rng.random(shape) < 0.05, extremes, values)
    return values
