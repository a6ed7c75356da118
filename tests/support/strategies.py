"""Hypothesis strategies for the cases of support.cases.

SYCLPRIMS_TEST_EXAMPLES=N draws N examples for each test, and fresh ones on each run.
"""

import math
import os

import numpy as np
from hypothesis import HealthCheck, Phase, assume, settings
from hypothesis import strategies as st
from support import oracles
from support.axis_cases import Cumsum, Quantile, Rowwise, Sort, TopK
from support.cases import Array, Bags, Contract, Move
from support.scatter_cases import Scatter, SegmentReduce
from support.systems import IS_WINDOWS
from support.views import CONTIGUOUS, DTYPES, View

from syclprims._ir.reducers import MODES, ORDERED_MODES

# Enough that work is shared out among cores, and that reductions are split.
MOST_ELEMENTS = 150_000
# On and beside the widths of packs, vectors, tiles and groups.
_EXTENTS = (3, 16, 1, 33, 2, 64, 7, 130, 4, 257, 8, 5, 1024, 12, 67, 4099, 24, 96, 20_000, 70_001)
INDEX_DTYPES = tuple(dtype for dtype in DTYPES if dtype[0] in "iuf")
REAL_DTYPES = tuple(dtype for dtype in DTYPES if dtype[0] != "c")
_AXIS_RANKS = (2, 3, 1, 2, 4, 5)


def examples(count):
    """Settings for a test whose every example may build a program."""
    asked = int(os.environ.get("SYCLPRIMS_TEST_EXAMPLES", 0))
    return settings(
        max_examples=asked or count,
        derandomize=not asked,
        database=None,
        deadline=None,
        phases=(Phase.explicit, Phase.generate),  # shrinking would build hundreds more
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )


def one_in(count):
    return st.sampled_from([False] * (count - 1) + [True])


