"""Small calls that reach the kernels' edges, each with the result that NumPy gives."""

import functools
from typing import NamedTuple

import numpy as np
from gpu_checks import calls
from support import oracles

FAULT = "the call raises for a bad index or offset"


class Case(NamedTuple):
    """`expected` is the first output, FAULT, or None if any result will do."""

    call: calls.Call
    expected: object


def data(dtype, *shape, offset=0):
    """Small integers, so that sums are exact. The view ends where its memory does."""
    count = offset + int(np.prod(shape))
    values = np.random.default_rng(count).integers(0, 2 if dtype == "?" else 9, count)
    return values.astype(dtype)[offset:].reshape(shape)


def picks(low, high, *shape, dtype="i8"):
    return np.random.default_rng(high).integers(low, high, shape).astype(dtype)


def tile(x, reps, out=None):
    return Case(calls.tile(x, reps, out=out), np.tile(x, reps))


def broadcast(x, shape):
    return Case(calls.broadcast(x, shape), np.broadcast_to(x, shape))


def permute(x, axes=None):
    return Case(calls.permute(x, axes), x.transpose(axes))


def gather(x, indices, axis=0, mode="raise"):
    return Case(calls.gather(x, indices, axis, mode=mode), np.take(x, indices, axis, mode=mode))


def reduce(x, mode, axis=None, out=None):
    return Case(calls.reduce(x, mode, axis, out=out), oracles.contract(x, mode, axis))


def out_of_range(rows, length):
    """Rows whose squares overflow, fit, underflow, and are 0, in turn."""
    scales = np.resize([1e30, 1, 1e-30, 0, 1], rows)[:, None]
    return (np.random.default_rng(length).uniform(1, 2, (rows, length)) * scales).astype("f4")


def copies():
    return {
        "a tail": tile(data("f4", 1031, offset=1), (1,)),
        "coarsened rows": tile(data("f4", 4, 256, offset=1), (37, 1)),
        "straddling bytes": tile(data("u1", 33, 5)[::-1], (2, 3)),
        "a strided out": tile(data("i2", 9, 37), (1, 2), data("i2", 9, 150)[:, 1:-1:2]),
        "a splat": broadcast(data("f2", 301, 1), (301, 7)),
        "bundles of a long run": broadcast(data("f4", 9, 1), (9, 3701)),
        "bundles of short runs": broadcast(data("f4", 901, 1), (901, 37)),
        "ragged tiles": permute(data("f4", 3, 67, 35, offset=3), (0, 2, 1)),
        "byte tiles": permute(data("u1", 130, 71)),
        "odd rows": tile(data("u1", 9, 37, offset=3)[::-1], (2, 3)),
        "odd replicas": tile(data("u1", 8203, offset=1), (3,)),
        "odd splats": broadcast(data("f2", 31, 1), (31, 19)),
        "equal blocks": broadcast(data("u1", 1, 9, offset=2), (1001, 9)),
        "boxes that step back": permute(data("f4", 131, 19, 4)),
        "rank 5": permute(data("c8", 3, 4, 3, 5, 2)[:, ::-2], (3, 0, 4, 2, 1)),
    }


def gathers():
    rows, wild = data("f4", 11, 36), np.array([3, -12, 11, 2**63 - 1, -(2**63), -1])
    square, places, pairs = data("i2", 5, 301), picks(0, 301, 5, 299), picks(-5, 5, 70, 2)
    filled = np.where(((wild >= -11) & (wild < 11))[:, None], rows[wild % 11], 0)
    return {
        "rows": gather(rows, picks(-11, 11, 45)),
        "odd rows": gather(data("u1", 11, 37, offset=1)[::-1], picks(-30, 30, 45), mode="clip"),
        "columns of bytes": gather(data("u1", 70, 131, offset=5), picks(0, 131, 67), 1),
        "transposed": gather(data("i2", 35, 5, 33).T, picks(0, 5, 3), 1),
        "transposed columns": gather(data("f4", 9, 35).T, picks(0, 9, 13), 1),
        "columns": gather(data("f4", 9, 300), picks(0, 300, 260, dtype="i4"), 1),
        "elements": Case(
            calls.gather_elements(square, places, 1), np.take_along_axis(square, places, 1)
        ),
        "coordinates": Case(calls.gather_nd(rows, pairs), rows[pairs[:, 0], pairs[:, 1]]),
        "bad rows": Case(calls.gather(rows, wild), FAULT),
        "bad columns": Case(calls.gather(rows, wild, 1), FAULT),
        "bad rows into out": Case(calls.gather(rows, wild, out=data("f4", 6, 36)), FAULT),
        "bad floats": Case(calls.gather(rows, np.array([1, np.nan, 1e30, -np.inf], "f4")), FAULT),
        "bad rows, wrap": Case(calls.gather(rows, wild, mode="wrap"), rows[wild % 11]),
        "bad rows, fill": Case(calls.gather(rows, wild, mode="fill"), filled),
    }


def reductions():
    return {
        "peeled rows": reduce(data("f4", 7, 333, offset=1), "sum", 1),
        "short rows": reduce(data("i2", 301, 3, offset=1), "max", 1, data("i2", 602)[::-2]),
        "split whole": reduce(data("f4", 40_003), "sum"),
        "split columns": reduce(data("f4", 2051, 12), "sum", 0),
        "wide columns": reduce(data("f2", 19, 1031), "mean", 0),
        "several runs": reduce(data("f4", 5, 3, 67)[::-1], "var", (0, 2)),
        "ties in rows": reduce(data("f4", 3, 1029), "argmax", 1),
        "ties in transposed partials": reduce(data("f4", 300, 200).T, "argmax"),
        "ties in columns": reduce(data("i1", 515, 20), "argmin", 0),
        "a transposed result": reduce(data("i4", 37, 3, 21).T, "min", 1),
        "bytes": reduce(data("?", 5, 1001, offset=3), "sum", 1),
        "complex": reduce(data("c8", 37, 41).T[::2], "sum", 0),
        "rows out of range": reduce(out_of_range(11, 37), "l2", 1),
        "columns out of range": reduce(out_of_range(44, 19).T.copy(), "std", 0),
        "splits out of range": reduce(out_of_range(5, 8001), "l2"),
        "odd columns of bytes": reduce(data("u1", 263, 141, offset=1), "max", 0),
        "odd columns, split": reduce(data("i4", 1201, 39), "max", 0),
        "odd runs of bytes": reduce(data("i1", 19, 3, 45, offset=3), "sum", (0, 2)),
        "many short rows": reduce(data("f4", 2053, 5), "sum", 1),
        "short rows in words": reduce(data("u1", 4, 1101, 7, offset=1)[::2], "argmax", 2),
        "short rows out of range": reduce(out_of_range(2051, 3), "std", 1),
        "an integer variance": reduce(data("i4", 37, 301) - 4, "var", 1),
        "nothing": reduce(data("f4", 5, 0), "prod", 1),
    }


def bags():
    table, fixed, flat = data("f4", 13, 44), picks(-13, 13, 9, 7), picks(0, 13, 50, dtype="i4")
    offsets, weights = np.array([0, 0, 3, 41, 50]), data("f4", 50)
    ragged = [bag.sum(0) for bag in np.split(table[flat] * weights[:, None], offsets[1:])]
    odd, wild = data("f2", 13, 37, offset=1), np.array([-5, 40, 7, 2**62, -(2**63)])
    narrow, long, starts = data("f4", 13, 4), picks(0, 13, 2, 2100), np.array([0, 70, 3900])
    parts = [bag.sum(0) for bag in np.split(narrow[long.ravel()], starts[1:])]
    return {
        "chunks": Case(calls.bag(narrow, long), narrow[long].sum(1)),
        "ragged chunks": Case(calls.bag(narrow, long.ravel(), starts), np.array(parts)),
        "chunks, bad offsets": Case(calls.bag(narrow, long.ravel(), wild[:4], mode="clip"), None),
        "padding": Case(
            calls.bag(table, fixed, reduce="mean", padding_index=3),
            oracles.gather_reduce(table, fixed, reduce="mean", padding_index=3),
        ),
        "fixed": Case(calls.bag(table, fixed), table[fixed].sum(1)),
        "odd rows": Case(calls.bag(odd, fixed, reduce="max"), odd[fixed].max(1)),
        "ragged": Case(calls.bag(table, flat, offsets, weights=weights), np.array(ragged)),
        "bad indices": Case(calls.bag(table, fixed * 2**40), FAULT),
        "bad offsets": Case(calls.bag(table, flat, wild, weights=weights), FAULT),
        "bad offsets, clip": Case(calls.bag(table, flat, wild, mode="clip"), None),
    }