@st.composite
def shapes(draw, ranks=(2, 3, 1, 2, 4, 3, 2, 5, 0, 7), most=MOST_ELEMENTS, empty=True):
    shape = []
    for _ in range(draw(st.sampled_from(ranks))):
        room = max(1, most // math.prod(shape))
        shape.append(draw(st.sampled_from([n for n in _EXTENTS if n <= room])))
    if shape and empty and draw(one_in(16)):
        shape[0] = 0
    return tuple(draw(st.permutations(shape)))


@st.composite
def views(draw, ndim, writable=False):
    kinds = draw(st.sets(st.sampled_from(["order", "steps", "gap", "offset"]), max_size=3))
    view = {}
    if "order" in kinds:
        view["order"] = tuple(draw(st.permutations(range(ndim))))
    if "steps" in kinds:
        choices = st.sampled_from((1, -1, 1, 2, 1, -2) + (0,) * (not writable))
        view["steps"] = tuple(draw(choices) for _ in range(ndim))
    if "gap" in kinds:
        view["gap"] = draw(st.sampled_from((1, 4, 16)))
    if "offset" in kinds:
        view["offset"] = draw(st.sampled_from((1, 2, 3, 4, 8)))
    return View(**view)


def arrays(shape, dtypes=DTYPES, writable=False):
    return st.builds(Array, st.just(shape), st.sampled_from(dtypes), views(len(shape), writable))


def outs(ndim):
    return st.one_of(st.none(), st.just(CONTIGUOUS), views(ndim, writable=True))


def axes_of(ndim):
    return st.integers(-ndim, ndim - 1)


seeds = st.integers(0, 999)
index_modes = st.sampled_from(("raise", "fill", "wrap", "clip"))


@st.composite
def copies(draw):
    name = draw(st.sampled_from(("permute", "tile", "broadcast")))
    x = draw(arrays(draw(shapes(most=MOST_ELEMENTS // (1 if name == "permute" else 8)))))
    ndim, room = len(x.shape), 2 * MOST_ELEMENTS // max(math.prod(x.shape), 1)
    if name == "permute":
        options = {"axes": draw(st.none() | st.permutations(range(ndim)))}
    elif name == "tile":
        options = {"reps": draw(shapes((1, 2, 3, 0, 4), room))}
        ndim = max(ndim, len(options["reps"]))
    else:
        ndim += draw(st.integers(0, 2))
        axes = draw(st.permutations(range(ndim)))[: ndim - len(x.shape)]
        if draw(st.booleans()):
            axes = None
        lacking = range(ndim - len(x.shape)) if axes is None else axes
        have = np.expand_dims(np.broadcast_to(0, x.shape), tuple(lacking)).shape
        reps = draw(shapes((ndim,), room))
        options = {"shape": tuple(n * k for n, k in zip(have, reps, strict=True)), "axes": axes}
    return Move(name, x, options, out=draw(outs(ndim)), seed=draw(seeds))


@st.composite
def gathers(draw):
    name = draw(st.sampled_from(("gather", "gather_elements", "gather", "gather_nd")))
    options = {"mode": draw(index_modes)}
    if options["mode"] == "fill":
        options["fill_value"] = 42
    shape = draw(shapes((2, 3, 1, 2, 4, 5), empty=options["mode"] == "fill"))
    if name == "gather" and draw(one_in(6)):
        indices = draw(arrays(draw(shapes()), INDEX_DTYPES))
        out = draw(outs(len(indices.shape)))
        return Move(name, draw(arrays(shape)), options | {"axis": None}, indices, out, draw(seeds))
    axis = draw(axes_of(len(shape)))
    at = axis % len(shape)
    batch = draw(st.integers(0, at)) if name != "gather_elements" and draw(one_in(3)) else 0
    if math.prod(shape[:batch]) > 2000:  # the oracle loops over batches
        batch = 0
    depth = draw(st.integers(1, len(shape) - batch))
    taken = range(batch, batch + depth) if name == "gather_nd" else (at,)
    others = [n for k, n in enumerate(shape) if k not in taken]
    room = MOST_ELEMENTS // math.prod(max(n, 1) for n in others)
    if name == "gather_elements":
        picks = [max(n - draw(st.integers(0, 1)), min(n, 1)) for n in shape]
        picks[at] = draw(shapes((1,), room))[0]
        options["axis"], picks, ndim = axis, tuple(picks), len(shape)
    else:
        picks = shape[:batch] + draw(shapes((1, 2, 1, 0, 3), room))
        options["batch_dims"], ndim = batch, len(picks) - batch + len(others)
        if name == "gather":
            options["axis"] = axis
        else:
            picks += (depth,)
    indices = draw(arrays(picks, ("i8", "i4", *INDEX_DTYPES)))
    return Move(name, draw(arrays(shape)), options, indices, draw(outs(ndim)), draw(seeds))


def _casts(mode, source):
    """The values of `dtype=` that a mode takes, among those whose result is well conditioned."""
    if mode in ("all", "any", "argmax", "argmin", "prod", "log_sum", "log_sum_exp"):
        return ()
    kinds = "fiu?" if mode in ORDERED_MODES else "fc" if mode in ("l2", "var", "std") else "fciu"
    return [dtype for dtype in DTYPES if dtype[0] in ("c" if source[0] == "c" else kinds)]


@st.composite
def contractions(draw):
    mode = draw(st.sampled_from(MODES))
    ordered = mode in ORDERED_MODES
    dtypes = [dtype for dtype in DTYPES if not (ordered and dtype[0] == "c")]
    x = draw(arrays(draw(shapes(empty=not ordered)), dtypes))
    ndim = len(x.shape)
    some_axes = st.permutations(range(ndim)).flatmap(
        lambda order: st.integers(0, ndim).map(lambda count: tuple(order[count:]))
    )
    axis = draw(st.one_of(axes_of(ndim), some_axes, st.none()) if ndim else st.none())
    keepdims, casts = draw(st.booleans()), _casts(mode, x.dtype)
    dtype = draw(st.sampled_from(casts)) if casts and draw(one_in(4)) else None
    kept = ndim if keepdims else 0 if axis is None else ndim - np.size(axis)
    return Contract(x, mode, axis, keepdims, dtype, draw(outs(kept)), draw(seeds))


@st.composite
def bags(draw):
    reduce, mode = draw(st.sampled_from(("sum", "mean", "max", "min"))), draw(index_modes)
    row = draw(shapes((1, 1, 2, 0, 3), 1100))
    rows = draw(st.sampled_from((50, 1, 300) + (0,) * (mode == "fill")))
    dtypes = [dtype for dtype in DTYPES if not (reduce in ORDERED_MODES and dtype[0] == "c")]
    x = draw(arrays((rows, *row), dtypes))
    count, size = draw(shapes((2,), min(5000, MOST_ELEMENTS // max(math.prod(row), 1))))
    ragged = draw(st.booleans())
    picks = (max(count, 1) * size,) if ragged else (count, size)
    whole = [dtype for dtype in INDEX_DTYPES if dtype[0] != "f"]
    grouped = ragged and draw(one_in(3))
    return Bags(
        x,
        draw(arrays(picks, ("i8", "i4", *INDEX_DTYPES))),
        draw(arrays((count,), whole, writable=True)) if ragged and not grouped else None,
        draw(st.none() | arrays(picks + row[: draw(st.integers(0, 2))], (x.dtype, "f4"))),
        reduce,
        mode,
        draw(outs(1 + len(row))),
        draw(seeds),
        draw(st.sampled_from((None, None, 0, -1))) if rows else None,
        max(count, 1) if grouped else None,
    )


@st.composite
def rowwise(draw):
    name = draw(st.sampled_from(("softmax", "layer_norm", "log_softmax", "rms_norm")))
    # Judging a float64 result takes a wider long double than Windows has.
    dtypes = ("f4", "f2", "f4", *(() if IS_WINDOWS else REAL_DTYPES))
    x = draw(arrays(draw(shapes(_AXIS_RANKS)), dtypes))
    ndim = len(x.shape)
    axis, factors = draw(axes_of(ndim)), []
    if "norm" in name:
        axis = tuple(draw(st.permutations(range(ndim)))[: draw(st.integers(1, min(2, ndim)))])
        for _ in range(draw(st.integers(0, 1 + (name == "layer_norm")))):
            shape = tuple(n if k in axis or draw(one_in(6)) else 1 for k, n in enumerate(x.shape))
            factors.append(draw(arrays(shape, (x.dtype, "f4"))))
    return Rowwise(name, x, axis, tuple(factors), draw(outs(ndim)), draw(seeds))


@st.composite
def scans(draw):
    x = draw(arrays(draw(shapes(_AXIS_RANKS))))
    axis = None if draw(one_in(4)) else draw(axes_of(len(x.shape)))
    return Cumsum(x, axis, draw(outs(1 if axis is None else len(x.shape))), draw(seeds))


@st.composite
def top_ks(draw):
    x = draw(arrays(draw(shapes(_AXIS_RANKS)), REAL_DTYPES))
    axis = draw(axes_of(len(x.shape)))
    k = min(draw(st.sampled_from((3, 1, 8, 2, 9, 33, 64, 100, 5000, 0))), x.shape[axis])
    largest, levels = draw(st.booleans()), draw(st.sampled_from((None, 3, 100)))
    return TopK(x, k, axis, largest, draw(outs(len(x.shape))), draw(seeds), levels)


@st.composite
def sorts(draw):
    x, name = (
        draw(arrays(draw(shapes(_AXIS_RANKS)), REAL_DTYPES)),
        draw(st.sampled_from(("sort", "argsort"))),
    )
    axis = None if draw(one_in(3)) else draw(axes_of(len(x.shape)))
    out, levels = (
        draw(outs(1 if axis is None else len(x.shape))),
        draw(st.sampled_from((None, 3, 100))),
    )
    return Sort(name, x, axis, draw(st.booleans()), out, draw(seeds), levels)


@st.composite
def quantiles(draw):
    x = draw(arrays(draw(shapes(_AXIS_RANKS).filter(all)), REAL_DTYPES))
    ndim, keepdims = len(x.shape), draw(st.booleans())
    axes = tuple(draw(st.permutations(range(ndim)))[: draw(st.integers(1, ndim))])
    q = draw(st.sampled_from((0.5, 0.0, 1.0, 0.37, (0.9, 0.1), (0.25,))))
    rank = isinstance(q, tuple) + (ndim if keepdims else ndim - len(axes))
    return Quantile(x, q, axes, keepdims, draw(outs(rank)), draw(seeds))


scatter_modes = st.sampled_from(("raise", "drop", "wrap", "clip"))
hot_shares = st.sampled_from((0, 0, 0.5, 1))
_REDUCTIONS = ("sum", "max", "mean", "sum", "min", "prod")


def _dtypes_for(reduce, means="fc"):
    kinds = "fiu?" if reduce in ORDERED_MODES else means if reduce == "mean" else "fciu?"
    return [dtype for dtype in ("f4", *DTYPES) if dtype[0] in kinds]


@st.composite
def scatters(draw, grouped=False):
    """The updates have the shape of a gather's result, or broadcast to it."""
    gather = draw(gathers().filter(lambda case: not case.options.get("batch_dims")))
    name = gather.name.replace("gather", "scatter")
    assume(name == "scatter" or not grouped)
    reduce = draw(st.sampled_from((None, *_REDUCTIONS)))
    options = {"reduce": reduce, "include_self": not draw(one_in(3))}
    options["mode"] = "drop" if gather.options["mode"] == "fill" else gather.options["mode"]
    axis = {key: value for key, value in gather.options.items() if key == "axis"}
    x = gather.x._replace(dtype=draw(st.sampled_from(_dtypes_for(reduce))))
    zeros = (np.zeros(each.shape, "u1") for each in (x, gather.indices))
    shape = getattr(oracles, gather.name)(*zeros, **axis, mode="fill").shape
    if reduce != "prod" and draw(one_in(5)):
        shape = tuple(draw(st.sampled_from((n, 1))) for n in shape[draw(st.integers(0, 1)) :])
    others = [dtype for dtype in DTYPES if np.can_cast(dtype, x.dtype) and dtype[0] == x.dtype[0]]
    updates = draw(arrays(shape, others if draw(one_in(5)) else [x.dtype]))
    out, in_place = draw(outs(len(x.shape))), draw(one_in(3))
    how = options | axis, out, in_place, grouped, draw(hot_shares), draw(seeds)
    return Scatter(name, x, gather.indices, updates, *how)


@st.composite
def segment_reductions(draw, groupings=(None,)):
    reduce, grouped = draw(st.sampled_from(_REDUCTIONS)), draw(st.sampled_from(groupings))
    x = draw(arrays(draw(shapes(_AXIS_RANKS)), _dtypes_for(reduce, "fciu?")))
    rank = 1 if grouped == "offsets" else min(draw(st.sampled_from((1, 1, 2))), len(x.shape))
    ids = draw(arrays(x.shape[:rank], ("i8", "i4", *INDEX_DTYPES)))
    (count,) = draw(shapes((1,), MOST_ELEMENTS // max(math.prod(x.shape[rank:]), 1), empty=False))
    how = draw(scatter_modes), draw(outs(1 + len(x.shape) - rank)), grouped, draw(hot_shares)
    return SegmentReduce(x, ids, count, reduce, *how, draw(seeds))