def scatter(x, indices, updates, axis=0, in_place=False, **options):
    call = calls.scatter(x, indices, updates, axis, **options, out=x if in_place else None)
    return Case(call, oracles.scatter(x, indices, updates, axis=axis, **options))


def scatters():
    hot = np.where(picks(0, 4, 2300) > 0, 5, picks(0, 300, 2300))
    places, values = picks(-9, 9, 11, 5), data("i2", 11, 5)
    wild, rows = np.array([3, -12, 11, 2**63 - 1, -(2**63), -1]), data("f4", 11, 3)
    not_finite = np.array([np.inf, 1e30, np.nan, 1e-30, -np.inf, np.inf], "f4")
    return {
        "a hot row": scatter(data("f4", 300, 2), hot, data("f4", 2300, 2) / 4, reduce="sum"),
        "sparse, in place": scatter(
            data("f2", 900, 9), hot[:300], data("f2", 300, 9), in_place=True, reduce="max"
        ),
        "the last of columns": scatter(data("u1", 7, 13), picks(0, 13, 20), data("u1", 7, 20), 1),
        "elements": Case(
            calls.scatter_elements(data("i2", 9, 6), places, values, reduce="sum"),
            oracles.scatter(data("i2", 9, 6), places, values, "sum", like=oracles.gather_elements),
        ),
        "not finite": scatter(data("f4", 4), picks(0, 4, 6), not_finite, reduce="sum"),
        "segment means": Case(
            calls.segment_reduce(data("f4", 50, 8), hot[:50], 300, reduce="mean"),
            oracles.segment_reduce(data("f4", 50, 8), hot[:50], 300, "mean"),
        ),
        "bad rows": Case(calls.scatter(rows, wild, data("f4", 6, 3), reduce="sum"), FAULT),
        "bad rows, drop": scatter(rows, wild, data("f4", 6, 3), reduce="min", mode="drop"),
    }


def along_axes():
    def softmax(x, axis=-1):
        return Case(calls.softmax(x, axis), oracles.softmax(x, axis).astype(x.dtype))

    def cumsum(x, axis=None):
        return Case(calls.cumsum(x, axis), oracles.cumsum(x, axis))

    def top_k(x, k, axis=-1):
        return Case(calls.top_k(x, k, axis), np.flip(np.sort(x, axis), axis).take(range(k), axis))

    def rms_norm(x, axis):
        return Case(calls.rms_norm(x, axis=axis, eps=1e-70), oracles.rms_norm(x, 1, axis, 1e-70))

    def layer_norm(x, axis):
        nine = np.full(1, 9, "f4")  # so that no result is near 0
        return Case(calls.layer_norm(x, None, nine, axis=axis), oracles.layer_norm(x, 1, 9, axis))

    x, weight, bias = data("f4", 5, 70), data("f4", 70), data("f4", 70, offset=1) + 50
    return {
        "short rows": softmax(data("f4", 301, 3)),
        "peeled rows": softmax(data("f4", 5, 131)),
        "rows that overflow": softmax(data("f4", 1, 8300, offset=1)),
        "columns": softmax(data("f4", 2, 37, 12), 1),
        "weights": Case(calls.layer_norm(x, weight, bias), oracles.layer_norm(x, weight, bias)),
        "rows out of range": layer_norm(out_of_range(70, 35), 1),
        "tall columns": layer_norm(out_of_range(8, 1100).T.copy(), 0),
        "columns out of range": rms_norm(out_of_range(44, 11).T.copy(), 0),
        "a split scan": cumsum(data("f4", 7003, offset=1)),
        "a scan that ends within a vector": cumsum(data("f4", 7003)),
        "dense rows": softmax(data("f4", 201, 27)),
        "short scans": cumsum(data("u1", 67, 5), 1),
        "scans of columns": cumsum(data("f4", 19, 37).T, 1),
        "top of a split row": top_k(data("i4", 4200), 3),
        "top of columns": top_k(data("f8", 45, 5), 9, 0),
    }


def orders():
    def sort(x, axis=-1):
        return Case(calls.sort(x, axis), np.sort(x, axis))

    def argsort(x, axis=-1):
        return Case(calls.argsort(x, axis), np.argsort(x, axis, stable=True))

    def quantile(x, q, axis=None):
        return Case(calls.quantile(x, q, axis), np.quantile(x, q, axis))

    def compaction(mask, values, parts):
        steps = -(-mask.size // parts)
        counts = np.add.reduceat(mask.ravel().astype("i8"), range(0, mask.size, steps))
        wanted = np.flatnonzero(mask) if values is None else values[mask]
        return Case(calls.compaction(mask, values, counts, out=np.zeros_like(wanted)), wanted)

    def search(table, x, side):
        return Case(calls.search(table, x, side == "right"), np.searchsorted(table, x, side))

    signed = np.where(data("?", 21, 19), np.nan, data("f4", 21, 19, offset=1) - 4)
    mask, matrix, x = data("?", 67, 79, offset=1), data("f4", 67, 37, offset=1), data("f4", 37)
    bits = oracles.philox(np.arange(5, 75), 9)
    return {
        "short rows with NaNs": sort(signed),
        "columns": sort(data("i2", 45, 19), 0),
        "an order of pairs": argsort(data("i8", 9, 70)),
        "an order of long rows": argsort(data("u2", 2, 4300, offset=1)),
        "a long row": sort(data("i2", 9001)[::-1]),
        "quantiles of rows": quantile(data("f4", 7, 33), [0, 0.3], 1),
        "a median": quantile(data("f2", 5000), 0.5),
        "counts": Case(calls.counts(mask), mask.sum()[None]),
        "selected values": compaction(mask, data("f4", 79, 67).T, 3),
        "selected positions": compaction(mask.T, None, 1),
        "a search": search(np.sort(x), matrix, "right"),
        "random bits": Case(
            calls.draw(x, "random integer", 9, 5, (70,), np.dtype("u4"), 0, 2**32 - 1), bits[0]
        ),
        "normal floats": Case(calls.draw(x, "random normal", 9, 0, (2, 37), x.dtype, x, 1), None),
        "chained products": Case(calls.matvec_pair(matrix, x), matrix @ x @ matrix),
        "paired products": Case(calls.matvec_pair(matrix, x, matrix[:, 0]), matrix[:, 0] @ matrix),
    }


def fused():
    x, row, transposed = data("f4", 35, 67), data("f4", 67, offset=1), data("f4", 67, 35).T
    p, q = data("f4", 9, 1, 37), data("f4", 1, 11, 37, offset=2)
    long, wide = data("f4", 2, 9001), data("f4", 9, 3704)
    left, right = wide[:, 1:-2], wide[:, 3:]
    return {
        "broadcast": Case(calls.saxpy(x, row), 2 * x + row),
        "flat": Case(calls.saxpy(x, x), 3 * x),
        "shifted rows": Case(calls.saxpy(left, right), 2 * left + right),
        "two outputs": Case(
            calls.numbered_halves(transposed),
            np.maximum(transposed, 0.5) + np.arange(x.size).reshape(x.shape),
        ),
        "distances": Case(calls.distances(p, q, axis=-1), abs(p - q).sum(-1)),
        "norm": Case(calls.norm(long, axis=1), np.linalg.norm(long, axis=1)),
    }


FAMILIES = {
    make.__name__: functools.cache(make)
    for make in (copies, gathers, reductions, bags, scatters, along_axes, orders, fused)
}
